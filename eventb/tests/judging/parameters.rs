//! Parameters that a trace omits or lacks, choices, and carrier sets that grow.

use kverdict_eventb::{Flaw, Part, Stop, Verdict};
use serde_json::json;

use crate::{Run, load};

const DOCUMENTS: &str = "context C sets USERS DOCS end
machine M sees C variables Owner Level Rights
invariants @owner Owner ∈ DOCS ⇸ USERS @level Level ∈ ℕ @rights Rights ∈ DOCS ⇸ ℙ(USERS)
events
  event INITIALISATION then @owner Owner ≔ ∅ @level Level ≔ 0 @rights Rights ≔ ∅ end
  event create any user doc where @user user ∈ USERS @new doc ∉ dom(Owner) then @own Owner(doc) ≔ user end
  event delete any user doc where @owns doc ↦ user ∈ Owner then @drop Owner ≔ {doc} ⩤ Owner end
  event peek any doc user where @is_owner user = Owner(doc) end
  event raise then @choose Level :∈ Level ‥ Level + 1 end
  event leave where @is_high Level > 0 end
  event someone_owns_nothing where @some ∃u · u ∈ USERS ∧ u ∉ ran(Owner) end
  event grant any rights where
    @total rights ∈ dom(Owner) → ℙ(USERS)
    @each ∀d · d ∈ dom(Owner) ⇒ rights(d) = {Owner(d)}
  then @all Rights ≔ rights end
end";

#[test]
fn an_omitted_parameter_is_solved_only_if_the_guards_leave_it_one_value() {
    let model = load(DOCUMENTS);
    let mut run = Run::new(&model);
    for doc in ["a", "b"] {
        run.judge("create", json!({"user": "ann", "doc": doc}), true);
    }
    assert_eq!(run.judge("delete", json!({"doc": "a"}), true), Verdict::Conforms);
    assert_eq!(run.judge("delete", json!({"doc": "a"}), false), Verdict::Conforms);
    assert_eq!(run.judge("create", json!({"user": "ann"}), true), Verdict::Conforms);
    assert_eq!(run.variable("Owner"), json!([{"pair": ["b", "ann"]}, {"pair": ["DOCS#3", "ann"]}]));
    assert_eq!(
        run.judge("delete", json!({"user": "ann"}), false),
        Verdict::Undetermined(Part::Guard(0), Stop::Unsolved)
    );
    assert_eq!(run.judge("delete", json!({"user": "bob"}), true), Verdict::Breaks(Part::Guard(0)));
}

#[test]
fn a_result_that_a_failed_call_lacks_explains_no_refusal() {
    let model = load(DOCUMENTS);
    assert_eq!(
        Run::new(&model).judge("create", json!({"user": "ann", "doc": null}), false),
        Verdict::Refused
    );
}

#[test]
fn a_parameter_that_is_null_in_an_event_that_took_place_is_not_known() {
    let model = load(DOCUMENTS);
    let mut run = Run::new(&model);
    run.judge("create", json!({"user": "ann", "doc": "a"}), true);
    let verdict = run.judge("peek", json!({"user": null, "doc": "a"}), true);
    assert_eq!(verdict, Verdict::Undetermined(Part::Guard(0), Stop::Unsolved));
}

#[test]
fn a_function_that_is_defined_point_by_point_is_solved() {
    let model = load(DOCUMENTS);
    let mut run = Run::new(&model);
    (0..40).for_each(|doc| _ = run.judge("create", json!({"user": "ann", "doc": format!("d{doc}")}), true));
    assert_eq!(run.judge("grant", json!({}), true), Verdict::Conforms);
    assert_eq!(run.variable("Rights")[39], json!({"pair": ["d39", ["ann"]]}));
}

#[test]
fn a_choice_is_checked_if_the_trace_gives_it_and_otherwise_left_open() {
    let model = load(DOCUMENTS);
    let mut run = Run::new(&model);
    assert_eq!(run.judge("raise", json!({"Level'": 1}), true), Verdict::Conforms);
    assert_eq!(run.judge("leave", json!({}), true), Verdict::Conforms);
    assert_eq!(run.judge("raise", json!({"Level'": 5}), true), Verdict::Breaks(Part::Action(0)));
    run.judge("raise", json!({}), true);
    assert_eq!(run.judge("leave", json!({}), false), Verdict::Undetermined(Part::Guard(0), Stop::Unchosen));
}

#[test]
fn an_open_carrier_set_has_elements_that_were_never_named() {
    let model = load(DOCUMENTS);
    let mut run = Run::new(&model);
    run.judge("create", json!({"user": "ann", "doc": "a"}), true);
    assert_eq!(run.judge("someone_owns_nothing", json!({}), true), Verdict::Conforms);
}

#[test]
fn an_ill_defined_guard_is_a_flaw_at_its_expression() {
    let model = load(DOCUMENTS);
    let verdict = Run::new(&model).judge("peek", json!({"user": "ann", "doc": "a"}), false);
    let Verdict::Undetermined(Part::Guard(0), Stop::Flawed(Flaw::OutsideDomain, site)) = verdict else {
        panic!("{verdict:?}")
    };
    assert_eq!(model.position(site), "m.eventb:8:50");
}

#[test]
fn a_branch_that_is_ill_defined_does_not_matter_where_an_earlier_one_holds() {
    let model = load(
        "machine M variables f invariants @f f ∈ ℤ ⇸ ℤ events event INITIALISATION then @f f ≔ ∅ end
        event e where @g card({x · x ∈ 1 ‥ 3 ∧ (x ∈ {1, 2, 3} ∨ x = f(0)) ∣ x}) = 3 end end",
    );
    assert_eq!(Run::new(&model).judge("e", json!({}), true), Verdict::Conforms);
}
