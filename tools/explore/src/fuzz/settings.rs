//! What a fuzzer starts from, and when it stops.

use std::time::Duration;

use workload::Program;

use super::directory::Directory;
use super::signal::Signal;
use crate::generate::Generator;

/// What a fuzzer starts from.
pub struct Settings {
    /// What guides it.
    pub signal: Signal,
    /// The consumer's own model, if it has one. Its guards then guide the fuzzer in place of the built-in ones.
    pub model: Option<model::Outline>,
    /// The seed of all its random choices.
    pub seed: u64,
    /// Some programs also run with concurrent calls.
    pub collide: bool,
    /// Makes its programs.
    pub generator: Generator,
    /// Where it saves.
    pub directory: Directory,
    /// The user's programs. They run first, and are saved and given a burst of mutations even if they show
    /// nothing new.
    pub seeds: Vec<Program>,
    /// The programs that the corpus directory already holds. They run next.
    pub candidates: Vec<Program>,
    /// When it stops.
    pub limits: Limits,
}

/// When to stop. Findings that are open by then are still minimised.
#[derive(Clone, Copy, Debug, Default)]
pub struct Limits {
    /// After this long.
    pub duration: Option<Duration>,
    /// After this many programs.
    pub runs: Option<u64>,
    /// After this many findings.
    pub findings: Option<usize>,
}
