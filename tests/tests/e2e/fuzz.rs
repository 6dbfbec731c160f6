//! `kverdict fuzz`: what it finds, what it keeps, and that it repeats.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};
use std::time::Duration;
use std::{fs, thread};

use kverdict_tests::{Filesystem, Report, Run, Scratch, Value, Verdict};
use rustix::process::{Pid, Signal, kill_process};

/// Random programs pass bad pointers and huge sizes, run files that they wrote, use devices and /proc, and ask for
/// a user namespace.
const UNDECIDABLE: &[&str] = &[
    "caller's memory",
    "driver",
    "file contents",
    "filesystem feature",
    // `F_OFD_GETLK` with `F_UNLCK`, which Linux 6.6 gave a meaning.
    "newer flag",
    "pseudo filesystem",
    "resource error",
    "unknown state",
    "user namespace",
];

/// Far more programs than any planted fault takes.
const MOST_RUNS: &str = "200000";

fn fuzz(scratch: &Scratch, corpus: &str, options: &[&str]) -> Command {
    let mut command = scratch.kverdict();
    command.arg("fuzz").arg("--corpus").arg(scratch.aside(corpus)).args(options);
    command.arg("--allow-known");
    command
        .args(["--format", "json", "-o"])
        .arg(scratch.aside("report"))
        .arg("--stats")
        .arg(scratch.aside("stats"));
    command
}

/// The report, and the last line of the statistics.
fn finish(scratch: &Scratch, command: &mut Command) -> (Report, Value) {
    let report = Report::read(&scratch.aside("report"), command.outcome());
    let stats = fs::read_to_string(scratch.aside("stats")).unwrap();
    (report, serde_json::from_str(stats.lines().last().unwrap()).unwrap())
}

fn programs_in(directory: &Path) -> BTreeMap<PathBuf, String> {
    let paths = fs::read_dir(directory).into_iter().flatten().map(|entry| entry.unwrap().path());
    let paths = paths.filter(|path| path.extension().is_some_and(|extension| extension == "syz"));
    paths.map(|path| (path.file_name().unwrap().into(), fs::read_to_string(path).unwrap())).collect()
}

/// Sends a signal to the fuzzer once something holds, which must be before it ends by itself.
fn signal_when(mut fuzzer: Child, signal: Signal, holds: impl Fn() -> bool) -> Option<i32> {
    while !holds() {
        assert!(fuzzer.try_wait().unwrap().is_none() || holds(), "the fuzzer ended first");
        thread::sleep(Duration::from_millis(20));
    }
    if fuzzer.try_wait().unwrap().is_none() {
        kill_process(Pid::from_child(&fuzzer), signal).unwrap();
    }
    fuzzer.wait().unwrap().code()
}

/// Fuzzes the scratch filesystem until it has a minimal reproducer of a fault, which its C version must show too.
#[track_caller]
fn assert_found(scratch: &Scratch, event: &str, guard: &str) {
    let path = scratch.aside(format!("corpus/findings/{event}-{guard}.syz"));
    let mut command = fuzz(scratch, "corpus", &["--seed", "1", "--dir", ".", "--runs", MOST_RUNS]);
    let is_minimal = || fs::read_to_string(&path).is_ok_and(|text| text.contains("confirmed and minimised"));
    assert_eq!(signal_when(command.stderr(Stdio::null()).spawn().unwrap(), Signal::INT, is_minimal), Some(1));
    let reported: Value = serde_json::from_slice(&fs::read(scratch.aside("report")).unwrap()).unwrap();
    let its_own = reported["violations"]
        .as_array()
        .unwrap()
        .iter()
        .filter(|found| found["case"].as_str() == path.to_str());
    assert_eq!(its_own.count(), 1, "{reported:#}");

    let text = fs::read_to_string(&path).unwrap();
    assert!(text.lines().filter(|line| !line.starts_with('#')).count() <= 6, "{text}");
    let binary = scratch.aside("reproducer");
    Command::new("cc")
        .args(["-Wall", "-Werror", "-pthread", "-o"])
        .arg(&binary)
        .arg(path.with_extension("c"))
        .succeeds();
    let report = scratch.command(&binary).scope(scratch.path()).check();
    assert!(
        report.violations.iter().any(|found| found.event == event && found.guard == guard),
        "{text}{report}"
    );
}

fn bindfs(option: &str) -> Scratch {
    let scratch = Scratch::new();
    scratch.prepare(&format!("bindfs {option} {0} {0}", scratch.path().display()));
    scratch
}

