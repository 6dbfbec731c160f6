//! The examples, with no mediator.

use std::collections::BTreeSet;
use std::fs;
use std::path::Path;

use kverdict_tests::{Report, Run, Scratch, USER, Value, Verdict};

use super::{broken, example, judge, model};

/// The cases that are about the model's events.
const MATCHING: [&str; 15] = [
    "permission/file/open-*/0[07]00/*",
    "permission/parent/[oclmu][phikn][eomndl]*/0[057][05][07]/*",
    "open/*",
    "descriptor/*close*",
    "chmod/*",
    "chown/*",
    "hard-link/*",
    "sticky/unlink*",
    "restriction/immutable/*/file/root",
    "task/*",
    "create/mkdir*",
    "create/open*",
    "kind/mkdir/*",
    "kind/link*",
    "kind/unlink/*",
];

fn read(name: &str) -> String {
    fs::read_to_string(example("access").join(name)).unwrap()
}

fn gaps(coverage: &Path) -> BTreeSet<String> {
    let coverage: Value = serde_json::from_slice(&fs::read(coverage).unwrap()).unwrap();
    serde_json::from_value(coverage["missing"].clone()).unwrap()
}

#[test]
fn the_policy_catches_a_world_writable_file_and_shows_the_values() {
    let scratch = Scratch::new();
    let check =
        |script| judge(&scratch, "check", &example("policy"), &["--safety-only", "--", "sh", "-c", script]);
    assert_eq!(check("umask 022; : >a").assert_conforms().judged, 1);
    let report = check("umask 0; : >b");
    report.assert_findings(&["open_create succeeds although guard `not_world_writable` is false"]);
    assert_eq!(report.json["violations"][0]["state"][0], "with    perms = {S_IWOTH}", "{report}");
}

#[test]
fn the_access_model_conforms_over_tar_and_git_and_its_coverage_names_what_is_missing() {
    let scratch = Scratch::new();
    scratch.prepare("chmod 777 .");
    let work = "export HOME=$PWD; tar cf a.tar -C /usr/include linux; tar xf a.tar; cd linux
        git init -q; git add .; git -c user.name=a -c user.email=a@example.org -c gc.auto=0 commit -qm a; cd ..; rm -rf linux";
    let coverage = scratch.aside("coverage.json");
    let options =
        [Path::new("--model"), &example("access"), Path::new("--coverage"), &coverage].map(Path::to_owned);
    let report = scratch.shell(work).user(USER).scope(scratch.path()).options(options).check();
    report.assert_conforms().assert_suspects(&[]).assert_judged(99.0);
    for call in ["openat", "close", "mkdir", "unlinkat", "link"] {
        assert!(report.json["by_op"][call]["judged"].as_u64() > Some(100), "{call} in {report}");
    }
    assert!(report.json["model"]["without_event"]["stat"].as_u64() > Some(100), "{report}");
    assert!(gaps(&coverage).contains("unlink: sticky: never false"), "{:?}", gaps(&coverage));
    let shown = scratch.kverdict().arg("coverage").args([&coverage; 2]).succeeds().stdout;
    assert!(shown.contains("  sticky: never false\n") && !shown.contains("sticky_directory"), "{shown}");
}

#[test]
fn the_access_model_catches_what_bindfs_ignores() {
    for (option, expected) in [
        ("--chmod-ignore", ("chmod", "new_mode")),
        ("--chown-ignore", ("chown", "owner")),
        ("--create-for-group=2000", ("open_create", "new_group")),
        ("--delete-deny", ("unlink", "unexpected_refusal")),
    ] {
        let scratch = Scratch::new();
        scratch.prepare(&format!("bindfs {option} {0} {0}", scratch.path().display()));
        let work = scratch.shell("touch a; chmod 600 a; chown 1000 a; rm a || :").scope(scratch.path());
        let report = work.options([Path::new("--model"), &example("access")]).check();
        assert!(broken(&report) == [expected].into(), "{option}: {report}");
        report.outcome.assert_code(1);
    }
}

