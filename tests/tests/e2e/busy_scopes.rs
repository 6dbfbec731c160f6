//! A check with a scope starts on a process that is busy changing it.

use std::io::{BufRead, BufReader};
use std::os::unix::process::CommandExt;
use std::process::{Command, Stdio};
use std::thread;
use std::time::Duration;

use kverdict_tests::{Report, Run, Scratch, USER, Verdict, kverdict, program};
use rustix::process::{Pid, Signal, kill_process};

/// The files of `busy_renamer`, and so many others that it renames some during the scan.
const FILES: &str = "mkdir d0 quiet; touch a0 a1 a2 a3 a4 a5 a6 a7 d0/in; cd quiet; seq 2000 | xargs touch";

/// Starts a process in `scope`, checks it for a while, and has it end. The saved trace must give the same report.
fn check(scratch: &Scratch, process: &mut Command) -> Report {
    let mut process = process.current_dir(scratch.join("scope")).stdout(Stdio::piped()).spawn().unwrap();
    BufReader::new(process.stdout.as_mut().unwrap()).read_line(&mut String::new()).unwrap();
    let (report, trace) = (scratch.aside("report"), scratch.aside("trace"));
    let mut check = scratch.kverdict();
    check.args(["check", "--json", "--scope", "scope", "-p", &process.id().to_string()]);
    let mut check =
        check.arg("-o").arg(&report).arg("--save").arg(&trace).stderr(Stdio::piped()).spawn().unwrap();
    let (mut messages, mut first) = (BufReader::new(check.stderr.take().unwrap()), String::new());
    messages.read_line(&mut first).unwrap();
    thread::sleep(Duration::from_secs(1));
    kill_process(Pid::from_child(&process), Signal::TERM).unwrap();
    assert!(process.wait().unwrap().success() && first.starts_with("kverdict: tracing"), "{first}");
    check.wait().unwrap();
    let (live, saved) =
        (Report::read(&report, kverdict().arg("--version").outcome()), Report::of_trace(&trace));
    assert_eq!(live.json, saved.json);
    saved
}

fn scope() -> Scratch {
    let scratch = Scratch::new();
    scratch.prepare(&format!("mkdir scope; cd scope; {FILES}; chown -R {USER} .."));
    scratch
}

#[test]
fn a_process_that_renames_files_and_directories_is_judged() {
    for (user, arguments) in [(0, &[][..]), (USER, &[]), (USER, &["replace"])] {
        let scratch = scope();

        let report = check(&scratch, Command::new(program("busy_renamer")).args(arguments).uid(user));

        assert_eq!(report.assert_conforms().json["by_op"]["chmod"]["judged"], 1, "{report}");
    }
}

#[test]
fn a_shell_whose_children_rename_is_judged() {
    let scratch = scope();
    let script = "trap exit=yes TERM; echo; until [ $exit ]; do mv a0 b0; mv b0 a0; done; mkdir last";

    let report = check(&scratch, Command::new("sh").args(["-c", script]).env_remove("LD_LIBRARY_PATH"));

    // A child that was born during the scan is not known. Its share of the calls depends on the machine's speed.
    let count = |op: &str, key: &str| report.json["by_op"][op][key].as_u64().unwrap();
    assert!(report.violations.is_empty() && count("mkdir", "judged") == 1, "{report}");
    assert!(count("renameat2", "calls") - count("renameat2", "judged") <= 2, "{report}");
    // The arguments of a call that was under way when its task was marked may be gone by its end.
    let reasons = ["unknown state", "pseudo filesystem", "caller's memory"];
    report.assert_suspects(&[]).assert_undetermined_only_for(&reasons);
}

#[test]
fn a_grandchild_that_was_there_before_is_traced() {
    let scratch = scope();
    let grandchild = "echo; until [ -e stop ]; do sleep 0.01; done; mkdir by_grandchild";
    let script = format!("trap ': >stop' TERM; sh -c \"sh -c '{grandchild}'; :\" & until wait; do :; done");

    let report = check(&scratch, Command::new("sh").args(["-c", &script]).env_remove("LD_LIBRARY_PATH"));

    assert!(report.violations.is_empty() && report.json["by_op"]["mkdir"]["judged"] == 1, "{report}");
}

#[test]
fn links_that_are_renamed_during_the_scan_raise_no_alarm() {
    for links in ["rm a1 a2; ln -s quiet a1; ln -s quiet/1 a2", "ln -f a1 a2; ln -f a3 quiet/1"] {
        let scratch = scope();
        scratch.prepare(&format!("cd scope; {links}"));

        let report = check(&scratch, &mut Command::new(program("busy_renamer")));

        assert!(report.violations.is_empty() && report.json["by_op"]["chmod"]["judged"] == 1, "{report}");
    }
}

#[test]
fn a_fault_after_the_start_is_a_violation_on_host() {
    let scratch = Scratch::new();
    let faulty = program("faulty_fuse");
    scratch.prepare(&format!("mkdir scope; {faulty:?} scope chmod-after-rename; cd scope; {FILES}"));

    let report = check(&scratch, &mut Command::new(program("busy_renamer")));

    let faults: Vec<_> = report.violations.iter().map(|found| (&*found.event, &*found.guard)).collect();
    assert!(report.verdict == Verdict::Violation && faults == [("chmod", "file_mode")], "{report}");
}
