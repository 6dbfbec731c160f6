//! What cannot be traced gets one message, with the cause and the remedy.

use std::fs;
use std::process::Command;

use kverdict_tests::{Run, Scratch, binary};

/// Runs `script`, in which `$TRACE` is `kverdict trace`.
#[track_caller]
fn refused(scratch: &Scratch, script: &str, expected: &[&str]) {
    let mut shell = Command::new("unshare");
    shell.args(["--mount", "sh", "-ec", script]).env("TRACE", format!("{} trace", binary().display()));
    let outcome = shell.current_dir(scratch.path()).outcome();
    outcome.assert_code(2);
    assert_eq!(outcome.stderr.lines().count(), 1, "{outcome}");
    assert!(expected.iter().all(|part| outcome.stderr.contains(part)), "{outcome}");
}

#[test]
fn without_privilege() {
    let script = "setpriv --securebits +noroot --bounding-set -all --inh-caps -all $TRACE -- true";
    refused(&Scratch::new(), script, &["not permitted", "as root"]);
}

#[test]
fn without_btf() {
    refused(
        &Scratch::new(),
        "mount -t tmpfs none /sys/kernel/btf; $TRACE -- true",
        &["CONFIG_DEBUG_INFO_BTF"],
    );
}

#[test]
fn on_a_kernel_whose_btf_lacks_a_helper() {
    let scratch = Scratch::new();
    let mut btf = fs::read("/sys/kernel/btf/vmlinux").unwrap();
    let name = b"\0BPF_FUNC_loop\0";
    let at = btf.windows(name.len()).position(|window| window == name).unwrap();
    btf[at + 1] = b'X';
    fs::write(scratch.join("vmlinux"), btf).unwrap();
    refused(&scratch, "mount --bind . /sys/kernel/btf; $TRACE -- true", &["too old", "bpf_loop", "6.1"]);
}

#[test]
fn a_command_that_is_missing_or_cannot_run() {
    let scratch = Scratch::new();
    refused(&scratch, "$TRACE -- no-such-command", &["no-such-command", "not found", "PATH"]);
    refused(&scratch, ": > plain; $TRACE -- ./plain", &["./plain", "Permission denied"]);
    refused(&scratch, "echo text > text; chmod +x text; $TRACE -- ./text", &["./text", "Exec format error"]);
}

#[test]
fn a_target_that_does_not_exist() {
    let scratch = Scratch::new();
    refused(&scratch, "$TRACE -p 2147483647", &["no process 2147483647"]);
    refused(&scratch, "$TRACE --cgroup .", &["not a cgroup", "cgroup2"]);
}
