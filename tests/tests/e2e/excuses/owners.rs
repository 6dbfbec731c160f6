//! An object that the model does not own may give any errno, and one that it owns may not.

use kverdict_tests::{Recording, Scratch, program};
use model::Errno;

use super::{calls, failure, fuse, if_failed, prepared, record};

/// No guard of any call gives `EMEDIUMTYPE`.
const ODD: Errno = Errno(124);

/// Calls on a directory, by path and by descriptor, and on a file.
fn work(directory: &str, file: &str) -> String {
    format!("open:{directory} fstat:3 getdents64:3 access:{file} getxattr:{file} fchdir:3")
}

/// Fails unless each call of `work` gets this verdict with an errno that none of its guards gives.
#[track_caller]
fn assert_odd_errors_give(trace: &Recording, expected: &str) {
    for op in ["open", "fstat", "getdents64", "access", "getxattr", "fchdir"] {
        for errno in [ODD, Errno::EXDEV] {
            assert_eq!(if_failed(trace, op, errno), expected, "{op} with {errno:?}");
        }
    }
}

#[test]
fn a_local_filesystem_may_give_no_odd_errno_in_a_scope_or_outside() {
    let scratch = prepared("mkdir directory; touch file");
    let work = work("directory", "file");
    assert_odd_errors_give(&record(&scratch, &work), "breaks unexpected_errno");
    assert_odd_errors_give(&calls(&scratch, &work).record(), "breaks unexpected_errno");
}

#[test]
fn a_pseudo_filesystem_may_give_any_errno_even_in_a_scope() {
    let scratch = prepared("mkdir proc; mount -t proc proc proc");
    for top in ["/proc", "proc"] {
        let trace = record(&scratch, &work(&format!("{top}/sys"), &format!("{top}/version")));
        assert_odd_errors_give(&trace, "pseudo filesystem");
        assert_eq!(if_failed(&trace, "getdents64", Errno::EIO), "pseudo filesystem");
    }
}

#[test]
fn a_daemon_may_give_any_errno_unless_its_filesystem_is_a_scope_on_host() {
    let scratch = fuse("none");
    let work = work("directory", "file");
    assert_odd_errors_give(&calls(&scratch, &work).record(), "foreign filesystem");
    assert_odd_errors_give(&record(&scratch, &work), "breaks unexpected_errno");
}

#[test]
fn a_descriptor_without_a_name_may_give_any_errno_until_it_is_closed() {
    let scratch = prepared("touch file");
    for maker in ["pipe", "eventfd"] {
        let verdict = |then: &str| if_failed(&record(&scratch, &format!("{maker} {then}")), "fstat", ODD);

        assert_eq!(verdict("fstat:3"), "pseudo filesystem", "{maker}");
        let closed = record(&scratch, &format!("{maker} close:3"));
        assert_eq!(if_failed(&closed, "close", ODD), "breaks unexpected_errno", "{maker}");
        assert_eq!(verdict("close_range:3 fstat:3"), "breaks unexpected_errno", "{maker}");
        assert_eq!(verdict("close_range:3 open:file fstat:3"), "breaks unexpected_errno", "{maker}");
    }
}

#[test]
fn the_listing_of_a_task_that_has_ended_may_fail() {
    let scratch = Scratch::new();
    for (name, errno) in [(".", Errno::ENOENT), ("fd", Errno::ENOENT), ("net", Errno::EINVAL)] {
        let trace = scratch.command(program("list_ended_task")).arg(name).record();

        assert_eq!(trace.only("getdents64")["ret"], failure(errno), "{name}");
        assert_eq!(trace.variant().verdict("getdents64"), "pseudo filesystem", "{name}");
        trace.check().assert_conforms();
    }
}
