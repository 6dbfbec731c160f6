//! ISP RAS's base model of role-based access control, which the rossi crate has as an example.

mod parameters;
mod recipes;
mod source;
mod start;

use std::collections::BTreeMap;

use fastrand::Rng;
use kverdict_eventb::Model;

use crate::lockstep::{Lockstep, Take, load};
use crate::naive::{Machine, Names};
use crate::tally::{Tally, assert_at_least};
use parameters::{Recipe, spoil};
use recipes::RECIPES;

const EVENTS: u32 = 10_000;

/// After so many events the state starts afresh, since rights that are taken away seldom come back.
const EPISODE: u32 = 250;

/// The last events of an episode take place whatever their guards say, which breaks invariants.
const UNGUARDED: u32 = 12;

fn load_with_state(text: &str, oracle: &Machine, state: &Names) -> Model {
    let line = |name: &String| format!("{name} = {}\n", state[name].to_toml());
    let lines: String = oracle.record.variables.iter().map(|variable| line(&variable.name)).collect();
    load(text, Some(format!("[initial]\n{lines}")))
}

#[test]
fn the_base_model_loads_whole() {
    let model = load(&source::read(), None);
    let events: Vec<_> = model.events().iter().chain(model.initialisation()).collect();
    let guards: usize = events.iter().map(|event| event.guards.len()).sum();
    assert_eq!((events.len(), guards, model.invariants().len()), (37, 441, 72));
}

#[test]
fn a_random_walk_through_the_base_model_agrees_with_the_oracle() {
    let (text, initial) = (source::read(), start::state());
    let mut oracle = Machine::parse(&text);
    let model = load_with_state(&text, &oracle, &initial);
    let recipes = RECIPES.map(|(name, recipe)| (oracle.event(name), Recipe::parse(recipe)));
    let (mut tally, mut rng) = (Tally::default(), Rng::with_seed(19));
    let mut lockstep = Lockstep::new(&model, &mut oracle, &initial, &mut tally);
    assert!(lockstep.all_invariants_hold(), "the walk starts from a valid state");

    // By event: how often it was enabled, and how often not.
    let mut counts: BTreeMap<&str, [u32; 2]> = RECIPES.iter().map(|(name, _)| (*name, [0, 0])).collect();
    for count in 1..=EVENTS {
        let (event, mut parameters) = loop {
            let (event, recipe) = rng.choice(&recipes).expect("a recipe");
            if let Some(parameters) = recipe.draw(event, lockstep.state(), &mut rng) {
                break (event, parameters);
            }
        };
        let is_guarded = (count - 1) % EPISODE < EPISODE - UNGUARDED;
        if rng.u8(..10) < if is_guarded { 2 } else { 7 } {
            spoil(event, &mut parameters, lockstep.state(), &mut rng);
        }
        let is_enabled =
            lockstep.step(event, &parameters, if is_guarded { Take::IfEnabled } else { Take::Regardless });
        counts.entry(&event.label).or_default()[usize::from(!is_enabled)] += 1;
        assert!(!is_guarded || lockstep.all_invariants_hold(), "{} breaks an invariant", event.label);
        if count % EPISODE == 0 {
            lockstep.restart();
        }
    }

    let total = |column: usize| counts.values().map(|count| count[column]).sum();
    let never = |column: usize| Vec::from_iter(counts.iter().filter(|it| it.1[column] == 0).map(|it| *it.0));
    println!("{counts:?}\nenabled: {}, not enabled: {}\n{tally:#?}", total(0), total(1));
    // Two guards of this event contradict each other: the new owner must both gain and lose the right.
    assert_eq!(never(0), ["set_entity_owner"], "the events that were never enabled");
    assert_eq!(never(1), [""; 0], "the events that were always enabled");
    assert_at_least(&[
        ("enabled events", total(0), 3_500),
        ("events that were not enabled", total(1), 3_500),
        ("true guards", tally.exact_true_guards, 60_000),
        ("false guards", tally.exact_false_guards, 7_000),
        ("changes", tally.changes, 7_000),
        ("broken invariants", tally.invariants_broken, 100),
    ]);
}
