//! What there is to cover of a model: the built-in one, or a user's own.

use serde::{Deserialize, Serialize};

use crate::{Guard, catalogue};

/// A model's events, guards and atoms.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Outline {
    /// The model's name.
    pub name: String,
    /// Its events.
    pub events: Vec<EventOutline>,
}

/// An event.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct EventOutline {
    /// Its name.
    pub name: String,
    /// What it does.
    pub meaning: String,
    /// Its guards.
    pub guards: Vec<GuardOutline>,
}

/// A guard.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct GuardOutline {
    /// Its name.
    pub name: String,
    /// What it says.
    pub meaning: String,
    /// How its atoms combine, unless that is its meaning.
    pub formula: String,
    /// What follows if it is false, in a word.
    pub consequence: String,
    /// It can be false in a call that conforms. A check on a result cannot.
    pub may_be_false: bool,
    /// Its atoms.
    pub atoms: Vec<String>,
}

impl Outline {
    /// That of the model of this release.
    pub fn built_in() -> Self {
        let guard = |guard: &&Guard| GuardOutline {
            name: guard.name.into(),
            meaning: guard.meaning.into(),
            formula: guard.numbered_formula(),
            consequence: guard.consequence(),
            may_be_false: guard.errno.is_some(),
            atoms: guard.atoms.iter().map(|&atom| atom.into()).collect(),
        };
        let events = catalogue().into_iter().map(|event| EventOutline {
            name: event.name.into(),
            meaning: event.meaning.into(),
            guards: event.guards.iter().map(guard).collect(),
        });
        Self { name: "built-in".into(), events: events.collect() }
    }
}
