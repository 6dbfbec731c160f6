//! Judging tasks that already run.

use std::fs;
use std::io::{BufRead, BufReader, Write};
use std::path::Path;
use std::process::{Child, ChildStderr, Command, Stdio};

use kverdict_tests::{Report, Scratch, Value, require_guest};
use rustix::process::{Pid, Signal, kill_process};

/// A shell that has run `before`, and runs `after` once it gets a line.
fn waiting_shell(scratch: &Scratch, before: &str, after: &str) -> Child {
    let mut shell = Command::new("sh");
    shell.args(["-ec", &format!("{before}; echo; read line; {after}")]).current_dir(scratch.path());
    let mut shell =
        shell.env_remove("LD_LIBRARY_PATH").stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
    BufReader::new(shell.stdout.as_mut().unwrap()).read_line(&mut String::new()).unwrap();
    shell
}

fn resume(mut shell: Child) {
    writeln!(shell.stdin.as_mut().unwrap()).unwrap();
    assert!(shell.wait().unwrap().success());
}

/// A `kverdict check` that has attached.
struct Checking<'a> {
    scratch: &'a Scratch,
    child: Child,
    messages: BufReader<ChildStderr>,
}

impl<'a> Checking<'a> {
    fn start(scratch: &'a Scratch, options: &[&str]) -> Self {
        let mut check = scratch.kverdict();
        check.args(["check", "--format", "json", "-o"]).arg(scratch.aside("report")).args(options);
        let mut child = check.stderr(Stdio::piped()).spawn().unwrap();
        let mut checking = Self { scratch, messages: BufReader::new(child.stderr.take().unwrap()), child };
        checking.expect_message("kverdict: tracing");
        checking
    }

    #[track_caller]
    fn expect_message(&mut self, start: &str) {
        let mut line = String::new();
        self.messages.read_line(&mut line).unwrap();
        assert!(line.starts_with(start), "{line}");
    }

    fn interrupt(self) -> Value {
        kill_process(Pid::from_child(&self.child), Signal::INT).unwrap();
        self.report()
    }

    fn report(mut self) -> Value {
        self.child.wait().unwrap();
        serde_json::from_slice(&fs::read(self.scratch.aside("report")).unwrap()).unwrap()
    }
}

#[track_caller]
fn assert_all_judged(report: &Value, op: &str, calls: u64) {
    let tally = &report["by_op"][op];
    assert!(
        report["verdict"] == "conforms" && tally["calls"] == calls && tally["judged"] == calls,
        "{report:#}"
    );
}

/// The same for a trace that is interrupted, and so has no closing scan of its scope.
#[track_caller]
fn assert_all_judged_until_interrupted(report: &Value, op: &str, calls: u64) {
    let (tally, doubts) = (&report["by_op"][op], report["doubts"].as_array().unwrap());
    let lacks_only_scan =
        matches!(&doubts[..], [only] if only.as_str().unwrap().starts_with("there was no closing scan"));
    assert!(report["verdict"] == "inconclusive" && lacks_only_scan, "{report:#}");
    assert!(tally["calls"] == calls && tally["judged"] == calls, "{report:#}");
}

#[test]
fn a_process_is_judged_by_the_directory_umask_and_descriptors_that_it_had() {
    let scratch = Scratch::new();
    let shell = waiting_shell(
        &scratch,
        "mkdir sub; cd sub; umask 77; exec 3>kept",
        ": >file; mkdir made; ! mkdir made 2>&3",
    );
    let checking = Checking::start(&scratch, &["--scope", ".", "-p", &shell.id().to_string()]);
    resume(shell);
    assert_all_judged(&checking.report(), "mkdir", 2);
}

#[test]
fn a_container_is_judged_from_outside_by_the_paths_that_it_sees() {
    let scratch = Scratch::new();
    scratch.prepare("mkdir only-inside");
    let inside = "mount --no-mtab -t tmpfs none only-inside; cd only-inside; mkdir real; ln -s real link; touch -ah -d @5 link";
    let work = "test $(stat -c %X link) = 5; mkdir link/made; ! mkdir link/made 2>&-";
    let shell =
        waiting_shell(&scratch, &format!("exec unshare -m sh -ec '{inside}; echo; read line; {work}'"), ":");
    let scope = scratch.join("only-inside");
    let checking =
        Checking::start(&scratch, &["--scope", scope.to_str().unwrap(), "-p", &shell.id().to_string()]);
    resume(shell);
    assert_all_judged(&checking.report(), "mkdir", 2);
}

#[test]
fn a_process_that_never_rests_is_judged_without_a_false_alarm() {
    let scratch = Scratch::new();
    let mut shell = waiting_shell(&scratch, ": >file", "while [ ! -e stop ]; do : <file 4<file; done");
    writeln!(shell.stdin.as_mut().unwrap()).unwrap();
    let options = ["--buffer", "128M", "--duration", "0.5", "-p", &shell.id().to_string()];
    let report = Checking::start(&scratch, &options).report();
    scratch.prepare("touch stop");
    shell.wait().unwrap();
    assert!(report["violations"] == Value::Array(Vec::new()), "{report:#}");
    assert!(report["by_op"]["close"]["judged"].as_u64() > Some(0), "{report:#}");
}

