//! The consumer that counts verdicts and explains violations.

mod beside_calls;
mod blame;
mod differences;
mod explain;
mod held;
mod known;
mod scopes;
mod summary;
mod symptom;

use std::collections::{BTreeMap, BTreeSet};
use std::mem;

pub use explain::{Blame, StateLine, Violation, call_in_words};
pub use known::{KNOWN_FAULTS, KnownFault};
use model::{Event, Reason, Verdict};
pub use summary::{BytesRead, BytesReadBack, Instances, Shares, Summary, SuspectKind, Tally};
pub use symptom::is_disconnection;
use trace::{Bytes, Operation, Seq, Syscall};

use self::known::Recogniser;
use self::scopes::Scopes;
use crate::{CallPlace, Judgement, ModelTraceConsumer, Notice, Step};

/// The most violations that are kept with their explanations. The rest are only counted.
pub const MOST_VIOLATIONS: usize = 10_000;

/// Counts verdicts, and explains violations.
#[derive(Debug, Default)]
pub struct Checker {
    /// The parts of the summary that are kept as they are, and not summed from the tallies below.
    summary: Summary,
    /// By [`Kind::index`].
    by_kind: [Tally; 16],
    /// By the syscall's number.
    by_syscall: Vec<Tally>,
    scopes: Scopes,
    known: Recogniser,
    violations: Vec<Violation>,
    /// The latest calls of this trace that were violations.
    violating: BTreeSet<Seq>,
}

/// The properties of a call that decide which of the summary's tallies it counts in.
#[derive(Clone, Copy)]
struct Kind {
    place: CallPlace,
    has_path: bool,
    changes: bool,
}

impl Kind {
    #[inline]
    fn of(operation: &Operation, judgement: &Judgement<'_>) -> Self {
        let call = &operation.call;
        let has_text = call.args.iter().any(|arg| matches!(arg, trace::Arg::Bytes(text) if !text.is_empty()));
        let takes_path = call.syscall.row().is_some_and(|row| row.classes.contains(trace::Classes::FILE));
        let place = match (judgement.place, judgement.verdict) {
            (CallPlace::Outside, Verdict::Undetermined(Reason::PseudoFilesystem)) => CallPlace::Pseudo,
            (place, _) => place,
        };
        Self { place, has_path: has_text && takes_path, changes: judgement.changes_state }
    }

    #[inline]
    fn index(self) -> usize {
        4 * self.place as usize + 2 * usize::from(self.has_path) + usize::from(self.changes)
    }

    fn all() -> impl Iterator<Item = Self> {
        let at = |place| {
            [(false, false), (false, true), (true, false), (true, true)].map(|(has_path, changes)| Self {
                place,
                has_path,
                changes,
            })
        };
        [CallPlace::Pseudo, CallPlace::Outside, CallPlace::Unknown, CallPlace::InScope]
            .into_iter()
            .flat_map(at)
    }
}

impl Checker {
    /// A trace with these scopes begins. The summary will name those that no call touches.
    pub fn expect_scopes(&mut self, scopes: &[Bytes]) {
        self.scopes.begin(scopes);
        self.violating.clear();
    }

    /// A trace of this release begins. Its violations will say which of them are [known](KnownFault).
    pub fn expect_kernel(&mut self, release: &str) {
        self.known.begin(release);
    }

    /// Notes a call that is a violation, so that what follows from it is put down to it. Only a step that the checker is
    /// not given needs this.
    pub fn note_violating(&mut self, judgement: &Judgement<'_>) {
        self.violating.extend(judgement.call.map(|(operation, _)| operation.seq));
        if self.violating.len() > MOST_VIOLATIONS {
            self.violating.pop_first();
        }
    }

    /// Adds the verdicts of a checker that has judged later traces.
    pub fn absorb(&mut self, later: Self) {
        self.summary.absorb(later.summary);
        self.by_syscall.resize(self.by_syscall.len().max(later.by_syscall.len()), Tally::default());
        let kinds = self.by_kind.iter_mut().zip(&later.by_kind);
        kinds.chain(self.by_syscall.iter_mut().zip(&later.by_syscall)).for_each(|(own, more)| *own += more);
        self.scopes.absorb(later.scopes);
        self.violations.extend(later.violations);
        self.violations.truncate(MOST_VIOLATIONS);
    }

