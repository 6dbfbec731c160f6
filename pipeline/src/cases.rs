//! Tells a consumer which case of the sandbox its next steps belong to.

use mediator::{Mediator, Violation};
use trace::{Bytes, Case, Environment, Incident, IncidentKind, Record};

use crate::{Consumer, Run};

/// The cases of one part of a trace.
#[derive(Default)]
pub(crate) struct Cases {
    all: Vec<Case>,
    /// The index of the case whose directory the closing scan is in.
    scanned: usize,
}

impl Cases {
    /// Passes a record to the run and the mediator.
    #[inline]
    pub fn push<C: Consumer, E: Environment>(
        &mut self,
        run: &mut Run,
        mediator: &mut Mediator<&mut C, E>,
        record: &Record,
    ) {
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
                run.closing_scans.explain(|path| self.tell_of_unread(path, &mut **mediator.consumer()));
            }
            _ => {}
        }
        run.note(record);
        mediator.push(record);
    }

    /// Nothing but the filesystem keeps the closing scan from a case's file, so that is a fault. Says whether the path is
    /// a case's.
    fn tell_of_unread(&self, path: &Bytes, consumer: &mut impl Consumer) -> bool {
        let Some(case) = self.all.iter().find(|case| case.holds(path)) else { return false };
        let path = if path.len() > case.directory.len() {
            path.slice(case.directory.len() + 1..)
        } else {
            ".".into()
        };
        let incident =
            Incident { kind: IncidentKind::NotRead, directory: case.directory.clone(), path, errno: None };
        tell_of(&incident, Some(case), consumer);
        true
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