#[test]
#[ignore = "runs in the guests"]
fn a_cgroup_is_judged_and_nothing_outside_it() {
    require_guest();
    let scratch = Scratch::new();
    let (root, group) = (scratch.aside("cgroups"), scratch.aside("cgroups/judged"));
    let (root, group) = (root.to_str().unwrap(), group.to_str().unwrap());
    scratch.prepare(&format!(
        "mkdir {root}; mount --no-mtab -t cgroup2 none {root}; mkdir -p {group}/below outside"
    ));
    let shell = waiting_shell(&scratch, &format!("echo $$ >{group}/below/cgroup.procs"), "mkdir made");
    let checking = Checking::start(&scratch, &["--scope", ".", "--cgroup", group]);
    scratch.prepare(&format!("mkdir {}", scratch.aside("untraced").display()));
    resume(shell);
    assert_all_judged_until_interrupted(&checking.interrupt(), "mkdir", 1);
}

#[test]
fn threads_share_their_descriptors_even_if_the_first_has_ended() {
    let scratch = Scratch::new();
    let mut threads = std::process::Command::new(kverdict_tests::program("leaderless")).spawn().unwrap();
    let report = scratch.aside("report");
    let mut check = scratch.kverdict();
    check
        .args(["check", "--format", "json", "--duration", "1", "-p", &threads.id().to_string(), "-o"])
        .arg(&report);

    let report = kverdict_tests::Report::read(&report, kverdict_tests::Run::outcome(&mut check));

    threads.kill().and_then(|()| threads.wait()).unwrap();
    assert!(report.violations.is_empty() && report.judged > 0, "{report}");
}

/// The violation is real as far as kverdict can know: the scope's promise is broken behind its back.
#[test]
fn the_last_seconds_are_saved_on_a_violation_and_only_then() {
    let scratch = Scratch::new();
    let saved = scratch.aside("saved");
    let run = |meanwhile: &str| {
        let shell = waiting_shell(&scratch, "mkdir -p taken", "rmdir taken || :");
        let options = [
            "--scope",
            ".",
            "--last",
            "60",
            "--save",
            saved.to_str().unwrap(),
            "-p",
            &shell.id().to_string(),
        ];
        let checking = Checking::start(&scratch, &options);
        scratch.prepare(meanwhile);
        resume(shell);
        checking.report()
    };
    assert!(run(":")["verdict"] == "conforms" && !saved.exists());
    let live = run("rmdir taken");
    assert_eq!(live["violations"][0]["op"], "rmdir", "{live:#}");
    assert_eq!(Report::of_trace(Path::new(&saved)).json["violations"], live["violations"]);
}

#[test]
#[ignore = "runs in the guests"]
fn the_whole_system_is_judged_across_windows_without_a_false_alarm() {
    require_guest();
    let scratch = Scratch::new();
    let shell = waiting_shell(
        &scratch,
        ":",
        "for round in 1 2 3 4; do mkdir $round; mv $round x; rmdir x; sleep 0.5; done",
    );
    let saved = scratch.aside("saved");
    let checking = Checking::start(&scratch, &["--all", "--last", "1", "--save", saved.to_str().unwrap()]);
    resume(shell);
    let report = checking.interrupt();
    assert!(report["violations"] == Value::Array(Vec::new()) && !saved.exists(), "{report:#}");
    assert!(report["by_op"]["execve"]["judged"].as_u64() > Some(0), "{report:#}");
}

#[test]
#[ignore = "runs in the guests"]
fn a_recording_of_the_whole_system_is_judged_with_a_container_that_starts_in_it() {
    require_guest();
    let scratch = Scratch::new();
    let inside = "mount --no-mtab -t tmpfs none inside; mkdir inside/made; ! mkdir inside/made 2>&-";
    let shell = waiting_shell(&scratch, "mkdir inside", &format!("unshare -mpf sh -ec '{inside}'"));
    let saved = scratch.aside("saved");
    let mut record = scratch.kverdict();
    record.args(["record", "--scope", ".", "--all", "-o"]).arg(&saved);
    let mut record = record.stderr(Stdio::piped()).spawn().unwrap();
    BufReader::new(record.stderr.as_mut().unwrap()).read_line(&mut String::new()).unwrap();
    resume(shell);
    kill_process(Pid::from_child(&record), Signal::INT).unwrap();
    record.wait().unwrap();
    assert_all_judged_until_interrupted(&Report::of_trace(&saved).json, "mkdir", 2);
}

#[test]
#[ignore = "runs in the guests"]
fn a_check_of_the_whole_system_counts_what_it_loses_and_blames_nothing_on_it() {
    require_guest();
    let scratch = Scratch::new();
    let shell = waiting_shell(&scratch, ":", "for round in $(seq 2000); do : >file; done");
    let checking = Checking::start(&scratch, &["--all", "--buffer", "128K"]);
    kill_process(Pid::from_child(&checking.child), Signal::STOP).unwrap();
    resume(shell);
    kill_process(Pid::from_child(&checking.child), Signal::CONT).unwrap();
    let report = checking.interrupt();
    assert!(report["verdict"] == "inconclusive" && report["lost"].as_u64() > Some(0), "{report:#}");
}
