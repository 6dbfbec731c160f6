//! The binding file, which says what a model's own names stand for.

use std::collections::BTreeMap;

use serde::Deserialize;
use serde::de::IgnoredAny;
use toml::Spanned;

pub(crate) type Word = Spanned<String>;

/// The calls that an event stands for.
#[derive(Deserialize)]
#[serde(untagged, expecting = "the name of one of kverdict's events, or an array of such names")]
pub(crate) enum Calls {
    One(String),
    Several(Vec<String>),
}

impl Calls {
    pub fn names(&self) -> &[String] {
        match self {
            Self::One(name) => std::slice::from_ref(name),
            Self::Several(names) => names,
        }
    }
}

/// docs/reference/own-models.md describes each key.
#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub(crate) struct BindingFile {
    pub refusals: Option<Vec<Word>>,
    pub assumptions: Vec<Word>,
    pub own: Vec<Word>,
    pub security_module: bool,
    pub events: BTreeMap<Word, Spanned<Calls>>,
    pub parameters: BTreeMap<Word, Word>,
    pub mirror: BTreeMap<Word, Word>,
    pub linux: BTreeMap<Word, Word>,
    // The crate `eventb` reads these.
    sets: IgnoredAny,
    constants: IgnoredAny,
    initial: IgnoredAny,
}