#[test]
fn each_fault_of_bindfs_is_found_on_host() {
    assert_found(&bindfs("--chmod-ignore"), "chmod", "file_mode");
    assert_found(&bindfs("--chown-ignore"), "chown", "file_owner");
    assert_found(&bindfs("--create-for-group=2000"), "open_create", "created_group");
    assert_found(&bindfs("--delete-deny"), "unlink", "unexpected_errno");
}

#[test]
fn faults_that_take_several_calls_to_show_are_found_on_host() {
    assert_found(&Scratch::fuse("chmod-after-rename"), "chmod", "file_mode");
    assert_found(&Scratch::fuse("chown-after-link"), "chown", "file_owner");
    assert_found(&Scratch::fuse("rmdir-after-rename"), "rmdir", "directory_is_empty");
}

#[test]
fn a_fuse_filesystem_without_a_fault_conforms_on_host() {
    let scratch = Scratch::fuse("none");
    let (report, _) =
        finish(&scratch, &mut fuzz(&scratch, "corpus", &["--seed", "1", "--dir", ".", "--runs", "2000"]));
    report.assert_conforms().assert_judged(90.0).assert_undetermined_only_for(UNDECIDABLE);
    assert_eq!(scratch.prepare("ls -A"), "");
}

#[test]
fn a_seed_and_a_number_of_runs_repeat_exactly_on_host() {
    let scratch = Scratch::new();
    let run = |corpus, seed| {
        let (report, mut stats) = finish(
            &scratch,
            &mut fuzz(&scratch, corpus, &["--seed", seed, "--runs", "3000", "--timeout", "60"]),
        );
        report.assert_conforms().assert_judged(90.0).assert_undetermined_only_for(UNDECIDABLE);
        stats["seconds"].take();
        (programs_in(&scratch.aside(corpus)), report.json["by_op"].clone(), stats)
    };
    let first = run("first", "7");
    assert!(first.2["runs"] == 3000 && first.0.len() > 100, "{}", first.2);
    let again = run("again", "7");
    assert_eq!((&again.1, &again.2), (&first.1, &first.2));
    assert!(again.0 == first.0 && run("other", "8").0 != first.0);
}

#[test]
fn a_killed_fuzzer_resumes_from_its_corpus_and_takes_a_users_programs_on_host() {
    let (scratch, options) = (Scratch::new(), ["--seed", "1", "--runs", MOST_RUNS]);
    let (corpus, fuzzer) = (scratch.aside("corpus"), fuzz(&scratch, "corpus", &options).spawn().unwrap());
    assert_eq!(signal_when(fuzzer, Signal::KILL, || programs_in(&corpus).len() >= 50), None);
    let saved = programs_in(&corpus);
    fs::write(corpus.join("broken.syz"), "mkdir(").unwrap();
    fs::write(scratch.join("mine.syz"), "umask(0x0)").unwrap();

    let runs = (saved.len() + 1).to_string();
    let (report, stats) = finish(&scratch, &mut fuzz(&scratch, "corpus", &["--runs", &runs, "mine.syz"]));
    assert!(
        report.verdict == Verdict::Conforms && report.outcome.stderr.contains("broken.syz:1:7"),
        "{report}"
    );
    assert!(
        stats["origins"]["candidate"] == saved.len() + 1 && stats["corpus"] == saved.len() + 1,
        "{stats}"
    );
    assert!(stats["guards_covered"].as_u64() > Some(50), "{stats}");
    assert!(programs_in(&corpus).values().any(|text| text == "umask(0x0)\n"), "the user's program is saved");

    let (_, blind) =
        finish(&scratch, &mut fuzz(&scratch, "corpus", &["--runs", "600", "--signal", "none", "mine.syz"]));
    assert!(blind["origins"]["mutated"] == 0 && blind["origins"]["smash"] == 0, "{blind}");
}

#[test]
fn a_resumed_fuzzer_runs_its_findings_first_and_keeps_their_minimal_form_on_host() {
    let scratch = bindfs("--chmod-ignore");
    assert_found(&scratch, "chmod", "file_mode");
    let (report, _) = finish(&scratch, &mut fuzz(&scratch, "corpus", &["--dir", ".", "--runs", "1"]));
    assert_eq!(report.verdict, Verdict::Violation, "{report}");

    let path = scratch.aside("corpus/findings/chmod-file_mode.syz");
    let long = format!("{}{}", "umask(0x0)\n".repeat(20), fs::read_to_string(&path).unwrap());
    fs::write(scratch.aside("long.syz"), long).unwrap();
    let mut command = fuzz(&scratch, "corpus", &["--dir", ".", "--runs", "1"]);
    let mut fuzzer = command.arg(scratch.aside("long.syz")).stderr(Stdio::null()).spawn().unwrap();
    while fuzzer.try_wait().unwrap().is_none() {
        assert!(fs::read_to_string(&path).unwrap().contains("confirmed and minimised"));
    }
}

