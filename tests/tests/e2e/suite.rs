//! `kverdict suite`: the kernel passes it but for the listed deviations, and it covers the model.

use std::fs;
use std::path::Path;

use kverdict_tests::{Deviation, Filesystem, Report, Run, Scratch, Value, kverdict, require_guest};

fn report(scratch: &Scratch, arguments: &[&str]) -> Report {
    let path = scratch.aside("report");
    let outcome = scratch.kverdict().args(arguments).args(["--format", "json", "-o"]).arg(&path).outcome();
    Report::read(&path, outcome)
}

fn file(scratch: &Scratch, name: &str) -> String {
    scratch.aside(name).to_str().unwrap().into()
}

fn read_json(path: impl AsRef<Path>) -> Value {
    serde_json::from_slice(&fs::read(path).unwrap()).unwrap()
}

/// Some cases pass bad pointers, run files that they wrote, use devices and /proc, or enter a user namespace.
const UNDECIDABLE: &[&str] = &[
    "caller's memory",
    "driver",
    "file contents",
    "filesystem feature",
    // `F_OFD_GETLK` with `F_UNLCK`, which Linux 6.6 gave a meaning.
    "newer flag",
    "other process",
    "pseudo filesystem",
    // The threads of the concurrent cases share their bytes.
    "race",
    "shared mapping",
    "unknown state",
    "user namespace",
];

/// Runs the suite with the waivers of this kernel, and gives the report and the scored coverage.
fn passes(filesystem: Filesystem, options: &[&str]) -> (Report, Value) {
    let scratch = Scratch::on(filesystem);
    let [waivers, coverage, scored] = ["waivers.toml", "coverage", "scored"].map(|name| file(&scratch, name));
    fs::write(&waivers, Deviation::waivers_on(filesystem)).unwrap();
    let usual =
        ["suite", "--dir", ".", "--coverage", &coverage, "--waivers", &waivers, "--fail-on-unused-waivers"];
    let report = report(&scratch, &[&usual, options].concat());
    report.assert_conforms().assert_judged(97.0).assert_undetermined_only_for(UNDECIDABLE);
    assert_eq!(fs::read_dir(scratch.path()).unwrap().count(), 0);
    kverdict().args(["coverage", "--format", "json", "-o", &scored, &coverage]).succeeds();
    (report, read_json(scored))
}

fn share(coverage: &Value, criterion: &str) -> f64 {
    let count = |key| coverage["criteria"][criterion][key].as_f64().unwrap();
    count("covered") / count("total")
}

#[test]
fn the_whole_suite_passes_and_the_quick_one_covers_as_much_on_host() {
    let (whole, coverage) = passes(Filesystem::Tmpfs, &[]);
    assert!(whole.json["cases"]["count"].as_u64() >= Some(25_000), "{whole}");
    assert_eq!(share(&coverage, "events"), 1.0);
    assert!(
        share(&coverage, "guard_mcdc") >= 0.95 && share(&coverage, "atom_mcdc") >= 0.95,
        "{:#}",
        coverage["missing"]
    );
    for gap in coverage["missing"].as_array().unwrap() {
        let guard = gap.as_str().unwrap().split([':', '[']).nth(1).unwrap().trim();
        assert!(
            include_str!("../../../docs/internals/suite.md").contains(&format!("`{guard}`")),
            "no reason for {gap}"
        );
    }

    let (quick, quick_coverage) = passes(Filesystem::Tmpfs, &["--quick"]);
    assert!(quick.calls < whole.calls / 10, "{quick}");
    assert_eq!(
        quick_coverage["missing"], coverage["missing"],
        "docs/internals/suite.md says how to renew the quick suite"
    );
}

#[test]
fn the_quick_suite_passes_on_each_filesystem_on_host() {
    for filesystem in [Filesystem::Ext4, Filesystem::Xfs, Filesystem::Btrfs, Filesystem::Overlay] {
        passes(filesystem, &["--quick"]);
    }
}

#[test]
#[ignore = "runs in the guests"]
fn the_quick_suite_passes_with_the_default_security_modules() {
    require_guest();
    let (_, coverage) = passes(Filesystem::Ext4, &["--quick", "--timeout", "60"]);
    assert_eq!(share(&coverage, "events"), 1.0);
}

