//! Machines that refine others, and Rodin's files.

use kverdict_eventb::{Part, Verdict};
use serde_json::json;

use crate::{Run, load_files};

const ABSTRACT: &str = "machine Count variables total invariants @few total ≤ 2 events
  event INITIALISATION then @zero total ≔ 0 end
  event add any step where @one step = 1 then @more total ≔ total + step end
end";

#[test]
fn an_extended_event_has_the_guards_and_actions_of_the_abstract_one() {
    let concrete = "machine Slow refines Count variables total events
      event INITIALISATION extends INITIALISATION end
      event add extends add any is_day where @by_day is_day = TRUE end
    end";
    let model = load_files(&[("slow.bm", concrete), ("count.bm", ABSTRACT)], "").unwrap();
    let mut run = Run::new(&model);
    assert_eq!(model.name(), "Slow");
    assert_eq!(run.judge("add", json!({"step": 2, "is_day": true}), true), Verdict::Breaks(Part::Guard(0)));
    assert_eq!(run.judge("add", json!({"is_day": false}), false), Verdict::Conforms);
    assert_eq!(run.judge("add", json!({"is_day": true}), true), Verdict::Breaks(Part::Invariant(0)));
}

#[test]
fn a_variable_that_is_refined_away_is_kept_up_so_that_the_gluing_invariant_is_checked() {
    let concrete = "machine Marks refines Count variables Marks invariants @type Marks ⊆ ℕ @glue card(Marks) = total events
      event INITIALISATION then @none Marks ≔ ∅ end
      event add refines add any mark where @natural mark ∈ ℕ with @step step = 1 then @mark Marks ≔ Marks ∪ {mark} end
    end";
    let model = load_files(&[("count.bm", ABSTRACT), ("marks.bm", concrete)], "").unwrap();
    let mut run = Run::new(&model);
    assert_eq!(run.judge("add", json!({"mark": 7}), true), Verdict::Conforms);
    assert_eq!(run.variable("total"), json!(1));
    assert_eq!(run.judge("add", json!({"mark": 7}), true), Verdict::Breaks(Part::Invariant(2)));
}

#[test]
fn a_rodin_machine_is_judged_as_its_text_is() {
    let xml = rossi::to_xml(&rossi::parse(ABSTRACT).unwrap());
    let model = load_files(&[("Count.bum", &xml)], "").unwrap();
    assert_eq!(Run::new(&model).judge("add", json!({"step": 2}), true), Verdict::Breaks(Part::Guard(0)));
    let line = 1 + xml.lines().position(|line| line.contains("label=\"one\"")).unwrap();
    assert!(model.position(model.events()[0].guards[0].site).starts_with(&format!("Count.bum:{line}:")));
}
