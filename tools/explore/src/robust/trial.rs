//! Runs combinations of values in the sandbox, and classifies how each ended.

use mediator::{Blame, Violation};
use model::{Errno, Verdict};
use pipeline::Consumer;
use trace::text::SignalName;
use trace::{CallResult, Ending, Syscall};
use workload::Program;
use workload::executable::Callee;

use super::{Combination, Subject};
use crate::{RunError, RunnableCase, Runner};

/// How many programs are held in memory at a time.
const CHUNK: usize = 1024;

/// Why a call's test did not get to its end.
#[derive(Debug, thiserror::Error)]
pub enum Stop {
    /// A signal came.
    #[error("interrupted")]
    Interrupted,
    /// The cases could not be run.
    #[error(transparent)]
    Failed(#[from] RunError),
}

/// How a case ended.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum TrialOutcome {
    /// The call returned an errno.
    ErrorCode,
    /// A processor fault killed the process.
    Exception,
    /// The call did not return.
    Hang,
    /// The process ended in any other way.
    Aborted,
    /// The model found a violation.
    WrongResult,
    /// The call succeeded.
    Completed,
    /// The call was never made: the sandbox refused it, or its set-up failed.
    Skipped,
}

impl TrialOutcome {
    /// Those of a call that was made.
    pub const MADE: [Self; 6] =
        [Self::ErrorCode, Self::Exception, Self::Hang, Self::Aborted, Self::WrongResult, Self::Completed];

    /// Its name in reports.
    pub fn name(self) -> &'static str {
        match self {
            Self::ErrorCode => "error_code",
            Self::Exception => "exception",
            Self::Hang => "hang",
            Self::Aborted => "aborted",
            Self::WrongResult => "wrong_result",
            Self::Completed => "completed",
            Self::Skipped => "skipped",
        }
    }

    /// Whether it shows a lack of robustness. An error code is the right answer to a wrong value.
    pub fn is_failure(self) -> bool {
        matches!(self, Self::Exception | Self::Hang | Self::Aborted | Self::WrongResult)
    }
}

/// What came of one case.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Trial {
    /// How it ended.
    pub outcome: TrialOutcome,
    /// The errno, the signal, the violation, or why it was skipped.
    pub detail: String,
    /// The model judged the call.
    pub is_judged: bool,
    /// The call rightly gave `ENOSYS`, since the kernel was found at start-up to lack it.
    pub is_absent: bool,
}

impl Trial {
    /// Whether both ended the same way.
    pub(super) fn is_like(&self, other: &Self) -> bool {
        (self.outcome, &self.detail) == (other.outcome, &other.detail)
    }
}

pub(super) fn run(
    runner: &mut Runner,
    subject: &Subject,
    combinations: &[Combination],
    consumer: &mut impl Consumer,
    is_waived: &dyn Fn(&Violation) -> bool,
) -> Result<Vec<Trial>, Stop> {
    let mut trials = Vec::with_capacity(combinations.len());
    for chunk in combinations.chunks(CHUNK) {
        let programs: Vec<_> = chunk.iter().map(|combination| subject.program(combination)).collect();
        let name =
            |combination: &[usize]| format!("{}({})", subject.signature.name, subject.label(combination));
        let valid = chunk
            .iter()
            .zip(&programs)
            .filter_map(|(case, program)| Some((name(case), program.as_ref().ok()?)));
        let mut made = run_programs(runner, &valid.collect::<Vec<_>>(), consumer, is_waived)?.into_iter();
        trials.extend(programs.into_iter().filter_map(|program| match program {
            Ok(_) => made.next(),
            Err(invalid) => Some(Trial {
                outcome: TrialOutcome::Skipped,
                detail: invalid.message,
                is_judged: false,
                is_absent: false,
            }),
        }));
    }
    Ok(trials)
}

fn run_programs(
    runner: &mut Runner,
    programs: &[(String, &Program)],
    consumer: &mut impl Consumer,
    is_waived: &dyn Fn(&Violation) -> bool,
) -> Result<Vec<Trial>, Stop> {
    let cases: Vec<_> = programs.iter().map(|(name, program)| RunnableCase::new(name, program)).collect();
    let (mut violations, mut judged) = (vec![None; cases.len()], vec![false; cases.len()]);
    let mut absent = vec![false; cases.len()];
    let ran = runner.run_watching(&cases, consumer, |at, step| {
        let is_last = at.call == Some(cases[at.case].executable.calls.len() - 1);
        judged[at.case] |= is_last && step.counts_for_coverage();
        // Only the guard `call_exists` gives the first errno. With the second, a filesystem may refuse to clone.
        absent[at.case] |= is_last
            && matches!(step.errno(), Some(Errno::ENOSYS | Errno::EOPNOTSUPP))
            && step.judgement().is_some_and(|judgement| judgement.verdict == Verdict::Conforms);
        violations[at.case] = violations[at.case]
            .take()
            .or_else(|| Violation::of(step).as_ref().filter(|found| !is_waived(found)).map(words));
    })?;
    if ran.len() < cases.len() {
        return Err(Stop::Interrupted);
    }
    let trial = |(index, violation): (usize, Option<String>)| {
        let (outcome, detail) = violation
            .map_or_else(|| classify(programs[index].1, &ran[index]), |it| (TrialOutcome::WrongResult, it));
        Trial { outcome, detail, is_judged: judged[index], is_absent: absent[index] }
    };
    Ok(violations.into_iter().enumerate().map(trial).collect())
}

/// Describes a violation without the number of any call, so that two cases with the same fault compare equal.
fn words(found: &Violation) -> String {
    match found.blame {
        Blame::Own | Blame::Sandbox | Blame::ClosingScan => found.headline.clone(),
        Blame::LaterCall => {
            format!("{} succeeded, but a later call shows that guard `{}` is false", found.op, found.guard)
        }
    }
}

fn classify(program: &Program, case: &trace::Case) -> (TrialOutcome, String) {
    let last = case.calls.len() - 1;
    for (written, made) in program.calls().iter().zip(&case.calls).take(last) {
        let as_written = match written.expected_error() {
            Some(errno) => made.result.to_string() == errno,
            None => matches!(made.result, CallResult::Returned(_)),
        };
        if !as_written {
            return (TrialOutcome::Skipped, format!("{} in the set-up: {}", made.name, made.result));
        }
    }
    let callee = &program.calls()[last].signature.callee;
    let is_exit = [Syscall::EXIT, Syscall::EXIT_GROUP].iter().any(|exit| *callee == Callee::Syscall(exit.0));
    match (case.ending, case.calls[last].result) {
        (Ending::Hung, _) => (TrialOutcome::Hang, "no return".into()),
        (Ending::Killed(signal), _) => {
            let faults =
                [libc::SIGSEGV, libc::SIGBUS, libc::SIGFPE, libc::SIGILL, libc::SIGTRAP, libc::SIGSYS];
            let outcome =
                if faults.contains(&signal.into()) { TrialOutcome::Exception } else { TrialOutcome::Aborted };
            (outcome, SignalName(signal.into()).to_string())
        }
        (Ending::Exited(status), _) if !is_exit => (TrialOutcome::Aborted, format!("exit status {status}")),
        (_, result @ CallResult::Failed(_)) => (TrialOutcome::ErrorCode, result.to_string()),
        (_, result @ CallResult::Refused) => (TrialOutcome::Skipped, result.to_string()),
        _ => (TrialOutcome::Completed, String::new()),
    }
}