#[test]
fn a_violation_is_reported_though_the_files_cannot_be_removed_on_host() {
    let text = r"mknod(&AUTO='a\x00', 0, 0)
                 unlink(&AUTO='a\x00')";
    let report = run(&bindfs("--delete-deny"), &[("program", text)]);
    assert!(report.outcome.assert_code(1).stderr.contains("Operation not permitted"), "{report}");
}

#[test]
fn weaker_signals_keep_fewer_programs_and_reach_fewer_guards_on_host() {
    let scratch = Scratch::new();
    let run = |signal: &str, seed| {
        let options = ["--seed", seed, "--runs", "3000", "--signal", signal];
        finish(&scratch, &mut fuzz(&scratch, &format!("{signal}-{seed}"), &options)).1
    };
    // One seed differs from the next by as many guards as one signal does.
    let runs = ["model", "errno", "none"].map(|signal| ["1", "2", "3"].map(|seed| run(signal, seed)));
    let sums = |field: &str| -> [u64; 3] {
        runs.each_ref()
            .map(|runs| runs.iter().map(|stats| stats.pointer(field).unwrap().as_u64().unwrap()).sum())
    };
    let [model, errno, _] = sums("/signal");
    assert!(model > errno, "{runs:?}");
    let [model, errno, none] = sums("/guards_covered");
    assert!(model > errno && model > none, "{runs:?}");
    let ([_, errno, none], [.., generated]) = (sums("/corpus"), sums("/origins/generated"));
    assert!(errno > 0 && none == 0 && generated == 3 * 3000, "{runs:?}");
}

#[test]
fn several_jobs_with_concurrent_calls_raise_no_alarm_on_host() {
    let scratch = Scratch::new();
    let options = ["--seed", "1", "--runs", "3000", "--jobs", "2", "--collide", "--signal", "none"];
    let (report, stats) = finish(&scratch, &mut fuzz(&scratch, "corpus", &options));
    report.assert_conforms();
    assert!(
        report.json["cases"]["count"] == 3000 && stats["origins"]["collide"].as_u64() > Some(300),
        "{stats}"
    );
}

#[test]
fn bad_options_are_refused_before_anything_runs_on_host() {
    let scratch = Scratch::new();
    fs::write(scratch.join("wrong.syz"), "\nbpf()").unwrap();
    fs::write(scratch.aside("file"), "").unwrap();
    for (corpus, options, expected) in [
        ("corpus", &["wrong.syz"][..], "wrong.syz:2:1: the call `bpf` is not described"),
        ("corpus", &["--disable", "mkdri"], "\"mkdri\" is not described"),
        ("file", &[], "give --corpus a directory"),
    ] {
        let outcome = fuzz(&scratch, corpus, options).outcome();
        assert!(outcome.assert_code(2).stderr.contains(expected), "{outcome}");
    }
}

/// Programs on which the model was once wrong.
const FALSE_ALARMS: [(&str, &str); 10] = [
    ("bad-name-on-read-only-mount", include_str!("../../fuzzed/bad-name-on-read-only-mount.syz")),
    ("file-as-root", include_str!("../../fuzzed/file-as-root.syz")),
    ("protected-link-not-followed", include_str!("../../fuzzed/protected-link-not-followed.syz")),
    ("limit-set-before-fault", include_str!("../../fuzzed/limit-set-before-fault.syz")),
    ("two-mounts-on-one-name", include_str!("../../fuzzed/two-mounts-on-one-name.syz")),
    ("acl-of-no-bytes", include_str!("../../fuzzed/acl-of-no-bytes.syz")),
    ("create-on-mount-with-slash", include_str!("../../fuzzed/create-on-mount-with-slash.syz")),
    ("clone-exit-signal", include_str!("../../fuzzed/clone-exit-signal.syz")),
    ("mount-on-one-name", include_str!("../../fuzzed/mount-on-one-name.syz")),
    ("tmpfs-ids-with-prefix", include_str!("../../fuzzed/tmpfs-ids-with-prefix.syz")),
];

