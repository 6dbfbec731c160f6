//! A saved trace stands on its own.

use std::fs;
use std::os::unix::fs::{MetadataExt, chown};
use std::os::unix::process::CommandExt;
use std::path::Path;
use std::process::Command;

use kverdict_tests::{Filesystem, Report, Run, Scratch, USER, Value, Verdict, binary, kverdict, program};

const WORK: &str =
    "cat ../far/file; ! cat ../far/none 2>&-; mkdir -p a/b; echo x >a/b/f; ln -s b a/l; mv a/l/f a/g
                    chmod 600 a/g; ls -l a | cat; rm -r a/b old";

fn prepared(filesystem: Filesystem) -> Scratch {
    let scratch = Scratch::on(filesystem);
    scratch.prepare("mkdir -p far near/old; touch far/file near/old/file");
    scratch
}

/// Checks a trace as an ordinary user.
fn check_unprivileged(scratch: &Scratch, trace: &Path) -> Report {
    let (copy, report) = (scratch.aside("kverdict"), trace.with_added_extension("report"));
    if !copy.exists() {
        // By another process, so that no thread's fork inherits a descriptor that keeps it busy.
        Command::new("cp").arg(binary()).arg(&copy).succeeds();
    }
    chown(trace, Some(USER), None).unwrap();
    let mut check = Command::new(copy);
    check
        .args(["check", "--format", "json", "-o"])
        .args([&report, trace])
        .current_dir("/")
        .uid(USER)
        .gid(USER);
    Report::read(&report, check.outcome())
}

#[test]
fn both_forms_give_the_live_report_without_root_after_the_files_are_gone() {
    for (filesystem, options) in
        [(Filesystem::Tmpfs, &["--scope", "."][..]), (Filesystem::Ext4, &["--invariants"])]
    {
        let scratch = prepared(filesystem);
        let (binary, lines, report) =
            (scratch.aside("binary"), scratch.aside("lines"), scratch.aside("live"));
        let mut check = scratch
            .shell(WORK)
            .options(options)
            .options([Path::new("--save"), &binary, Path::new("-o"), &report])
            .kverdict(["check", "--format", "json"]);
        let live = Report::read(&report, check.current_dir(scratch.join("near")).outcome());
        live.assert_conforms();
        kverdict().args(["show", "--json", "-o"]).args([&lines, &binary]).succeeds();
        scratch.prepare("rm -r far near");

        assert_eq!(check_unprivileged(&scratch, &binary).json, live.json);
        assert_eq!(check_unprivileged(&scratch, &lines).json, live.json);
    }
}

#[test]
fn each_fact_precedes_the_operation_that_needed_it() {
    let recording = prepared(Filesystem::Tmpfs).shell(&format!("cd near; {WORK}")).record();
    let (mut last, mut facts) = (0, 0);
    for line in &recording.lines {
        last = line["seq"].as_u64().unwrap_or(last);
        if let Some(needed_by) = line["fact"]["seq"].as_u64() {
            assert!(needed_by > last || last == 0, "{line} comes after operation {last}");
            facts += 1;
        }
    }
    assert!(facts > 0);
}

#[test]
fn a_second_stat_of_a_file_needs_no_look() {
    let scratch = Scratch::on(Filesystem::Tmpfs);
    scratch.prepare("mkdir ../far; cd ../far; touch $(seq 100)");
    let facts = [1, 3].map(|passes| {
        // No scan reads the directory, since the command does not spell its name.
        let walks = scratch.shell(&"find ../f?r -size +0; ".repeat(passes)).record();
        walks.lines.iter().filter(|line| line["fact"]["path"].to_string().contains("/far")).count()
    });
    assert!((1..10).contains(&facts[0]) && facts[1] < 10, "{facts:?}");
}

#[test]
fn a_fact_that_was_stored_for_a_second_stat_serves_later_calls() {
    let scratch = Scratch::on(Filesystem::Tmpfs);
    // A look counts only if the file is older than the call by a tick of the clock.
    scratch.prepare("mkdir ../far; touch ../far/only; sleep 0.1");
    let recording =
        scratch.shell("find ../f?r -size +0; find ../f?r -size +0; tee -a ../f?r/* </dev/null").record();
    let is_fact =
        |line: &Value| line["fact"]["path"].as_str().is_some_and(|path| path.ends_with("/far/only"));
    let judged =
        |edit: &dyn Fn(&mut Vec<Value>)| Report::of_trace(&recording.edited(edit)).json["judged"].as_u64();
    let moved = judged(&|lines| {
        let mut fact = lines.remove(lines.iter().position(is_fact).expect("the look for the open"));
        let is_stat = |line: &Value| line["op"] == "newfstatat" && line.to_string().contains("\"only\"");
        let at = lines.iter().rposition(is_stat).expect("the second stat");
        fact["fact"]["seq"] = lines[at]["seq"].clone();
        lines.insert(at, fact);
    });
    assert_eq!(moved, judged(&|_| ()));
    assert!(moved > judged(&|lines| lines.retain(|line| !is_fact(line))));
}

