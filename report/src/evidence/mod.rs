//! Whether a run that shows no violation proves anything. Every report that gives a verdict asks this.

mod doubts;
mod own_model;
mod suspects;

use std::borrow::Cow;
use std::collections::BTreeMap;

use mediator::{BytesRead, Instances, Summary};
use serde::Serialize;
use trace::text::SyscallName;

pub use self::doubts::Gap;
pub use self::own_model::OwnModel;
use self::suspects::SuspectsOfReason;
use crate::numbers::{Grouped, plural};
use crate::tally::ShownTally;
use crate::waivers::{Table, Uses};

/// How much a run shows, apart from its violations.
#[derive(Clone, Debug, Default)]
pub struct Evidence {
    /// What its trace lacks.
    pub gaps: Vec<Gap>,
    /// What the checker counted.
    pub summary: Summary,
    /// The run had at least one scope.
    pub has_scopes: bool,
    /// Set if the verdicts are those of the user's own model.
    pub own_model: Option<OwnModel>,
}

impl Evidence {
    /// What the run has judged: `call` or `event`.
    pub(crate) fn unit(&self) -> &'static str {
        if self.own_model.as_ref().is_some_and(|model| model.is_fed_events) { "event" } else { "call" }
    }
}

/// What the user asks of a run, beyond that it breaks no rule.
#[derive(Clone, Copy, Debug)]
pub struct Demands {
    /// The percentage of each of the [`Shares`] that must be judged.
    pub min_judged: f64,
    /// Some call must touch each scope.
    pub touches_every_scope: bool,
    /// Every waiver must cover something.
    pub uses_every_waiver: bool,
}

impl Default for Demands {
    fn default() -> Self {
        Self { min_judged: 90.0, touches_every_scope: true, uses_every_waiver: false }
    }
}

/// Evidence, weighed against demands and waivers. Its keys are part of every JSON report.
#[derive(Debug, Serialize)]
pub struct Assessment<'a> {
    shares: Shares<'a>,
    suspects: Vec<SuspectsOfReason<'a>>,
    unjudged: BTreeMap<Cow<'static, str>, Example<'a>>,
    unseen_work: BTreeMap<&'static str, Example<'a>>,
    /// Present if a call in a scope read any.
    #[serde(skip_serializing_if = "Option::is_none")]
    bytes_read: Option<ShownBytes>,
    /// Present after a remount.
    #[serde(skip_serializing_if = "Option::is_none")]
    bytes_read_back: Option<ShownReadBack>,
    /// Present with `--model`.
    #[serde(skip_serializing_if = "Option::is_none")]
    model: Option<&'a OwnModel>,
    /// Why the absence of violations would prove nothing, each with its remedy.
    #[serde(skip)]
    pub doubts: Vec<String>,
}

/// The calls of which a share must be judged. Those on pseudo filesystems are not among them.
#[derive(Debug, Serialize)]
struct Shares<'a> {
    path_calls: ShownTally<'a>,
    changing_calls: ShownTally<'a>,
    /// Those in a scope and those whose place is unknown, if there is a scope.
    #[serde(skip_serializing_if = "Option::is_none")]
    in_scope: Option<ShownTally<'a>>,
}

/// What became of the bytes that were read in the scopes.
#[derive(Debug, Serialize)]
struct ShownBytes {
    compared: u64,
    learnt: u64,
    undetermined: u64,
}

/// What became of the bytes that the files held after a remount.
#[derive(Debug, Serialize)]
struct ShownReadBack {
    compared: u64,
    skipped: u64,
}

/// How many calls of one kind there were, and the first of them.
#[derive(Debug, Serialize)]
struct Example<'a> {
    count: u64,
    example: &'a str,
}

impl<'a> From<&'a Instances> for Example<'a> {
    fn from(calls: &'a Instances) -> Self {
        Self { count: calls.count, example: &calls.first }
    }
}

