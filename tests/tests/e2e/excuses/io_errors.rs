//! `EIO` and its like break a guard in a scope, and are an excuse outside.

use kverdict_tests::{Scratch, program};
use model::Errno;

use super::{assert_broken, calls, failure, fuse, if_failed, prepared, record};

const IO_ERRORS: [Errno; 6] =
    [Errno::EIO, Errno::EUCLEAN, Errno::EBADMSG, Errno::ESTALE, Errno::ENOTCONN, Errno::ECONNABORTED];
const UNSOUND: &str = "breaks filesystem_is_sound";

/// Calls by path and by descriptor, which read and which change. The last of them fails on a right kernel too.
const WORK: &str = "open:. fstat:3 getdents64:3 mkdir:new chmod:file truncate:file rename:file access:absent";

/// Fails unless each call of `WORK` in the directory `work` gets this verdict with each I/O error.
#[track_caller]
fn assert_every_error_gives(scope: &str, expected: &str) {
    let scratch = prepared("mkdir work beside; touch work/file");
    let script = format!("cd work; exec {} {WORK}", program("each_call").display());
    let trace = scratch.shell(&script).scope(scratch.join(scope)).record();
    for (op, _) in WORK.split(' ').filter_map(|word| word.split_once(':')) {
        assert_eq!(trace.variant().verdict(op), "conforms", "{op}");
        for errno in IO_ERRORS {
            assert_eq!(if_failed(&trace, op, errno), expected, "{op} with {errno:?}");
        }
    }
}

#[test]
fn an_io_error_in_a_scope_is_a_violation() {
    assert_every_error_gives("work", UNSOUND);
}

#[test]
fn an_io_error_beside_a_scope_is_undetermined() {
    assert_every_error_gives("beside", "I/O error");
}

#[test]
fn a_lack_of_space_or_memory_in_a_scope_is_no_io_error() {
    let scratch = Scratch::new();
    let trace = record(&scratch, "mkdir:new");
    for errno in [Errno::ENOSPC, Errno::EDQUOT, Errno::ENOMEM, Errno::EINTR] {
        assert_eq!(if_failed(&trace, "mkdir", errno), "resource error", "{errno:?}");
    }
}

/// No driver has the major number 60, which is kept for local use.
#[test]
fn a_driver_may_fail_the_opening_of_its_device_in_a_scope_but_no_change_to_the_node() {
    let scratch = prepared("mknod device c 60 0");
    let trace = record(&scratch, "open:device chmod:device");

    assert_eq!(if_failed(&trace, "open", Errno::EIO), "driver");
    assert_eq!(if_failed(&trace, "chmod", Errno::EIO), UNSOUND);
}

#[test]
fn a_rename_that_gives_eio_is_blamed_only_in_a_scope_on_host() {
    let scratch = fuse("rename-fails");

    let inside = record(&scratch, "rename:file chmod:directory");
    let outside = calls(&scratch, "rename:file").record();

    assert_eq!([&inside.only("rename")["ret"], &outside.only("rename")["ret"]], [failure(Errno::EIO); 2]);
    assert_broken(&inside.check(), &[("rename", "filesystem_is_sound")]);
    assert_eq!(inside.variant().verdict("chmod"), "conforms");
    assert_eq!(outside.variant().verdict("rename"), "foreign filesystem");
}

#[test]
fn each_call_that_a_dead_daemon_fails_is_blamed_only_in_a_scope_on_host() {
    let work = "mkdir:before rename:file mkdir:after";
    let (scoped, unscoped) = (fuse("dies-in-rename"), fuse("dies-in-rename"));

    let (inside, outside) = (record(&scoped, work), calls(&unscoped, work).record());

    for trace in [&inside, &outside] {
        assert_eq!(trace.only("rename")["ret"], failure(Errno::ECONNABORTED));
        assert_eq!(trace.calls("mkdir")[1]["ret"], failure(Errno::ENOTCONN));
    }
    assert_eq!(inside.variant().verdicts("mkdir"), ["conforms", UNSOUND]);
    assert_broken(&inside.check(), &[("rename", "filesystem_is_sound"), ("mkdir", "filesystem_is_sound")]);
    assert_eq!(outside.variant().verdicts("mkdir"), ["foreign filesystem"; 2]);
    assert_eq!(outside.check().violations, []);
}