    /// The verdicts so far.
    pub fn summary(&self) -> Summary {
        let named =
            |(number, tally): (usize, &Tally)| Some((Syscall(number as u32).row()?.name, tally.clone()));
        let by_op = self.by_syscall.iter().enumerate().filter(|(_, tally)| tally.calls > 0).filter_map(named);
        let sum = |counts: fn(&Kind) -> bool| -> Tally {
            Kind::all().filter(counts).map(|kind| &self.by_kind[kind.index()]).sum()
        };
        let all = sum(|_| true);
        Summary {
            all,
            with_path: sum(|kind| kind.has_path),
            changing: sum(|kind| kind.changes),
            in_scope: sum(|kind| kind.place == CallPlace::InScope),
            shares: Shares {
                with_path: sum(|kind| kind.has_path && kind.place != CallPlace::Pseudo),
                changing: sum(|kind| kind.changes && kind.place != CallPlace::Pseudo),
                in_scope: sum(|kind| matches!(kind.place, CallPlace::InScope | CallPlace::Unknown)),
            },
            by_op: by_op.collect(),
            idle_scopes: self.scopes.idle(),
            ..self.summary.clone()
        }
    }

    /// The first [`MOST_VIOLATIONS`] violations so far, in the order in which they were found.
    pub fn violations(&self) -> &[Violation] {
        &self.violations
    }

    /// Removes and returns the violations that are kept, which makes room for more.
    pub fn take_violations(&mut self) -> Vec<Violation> {
        mem::take(&mut self.violations)
    }
}

impl ModelTraceConsumer for Checker {
    #[inline]
    fn consume(&mut self, step: &Step<'_>) {
        let Some(judgement) = step.judgement() else { return };
        if judgement.verdict == Verdict::Violation {
            self.summary.violations += 1;
            self.note_violating(judgement);
            if self.violations.len() < MOST_VIOLATIONS {
                let found = Violation::new(step, judgement);
                let known = self.known.recognise(step, judgement, &found);
                self.violations.push(Violation { known, ..found });
            }
        }
        self.known.watch(step, judgement);
        if let Some(suspect) = judgement.suspect {
            // A call that wrongly succeeded may leave doubts of any reason, as when the model had no file for
            // it to change. All of them are reported as "earlier violation".
            let follows_violation = suspect.cause.is_some_and(|cause| self.violating.contains(&cause));
            let reason = if follows_violation { Reason::EarlierViolation } else { suspect.reason };
            let kind = SuspectKind { reason, weighs: suspect.weighs, event: judgement.name() };
            add(&mut self.summary.suspects, kind, suspect.cause, || {
                explain::subject_in_words(step, judgement)
            });
        }
        let Some((operation, _)) = judgement.call else { return };
        self.by_kind[Kind::of(operation, judgement).index()].count(judgement.verdict);
        let number = operation.call.syscall.0 as usize;
        if self.by_syscall.len() <= number {
            self.by_syscall.resize(number + 1, Tally::default());
        }
        self.by_syscall[number].count(judgement.verdict);
        if judgement.place == CallPlace::InScope {
            self.scopes.touch(step, judgement);
            if let Event::Read(read) = judgement.event {
                self.summary.bytes_read.count(read, judgement.verdict);
            }
        }
    }

    #[inline]
    fn reads_true_guards(&self) -> bool {
        self.scopes.reads_true_guards()
    }

    fn lost(&mut self, count: u64) {
        self.summary.lost = self.summary.lost.saturating_add(count);
    }

    fn notice(&mut self, notice: Notice<'_>) {
        match notice {
            Notice::Unjudged(operation) => {
                add(&mut self.summary.unjudged, operation.call.syscall, None, || call_in_words(operation));
            }
            Notice::RefusedFlags { file, born } => self.known.note_refused_flags(file, born),
            Notice::UnseenWork(reason, operation) => {
                add(&mut self.summary.unseen_work, reason, None, || call_in_words(operation));
            }
            Notice::ReadBack { compared, skipped } => {
                self.summary.count_read_back(BytesReadBack { compared, skipped })
            }
            Notice::ClosingScanSkipped => self.summary.skipped_closing_scan = true,
        }
    }
}

/// Counts a call, and describes it if it is the first of its kind.
fn add<K: Ord>(
    all: &mut BTreeMap<K, Instances>,
    kind: K,
    cause: Option<Seq>,
    describe: impl FnOnce() -> String,
) {
    all.entry(kind).or_insert_with(|| Instances { count: 0, first: describe(), cause }).count += 1;
}
