//! Others may deny or redirect a call. Each excuses what it can cause, and nothing more.

mod handlers;
mod listeners;
mod modules;

use kverdict_tests::{Recording, Scratch, program};
use model::Errno;

/// Records `each_call` with these words, in a scope.
fn record(scratch: &Scratch, calls: &str) -> Recording {
    scratch.command(program("each_call")).args(calls.split(' ')).scope(scratch.path()).record()
}

#[test]
fn a_device_cgroup_excuses_access_only_to_a_device() {
    let scratch = Scratch::new();
    scratch.prepare("mknod device c 1 3; mkfifo fifo; touch file");
    let verdict = |path: &str, errno| {
        record(&scratch, &format!("access:{path}")).variant().failing("access", errno).verdict("access")
    };

    assert_eq!(verdict("device", Errno::EPERM), "driver");
    assert_eq!(verdict("device", Errno::EACCES), "breaks has_access");
    assert_eq!(verdict("fifo", Errno::EPERM), "breaks unexpected_errno");
    assert_eq!(verdict("file", Errno::EPERM), "breaks unexpected_errno");
}

#[test]
fn only_a_user_namespace_may_be_unable_to_read_a_files_capabilities_on_host() {
    let scratch = Scratch::new();
    scratch.prepare("touch foreign plain; setcap -n 100000 cap_net_raw+p foreign");
    let in_namespace = |call: &str| {
        scratch
            .command("unshare")
            .arg("-Ur")
            .arg(program("each_call"))
            .arg(call)
            .scope(scratch.path())
            .record()
    };
    let overflowing =
        |trace: Recording| trace.variant().failing("getxattr", Errno::EOVERFLOW).verdict("getxattr");

    let foreign = in_namespace("getxattr:foreign");
    assert_eq!(foreign.only("getxattr")["ret"], -i64::from(Errno::EOVERFLOW.0));
    assert_eq!(foreign.variant().verdict("getxattr"), "user namespace");
    assert_eq!(overflowing(in_namespace("getxattr:plain")), "breaks unexpected_errno");
    assert_eq!(overflowing(record(&scratch, "getxattr:foreign")), "breaks unexpected_errno");
}
