//! Counts what was compared, so that a test can show that it did not pass for want of comparisons.

/// `exact` counts the comparisons in which the oracle met nothing ill-defined. Guards that only give a
/// parameter its type are not counted.
#[derive(Default, Debug)]
pub struct Tally {
    pub exact_true_guards: u32,
    pub exact_false_guards: u32,
    /// Guards with an ill-defined part, to which both evaluators gave a value all the same.
    pub inexact_guards: u32,
    /// Guards to which one evaluator at least gave no value.
    pub guards_without_value: u32,
    pub exact_actions: u32,
    /// Those of them that changed a variable.
    pub changes: u32,
    /// `:∈` and `:∣`, with one possible outcome and with several.
    pub forced_choices: u32,
    pub free_choices: u32,
    /// Invariants that were true after an event that changed one of their variables.
    pub invariants_kept: u32,
    /// Invariants that an event made false, and that had to be reported.
    pub invariants_broken: u32,
}

#[track_caller]
pub fn assert_at_least(floors: &[(&str, u32, u32)]) {
    for (what, count, floor) in floors {
        assert!(count >= floor, "only {count} {what}, where at least {floor} are due");
    }
}
