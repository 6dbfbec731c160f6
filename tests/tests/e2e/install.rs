//! `cargo install` from the repository's last commit.

use std::fs;
use std::os::unix::fs::MetadataExt;
use std::os::unix::process::CommandExt;
use std::path::Path;
use std::process::Command;

use kverdict_tests::{Report, Run, Scratch, workspace};

#[test]
fn stable_rust_alone_installs_a_binary_that_works_outside_the_checkout() {
    let scratch = Scratch::new();
    let (root, report) = (scratch.aside("installed"), scratch.aside("report"));
    // This path has cargo, rustc and a C compiler, and none of the probes' toolchain.
    let path = format!("{}:/usr/bin:/bin", Path::new(env!("CARGO")).parent().unwrap().display());
    let owner = fs::metadata(workspace()).unwrap();
    let mut install = Command::new("cargo");
    install.args(["install", "--locked", "--git", &format!("file://{}", workspace().display()), "kverdict"]);
    install.arg("--root").arg(&root).args(["--target-dir", concat!(env!("CARGO_TARGET_TMPDIR"), "/install")]);
    install.env("PATH", path).current_dir(scratch.path()).uid(owner.uid()).gid(owner.gid()).succeeds();

    // This hides the checkout from this thread and its children only.
    Command::new("mount").args(["--no-mtab", "-t", "tmpfs", "empty"]).arg(workspace()).succeeds();
    let mut check = Command::new(root.join("bin/kverdict"));
    check.env_clear().env("PATH", "/usr/bin:/bin").current_dir(scratch.path());
    check.args(["check", "--format", "json", "-o"]).arg(&report);
    check.args(["--", "sh", "-ec", "mkdir a; echo >a/b; mv a c; ! rmdir c; rm -r c"]);
    Report::read(&report, check.outcome()).assert_conforms().assert_judged(90.0);
}
