//! What users stored with a release still opens whole. `tests/stored/make.sh` made the samples.

use std::fs::{self, File};
use std::path::{Path, PathBuf};

use kverdict_tests::{Report, Run, Scratch, Value, Verdict, kverdict, workspace};
use serde::Deserialize;
use trace::{BinaryWriter, Reader};

/// The `seq`, event and guard of a violation.
type Fault = (u64, String, String);

/// What the release said about one of its traces.
#[derive(Deserialize)]
struct Stored {
    trace: String,
    records: usize,
    violations: Vec<Fault>,
}

fn sample(name: &str) -> PathBuf {
    workspace().join("tests/stored/0.1.0").join(name)
}

fn traces() -> Vec<Stored> {
    let lines = fs::read_to_string(sample("verdicts.json")).unwrap();
    lines.lines().map(|line| serde_json::from_str(line).unwrap()).collect()
}

fn stored(name: &str) -> Stored {
    traces().into_iter().find(|stored| stored.trace == name).unwrap()
}

fn faults(report: &Report) -> Vec<Fault> {
    report.violations.iter().map(|found| (found.seq, found.event.clone(), found.guard.clone())).collect()
}

fn as_lines(trace: &Path) -> String {
    kverdict().args(["show", "--json"]).arg(trace).succeeds().stdout
}

#[test]
fn each_trace_opens_whole_and_has_the_violations_that_it_had() {
    let traces = traces();
    assert_eq!(traces.len(), 8);
    for Stored { trace, records, violations } in traces {
        assert_eq!(as_lines(&sample(&trace)).lines().count(), records, "{trace}");
        let report = Report::of_trace(&sample(&trace));
        assert!(faults(&report) == violations && report.lost == 0, "{report}");
    }
}

#[test]
fn the_traces_that_conformed_in_a_scope_still_do() {
    for name in ["conforming.kvt", "race.kvt"] {
        Report::of_trace(&sample(name)).assert_conforms();
    }
}

#[test]
fn both_forms_of_a_trace_hold_the_same() {
    for name in ["faulty", "cases"] {
        let [binary, lines] = ["kvt", "jsonl"].map(|form| as_lines(&sample(&format!("{name}.{form}"))));
        assert_eq!(binary, lines);
    }
}

#[test]
fn old_and_new_traces_that_are_joined_read_as_one() {
    let scratch = Scratch::new();
    let mut writer = BinaryWriter::new(Vec::new()).unwrap();
    for record in Reader::new(File::open(sample("cases.kvt")).unwrap()).unwrap() {
        writer.write(&record.unwrap()).unwrap();
    }
    writer.flush().unwrap();
    let binary = (fs::read(sample("faulty.kvt")).unwrap(), writer.get_mut().clone());
    assert_eq!((binary.0[8], binary.1[8]), (1, 2), "the versions of the format");
    let lines = (fs::read(sample("faulty.jsonl")).unwrap(), as_lines(&sample("cases.kvt")).into_bytes());
    let (faulty, cases) = (stored("faulty.kvt"), stored("cases.kvt"));

    for (old, new) in [binary, lines] {
        let joined = scratch.aside("joined");
        fs::write(&joined, [&old[..], &new, &old].concat()).unwrap();

        assert_eq!(as_lines(&joined).lines().count(), 2 * faulty.records + cases.records);
        let mut expected = [&faulty.violations[..], &cases.violations, &faulty.violations].concat();
        expected.sort();
        assert_eq!(faults(&Report::of_trace(&joined)), expected);
    }
}

/// Fails unless each count in `old` that is not 0 is at the same place in `new`.
fn assert_keeps_counts(old: &Value, new: &Value, place: &str) {
    match old {
        Value::Object(fields) => fields
            .iter()
            .for_each(|(key, old)| assert_keeps_counts(old, &new[key], &format!("{place}/{key}"))),
        count => assert!(count == 0 || count == new, "{place} was {count}, and is {new}"),
    }
}

#[test]
fn a_coverage_file_keeps_every_count() {
    let old: Value = serde_json::from_slice(&fs::read(sample("coverage.json")).unwrap()).unwrap();

    let merged = kverdict().args(["coverage", "--json"]).arg(sample("coverage.json")).succeeds();

    let new: Value = serde_json::from_str(&merged.stdout).unwrap();
    assert!(old["events"].is_object());
    assert_keeps_counts(&old["events"], &new["events"], "events");
}

#[test]
fn a_waiver_covers_what_it_covered() {
    let scratch = Scratch::new();
    let (waivers, report) = (sample("waivers.toml"), scratch.aside("report"));
    let mut check = kverdict();
    check
        .args(["check", "--json", "--waivers"])
        .arg(waivers)
        .arg("-o")
        .arg(&report)
        .arg(sample("faulty.kvt"));

    let report = Report::read(&report, check.outcome());

    assert!(report.verdict == Verdict::Conforms && report.json["waived"] == 2, "{report}");
}

#[test]
fn the_fuzzer_resumes_from_a_corpus_and_finds_its_finding_again() {
    let scratch = Scratch::new();
    let (faulty, corpus) = (kverdict_tests::program("faulty_fuse"), sample("corpus"));
    scratch.prepare(&format!("cp -r {corpus:?} .; mkdir faulty; {faulty:?} faulty chmod-after-rename"));
    let mut fuzz = scratch.kverdict();
    fuzz.args("fuzz --dir faulty --corpus corpus --seed 1 --runs 2 --json -o report".split(' '));

    let report = Report::read(&scratch.join("report"), fuzz.outcome());

    let found = faults(&report).into_iter().map(|(_, event, guard)| format!("{event} {guard}"));
    assert_eq!(
        found.collect::<std::collections::BTreeSet<_>>(),
        ["chmod file_mode".into()].into(),
        "{report}"
    );
    assert!(!report.outcome.stderr.contains(".syz:"), "a program is refused in {report}");
}

#[test]
fn traces_that_are_judged_at_once_give_the_report_and_the_coverage_of_one_after_another() {
    let scratch = Scratch::new();
    let samples = Vec::from_iter(traces().iter().map(|stored| sample(&stored.trace)));
    // With standard input among them, they are judged in turn.
    let [at_once, in_turn] = [samples[0].as_path(), Path::new("-")].map(|first| {
        let (coverage, mut check) = (scratch.aside("coverage"), kverdict());
        check.args(["check", "--format", "json", "--coverage"]).arg(&coverage).arg(first).args(&samples[1..]);
        let output = check.stdin(File::open(&samples[0]).unwrap()).output().unwrap();
        assert_eq!(output.status.code(), Some(1));
        [output.stdout, fs::read(coverage).unwrap()]
            .map(|json| serde_json::from_slice::<Value>(&json).unwrap())
    });
    assert_eq!(at_once, in_turn);
}
