//! What a runner is given to run.

use workload::{Executable, Program};

use super::Announced;

/// A program to run.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct RunnableCase {
    /// What reports call it.
    pub name: String,
    /// Its calls.
    pub executable: Executable,
    pub(super) announced: Option<Announced>,
}

impl RunnableCase {
    /// Makes a program ready to run.
    pub fn new(name: impl Into<String>, program: &Program) -> Self {
        let name = name.into();
        Self { announced: Announced::of(&name, program), name, executable: program.lower() }
    }
}
