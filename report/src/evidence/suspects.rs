//! Calls that contradicted the model, and were then excused.

use std::collections::BTreeMap;

use model::Reason;
use serde::Serialize;

use crate::numbers::plural;
use crate::waivers::{Table, Uses};

/// Suspects that are alike.
#[derive(Clone, Debug, Serialize)]
pub struct Suspects {
    /// Their excuse.
    #[serde(skip)]
    pub reason: Reason,
    /// They lie in a scope, or on state that a traced call set.
    #[serde(skip)]
    pub weigh: bool,
    /// How many there are.
    #[serde(skip)]
    pub count: u64,
    /// The model's event.
    pub event: &'static str,
    /// The first, with its number, process and result.
    pub call: String,
    /// The number of the call that gave rise to its excuse, if one did.
    pub cause: Option<u64>,
}

/// All the suspects that have one excuse.
#[derive(Debug, Serialize)]
pub(super) struct SuspectsOfReason<'a> {
    reason: &'static str,
    pub count: u64,
    /// How many of them make the run inconclusive.
    weighing: u64,
    /// One of those, if there are any.
    example: &'a Suspects,
}

pub(super) fn by_reason<'a, W: Table>(
    all: &'a [Suspects],
    waivers: &mut Uses<'_, W>,
) -> Vec<SuspectsOfReason<'a>> {
    let mut groups = BTreeMap::new();
    for suspects in all {
        let reason = suspects.reason.name();
        let is_waived = waivers.accept_excuse(suspects.count, reason, Some(suspects.event));
        // The violation itself either fails the run, or is waived with all that follows from it.
        let follows_violation = suspects.reason == Reason::EarlierViolation;
        let empty = SuspectsOfReason { reason, count: 0, weighing: 0, example: suspects };
        let group = groups.entry(suspects.reason).or_insert(empty);
        group.count += suspects.count;
        if suspects.weigh && !is_waived && !follows_violation {
            if group.weighing == 0 {
                group.example = suspects;
            }
            group.weighing += suspects.count;
        }
    }
    groups.into_values().collect()
}

impl SuspectsOfReason<'_> {
    pub fn line(&self) -> String {
        let Suspects { event, call, cause, .. } = self.example;
        let cause = cause.map(|seq| format!(", because of #{seq}")).unwrap_or_default();
        format!(
            "suspect: {} excused by {}: {call} (event {event}{cause})",
            plural(self.count, "call"),
            self.reason
        )
    }

    pub fn doubt(&self) -> Option<String> {
        let (reason, calls) = (self.reason, plural(self.weighing, "call"));
        let remedy = match self.example.reason {
            Reason::OutsideChange | Reason::Unconfirmed => {
                "keep other processes away from those files and give their directory to --scope"
            }
            Reason::LostEvents => "try a larger --buffer",
            Reason::ResourceError => "give the run more space or memory",
            _ => "run the work without what caused that, which `kverdict mediate` shows",
        };
        (self.weighing > 0).then(|| {
            format!(
                "{calls} contradicted the model in a scope or on what the run itself had set, with only the \
                 excuse \"{reason}\"; {remedy}, or add a waiver with excuse = \"{reason}\""
            )
        })
    }
}
