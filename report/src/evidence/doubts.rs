//! The words for why a run is inconclusive: the cause, a semicolon, and the remedy.

use std::fmt::{self, Display};

use model::Reason;
use support::escape::{Escaped, join_quoted};
use trace::Bytes;

use super::{Example, Shares};
use crate::numbers::{Grouped, Share, plural};
use crate::tally::ShownTally;

/// Something that a trace lacks.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Gap {
    /// Events are missing somewhere, even if none could be counted.
    LostEvents,
    /// It stops short of its end.
    Cut,
    /// It is of a run of cases, and stops short of its end.
    CutCases,
    /// A signal stopped the run before all its cases had run.
    Interrupted,
    /// Something else did, for this reason.
    Stopped(String),
    /// Its header does not list these calls, which the model judges.
    Untraced(Vec<&'static str>),
    /// The scopes were not compared with the model at the end.
    ClosingScanSkipped,
    /// The closing scan could not read some files.
    ClosingScanIncomplete {
        /// How many.
        count: u64,
        /// The path of one.
        example: Bytes,
    },
    /// The command did not find these programs in its guest.
    MissingPrograms(Vec<String>),
    /// Its guest did not say whether it found them all.
    UntoldPrograms,
    /// The user's own mediator has failed, in this way.
    FailedMediator(String),
    /// The model broke one of its own invariants, in this way.
    BrokenInvariant(String),
}

impl Gap {
    /// Whether the run ended before its work did.
    pub fn leaves_out_work(&self) -> bool {
        matches!(
            self,
            Self::Cut | Self::CutCases | Self::Interrupted | Self::Stopped(_) | Self::FailedMediator(_)
        )
    }
}

impl Display for Gap {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::LostEvents => f.write_str("events were lost; try a larger --buffer"),
            Self::Cut => {
                f.write_str("the trace is cut short, so its last calls are missing; record it again")
            }
            Self::CutCases => {
                f.write_str("the trace is cut short, so its last cases may be missing; run them again")
            }
            Self::Interrupted => f.write_str("a signal stopped the run before its last case; run it again"),
            Self::Stopped(cause) => write!(f, "the run stopped before its last case: {cause}"),
            Self::Untraced(calls) => write!(
                f,
                "the trace was recorded without {}, which the model judges; record it again with this kverdict",
                calls.join(", ")
            ),
            Self::ClosingScanSkipped => f.write_str(
                "there was no closing scan of the scopes; let every traced task end before the trace does, \
                 keep each scope in place, and check all parts of a rotated trace together",
            ),
            Self::ClosingScanIncomplete { count, example } => write!(
                f,
                "the closing scan could not read {}, such as {}; keep the whole scope readable until the \
                 end, and if the command removes or unmounts it, give its parent to --scope",
                plural(*count, "file"),
                Escaped(example)
            ),
            Self::MissingPrograms(names) => write!(
                f,
                "the command did not find {} in the guest; install each and give it to --include, or accept that with --allow-missing",
                join_quoted(names, ", ")
            ),
            Self::UntoldPrograms => f.write_str(
                "the guest did not say whether the command found its programs; raise --memory, and let the command \
                 leave /.kverdict as it is",
            ),
            Self::FailedMediator(how) => write!(f, "the mediator {how}"),
            Self::BrokenInvariant(how) => write!(f, "{how}; report this as a bug in kverdict"),
        }
    }
}

pub(super) fn of_idle_scope(scope: &[u8]) -> String {
    format!(
        "no call touched the scope {}; give --scope the directory that the work is in, or add --allow-idle-scope",
        Escaped(scope)
    )
}

pub(super) fn of_unseen_work(reason: &str, work: &Example<'_>) -> String {
    format!(
        "work went on that the probes cannot see ({reason}), from {} on; have the program use system calls \
         for it, or add a waiver with excuse = \"{reason}\"",
        work.example
    )
}

/// One for each kind of call of which less than `min_judged` percent were judged.
pub(super) fn of_shares<'a>(
    shares: &Shares<'a>,
    own_model: Option<&'a super::OwnModel>,
    min_judged: f64,
) -> impl Iterator<Item = String> {
    let kinds = [("path calls", shares.path_calls), ("changing calls", shares.changing_calls)];
    let kinds = kinds.into_iter().chain(shares.in_scope.map(|tally| ("calls in a scope", tally)));
    let kinds = own_model.map(|model| ("model's events", ShownTally(&model.events))).into_iter().chain(kinds);
    let is_short = move |ShownTally(tally): &ShownTally<'_>| {
        (tally.judged as f64) * 100.0 < min_judged * tally.calls as f64
    };
    kinds.filter(move |(_, tally)| is_short(tally)).map(move |(kind, shown @ ShownTally(tally))| {
        format!(
            "less than {min_judged}% of the {kind} were judged, {} of {} ({}), which leaves {}; {}",
            Grouped(tally.judged),
            Grouped(tally.calls),
            Share(tally.judged, tally.calls),
            shown.reasons(),
            remedy(shown.commonest_reason(), shares.in_scope.is_some())
        )
    })
}

/// What would have more of these calls judged, going by the commonest reason.
fn remedy(reason: Option<Reason>, has_scope: bool) -> String {
    let advice = match reason {
        Some(Reason::ForeignFilesystem) => "give --scope the directory that the work is in",
        Some(Reason::UnknownState | Reason::OutsideChange | Reason::Unconfirmed) if !has_scope => {
            "give --scope the directory that the work is in"
        }
        Some(Reason::MountChange) => "mount the filesystem before the run and give it to --scope",
        Some(Reason::Race) => "run fewer jobs at once",
        Some(Reason::LostEvents) => "try a larger --buffer",
        Some(Reason::BytesNotKept) => "try a larger --buffer, and set TMPDIR to a directory with room",
        Some(Reason::ResourceError) => "give the run more space or memory",
        Some(Reason::NoEvent) => {
            "add events for those calls, or name the variables under `own` or [mirror] in the binding"
        }
        Some(Reason::OmittedParameter) => "give the parameter, or add a guard that defines it",
        Some(Reason::OpenChoice) => {
            "give the chosen value as a parameter, such as \"x'\", or under [initial] in the binding"
        }
        Some(Reason::FlawedModel) => "mend the model",
        _ => "see which calls they are with `kverdict mediate`",
    };
    format!("{advice}, or lower --min-judged")
}