#[test]
fn each_reproducer_shows_its_deviation_where_it_is_listed_and_nowhere_else() {
    for filesystem in [Filesystem::Btrfs, Filesystem::Xfs, Filesystem::Overlay] {
        let scratch = Scratch::on(filesystem);
        let programs = Deviation::ALL.map(|deviation| {
            let program = file(&scratch, deviation.name);
            fs::write(&program, deviation.reproducer).unwrap();
            program
        });
        let report = report(
            &scratch,
            &[&["run", "--dir", ".", "--minimise-for", "0"][..], &programs.each_ref().map(String::as_str)]
                .concat(),
        );
        for (deviation, program) in Deviation::ALL.iter().zip(&programs) {
            let violations = report.json["violations"].as_array().unwrap().iter();
            let labels: Vec<_> =
                violations.filter(|found| found["case"] == **program).map(|found| &found["known"]).collect();
            assert_eq!(
                !labels.is_empty(),
                deviation.is_expected_on(filesystem),
                "{}: {report}",
                deviation.name
            );
            assert!(labels.iter().all(|&label| label == deviation.name), "{}: {report}", deviation.name);
        }
    }
}

#[test]
fn merged_shards_give_the_report_and_the_coverage_of_the_whole_on_host() {
    let scratch = Scratch::new();
    let run = |name: &str, shard: &[&str]| {
        let [trace, coverage] =
            ["kvt", "json"].map(|extension| file(&scratch, &format!("{name}.{extension}")));
        let options = ["suite", "--filter", "sticky/unlink/*", "--save", &trace, "--coverage", &coverage];
        (report(&scratch, &[&options, shard].concat()), trace, coverage)
    };
    let (whole, first, second) =
        (run("whole", &[]), run("a", &["--shard", "1/2"]), run("b", &["--shard", "2/2"]));
    let merged = report(&scratch, &["check", &first.1, &second.1]);
    assert!(first.0.calls < whole.0.calls);
    assert_eq!(
        (&merged.json["by_op"], &merged.json["cases"]),
        (&whole.0.json["by_op"], &whole.0.json["cases"])
    );
    let coverage =
        |files: &[&String]| kverdict().args(["coverage", "--format", "json"]).args(files).succeeds().stdout;
    assert_eq!(coverage(&[&first.2, &second.2]), coverage(&[&whole.2]));
}

#[test]
fn several_jobs_give_the_counts_and_the_coverage_of_one_on_host() {
    let scratch = Scratch::new();
    let [one, three] = ["1", "3"].map(|jobs| {
        let coverage = file(&scratch, &format!("{jobs}.json"));
        let report =
            report(&scratch, &["suite", "--filter", "sticky/*", "--jobs", jobs, "--coverage", &coverage]);
        report.assert_conforms();
        let scored = kverdict().args(["coverage", "--format", "json", &coverage]).succeeds().stdout;
        (report.json["by_op"].clone(), report.json["cases"].clone(), scored)
    });
    assert_eq!(one, three);
}

#[test]
fn a_printed_case_is_a_program_that_runs_on_host() {
    let scratch = Scratch::new();
    let name = "kind/unlink/directory/owner";
    assert_eq!(kverdict().args(["suite", "--list", "--filter", name]).succeeds().stdout, format!("{name}\n"));
    let program = file(&scratch, "case.syz");
    fs::write(&program, kverdict().args(["suite", "--print", "--filter", name]).succeeds().stdout).unwrap();
    let (printed, built_in) =
        (report(&scratch, &["run", &program]), report(&scratch, &["suite", "--filter", name]));
    assert_eq!(printed.assert_conforms().json["by_op"], built_in.json["by_op"]);
}

#[test]
fn a_filter_that_matches_nothing_is_an_error_on_host() {
    let outcome = kverdict().args(["suite", "--filter", "node/*", "--filter", "unlink"]).outcome();
    assert!(outcome.assert_code(2).stderr.contains("matches \"unlink\""), "{outcome}");
}
