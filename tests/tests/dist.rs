//! What `cargo xtask dist` built works outside the checkout. `cargo xtask dist --check` runs this.

use std::env;
use std::fs;
use std::path::Path;
use std::process::Command;

use kverdict_tests::{Report, Run, Scratch, workspace};

/// Hides the checkout from this thread and its children, and uses what is installed below a prefix.
fn assert_works(scratch: &Scratch, prefix: &Path) {
    Command::new("mount").args(["--no-mtab", "-t", "tmpfs", "empty"]).arg(workspace()).succeeds();
    let report = scratch.aside("report");
    for job in
        [&["check", "--", "sh", "-ec", "mkdir a; ! mkdir a; rmdir a"][..], &["suite", "--filter", "sticky/*"]]
    {
        let mut command = Command::new(prefix.join("bin/kverdict"));
        command.env_clear().env("PATH", "/usr/bin:/bin").current_dir(scratch.path());
        command.args([job[0], "--format", "json", "-o"]).arg(&report).args(&job[1..]);
        Report::read(&report, command.outcome()).assert_conforms().assert_judged(90.0);
    }
    let pages = Command::new("ls").arg(prefix.join("share/man/man1")).outcome().stdout;
    assert!(pages.contains("kverdict.1") && pages.contains("kverdict-replay-record.1"), "{pages}");
    Command::new("bash").arg(prefix.join("share/bash-completion/completions/kverdict")).succeeds();
}

#[test]
fn the_tarball_has_a_static_binary_that_works() {
    let (scratch, tarball) = (Scratch::new(), env::var_os("KVERDICT_TARBALL").unwrap());
    let prefix = scratch.aside("prefix");
    fs::create_dir(&prefix).unwrap();
    Command::new("tar").args(["--strip-components=1", "-xf"]).arg(tarball).arg("-C").arg(&prefix).succeeds();
    // There is no loader or library in this root.
    Command::new("chroot").arg(&prefix).args(["/bin/kverdict", "--version"]).succeeds();
    let doctor = Command::new(prefix.join("bin/kverdict")).arg("doctor").outcome();
    assert!(doctor.stdout.contains("no   libraries") && doctor.stdout.contains("yes  replay"), "{doctor}");
    assert_works(&scratch, &prefix);
}

#[test]
fn the_debian_package_installs_and_works() {
    let (scratch, package) = (Scratch::new(), env::var_os("KVERDICT_PACKAGE").unwrap());
    let root = scratch.aside("root");
    // This root has none of the packages that it depends on.
    fs::create_dir_all(root.join("var/lib/dpkg")).unwrap();
    let mut dpkg = Command::new("dpkg");
    dpkg.args(["--force-depends", "--log=/dev/null", "--root"]).arg(&root).arg("--install").arg(package);
    dpkg.succeeds();
    assert_works(&scratch, &root.join("usr"));
}
