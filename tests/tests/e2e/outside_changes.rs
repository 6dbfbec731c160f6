//! What an untraced process changes outside the scopes is never blamed on the kernel.

use std::fs;
use std::process::Stdio;

use kverdict_tests::{Filesystem, Report, Run, Scratch, USER};

/// Runs `traced` three times in one check, and `untraced` after the first.
fn check_around(scratch: &Scratch, traced: &str, untraced: &str) -> Report {
    let (pause, resume, report) = (scratch.aside("pause"), scratch.aside("resume"), scratch.aside("report"));
    scratch.prepare(&format!("mkfifo -m 666 {} {}", pause.display(), resume.display()));
    let turn = format!("({traced}) || true");
    let script =
        format!("{turn}; echo >{}; read line <{}; {turn}; {turn}", pause.display(), resume.display());
    let target = scratch.shell(&script).user(USER).any_share();
    let mut kverdict = target.kverdict(["check", "--format", "json", "-o", report.to_str().expect("UTF-8")]);
    let outcome = std::thread::scope(|threads| {
        let checking = threads.spawn(|| kverdict.stdin(Stdio::null()).outcome());
        fs::read(&pause).expect("wait for the first turn");
        scratch.prepare(&format!("sleep 0.1; {untraced}; sleep 0.1"));
        fs::write(&resume, "\n").expect("start the second turn");
        checking.join().expect("the check")
    });
    Report::read(&report, outcome)
}

#[track_caller]
fn assert_noticed(report: &Report) {
    report.assert_conforms();
    // Whether a second look can be made depends on how late it comes.
    let noticed: u64 = ["outside change", "no second look"]
        .iter()
        .filter_map(|&reason| report.undetermined.get(reason))
        .sum();
    assert_eq!(noticed, 1, "{report}");
}

#[test]
fn a_file_replaced_by_one_with_the_same_number_and_attributes_is_an_outside_change() {
    let scratch = Scratch::on(Filesystem::Ext4);
    let before = scratch.prepare("echo >file; stat -c %i file");

    let report = check_around(&scratch, "cat file", "rm file; echo >file");

    assert_eq!(scratch.prepare("stat -c %i file"), before, "ext4 gives a number out again at once");
    assert_noticed(&report);
}

#[test]
fn a_permission_taken_away_is_an_outside_change() {
    let scratch = Scratch::new();
    scratch.prepare("echo >file");
    assert_noticed(&check_around(&scratch, "cat file", "chmod 600 file"));
}

#[test]
fn a_name_that_appears_is_an_outside_change() {
    assert_noticed(&check_around(&Scratch::new(), "cat file", "echo >file"));
}

#[test]
fn a_link_that_points_elsewhere_is_an_outside_change() {
    let scratch = Scratch::on(Filesystem::Ext4);
    scratch.prepare("echo >file; ln -s file link");
    assert_noticed(&check_around(&scratch, "cat link", "rm link; ln -s nowhere link"));
}

#[test]
fn a_mount_made_read_only_raises_no_alarm() {
    let scratch = Scratch::new();
    check_around(&scratch, "mkdir directory; rmdir directory", "mount -o remount,bind,ro .")
        .assert_conforms()
        .assert_undetermined_only_for(&["mount change", "pseudo filesystem"]);
}

#[test]
fn a_file_that_becomes_a_link_is_an_outside_change() {
    let scratch = Scratch::new();
    scratch.prepare("echo >file; echo >other");
    assert_noticed(&check_around(&scratch, "cat file", "rm file; ln -s other/ file"));
}
