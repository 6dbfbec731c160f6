//! `check --events`: a model trace in JSON Lines.

use std::fs;

use kverdict_tests::{Report, Run, Scratch, Value, json};

use super::{broken, judge, model};

const DOCUMENTS: &str = "context C sets USERS DOCS end
machine Documents sees C variables Owner
invariants @type Owner ∈ DOCS ⇸ USERS @quota ∀u · u ∈ ran(Owner) ⇒ card(Owner∼[{u}]) ≤ 2
events
  event INITIALISATION then @none Owner ≔ ∅ end
  event create any user doc where @user user ∈ USERS @is_new doc ∉ dom(Owner) then @own Owner(doc) ≔ user end
  event read any user doc where @<b>owns</b> Owner(doc) = user end
end";

fn event(name: &str, user: &str, doc: &str, expected: bool) -> Value {
    json!({"event": name, "parameters": {"user": user, "doc": doc}, "expected": expected})
}

fn check(scratch: &Scratch, events: &[Value], words: &[&str]) -> Report {
    fs::write(
        scratch.join("trace.jsonl"),
        events.iter().map(|event| format!("{event}\n")).collect::<String>(),
    )
    .unwrap();
    judge(scratch, "check", &model(scratch, DOCUMENTS, ""), &[&["--events", "trace.jsonl"], words].concat())
}

#[test]
fn a_false_guard_is_a_violation_that_shows_its_values_and_can_be_waived() {
    let (scratch, events) =
        (Scratch::new(), [event("create", "ann", "a", true), event("read", "bob", "a", true)]);
    let report = check(&scratch, &events, &[]);
    assert_eq!(broken(&report), [("read", "<b>owns</b>")].into());
    let state = &report.json["violations"][0]["state"].as_array().unwrap()[..3];
    assert_eq!(state, ["at      trace.jsonl:2", "with    doc = a, user = bob", "value   Owner(doc) = ann"]);
    fs::write(scratch.join("waivers.toml"), "[[waiver]]\nguard = '<b>owns</b>'\nreason = 'shared'").unwrap();
    assert_eq!(check(&scratch, &events, &["--waivers", "waivers.toml"]).assert_conforms().json["waived"], 1);
    for format in ["html", "junit"] {
        let words = ["check", "--format", format, "--events", "trace.jsonl", "--model"];
        let outcome = scratch.kverdict().args(words).arg(scratch.aside("model")).outcome();
        assert!(
            outcome.assert_code(1).stdout.contains("owns") && !outcome.stdout.contains("<b>owns"),
            "{outcome}"
        );
    }
}

#[test]
fn a_broken_invariant_is_a_violation() {
    let report = check(&Scratch::new(), &["a", "b", "c"].map(|doc| event("create", "ann", doc, true)), &[]);
    report.assert_findings(&["create breaks invariant `quota`"]);
    assert!(report.json["violations"][0]["state"].to_string().contains("card(Owner∼[{u}]) = 3"), "{report}");
}

#[test]
fn a_refusal_whose_guards_hold_is_a_violation_unless_only_safety_counts() {
    let (scratch, events) = (Scratch::new(), [event("create", "ann", "a", false)]);
    assert_eq!(broken(&check(&scratch, &events, &[])), [("create", "unexpected_refusal")].into());
    check(&scratch, &events, &["--safety-only"]).assert_conforms();
}

#[test]
fn nothing_conforms_hollowly() {
    let scratch = Scratch::new();
    check(&scratch, &[], &[]).assert_inconclusive(&["no event was judged"]);
    let mut set_up = event("create", "ann", "a", true);
    set_up["skip_coverage"] = true.into();
    check(&scratch, &[set_up], &[]).assert_inconclusive(&["only events that skip coverage"]);
    let mut events =
        Vec::from_iter((0..20).map(|user| event("create", &format!("u{user}"), &format!("d{user}"), true)));
    events.push(event("read", "ann", "missing", false));
    let position = format!("{}:7:46", scratch.aside("model/m.eventb").display());
    check(&scratch, &events, &[])
        .assert_inconclusive(&[&format!("{position}: guard `<b>owns</b>` of read is ill-defined")]);
}

#[test]
fn coverage_counts_by_the_five_criteria_and_leaves_out_what_skips_it() {
    let scratch = Scratch::new();
    let mut events = [
        event("create", "ann", "a", true),
        event("read", "ann", "a", true),
        event("read", "bob", "a", false),
    ];
    events[0]["skip_coverage"] = true.into();
    check(&scratch, &events, &["--coverage", "coverage.json"]).assert_conforms();
    let coverage: Value = serde_json::from_slice(&fs::read(scratch.join("coverage.json")).unwrap()).unwrap();
    let score =
        |key: &str| ["covered", "total"].map(|part| coverage["criteria"][key][part].as_u64().unwrap());
    assert_eq!(
        ["events", "guards", "atoms", "guard_mcdc", "atom_mcdc"].map(score),
        [[1, 2], [2, 4], [2, 4], [1, 2], [1, 2]]
    );
    assert_eq!(coverage["missing"], json!(["create: no call was judged"]));
}

#[test]
fn a_wrong_line_is_an_error_with_its_position() {
    let scratch = Scratch::new();
    fs::write(
        scratch.join("trace.jsonl"),
        format!("{}\n\n{}\n", event("create", "a", "a", true), event("raed", "a", "a", true)),
    )
    .unwrap();
    let outcome = scratch
        .kverdict()
        .args(["check", "--events", "trace.jsonl", "--model"])
        .arg(model(&scratch, DOCUMENTS, ""))
        .outcome();
    assert!(
        outcome.assert_code(2).stderr.contains("trace.jsonl:3:10: machine Documents has no event"),
        "{outcome}"
    );
}
