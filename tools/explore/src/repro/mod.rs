//! Turns a recorded trace, or a violation in it, into a program.

mod arguments;
mod identity;
mod replay;
mod script;
mod tree;

use std::ops::RangeInclusive;
use std::path::Path;

use mediator::{Checker, ModelTraceConsumer, Step, StepEvent, Violation};
use model::events::Setup;
use pipeline::{Consumer, Invariants, SavedTrace, judge_saved};
use trace::Seq;
use workload::Program;
use workload::program::Invalid;
use workload::sandbox::MOST_CALLS;

use self::replay::{Replay, Role};
use crate::minimise::minimise;
use crate::reproducer::{Reproducer, fault_of};
use crate::{RunError, RunnableCase, Runner};

/// How many calls before the violation the program starts, in each attempt. A fault may depend on what led up
/// to it, so longer histories are tried if a short one does not show it.
const HISTORIES: [u64; 4] = [0, 30, 500, 5000];

/// Why a trace gives no program.
#[derive(Debug, thiserror::Error)]
pub enum Error {
    /// It cannot be read.
    #[error(transparent)]
    Trace(#[from] pipeline::Error),
    /// Programs cannot be run.
    #[error(transparent)]
    Run(#[from] RunError),
    /// Its calls do not fit into a program.
    #[error("the trace's calls make no program, because of {0}; record a shorter run")]
    Invalid(#[from] Invalid),
    /// It has too many.
    #[error("the trace's file activity takes more than {MOST_CALLS} calls; record a shorter run")]
    TooLong,
    /// A signal came.
    #[error("interrupted")]
    Interrupted,
}

/// All the file activity of a trace.
pub struct Activity {
    /// Builds the files that it found, and then repeats it. A call that failed has its errno as a comment.
    pub program: Program,
    /// How many calls it lacks: those on /proc, devices and pipes, and those that never returned.
    pub left_out: u64,
    /// The trace stops short of its end.
    pub is_cut: bool,
}

/// What came of trying to reproduce a violation.
pub enum Reproduction {
    /// A minimal program shows it.
    Confirmed(Box<Reproducer>),
    /// No program does on this kernel and filesystem. This one repeats the calls that showed it.
    Unconfirmed(Program),
}

/// The violations in a trace, in the order in which they came to light.
///
/// With them comes whether it is cut short.
pub fn violations(trace: &Path) -> Result<(Vec<Violation>, bool), Error> {
    let mut checker = Checker::default();
    let run = judge_saved(SavedTrace::open(trace)?, &mut checker, Invariants::Trusted)?;
    Ok((checker.violations().to_vec(), run.is_cut))
}

/// Converts a whole trace.
pub fn activity(trace: &Path) -> Result<Activity, Error> {
    let mut window = Window::new(0..=u64::MAX, [Seq(0); 2]);
    let run = judge_saved(SavedTrace::open(trace)?, &mut window, Invariants::Trusted)?;
    if window.has_given_up() {
        return Err(Error::TooLong);
    }
    Ok(Activity {
        left_out: window.replay.left_out,
        program: window.replay.into_program()?,
        is_cut: run.is_cut,
    })
}

/// Finds a minimal program that shows the same event and guard as one of a trace's violations.
pub fn reproduce(trace: &Path, violation: &Violation, runner: &mut Runner) -> Result<Reproduction, Error> {
    let (blamed, revealed) = (violation.seq, violation.operation.as_ref().map(|operation| operation.seq));
    // A violation that the closing scan found has no revealing call, so every later call may matter.
    let last = revealed.map_or(u64::MAX, |revealed| revealed.0);
    let mut stretches = vec![blamed.0..=blamed.0];
    stretches.extend(HISTORIES.map(|history| blamed.0.saturating_sub(history)..=last));
    stretches.dedup();

    let mut shown = None;
    let mut shows = |program: &Program| {
        let mut found = None;
        let cases = [RunnableCase::new("repro", program)];
        let ran = runner.run_watching(&cases, &mut (), |_, step| {
            found =
                found.take().or(Violation::of(step).filter(|found| fault_of(found) == fault_of(violation)));
        })?;
        let case = ran.into_iter().next().ok_or(Error::Interrupted)?;
        let reproducer = found.map(|violation| Reproducer { program: program.clone(), violation, case });
        Ok::<_, Error>(reproducer.map(|reproducer| shown = Some(reproducer)).is_some())
    };
    let mut plainest = None;
    for stretch in stretches {
        let reveals = *stretch.end() == last;
        let mut window = Window::new(stretch, [blamed, revealed.unwrap_or(blamed)]);
        judge_saved(SavedTrace::open(trace)?, &mut window, Invariants::Trusted)?;
        if window.replay.len() > MOST_CALLS {
            continue;
        }
        let program = without_expectations(window.replay.into_program()?)?;
        if shows(&program)? {
            minimise(program, &mut shows)?;
            break;
        }
        plainest = plainest.or(reveals.then_some(program));
    }
    Ok(match shown {
        Some(reproducer) => Reproduction::Confirmed(Box::new(reproducer)),
        None => Reproduction::Unconfirmed(plainest.ok_or(Error::TooLong)?),
    })
}

/// Removes the comments that name expected errnos. The results in the trace include the wrong one, and
/// minimising changes others.
fn without_expectations(program: Program) -> Result<Program, Invalid> {
    let mut calls = program.into_calls();
    calls.iter_mut().for_each(|call| call.comment = None);
    Program::new(calls)
}

/// A consumer that passes one range of the trace's calls to a [`Replay`].
struct Window {
    stretch: RangeInclusive<u64>,
    subjects: [Seq; 2],
    replay: Replay,
    has_passed: bool,
}

impl Window {
    fn new(stretch: RangeInclusive<u64>, subjects: [Seq; 2]) -> Self {
        Self { stretch, subjects, replay: Replay::new(), has_passed: false }
    }
}

impl ModelTraceConsumer for Window {
    fn consume(&mut self, step: &Step<'_>) {
        self.replay.follow(step);
        let Some(seq) = step.seq.filter(|seq| self.stretch.contains(&seq.0)) else { return };
        if let StepEvent::Setup(&Setup::SetInodeFlags(file, flags)) = step.event {
            self.replay.set_inode_flags(step, file, flags.ok());
        }
        if let Some(judgement) = step.judgement() {
            self.replay.add(
                step,
                judgement,
                if self.subjects.contains(&seq) { Role::Subject } else { Role::History },
            );
            self.has_passed |= seq.0 == *self.stretch.end();
        }
    }
}

impl Consumer for Window {
    fn has_given_up(&self) -> bool {
        self.has_passed || self.replay.len() > MOST_CALLS
    }
}
