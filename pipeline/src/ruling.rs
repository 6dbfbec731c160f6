//! What a consumer that judges by a model of its own has made of a step.

use mediator::Violation;

/// The event that a step was in a consumer's own model, and what came of it.
#[derive(Clone, Debug, Default)]
pub struct Ruling {
    /// The event's name.
    pub event: &'static str,
    /// Its guards that had a value, if the event was judged and the consumer counts coverage.
    pub guards: Vec<RuledGuard>,
    /// The violation that it was, if it was one.
    pub violation: Option<Violation>,
}

/// The value of a guard.
#[derive(Clone, Copy, Debug)]
pub struct RuledGuard {
    /// Its name.
    pub name: &'static str,
    /// Its value.
    pub value: bool,
    /// A digest of the values of its atoms, if it has several.
    pub atoms: Option<u32>,
}
