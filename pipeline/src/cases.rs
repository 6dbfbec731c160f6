//! Tells a consumer which case of the sandbox its next steps belong to.

use mediator::{Mediator, Violation};
use trace::{Case, Environment, Incident, Record};

use crate::Consumer;

/// The cases of one part of a trace.
#[derive(Default)]
pub(crate) struct Cases {
    all: Vec<Case>,
    /// The index of the case whose directory the closing scan is in.
    scanned: usize,
}

impl Cases {
    /// Passes a record to the mediator.
    #[inline]
    pub fn push<C: Consumer, E: Environment>(&mut self, mediator: &mut Mediator<&mut C, E>, record: &Record) {
        match record {
            Record::Case(case) => {
                mediator.flush();
                mediator.consumer().enter_case(Some(case));
                self.all.push(Case::clone(case));
            }
            Record::Closing(listing) if !self.all.is_empty() => {
                mediator.flush();
                let mut candidates = (self.scanned..self.all.len()).chain(0..self.scanned);
                let found = candidates.find(|&index| self.all[index].holds(&listing.path));
                self.scanned = found.unwrap_or(self.scanned);
                mediator.consumer().enter_case(found.map(|index| &self.all[index]));
            }
            Record::Incident(incident) => {
                mediator.flush();
                let case = self.all.iter().find(|case| case.directory == incident.directory);
                tell_of(incident, case, &mut **mediator.consumer());
            }
            Record::End { .. } if !self.all.is_empty() => {
                mediator.flush();
                mediator.consumer().enter_case(None);
            }
            _ => {}
        }
        mediator.push(record);
    }
}

/// Tells a consumer of an incident in a case, and gives the violation that it is.
pub(crate) fn tell_of(incident: &Incident, case: Option<&Case>, consumer: &mut impl Consumer) -> Violation {
    let violation = Violation::of_incident(incident, case);
    consumer.enter_case(case);
    consumer.incident(&violation);
    consumer.enter_case(None);
    violation
}
