//! The pjdfstest suite as a workload. Its own expectations play no part: the model judges its calls.

use std::{env, fs};

use kverdict_tests::{Filesystem, Scratch, Verdict};

/// Both users are on every Debian system.
const CONFIGURATION: &str = r#"
[dummy_auth]
entries = [["nobody", "nogroup"], ["daemon", "daemon"]]

[features]
posix_fallocate = {}
rename_ctime = {}
utime_now = {}
utimensat = {}

[settings]
naptime = 0.01
"#;

/// The cases that remount have a process of their own: after some of the others, the mount is busy.
const SCRIPT: &str = r#""$0" -c "$1" -p "$3" erofs || :; exec "$0" -c "$2" -p "$3" -s "$4""#;

fn judge(filesystem: Filesystem) {
    let pjdfstest = env::var_os("PJDFSTEST").expect("no pjdfstest; run `cargo xtask pjdfstest`");
    let (scratch, second) = (Scratch::on(filesystem), Scratch::new());
    let (remounting, plain) = (scratch.aside("remounting.toml"), scratch.aside("plain.toml"));
    fs::write(&remounting, format!("{CONFIGURATION}allow_remount = true")).unwrap();
    fs::write(&plain, CONFIGURATION).unwrap();
    let suite = scratch.shell(SCRIPT).env("RUST_BACKTRACE", "0").arg(pjdfstest);
    let suite = suite.args([&remounting, &plain]).args([scratch.path(), second.path()]);
    let report = suite.scope(scratch.path()).scope(second.path()).check();

    let summaries: Vec<_> =
        report.outcome.stdout.lines().filter(|line| line.starts_with("Summary")).collect();
    assert!(summaries.len() == 2, "pjdfstest did not finish: {report}");
    let summary = summaries.join("\n  ");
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
