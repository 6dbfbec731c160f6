//! Random formulas as guards, actions and invariants.

use std::ops::Range;

use fastrand::Rng;

use crate::generate::{RandomMachine, Shape};
use crate::lockstep::{Lockstep, Take, load};
use crate::naive::Machine;
use crate::tally::{Tally, assert_at_least};

/// After so many events the state starts afresh, since random actions tend to empty it.
const EPISODE: usize = 50;

const GUARD_SEEDS: Range<u64> = 0..10;
const GUARDS: Shape = Shape { invariants: 0, events: 15, guards: 10, small_changes: 100, depth: 3 };
const ACTIONS: Shape = Shape { invariants: 0, events: 60, guards: 0, small_changes: 10, depth: 3 };
const INVARIANTS: Shape = Shape { invariants: 100, events: 40, guards: 0, small_changes: 85, depth: 2 };

/// Runs so many random events on the machine of each seed.
fn run(seeds: Range<u64>, shape: Shape, events: usize) -> Tally {
    let mut tally = Tally::default();
    for seed in seeds {
        println!("seed {seed}");
        let machine = RandomMachine::new(seed, shape);
        let (model, mut oracle) = (load(&machine.text, None), Machine::parse(&machine.text));
        let choices: Vec<_> = model.events().iter().map(|event| oracle.event(&event.name)).collect();
        let mut lockstep = Lockstep::new(&model, &mut oracle, &machine.initial, &mut tally);
        let mut rng = Rng::with_seed(seed);
        for count in 1..=events {
            let parameters =
                machine.parameters.iter().map(|(name, ty)| (name.clone(), ty.random_value(&mut rng)));
            let parameters = parameters.collect();
            lockstep.step(rng.choice(&choices).expect("an event"), &parameters, Take::Regardless);
            if count % EPISODE == 0 {
                lockstep.restart();
            }
        }
    }
    println!("{tally:#?}");
    tally
}

#[test]
fn random_guards_have_the_values_that_the_oracle_gives() {
    let tally = run(GUARD_SEEDS, GUARDS, 600);
    assert_at_least(&[
        ("true guards", tally.exact_true_guards, 20_000),
        ("false guards", tally.exact_false_guards, 20_000),
        ("guards with an ill-defined part and a value", tally.inexact_guards, 300),
    ]);
}

#[test]
fn random_actions_lead_to_the_state_that_the_oracle_reaches() {
    let tally = run(100..108, ACTIONS, 1000);
    assert_at_least(&[
        ("actions", tally.exact_actions, 8_000),
        ("changes", tally.changes, 4_000),
        ("choices with one outcome", tally.forced_choices, 2_000),
        ("choices with several", tally.free_choices, 100),
    ]);
}

#[test]
fn an_event_is_reported_just_when_it_breaks_a_random_invariant() {
    let tally = run(200..208, INVARIANTS, 1000);
    assert_at_least(&[
        ("broken invariants", tally.invariants_broken, 3_000),
        ("kept invariants", tally.invariants_kept, 40_000),
    ]);
}

#[test]
fn the_random_guards_use_every_operator() {
    let operators = "∧ ∨ ¬ ⇒ ⇔ ∀ ∃ ⊤ ⊥ = ≠ < ≤ > ≥ ∈ ∉ ⊂ ⊄ ⊆ ⊈ finite( partition( bool( ↦ <<-> <->> <<->> ↔ ⇸ → ⤔ ↣ \
        ⤀ ↠ ⤖ ∪ ∩ ∖ × ℙ( ℙ1( union( inter( ⋃ ⋂ λ ∅ dom( ran( ∼ )[ ∘ ; ⊗ ∥ <+ ◁ ⩤ ▷ ⩥ id( prj1( prj2( succ pred \
        ℕ ℕ1 ℤ ‥ + − ∗ ÷ mod ^ card( min( max(";
    let texts: String = GUARD_SEEDS.map(|seed| RandomMachine::new(seed, GUARDS).text).collect();
    let guards: String = texts.lines().filter(|line| line.contains("@grd")).collect();
    let missing: Vec<_> = operators.split(' ').filter(|operator| !guards.contains(operator)).collect();
    assert_eq!(missing, [""; 0]);
}
