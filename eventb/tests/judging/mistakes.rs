//! What is wrong with a model or a line is said with its position.

use kverdict_eventb::{Animator, Occurrence};

use crate::{load, load_files};

fn with_guard(guard: &str) -> String {
    format!(
        "context C sets S T constants a axioms @s S = {{a}} end\nmachine M sees C events event e any n s where @n n ∈ ℤ @s s ⊆ S × BOOL\n@g {guard} end end"
    )
}

#[test]
fn a_wrong_model_is_refused_at_the_mistake() {
    let nested = format!("n = {}1{}", "(1 − ".repeat(200), ")".repeat(200));
    let overridden = format!("s = {}", ["s"; 3000].join(" <+ "));
    let [chain, longer] = [7_000, 70_000].map(|length| format!("n = {}", vec!["1"; length].join("−")));
    for (guard, start) in [
        ("n = = 1", "m.eventb:3:8: expected"),
        ("n = a", "m.eventb:3:"),
        ("n = missing", "m.eventb:3:"),
        ("n < 99999999999999999999", "m.eventb:3:8: guard `g` of e: this integer needs more than 64 bits"),
        (&nested, "m.eventb:3:"),
        (&chain, "m.eventb:3:"),
        (&longer, "m.eventb:3:2: more than 32 KiB"),
        (&overridden, "m.eventb:3:"),
    ] {
        let error = load_files(&[("m.eventb", &with_guard(guard))], "").err().unwrap_or_default();
        assert!(error.starts_with(start) && !error.contains("not ASCII"), "{guard:.40}: {error}");
    }
}

#[test]
fn what_can_never_be_evaluated_is_remarked_on_at_load_time() {
    for (guard, remark) in [
        ("n = 1 ÷ 0", "m.eventb:3:8: guard `g` of e is ill-defined: it divides by zero"),
        (
            "∀i · i ∈ ℕ ⇒ i ∗ i ≠ n",
            "m.eventb:3:4: guard `g` of e cannot be evaluated: it ranges over a set without end",
        ),
        ("card(T) > n", "m.eventb:3:"),
    ] {
        let model = load(&with_guard(guard));
        assert!(
            matches!(model.remarks(), [only] if only.starts_with(remark)),
            "{guard}: {:?}",
            model.remarks()
        );
    }
}

#[test]
fn a_wrong_line_is_refused_at_the_mistake() {
    let model = load(&with_guard("n > 0"));
    let mut animator = Animator::start(&model).0;
    for (line, column, message) in [
        (r#"{"event": "f", "expected": true}"#, 11, "machine M has no event"),
        (r#"{"event": "e"}"#, 14, "missing field `expected`"),
        (r#"{"event": "e", "expected": true, "parameter": {}}"#, 44, "unknown field `parameter`"),
        (r#"{"event": "e", "parameters": {"m": 1}, "expected": true}"#, 33, "event e has no parameter"),
        (r#"{"event": "e", "parameters": {"n": 1, "n": 2}, "expected": true}"#, 41, "is given twice"),
        (r#"{"event": "e", "parameters": {"n": 1.5}, "expected": true}"#, 38, "expected an integer"),
        (
            r#"{"event": "e", "parameters": {"s": [["a", true]]}, "expected": true}"#,
            37,
            "for a maplet of type S × BOOL",
        ),
        (
            r#"{"event": "e", "parameters": {"s": [{"pair": ["b", true]}]}, "expected": true}"#,
            49,
            "is not in S, which is {a}",
        ),
    ] {
        let mistake = animator.read(line.as_bytes(), &mut Occurrence::default()).unwrap_err();
        assert!(mistake.column == column && mistake.message.contains(message), "{mistake}");
    }
}