/// Where the predicate of each guard of a text is, with the guard's event and label.
fn guards(text: &str) -> Vec<(String, std::ops::Range<usize>)> {
    let (mut all, mut event, mut is_guard, mut start) =
        (Vec::<(String, std::ops::Range<usize>)>::new(), "", false, 0);
    for line in text.split_inclusive('\n') {
        let (words, end) = (Vec::from_iter(line.split_whitespace()), start + line.trim_end().len());
        match words[..] {
            ["event", name, ..] => (event, is_guard) = (name, line.contains(" where")),
            ["then" | "end"] => is_guard = false,
            [] | ["//", ..] => {}
            [label, ..] if is_guard && label.starts_with('@') => {
                all.push((format!("{event} {label}"), start + line.find(label).unwrap() + label.len()..end));
            }
            _ if is_guard => all.last_mut().unwrap().1.end = end,
            _ => {}
        }
        start += line.len();
    }
    all
}

#[test]
fn the_suite_conforms_to_the_access_model_and_notices_any_guard_made_weaker_or_stronger() {
    let scratch = Scratch::new();
    let [trace, coverage] =
        ["suite.kvt", "coverage.json"].map(|name| scratch.aside(name).display().to_string());
    let words =
        [MATCHING.map(|it| ["--filter", it]).as_flattened(), &["--save", &trace, "--coverage", &coverage]]
            .concat();
    let report = judge(&scratch, "suite", &example("access"), &words);
    report.assert_conforms().assert_judged(99.0);
    let known = gaps(coverage.as_ref());
    let is_of_a_guard = |gap: &&String| !gap.contains('[');
    assert!(known.iter().filter(is_of_a_guard).all(|gap| gap.contains("never decides alone")), "{known:#?}");

    let text = ["Linux", "Access", "Hardlinks"].map(|name| read(&format!("{name}.eventb"))).concat();
    let guards = Vec::from_iter(guards(&text).into_iter().filter(|(name, _)| !name.ends_with("@types")));
    assert_eq!(guards.len(), 45);
    let is_noticed = |report: Report| {
        report.verdict == Verdict::Violation
            || gaps(coverage.as_ref()).iter().filter(is_of_a_guard).any(|gap| !known.contains(gap))
    };
    let mut missed = Vec::new();
    for (name, at) in guards {
        // The guard still gives the parameters their types.
        for change in ["∨ ⊤", "∧ CAP_FOWNER ∈ Capabilities(proc) ∧ Umask(proc) = ∅"] {
            let mutant = format!("{} ({}) {change}{}", &text[..at.start], &text[at.clone()], &text[at.end..]);
            let folder = model(&scratch, &mutant, &read("binding.toml"));
            if !is_noticed(judge(&scratch, "check", &folder, &["--coverage", &coverage, &trace])) {
                missed.push(format!("{name} {change}"));
            }
        }
    }
    assert_eq!(missed, [""; 0]);
}

#[test]
fn the_fuzzer_steers_by_the_models_guards_and_minimises_what_breaks_it() {
    let scratch = Scratch::new();
    let [corpus, stats, coverage] =
        ["corpus", "stats", "coverage.json"].map(|name| scratch.aside(name).display().to_string());
    let words = [
        "--safety-only",
        "--corpus",
        &corpus,
        "--seed",
        "1",
        "--runs",
        "1500",
        "--stats",
        &stats,
        "--coverage",
        &coverage,
    ];
    let policy = fs::read_to_string(example("policy/policy.eventb")).unwrap();
    let folder = model(&scratch, &policy.replace("open_create any perms", "chmod any perms"), "");
    let report = judge(&scratch, "fuzz", &folder, &words);
    report.assert_findings(&["chmod succeeds although guard `not_world_writable` is false"]);
    let program = &report.json["findings"][0]["reproducer"];
    let last_call = program["program"].as_str().unwrap().lines().last().unwrap();
    assert!(program["status"] == "minimal" && last_call.contains("chmod"), "{program}");
    let last: Value =
        serde_json::from_str(fs::read_to_string(stats).unwrap().lines().last().unwrap()).unwrap();
    assert!(last["guards"] == 2 && last["guards_covered"] == 2, "{last}");
}