#[test]
fn json_lines_read_back_as_they_were_written_whatever_the_names() {
    let scratch = Scratch::new();
    let recording = scratch.shell(r#"mkdir "$(printf 'a\377')" "$(printf 'b\n"é')""#).record();
    let names: Vec<_> =
        recording.calls("mkdir").iter().map(|call| call["args"]["pathname"].to_string()).collect();
    assert_eq!(names, [r#"{"hex":"61ff"}"#, r#""b\n\"é""#]);
    let (lines, text) =
        (scratch.aside("lines"), kverdict().args(["show", "--json"]).arg(&recording.path).succeeds().stdout);
    fs::write(&lines, format!("\u{feff}{}", text.replace('\n', "\r\n\r\n"))).unwrap();
    assert_eq!(kverdict().args(["show", "--json"]).arg(&lines).succeeds().stdout, text);
}

#[test]
fn a_trace_is_private_even_over_a_public_file_and_holds_no_environment() {
    let scratch = Scratch::new();
    let (new, old) = (scratch.aside("new"), scratch.aside("old"));
    fs::write(&old, vec![b'x'; 1 << 20]).unwrap();
    for path in [&new, &old] {
        scratch
            .command("true")
            .env("TOKEN", "hunter2")
            .options([Path::new("-o"), path])
            .kverdict(["record"])
            .succeeds();
        assert_eq!(fs::metadata(path).unwrap().mode() & 0o777, 0o600);
        assert!(!kverdict().args(["show", "--json"]).arg(path).succeeds().stdout.contains("hunter2"));
    }
}

#[test]
fn a_cut_trace_is_judged_as_far_as_it_goes_and_is_inconclusive() {
    let scratch = Scratch::new();
    let recording = scratch.shell("mkdir early; sleep 3; mkdir late").record();
    let whole = fs::read(&recording.path).unwrap();
    fs::write(&recording.path, &whole[..whole.len() - 1]).unwrap();
    let report = recording.check();
    report.outcome.assert_code(3);
    assert!(report.verdict == Verdict::Inconclusive && report.judged > 0, "{report}");
    let shown = kverdict().arg("show").arg(&recording.path).outcome();
    assert!(shown.assert_code(3).stderr.contains("cut short") && shown.stdout.contains("execve("), "{shown}");
}

#[test]
fn rotated_files_are_each_checkable_alone_and_hold_every_call_once() {
    let scratch = Scratch::new();
    scratch.prepare("mkdir d; cd d; seq -f file-%g 0 5999 | xargs touch");
    let script = "cd d; i=0; while [ $i -lt 6000 ]; do : <file-$i; i=$((i + 1)); done";
    let first = scratch.aside("trace");
    scratch
        .shell(script)
        .options(["--rotate", "32K", "-o"])
        .options([&first])
        .kverdict(["record"])
        .succeeds();
    let later =
        (1..).map(|number| first.with_added_extension(number.to_string())).take_while(|path| path.exists());
    let files: Vec<_> = [first.clone()].into_iter().chain(later).collect();
    assert!(files.len() > 2, "{files:?}");

    let mut opened = 0;
    for file in &files {
        let report = Report::of_trace(file);
        assert!(report.violations.is_empty() && report.judged * 10 >= report.calls * 9, "{report}");
        opened += kverdict().arg("show").arg(file).succeeds().stdout.matches("\"file-").count();
    }
    assert_eq!(opened, 6000);
}

#[test]
fn rotating_amid_races_and_mounts_raises_no_false_alarm() {
    let race = format!("{} 4 60000 3", program("race").display());
    let mounts = "mkdir d; for round in 1 2 3; do mount --no-mtab -t tmpfs none d; cp -r /usr/include/linux d
                  umount -l d; ! ls d/linux 2>&-; sleep 0.3; done";
    for script in [&race, mounts] {
        let scratch = Scratch::new();
        let (first, joined) = (scratch.aside("trace"), scratch.aside("joined"));
        scratch
            .shell(script)
            .scope(".")
            .options(["--rotate", "32K", "-o"])
            .options([&first])
            .kverdict(["record"])
            .succeeds();
        assert!(first.with_added_extension("1").exists());
        scratch.prepare(&format!("cat {}* >{}", first.display(), joined.display()));
        let report = Report::of_trace(&joined);
        assert!(report.verdict == Verdict::Conforms && report.judged * 2 > report.calls, "{report}");
    }
}
