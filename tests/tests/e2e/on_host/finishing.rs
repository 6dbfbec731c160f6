//! A run of cases ends with a report, whatever its filesystem does.

use std::fs;
use std::process::Command;

use kverdict_tests::{Report, Run, Scratch, Verdict};

use super::gating::suite;

const RENAME: &str = "kind/rename-from/file/root";

/// More cases than one batch has, of which only one renames. It is not in the last batch.
const AROUND_RENAME: &str =
    "--filter kind/rename-from/file/root --filter create/mkdir/plain/* --filter chown/file/*";

fn count(options: &str) -> usize {
    let listed = kverdict_tests::kverdict().args(["suite", "--list"]).args(options.split(' ')).succeeds();
    listed.stdout.lines().count()
}

/// Ends the daemon, and with it the calls that still wait for it.
fn kill_daemon(scratch: &Scratch) {
    Command::new("pkill")
        .args(["-KILL", "-f"])
        .arg(format!("faulty_fuse {}", scratch.path().display()))
        .succeeds();
}

#[test]
fn a_file_that_cannot_be_removed_is_a_finding_and_the_run_goes_on() {
    let (scratch, cases) =
        (Scratch::fuse("keeps-fifos"), "--filter kind/stat/fifo/root --filter create/mkdir/*");
    let report = suite(&scratch, &format!("{cases} --save trace"));
    for report in [&report, &Report::of_trace(&scratch.aside("trace"))] {
        report.assert_findings(&["removing what a case left fails with EIO"]);
        assert_eq!(report.violations.len(), 1, "{report}");
        assert_eq!(report.json["violations"][0]["case"], "kind/stat/fifo/root");
        assert!(report.doubts().is_empty() && report.json["cases"]["count"] == count(cases), "{report}");
    }
    assert_eq!(report.json["findings"][0]["reproducer"]["status"], "minimal");
}

#[test]
fn a_dead_daemon_is_a_finding_and_its_trace_never_passes() {
    let scratch = Scratch::fuse("dies-in-rename");
    let report = suite(&scratch, &format!("{AROUND_RENAME} --save trace"));
    let finding = &report.assert_findings(&["the filesystem stops working"]).json["findings"][0];
    assert!(report.violations.iter().any(|found| found.guard == "filesystem_survives"), "{report}");
    assert!(
        finding["cases"][0] == RENAME
            && finding["reproducer"]["program"].as_str().unwrap().contains("rename(")
    );
    assert!(
        report.doubts().iter().any(|doubt| doubt.starts_with("the run stopped before its last case")),
        "{report}"
    );

    let waiver = |guard| format!("[[waiver]]\nguard = '{guard}'\nreason = 'it dies'\n");
    let [waivers, trace, path] = ["waivers", "trace", "report"].map(|name| scratch.aside(name));
    fs::write(&waivers, ["filesystem_is_sound", "filesystem_survives"].map(waiver).concat()).unwrap();
    let mut check = kverdict_tests::kverdict();
    let saved = Report::read(
        &path,
        check.args(["check", "--json", "-o"]).arg(&path).arg("--waivers").arg(waivers).arg(trace).outcome(),
    );
    assert!(
        saved.verdict == Verdict::Inconclusive && saved.doubts()[0].starts_with("the trace is cut"),
        "{saved}"
    );
}

#[test]
fn a_run_that_stops_early_leaves_the_old_baseline() {
    let scratch = Scratch::fuse("dies-in-rename");
    fs::write(scratch.aside("baseline"), "# as it was\n").unwrap();
    suite(&scratch, &format!("{AROUND_RENAME} --write-baseline baseline")).outcome.assert_code(3);
    assert_eq!(fs::read_to_string(scratch.aside("baseline")).unwrap(), "# as it was\n");
}

#[test]
fn a_daemon_that_dies_in_a_later_pass_leaves_no_baseline() {
    let scratch = Scratch::fuse("none");
    // The third remount is that of the third pass.
    let remount = format!(
        "echo >>count; [ $(wc -l <count) != 3 ] || pkill -KILL -xf '.*faulty_fuse {} none'",
        scratch.path().display()
    );
    let mut command = scratch.kverdict();
    command.current_dir(scratch.aside("")).args([
        "suite",
        "--filter",
        RENAME,
        "--write-baseline",
        "baseline",
    ]);
    let outcome = command.args(["--remount", &remount, "--dir"]).arg(scratch.path()).outcome();
    assert!(outcome.assert_code(3).stdout.contains("the run stopped before its last case"), "{outcome}");
    assert_eq!(fs::read_to_string(scratch.aside("baseline")).unwrap_or_default(), "");
}

#[test]
fn a_call_that_is_never_answered_is_a_finding_and_the_run_goes_on() {
    let scratch = Scratch::fuse("hangs-in-rename");
    let report = suite(&scratch, &format!("{AROUND_RENAME} --timeout 1 --minimise-for 0"));
    kill_daemon(&scratch);
    report.assert_findings(&["rename does not return"]);
    assert!(
        report.json["violations"][0]["case"] == RENAME
            && report.json["cases"]["count"] == count(AROUND_RENAME),
        "{report}"
    );
}

#[test]
fn a_daemon_that_answers_nothing_more_does_not_keep_the_report_back() {
    let scratch = Scratch::fuse("stops-in-rename");
    let report = suite(&scratch, &format!("{AROUND_RENAME} --timeout 1"));
    kill_daemon(&scratch);
    report.assert_findings(&["rename does not return"]);
    assert!(report.outcome.stderr.contains("its connection is aborted"), "{report}");
}

#[test]
fn a_program_cannot_fill_the_memory_through_a_filesystem_of_its_own() {
    let scratch = Scratch::new();
    let mut text =
        "mkdir(&AUTO='m\\x00', 0)\nmount(0x0, &AUTO='m\\x00', &AUTO='tmpfs\\x00', 0, 0x0)\n".to_owned();
    for file in 0..20 {
        text += &format!("r{file} = creat(&AUTO='m/{file}\\x00', 0)\nfallocate(r{file}, 0, 0, 0x3c00000)\n");
    }
    fs::write(scratch.join("fill.syz"), text).unwrap();
    let outcome = scratch.kverdict().args(["run", "fill.syz"]).outcome();
    // Seventeen files of 60 MiB fit in 1 GiB.
    assert_eq!(outcome.assert_code(4).stdout.matches("the sandbox refused call").count(), 3, "{outcome}");
}