impl<'a> Assessment<'a> {
    /// Counts in `waivers` the excuses that they accept.
    pub fn new<W: Table>(evidence: &'a Evidence, demands: Demands, waivers: &mut Uses<'_, W>) -> Self {
        let Evidence { gaps, summary, has_scopes, own_model } = evidence;
        let shares = Shares {
            path_calls: ShownTally(&summary.shares.with_path),
            changing_calls: ShownTally(&summary.shares.changing),
            in_scope: has_scopes.then_some(ShownTally(&summary.shares.in_scope)),
        };
        let unjudged =
            summary.unjudged.iter().map(|(&op, calls)| (SyscallName(op).text(), calls.into())).collect();
        let unseen_work: BTreeMap<_, Example<'_>> =
            summary.unseen_work.iter().map(|(reason, calls)| (reason.name(), calls.into())).collect();
        let suspects = suspects::by_reason(&summary.suspects, waivers);
        let mut doubts: Vec<_> = gaps.iter().map(Gap::to_string).collect();
        doubts.extend(suspects.iter().filter_map(SuspectsOfReason::doubt));
        if demands.touches_every_scope {
            doubts.extend(summary.idle_scopes.iter().map(|scope| doubts::of_idle_scope(scope)));
        }
        doubts.extend(own_model.iter().flat_map(|model| model.doubts.clone()));
        doubts.extend(doubts::of_shares(&shares, own_model.as_ref(), demands.min_judged));
        for (reason, work) in &unseen_work {
            if !waivers.accept_excuse(work.count, reason, None) {
                doubts.push(doubts::of_unseen_work(reason, work));
            }
        }
        let BytesRead { compared, learnt, undetermined } = summary.bytes_read;
        let bytes_read = (summary.bytes_read != BytesRead::default()).then_some(ShownBytes {
            compared,
            learnt,
            undetermined,
        });
        let bytes_read_back = summary
            .bytes_read_back
            .map(|sums| ShownReadBack { compared: sums.compared, skipped: sums.skipped });
        Self {
            shares,
            suspects,
            unjudged,
            unseen_work,
            bytes_read,
            bytes_read_back,
            model: own_model.as_ref(),
            doubts,
        }
    }

    /// A line for the suspects of each reason, one for each syscall that changed something with no verdict, and those
    /// for the bytes that were read.
    pub fn lines(&self) -> impl Iterator<Item = String> {
        let unjudged = self.unjudged.iter().map(|(op, Example { count, example })| {
            format!(
                "no verdict: {} of {op}, which the model does not judge: {example}",
                plural(*count, "call")
            )
        });
        let bytes = self.bytes_read.iter().map(|&ShownBytes { compared, learnt, undetermined }| {
            let [compared, learnt, undetermined] = [compared, learnt, undetermined].map(Grouped);
            format!("bytes read: {compared} compared, {learnt} learnt from a first read, {undetermined} undetermined")
        });
        let read_back = self.bytes_read_back.iter().map(|&ShownReadBack { compared, skipped }| {
            format!(
                "bytes after the remount: {} compared, {} skipped as unknown",
                Grouped(compared),
                Grouped(skipped)
            )
        });
        self.suspects
            .iter()
            .map(SuspectsOfReason::line)
            .chain(unjudged)
            .chain(bytes)
            .chain(read_back)
            .chain(self.model.iter().flat_map(|model| model.lines()))
    }

    /// What a summary must not leave out, each after a comma: `, 2 suspects, 1 change with no verdict`.
    pub fn counts(&self) -> String {
        let suspects: u64 = self.suspects.iter().map(|suspects| suspects.count).sum();
        let unjudged: u64 = self.unjudged.values().map(|calls| calls.count).sum();
        let mut text = String::new();
        if suspects > 0 {
            text += &format!(", {}", plural(suspects, "suspect"));
        }
        if unjudged > 0 {
            text += &format!(", {} with no verdict", plural(unjudged, "change"));
        }
        text
    }
}
