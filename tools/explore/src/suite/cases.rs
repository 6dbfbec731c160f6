//! Collects the cases that the families write.

use std::fmt;

use workload::{Descriptions, Program};

use super::script::Script;
use crate::RunnableCase;

/// A case as it is written.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Written {
    /// Its family and its place there, such as `kind/unlink/fifo/owner`.
    pub name: String,
    /// Its program.
    pub text: String,
}

impl Written {
    /// Its program.
    pub fn program(&self) -> Program {
        Program::parse(Descriptions::builtin(), &self.text)
            .unwrap_or_else(|error| unreachable!("a test parses every case: {}", error.in_file(&self.name)))
    }

    /// Makes it ready to run.
    pub fn case(&self) -> RunnableCase {
        RunnableCase::new(&self.name, &self.program())
    }
}

/// Takes the cases, and writes out those that are wanted.
pub struct Cases<'a> {
    pub wants: &'a mut dyn FnMut(&str) -> bool,
    pub written: Vec<Written>,
}

impl Cases<'_> {
    pub fn add(&mut self, name: fmt::Arguments<'_>, write: impl FnOnce(&mut Script)) {
        let name = name.to_string();
        if (self.wants)(&name) {
            let mut script = Script::default();
            write(&mut script);
            self.written.push(Written { name, text: script.into_text() });
        }
    }
}
