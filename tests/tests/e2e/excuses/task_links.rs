//! The links of proc to a traced task's directories are followed exactly.

use kverdict_tests::{Recording, Report, Scratch, program};
use model::Errno;

use super::{assert_broken, if_failed, prepared, succeed};

/// Each link, as tests/programs/task_links.c takes it, and the directory that it leads to.
const LINKS: [(&str, &str); 7] = [
    ("/proc/%d/cwd", "cwd"),
    ("/proc/%d/root", "root"),
    ("/proc/%d/fd/7", "fd"),
    ("/proc/%1$d/task/%1$d/cwd", "cwd"),
    ("/proc/%d/task/%d/cwd", "thread-cwd"),
    ("/proc/%d/task/%d/root", "root"),
    ("/proc/%d/task/%d/fd/7", "fd"),
];

fn with_directories() -> Scratch {
    prepared("mkdir cwd root fd thread-cwd")
}

/// Makes `new` through a link, and then calls `access` on `new` in a directory.
fn record(scratch: &Scratch, link: &str, directory: &str) -> Recording {
    let command = scratch.command(program("task_links")).args([link, &format!("{directory}/new")]);
    command.scope(scratch.path()).record()
}

#[test]
fn a_name_that_was_made_through_a_link_must_be_where_the_link_leads() {
    for (link, directory) in LINKS {
        let scratch = with_directories();
        let trace = record(&scratch, link, directory);

        assert_eq!([&trace.only("mkdir")["ret"], &trace.only("access")["ret"]], [0, 0], "{link}");
        assert_eq!(["mkdir", "access"].map(|op| trace.variant().verdict(op)), ["conforms"; 2], "{link}");
        trace.check().assert_conforms().assert_suspects(&[]);
        assert_eq!(if_failed(&trace, "access", Errno::ENOENT), "breaks entry_exists", "{link}");
        assert_eq!(if_failed(&trace, "mkdir", Errno::EEXIST), "breaks name_is_free", "{link}");
    }
}

#[test]
fn a_name_that_was_made_through_a_link_may_be_nowhere_else() {
    for (link, directory) in LINKS {
        let scratch = with_directories();
        let trace = record(&scratch, link, if directory == "cwd" { "thread-cwd" } else { "cwd" });

        assert_eq!(trace.variant().verdict("access"), "conforms", "{link}");
        assert_broken(&Report::of_trace(&trace.with_result("access", 0)), &[("access", "entry_exists")]);
    }
}

#[test]
fn a_name_that_exists_cannot_be_made_through_a_link() {
    let scratch = with_directories();
    scratch.prepare("for directory in *; do mkdir $directory/new; done");
    for (link, directory) in LINKS {
        let trace = record(&scratch, link, directory);

        assert_eq!(trace.variant().verdict("mkdir"), "conforms", "{link}");
        assert_eq!(
            trace.variant().changing("mkdir", succeed).verdict("mkdir"),
            "breaks name_is_free",
            "{link}"
        );
    }
}

#[test]
fn a_closed_descriptor_has_no_link() {
    let scratch = with_directories();
    let trace = record(&scratch, "/proc/%d/fd/8", "fd");

    assert_eq!(trace.variant().verdict("mkdir"), "conforms");
    assert_eq!(trace.variant().changing("mkdir", succeed).verdict("mkdir"), "breaks entry_exists");
}

/// It takes the right to debug the task, which the model does not judge.
#[test]
fn proc_may_refuse_another_task_s_link_but_gives_no_other_error_of_its_own() {
    let scratch = with_directories();
    let trace = record(&scratch, "/proc/%d/cwd", "cwd");

    assert_eq!(if_failed(&trace, "mkdir", Errno::EACCES), "pseudo filesystem");
    assert_eq!(if_failed(&trace, "mkdir", Errno::EROFS), "breaks writable_mount");
    assert_eq!(if_failed(&trace, "mkdir", Errno::EIO), "breaks filesystem_is_sound");
}
