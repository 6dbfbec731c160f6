//! Turns violations into confirmed, minimal reproducers: one for each pair of an event and a guard.

use std::collections::{BTreeMap, VecDeque};
use std::path::PathBuf;
use std::time::Instant;

use mediator::Violation;
use trace::Case;
use workload::Program;

use super::Error;
use super::directory::Directory;
use crate::reproducer::{Fault, Reproducer, fault_of};
use crate::{FindingStatus, inquiry};

/// How many programs may fail to confirm one fault before the fuzzer stops trying.
const MOST_PROGRAMS: u32 = 5;

/// A fault, with the best program so far that shows it.
#[derive(Clone, Debug)]
pub struct Finding {
    /// The program, and what it shows.
    pub reproducer: Reproducer,
    /// Where it is saved.
    pub path: PathBuf,
    /// How far it has come.
    pub status: FindingStatus,
    programs_tried: u32,
    is_open: bool,
}

/// The work on one finding.
pub(super) struct Inquiry {
    fault: Fault,
    steps: inquiry::Inquiry,
}

#[derive(Default)]
pub(super) struct Findings {
    pub all: BTreeMap<Fault, Finding>,
    pub first_seen: Option<Instant>,
    waiting: VecDeque<Inquiry>,
}

impl Findings {
    /// Starts work on a violation, unless its fault is already known. The program is saved at once, in case
    /// the kernel does not survive a rerun.
    pub fn note(
        &mut self,
        program: &Program,
        violation: &Violation,
        case: &Case,
        directory: &Directory,
    ) -> Result<(), Error> {
        let fault = fault_of(violation);
        self.first_seen.get_or_insert_with(Instant::now);
        let programs_tried = match self.all.get(&fault) {
            None => 0,
            Some(known) if known.is_open || known.status != FindingStatus::Unconfirmed => return Ok(()),
            Some(known) if known.programs_tried == MOST_PROGRAMS => return Ok(()),
            Some(known) => known.programs_tried,
        };
        let reproducer =
            Reproducer { program: program.clone(), violation: violation.clone(), case: case.clone() };
        let status = FindingStatus::Unconfirmed;
        let path = directory.save_finding(&reproducer, status)?;
        self.all.insert(
            fault,
            Finding { reproducer, path, status, programs_tried: programs_tried + 1, is_open: true },
        );
        self.waiting.push_back(Inquiry { fault, steps: inquiry::Inquiry::new(program.clone()) });
        Ok(())
    }

    /// The next program that a waiting inquiry needs to have run.
    pub fn next(&mut self, directory: &Directory) -> Result<Option<(Program, Inquiry)>, Error> {
        while let Some(mut inquiry) = self.waiting.pop_front() {
            let Some(finding) = self.all.get_mut(&inquiry.fault) else { continue };
            if let Some(program) = inquiry.steps.next() {
                return Ok(Some((program, inquiry)));
            }
            finding.is_open = false;
            if let Some(minimal) = inquiry.steps.finish() {
                (finding.reproducer.program, finding.status) = (minimal, FindingStatus::Minimal);
                directory.save_finding(&finding.reproducer, finding.status)?;
            }
        }
        Ok(None)
    }

    /// Takes the result of a program from [`Self::next`].
    pub fn advance(
        &mut self,
        mut inquiry: Inquiry,
        program: &Program,
        violation: Option<&Violation>,
        case: &Case,
    ) {
        let Some(finding) = self.all.get_mut(&inquiry.fault) else { return };
        let shown = violation.filter(|violation| fault_of(violation) == inquiry.fault);
        inquiry.steps.advance(program, shown.is_some());
        if let Some(violation) = shown {
            finding.status = FindingStatus::Confirmed;
            finding.reproducer =
                Reproducer { program: program.clone(), violation: violation.clone(), case: case.clone() };
        }
        self.waiting.push_back(inquiry);
    }

    /// Saves the findings that are still being worked on, as they stand.
    pub fn abandon(&mut self, directory: &Directory) -> Result<(), Error> {
        let mut open = self.all.values().filter(|finding| finding.is_open);
        open.try_for_each(|finding| directory.save_finding(&finding.reproducer, finding.status).map(drop))
    }
}
