//! What became of the programs that ran in the sandbox.

use std::fmt::{self, Display};

use serde::Serialize;
use support::escape::Escaped;

use crate::numbers::{Grouped, plural};

/// At most this many problems are kept. The rest are only counted.
const KEPT: usize = 1000;

/// The most problems that the text report lists.
const LISTED: usize = 20;

/// The programs of a trace.
#[derive(Clone, Debug, Default, Serialize)]
pub struct Cases {
    /// How many ran.
    pub count: u64,
    /// How many of those were given up, since they need a feature that the filesystem lacks.
    pub skipped: u64,
    /// How often one did not go as it was written.
    pub problem_count: u64,
    /// The first of those.
    pub problems: Vec<Problem>,
}

/// A program hung, was killed, had a call refused or got another result than it names. That breaks no rule
/// of the model, but the program did not test what it was meant to.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub struct Problem {
    /// The program's name.
    pub case: String,
    /// What happened.
    pub message: String,
}

impl Cases {
    /// Adds a problem.
    pub fn add(&mut self, problem: Problem) {
        self.problem_count += 1;
        if self.problems.len() < KEPT {
            self.problems.push(problem);
        }
    }

    /// A line for each of the first problems.
    pub(super) fn details(&self) -> impl Display {
        fmt::from_fn(|f| {
            for Problem { case, message } in self.problems.iter().take(LISTED) {
                writeln!(f, "problem: {}: {}", Escaped(case), Escaped(message))?;
            }
            match self.problem_count.saturating_sub(LISTED as u64) {
                0 => Ok(()),
                more => writeln!(f, "and {} more", Grouped(more)),
            }
        })
    }

    pub(super) fn summary(&self) -> String {
        let skipped = (self.skipped > 0).then(|| format!("; {} skipped", Grouped(self.skipped)));
        let (cases, problems) = (plural(self.count, "case"), plural(self.problem_count, "problem"));
        format!("{cases} ran, with {problems}{}", skipped.unwrap_or_default())
    }
}
