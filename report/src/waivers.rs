//! What the waivers of a check and of a comparison share: their file, and the count of what each covered.

use std::collections::BTreeMap;
use std::fmt::Display;
use std::str::FromStr;

use model::Reason;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use support::diagnostic::Diagnostic;
use support::escape::Quoted;
use toml::Spanned;

use crate::numbers::plural;

/// One `[[waiver]]` table. `Display` gives what it covers, and why.
pub trait Table: DeserializeOwned + Display {
    /// What is waived.
    const NOUN: &str;
    /// The keys of a table, in words.
    const KEYS: &str;

    /// Why it is accepted.
    fn reason(&self) -> &str;

    /// If this waiver accepts an excuse: the excuse's name, and the event that it is limited to, if any. It
    /// then covers the suspects and the unseen work that have that excuse.
    fn excuse(&self) -> Option<(&str, Option<&str>)>;

    /// Anything else that is wrong with the waiver, once its syntax and its reason are checked, and what to
    /// do about it.
    fn flaw(&self) -> Option<&'static str> {
        None
    }
}

/// The flaw of a waiver that mixes the keys of both kinds.
pub const EXCUSE_WITH_OTHER_KEYS: &str =
    "a waiver with an excuse takes only event and reason beside it; make two waivers of it";

/// The content of a waiver file.
#[derive(Debug)]
pub struct WaiverFile<W>(pub(crate) Vec<W>);

impl<W> Default for WaiverFile<W> {
    fn default() -> Self {
        Self(Vec::new())
    }
}

impl<W: Table> FromStr for WaiverFile<W> {
    type Err = Diagnostic;

    fn from_str(text: &str) -> Result<Self, Diagnostic> {
        #[derive(Deserialize)]
        #[serde(deny_unknown_fields)]
        struct Content<W> {
            #[serde(default = "Vec::new")]
            waiver: Vec<Spanned<W>>,
        }
        let error_at = |offset: usize, message: String| Diagnostic::new(text, offset, message);
        let start = |error: &toml::de::Error| error.span().map_or(0, |span| span.start);
        let document = toml::Deserializer::parse(text)
            .map_err(|error| error_at(start(&error), error.message().into()))?;
        let content = Content::<W>::deserialize(document).map_err(|error| {
            error_at(start(&error), format!("{}; each [[waiver]] has {}", error.message(), W::KEYS))
        })?;
        let checked = content.waiver.into_iter().map(|table| {
            let (offset, waiver) = (table.span().start, table.into_inner());
            if waiver.reason().trim().is_empty() {
                let message = format!("this waiver has an empty reason; say why the {} is accepted", W::NOUN);
                return Err(error_at(offset, message));
            }
            if let Some((excuse, _)) = waiver.excuse()
                && Reason::ALL.iter().all(|reason| reason.name() != excuse)
            {
                let names: Vec<_> = Reason::ALL.iter().map(|reason| reason.name()).collect();
                let message =
                    format!("there is no excuse {}; choose one of: {}", Quoted(excuse), names.join(", "));
                return Err(error_at(offset, message));
            }
            waiver.flaw().map_or(Ok(waiver), |flaw| Err(error_at(offset, flaw.into())))
        });
        checked.collect::<Result<_, _>>().map(Self)
    }
}

/// Each waiver of a file, with how much it has covered.
#[derive(Debug, Serialize)]
pub struct Uses<'a, W>(Vec<Counted<'a, W>>);

#[derive(Debug, Serialize)]
pub(crate) struct Counted<'a, T> {
    #[serde(flatten)]
    pub item: &'a T,
    pub count: u64,
}

impl<'a, W: Table> Uses<'a, W> {
    /// Starts each waiver's count at 0.
    pub fn new(file: &'a WaiverFile<W>) -> Self {
        Self::counted(file, &BTreeMap::new())
    }

    /// Starts from what each waiver has covered, by its index.
    pub fn counted(file: &'a WaiverFile<W>, counts: &BTreeMap<usize, u64>) -> Self {
        let counted = |(index, item)| Counted { item, count: counts.get(&index).copied().unwrap_or(0) };
        Self(file.0.iter().enumerate().map(counted).collect())
    }

    /// Adds `count` to the first waiver that `covers` accepts, and says whether there is one.
    pub fn waive(&mut self, count: u64, covers: impl Fn(&W) -> bool) -> bool {
        self.0.iter_mut().find(|waiver| covers(waiver.item)).map(|waiver| waiver.count += count).is_some()
    }

    /// Like [`waive`](Self::waive), for calls that have the excuse `reason`.
    pub fn accept_excuse(&mut self, count: u64, reason: &str, event: Option<&str>) -> bool {
        self.waive(count, |waiver| {
            waiver
                .excuse()
                .is_some_and(|(excuse, only)| excuse == reason && (only.is_none() || only == event))
        })
    }

    /// How many violations or differences were waived.
    pub fn total(&self) -> u64 {
        self.0.iter().filter(|waiver| waiver.item.excuse().is_none()).map(|waiver| waiver.count).sum()
    }

    /// A line for each waiver.
    pub fn lines(&self) -> impl Iterator<Item = String> {
        self.0.iter().map(|&Counted { item, count }| match count {
            0 => format!("unused waiver: {item}"),
            _ if item.excuse().is_some() => format!("waived: {} with {item}", plural(count, "call")),
            _ => format!("waived: {} of {item}", plural(count, W::NOUN)),
        })
    }

    /// Why unused waivers make a run inconclusive: either their fault is gone, or the test that showed it is.
    pub fn doubt(&self) -> Option<String> {
        let unused = self.0.iter().filter(|waiver| waiver.count == 0).count() as u64;
        (unused > 0)
            .then(|| format!("{} covered no {}; remove what is unused", plural(unused, "waiver"), W::NOUN))
    }
}

#[cfg(test)]
mod tests {
    use crate::check;

    #[test]
    fn a_wrong_waiver_is_named_by_its_line_and_column() {
        let good = "[[waiver]]\nevent = 'a'\nguard = 'b'\nreason = 'c'\n";
        let of_check = |more| format!("{good}{more}").parse::<check::Waivers>().unwrap_err().to_string();
        for (error, start) in [
            (of_check("  gaurd = 'b'"), "5:3: unknown field `gaurd`"),
            (of_check(&good.replace("'c'", "' '")), "5:1: this waiver has an empty reason"),
            (of_check("[[waiver]]\nreason = 'all'"), "5:1: this waiver names no guard"),
            (of_check("errno = 'EPREM'"), "1:1: this waiver's errno is unknown"),
            (of_check("case = 'a/[b'"), "1:1: this waiver's case is no pattern"),
            (of_check("excuse = 'race'"), "1:1: a waiver with an excuse"),
            (of_check("[[waiver]]\nexcuse = 'luck'\nreason = 'c'"), "5:1: there is no excuse \"luck\""),
        ] {
            assert!(error.starts_with(start), "{error}");
        }
    }
}