/// More of them, each with a path by way of the top of proc.
const THROUGH_PROC: [(&str, &str); 5] = [
    ("change-through-proc", include_str!("../../fuzzed/change-through-proc.syz")),
    ("open-through-proc", include_str!("../../fuzzed/open-through-proc.syz")),
    ("move-through-proc", include_str!("../../fuzzed/move-through-proc.syz")),
    ("mount-through-proc", include_str!("../../fuzzed/mount-through-proc.syz")),
    ("inherit-through-proc", include_str!("../../fuzzed/inherit-through-proc.syz")),
];

/// Runs programs, each given by its name and its text.
fn run(scratch: &Scratch, programs: &[(&str, impl AsRef<[u8]>)]) -> Report {
    let (mut command, report) = (scratch.kverdict(), scratch.aside("report"));
    command.args(["run", "--dir", ".", "--format", "json", "-o"]).arg(&report);
    for (name, text) in programs {
        fs::write(scratch.aside(name), text).unwrap();
        command.arg(scratch.aside(name));
    }
    Report::read(&report, command.outcome())
}

#[test]
fn programs_that_once_raised_a_false_alarm_are_judged_and_conform() {
    let programs = [&FALSE_ALARMS[..], &THROUGH_PROC].concat();
    let report = run(&Scratch::new(), &programs);
    report.assert_conforms().outcome.assert_code(0);
    assert!(report.judged == report.calls && report.json["cases"]["count"] == programs.len(), "{report}");
}

#[test]
fn a_path_that_is_lost_in_proc_and_leaves_it_again_raises_no_alarm() {
    let report =
        run(&Scratch::new(), &THROUGH_PROC.map(|(name, text)| (name, text.replace("/.", "/self/../."))));
    assert!(report.violations.is_empty(), "{report}");
    // One of the changes also shows in a time, if the kernel's clock has ticked just before it.
    let unlocated = report.json["suspects"][0]["count"].as_u64().unwrap().clamp(6, 7);
    report.assert_suspects(&[("unlocated change", unlocated), ("no second look", 1)]).outcome.assert_code(3);
}

#[test]
fn what_only_a_driver_or_a_socket_decides_raises_no_alarm() {
    let programs = [
        ("second-bind", include_str!("../../fuzzed/second-bind.syz")),
        ("set-id-device", include_str!("../../fuzzed/set-id-device.syz")),
        ("no-vectors-on-huge-pages", include_str!("../../fuzzed/no-vectors-on-huge-pages.syz")),
    ];
    let report = run(&Scratch::new(), &programs);
    assert!(report.violations.is_empty() && report.json["cases"]["count"] == 3, "{report}");
    report.assert_undetermined_only_for(&["driver", "pseudo filesystem"]);
}

#[test]
fn a_read_that_races_the_end_of_a_listing_raises_no_alarm_on_host() {
    let race =
        "getdents64(r0, &AUTO=''/96, AUTO) (async)\nread(r0, &AUTO=''/512, AUTO)\nlseek(r0, 0, SEEK_SET)\n";
    let text = format!("r0 = open$dir(&AUTO='.\\x00', O_RDONLY, 0)\n{}", race.repeat(500));
    let report = run(&Scratch::on(Filesystem::Ext4), &[("program", text)]);
    assert!(report.violations.is_empty() && report.json["by_op"]["read"]["calls"] == 500, "{report}");
}

#[test]
fn an_immutable_device_is_removed_after_its_program_on_host_since_6_17() {
    let text = r"mknod(&AUTO='zero\x00', S_IFCHR|0644, 0x105)
                 r0 = open(&AUTO='zero\x00', O_RDONLY, 0)
                 ioctl$FS_IOC_SETFLAGS(r0, AUTO, &AUTO=FS_IMMUTABLE_FL)
                 unlink(&AUTO='zero\x00') # EPERM";
    let scratch = Scratch::on(Filesystem::Xfs);
    run(&scratch, &[("program", text)]).outcome.assert_code(0);
    assert_eq!(scratch.prepare("ls -A"), "");
}

#[test]
fn a_rename_flag_that_the_filesystem_lacks_hides_no_later_fault_on_host() {
    let text = r"mknod(&AUTO='a\x00', 0, 0)
                 renameat2(AT_FDCWD, &AUTO='a\x00', AT_FDCWD, &AUTO='b\x00', RENAME_WHITEOUT) # EINVAL
                 rename(&AUTO='a\x00', &AUTO='b\x00')
                 chmod(&AUTO='b\x00', 0600)";
    let report = run(&Scratch::fuse("chmod-after-rename"), &[("program", text)]);
    assert!(matches!(&report.violations[..], [only] if only.guard == "file_mode"), "{report}");
}
