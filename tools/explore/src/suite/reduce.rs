//! Chooses the quick suite.

use std::collections::{BTreeSet, HashSet};

use itertools::Itertools;
use mediator::Step;
use model::{Errno, EventKind};
use trace::Syscall;

/// The families whose faults depend on a file's past or on where bytes, locks or entries lie, which no guard tells
/// apart. Of these, a case is also kept if its name is the first to have some pair of parts.
const PAIRED: [&str; 9] =
    ["history", "content", "read", "mapping", "append", "lock", "flock", "pass", "value"];

/// Of these, a case is also kept if its name is the first to have some part.
const SAMPLED: [&str; 4] = ["stamp", "position", "lock-wait", "concurrent"];

/// Something that a call can be the first to show.
#[derive(PartialEq, Eq, Hash)]
enum Sight {
    /// One of coverage's obligations: the value of a guard or of one of its atoms, and whether it decided.
    Value { event: Option<EventKind>, guard: &'static str, atom: Option<usize>, value: bool, decides: bool },
    /// A result of a system call.
    Result(Syscall, Option<Errno>),
    /// The errno that the kernel chose when these guards were false. Two kernels may choose differently.
    Choice(EventKind, Vec<&'static str>, Option<Errno>),
    /// A family, and one or two parts of a name in it, each with its position.
    Parts(String, Vec<(usize, String)>),
}

/// Keeps each case that shows something which no earlier case did.
#[derive(Default)]
pub struct Reducer {
    seen: HashSet<Sight>,
    kept: BTreeSet<String>,
    last_case: String,
}

impl Reducer {
    /// Takes note of a step of this case.
    pub fn watch(&mut self, case: &str, step: &Step<'_>) {
        let Some(judgement) = step.judgement() else { return };
        let Some((operation, _)) = judgement.call else { return };
        let (event, checks, before) = (judgement.event.kind(), judgement.guards.checks(), self.seen.len());
        let failed = checks.iter().filter(|check| check.truth.is_false()).map(|check| check.guard.name);
        self.seen.insert(Sight::Result(operation.call.syscall, step.errno()));
        self.seen.insert(Sight::Choice(event, failed.collect(), step.errno()));
        for check in checks.iter().filter(|_| step.counts_for_coverage()) {
            let Ok(value) = check.truth.known() else { continue };
            let (event, guard) = (Some(event).filter(|_| !check.in_walk), check.guard.name);
            let decides = judgement.guards.rest_on(check);
            self.seen.insert(Sight::Value { event, guard, atom: None, value, decides });
            for (at, atom) in check.atoms().iter().enumerate() {
                let Ok(value) = atom.known() else { continue };
                self.seen.insert(Sight::Value {
                    event,
                    guard,
                    atom: Some(at),
                    value,
                    decides: check.rests_on(at),
                });
            }
        }
        if self.last_case != case {
            self.last_case = case.into();
            self.note_name(case);
        }
        if self.seen.len() > before {
            self.kept.insert(case.into());
        }
    }

    fn note_name(&mut self, case: &str) {
        let Some((family, parts)) = case.split_once('/') else { return };
        let together = match family {
            _ if PAIRED.contains(&family) => 2,
            _ if SAMPLED.contains(&family) => 1,
            _ => return,
        };
        let sets = parts.split('/').map(String::from).enumerate().combinations(together);
        self.seen.extend(sets.map(|parts| Sight::Parts(family.into(), parts)));
    }

    /// The names of the cases that it kept, sorted.
    pub fn kept(&self) -> impl Iterator<Item = &str> {
        self.kept.iter().map(String::as_str)
    }
}
