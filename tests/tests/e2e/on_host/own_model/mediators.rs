//! `check --mediator`: the user's own program makes the events.

use kverdict_tests::{Report, Run, Scratch, Value};

use super::{example, judge};

const EVENT: &str = r#"echo '{"event": "open_create", "parameters": {"perms": []}, "expected": true}'"#;

fn check(scratch: &Scratch, mediator: &str, options: &[&str], script: &str) -> Report {
    let words = [&["--safety-only", "--mediator", mediator], options, &["--", "sh", "-c", script]].concat();
    judge(scratch, "check", &example("policy"), &words)
}

#[test]
fn the_example_mediator_has_the_policy_catch_a_world_writable_file() {
    let (scratch, mediator) = (Scratch::new(), format!("python3 {}", example("mediator.py").display()));
    assert_eq!(check(&scratch, &mediator, &[], "umask 022; : >a; : >b").assert_conforms().judged, 2);
    let report = check(&scratch, &mediator, &[], "umask 0; : >c");
    report.assert_findings(&["open_create succeeds although guard `not_world_writable` is false"]);
}

#[test]
fn a_mediator_reads_the_initial_environment_and_resolved_operations() {
    let scratch = Scratch::new();
    let copy = scratch.aside("operations");
    check(&scratch, &format!("cat >{}; {EVENT}", copy.display()), &[], "mkdir -m 750 d; rmdir d/../d")
        .assert_conforms();
    let lines = Vec::from_iter(
        std::fs::read_to_string(copy).unwrap().lines().map(|line| line.parse::<Value>().unwrap()),
    );
    let only = |name: &str| lines.iter().find(|line| line["operation"] == name).unwrap();
    let (made, removed) = (&only("mkdir")["arguments"], only("rmdir"));
    assert!(
        lines[0]["initial"]["kernel"].is_string() && only("fork")["arguments"]["child"] == made["proc"],
        "{made}"
    );
    assert!(
        removed["arguments"]["file"] == made["file"] && removed["arguments"]["name"] == "d",
        "{made} {removed}"
    );
    assert_eq!(removed["files"][made["file"].as_str().unwrap()]["mode"], 0o750, "{removed}");
}

#[test]
fn a_mediator_that_dies_hangs_or_stops_reading_makes_the_run_inconclusive() {
    let scratch = Scratch::new();
    // The operations of the second do not fit in a pipe.
    for script in [": >a", "for n in $(seq 2000); do : >a; done"] {
        for (mediator, patience, cause) in [
            (format!("cat >/dev/null; {EVENT}; exit 3"), "600", "ended early (exit status: 3)"),
            (format!("{EVENT}; printf '{{\"eve'; kill -9 $$"), "600", "ended early (signal: 9"),
            (EVENT.into(), "600", "ended before it had read all operations"),
            (format!("{EVENT}; sleep 1000"), "1", "hung for 1 s"),
            (format!("cat >/dev/null; {EVENT}; sleep 1000"), "1", "hung for 1 s"),
        ] {
            let report = check(&scratch, &mediator, &["--mediator-timeout", patience], script);
            assert!(report.doubts().iter().any(|doubt| doubt.contains(cause)), "{mediator}: {report}");
            report.outcome.assert_code(3);
        }
    }
}

#[test]
fn a_wrong_line_of_a_mediator_is_an_error_with_its_position() {
    let mediator = format!("{EVENT}; echo oops; cat");
    let words = ["--mediator", &mediator, "--", "true"];
    let outcome =
        Scratch::new().kverdict().args(["check", "--model"]).arg(example("policy")).args(words).outcome();
    assert!(
        outcome.assert_code(2).stderr.contains("(the mediator's output):2:1: expected value"),
        "{outcome}"
    );
}
