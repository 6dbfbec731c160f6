//! What a run shows of a user's own model, beyond its verdicts.

use std::collections::BTreeMap;

use mediator::Tally;
use serde::{Serialize, Serializer};

use crate::numbers::{Grouped, plural};
use crate::tally::ShownTally;

/// What a run with `--model` has to say. Its texts are escaped.
#[derive(Clone, Debug, Default, Serialize)]
pub struct OwnModel {
    /// The machine's name.
    pub machine: String,
    /// The events were given as such, and not made of calls.
    #[serde(skip)]
    pub is_fed_events: bool,
    /// The events of which a share must be judged: all but those on pseudo filesystems, and those that skip coverage.
    #[serde(serialize_with = "shown")]
    pub events: Tally,
    /// How many calls had no event, by the name that one would have.
    pub without_event: BTreeMap<&'static str, u64>,
    /// How many calls the binding leaves out, by the reason.
    pub left_out: BTreeMap<String, u64>,
    /// How many calls broke a rule of the built-in model.
    pub built_in_violations: u64,
    /// What is worth knowing of the model, each with its position.
    pub remarks: Vec<String>,
    /// Why the absence of violations would prove nothing, each with its remedy.
    #[serde(skip)]
    pub doubts: Vec<String>,
}

fn shown<S: Serializer>(tally: &Tally, out: S) -> Result<S::Ok, S::Error> {
    ShownTally(tally).serialize(out)
}

/// `12 calls (9 stat, 3 rename)`: the commonest first.
fn listed<K: AsRef<str>>(counts: &BTreeMap<K, u64>) -> Option<String> {
    let mut each = Vec::from_iter(counts);
    each.sort_by_key(|&(_, count)| std::cmp::Reverse(count));
    let each =
        Vec::from_iter(each.iter().map(|&(name, &count)| format!("{} {}", Grouped(count), name.as_ref())));
    (!each.is_empty()).then(|| format!("{} ({})", plural(counts.values().sum(), "call"), each.join(", ")))
}

impl OwnModel {
    pub(super) fn lines(&self) -> impl Iterator<Item = String> {
        let built_in = (self.built_in_violations > 0).then(|| {
            let count = plural(self.built_in_violations, "violation");
            format!("built-in model: {count}, which a run without --model shows")
        });
        (self.remarks.iter().map(|remark| format!("model: {remark}")))
            .chain(listed(&self.without_event).map(|calls| format!("no event: {calls}")))
            .chain(listed(&self.left_out).map(|calls| format!("left out: {calls}")))
            .chain(built_in)
    }
}
