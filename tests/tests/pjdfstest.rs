//! The pjdfstest suite as a workload. Its own expectations play no part: the model judges its calls.

use std::{env, fs};

use kverdict_tests::{Filesystem, Scratch, Verdict};

/// Both users are on every Debian system.
const CONFIGURATION: &str = r#"
[features]
posix_fallocate = {}
rename_ctime = {}
utime_now = {}
utimensat = {}

[settings]
naptime = 0.01
allow_remount = true

[dummy_auth]
entries = [["nobody", "nogroup"], ["daemon", "daemon"]]
"#;

fn judge(filesystem: Filesystem) {
    let pjdfstest = env::var_os("PJDFSTEST").expect("no pjdfstest; run `cargo xtask pjdfstest`");
    let (scratch, second) = (Scratch::on(filesystem), Scratch::new());
    let configuration = scratch.aside("pjdfstest.toml");
    fs::write(&configuration, CONFIGURATION).unwrap();
    let suite = scratch.command(pjdfstest).env("RUST_BACKTRACE", "0").arg("-c").arg(configuration);
    let suite = suite.arg("-p").arg(scratch.path()).arg("-s").arg(second.path());
    let report = suite.scope(scratch.path()).scope(second.path()).check();

    let summary = report.outcome.stdout.lines().find(|line| line.starts_with("Summary"));
    let summary = summary.unwrap_or_else(|| panic!("pjdfstest did not finish: {report}"));
    let inside = report.in_scope();
    println!(
        "{filesystem:?}: {} violations; inside the scope {inside}\n  {summary}",
        report.violations.len()
    );
    for violation in &report.violations {
        println!("  {violation:?}");
    }
    assert!(report.verdict == Verdict::Conforms && report.lost == 0, "{:#}", report.json);
    assert!(inside.reaches(99.0), "{:#}", report.json);
}

#[test]
fn tmpfs_conforms() {
    judge(Filesystem::Tmpfs);
}

#[test]
fn ext4_conforms() {
    judge(Filesystem::Ext4);
}

#[test]
fn xfs_conforms() {
    judge(Filesystem::Xfs);
}

#[test]
fn btrfs_conforms() {
    judge(Filesystem::Btrfs);
}
