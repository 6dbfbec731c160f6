//! What the checker has counted.

use std::collections::BTreeMap;
use std::iter::Sum;
use std::ops::AddAssign;

use model::events::Read;
use model::{Reason, Verdict};
use trace::{Bytes, Seq, Syscall};

/// The verdicts on some calls.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Tally {
    /// How many there were.
    pub calls: u64,
    /// How many conform or are violations.
    pub judged: u64,
    /// How many are violations.
    pub violations: u64,
    /// The others, by reason.
    pub undetermined: BTreeMap<Reason, u64>,
}

impl Tally {
    /// Counts one call.
    #[inline]
    pub fn count(&mut self, verdict: Verdict) {
        self.calls += 1;
        match verdict {
            Verdict::Undetermined(reason) => *self.undetermined.entry(reason).or_default() += 1,
            Verdict::Conforms | Verdict::Violation => self.judged += 1,
        }
        self.violations += u64::from(verdict == Verdict::Violation);
    }
}

impl AddAssign<&Tally> for Tally {
    fn add_assign(&mut self, part: &Tally) {
        self.calls += part.calls;
        self.judged += part.judged;
        self.violations += part.violations;
        for (&reason, count) in &part.undetermined {
            *self.undetermined.entry(reason).or_default() += count;
        }
    }
}

impl<'a> Sum<&'a Tally> for Tally {
    fn sum<I: Iterator<Item = &'a Tally>>(parts: I) -> Self {
        let mut total = Self::default();
        parts.for_each(|part| total += part);
        total
    }
}

/// The counts of a trace may be of any size.
fn add(sum: &mut u64, count: u64) {
    *sum = sum.saturating_add(count);
}

/// What became of the bytes that reads returned.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct BytesRead {
    /// The model knew what they had to be.
    pub compared: u64,
    /// It did not, and took them from the read.
    pub learnt: u64,
    /// Their read is undetermined.
    pub undetermined: u64,
}

impl BytesRead {
    #[inline]
    pub(super) fn count(&mut self, read: &Read, verdict: Verdict) {
        if matches!(verdict, Verdict::Undetermined(_)) {
            return add(&mut self.undetermined, read.returned);
        }
        add(&mut self.compared, read.foreseen);
        add(&mut self.learnt, read.returned.saturating_sub(read.foreseen));
    }
}

/// What became of the bytes that the files held after a remount.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct BytesReadBack {
    /// The model knew what they had to be.
    pub compared: u64,
    /// It did not, or some of what their file had to hold was not kept.
    pub skipped: u64,
}

/// The verdicts on a trace.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Summary {
    /// Every call of a modelled syscall.
    pub all: Tally,
    /// Those that take a path.
    pub with_path: Tally,
    /// Those that change files, credentials or a task's directories if they succeed.
    pub changing: Tally,
    /// Those that name a file in a scope.
    pub in_scope: Tally,
    /// What the reads among those returned.
    pub bytes_read: BytesRead,
    /// What the closing scan read, if it came after a remount.
    pub bytes_read_back: Option<BytesReadBack>,
    /// `with_path`, `changing` and `in_scope`, as they count towards the verdict of the run.
    pub shares: Shares,
    /// The calls of `all`, by the name of their syscall.
    pub by_op: BTreeMap<&'static str, Tally>,
    /// The number of violations, including those that closing scans found.
    pub violations: u64,
    /// The calls that contradicted the model, and were then excused.
    pub suspects: BTreeMap<SuspectKind, Instances>,
    /// The calls that changed files, mounts or credentials, and have no verdict.
    pub unjudged: BTreeMap<Syscall, Instances>,
    /// The calls that set off work which the probes cannot see.
    pub unseen_work: BTreeMap<Reason, Instances>,
    /// The scopes that no call touched.
    pub idle_scopes: Vec<Bytes>,
    /// A closing scan was not compared with the model.
    pub skipped_closing_scan: bool,
    /// The events that the trace lacks.
    pub lost: u64,
}

impl Summary {
    /// Adds those parts of a later one that the checker keeps as they are.
    pub(super) fn absorb(&mut self, later: Self) {
        fn join<K: Ord>(all: &mut BTreeMap<K, Instances>, later: BTreeMap<K, Instances>) {
            for (kind, more) in later {
                all.entry(kind).and_modify(|own| own.count += more.count).or_insert(more);
            }
        }
        // There is no `..`, so that whoever adds a field decides how it is joined.
        let Self {
            bytes_read: BytesRead { compared, learnt, undetermined },
            bytes_read_back,
            violations,
            suspects,
            unjudged,
            unseen_work,
            skipped_closing_scan,
            lost,
            all: _,
            with_path: _,
            changing: _,
            in_scope: _,
            shares: _,
            by_op: _,
            idle_scopes: _,
        } = later;
        add(&mut self.bytes_read.compared, compared);
        add(&mut self.bytes_read.learnt, learnt);
        add(&mut self.bytes_read.undetermined, undetermined);
        bytes_read_back.into_iter().for_each(|more| self.count_read_back(more));
        add(&mut self.violations, violations);
        join(&mut self.suspects, suspects);
        join(&mut self.unjudged, unjudged);
        join(&mut self.unseen_work, unseen_work);
        self.skipped_closing_scan |= skipped_closing_scan;
        add(&mut self.lost, lost);
    }

    pub(super) fn count_read_back(&mut self, more: BytesReadBack) {
        let sums = self.bytes_read_back.get_or_insert_default();
        add(&mut sums.compared, more.compared);
        add(&mut sums.skipped, more.skipped);
    }
}

/// The three groups of calls in each of which a run must judge a minimum share.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Shares {
    /// Those that take a path, unless it leads to a pseudo filesystem.
    pub with_path: Tally,
    /// Those that change state, unless on a pseudo filesystem.
    pub changing: Tally,
    /// Those in a scope, and those whose place is unknown.
    pub in_scope: Tally,
}

/// What makes two suspects alike.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct SuspectKind {
    /// The excuse.
    pub reason: Reason,
    /// Suspects of this kind make the run inconclusive.
    pub weighs: bool,
    /// The model's event.
    pub event: &'static str,
}

/// Calls of one kind.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Instances {
    /// How many there were.
    pub count: u64,
    /// The first, in words.
    pub first: String,
    /// The call that gave rise to the first one's excuse, if one did.
    pub cause: Option<Seq>,
}
