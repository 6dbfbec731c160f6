//! Confirms that a program shows a fault, and then makes it minimal.

use workload::Program;

use crate::minimise::{Effort, Minimiser};

/// How often a program is run again to confirm a violation, if it is concurrent and if it is not.
const RERUNS_OF_RACE: u32 = 30;
const RERUNS: u32 = 3;

/// How far a finding has come.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum FindingStatus {
    /// It was seen, and has not been seen again from the same program.
    Unconfirmed,
    /// It was seen again, and the program is not yet minimal.
    Confirmed,
    /// Nothing more can be taken out of the program.
    Minimal,
}

impl FindingStatus {
    /// Its name in JSON.
    pub fn name(self) -> &'static str {
        match self {
            Self::Unconfirmed => "unconfirmed",
            Self::Confirmed => "confirmed",
            Self::Minimal => "minimal",
        }
    }

    /// What a reader of the program should know.
    pub fn note(self) -> &'static str {
        match self {
            Self::Unconfirmed => "It showed this once, and no rerun has confirmed it.",
            Self::Confirmed => "It is confirmed, and not minimised.",
            Self::Minimal => "It is confirmed and minimised.",
        }
    }
}

/// Proposes programs one at a time, so that many inquiries can share a batch.
pub(crate) enum Inquiry {
    Confirm { program: Program, reruns: u32 },
    Minimise(Minimiser),
}

impl Inquiry {
    pub fn new(program: Program) -> Self {
        let reruns = if program.is_concurrent() { RERUNS_OF_RACE } else { RERUNS };
        Self::Confirm { program, reruns }
    }

    /// The next program to run, whose result goes to [`Self::advance`]. There is none at the end.
    pub fn next(&mut self) -> Option<Program> {
        match self {
            Self::Confirm { program, reruns } => (*reruns > 0).then(|| program.clone()),
            Self::Minimise(minimiser) => minimiser.candidate(),
        }
    }

    pub fn advance(&mut self, program: &Program, shows_fault: bool) {
        match (&mut *self, shows_fault) {
            (Self::Confirm { reruns, .. }, false) => *reruns -= 1,
            (Self::Confirm { .. }, true) => {
                *self = Self::Minimise(Minimiser::new(program.clone(), Effort::Thorough));
            }
            (Self::Minimise(minimiser), false) => minimiser.reject(),
            (Self::Minimise(minimiser), true) => minimiser.accept(program.clone()),
        }
    }

    /// The smallest program that has shown the fault again, if any has.
    pub fn finish(self) -> Option<Program> {
        if let Self::Minimise(minimiser) = self { Some(minimiser.finish()) } else { None }
    }
}
