//! What the filesystem under test offers, and what went wrong with it outside any call.

use std::fmt;

use bytes::Bytes;
use serde::{Deserialize, Serialize};
use support::escape::Quoted;

use crate::Errno;
use crate::json::{is_default, names};

/// What a filesystem does with one feature.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Offer {
    /// The model's name for the feature.
    pub feature: String,
    /// What it does.
    pub support: Support,
    /// A trial showed that. Otherwise a profile says so.
    pub was_tried: bool,
}

/// What becomes of a call that uses a feature.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Support {
    /// It works.
    Offered,
    /// It fails with an errno that says that the feature is missing.
    Absent,
    /// It fails with this other errno.
    Broken(u16),
    /// It succeeds, and has no effect.
    Ignored,
}

/// A fault of the filesystem that no call's result shows.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Incident {
    /// What happened.
    pub kind: IncidentKind,
    /// The directory of the case that it is put down to, as in [`Case::directory`](crate::Case::directory).
    pub directory: String,
    /// The file that it is about, from that directory.
    #[serde(default, skip_serializing_if = "is_default", with = "names")]
    pub path: Bytes,
    /// The errno that showed it.
    #[serde(default, skip_serializing_if = "is_default")]
    pub errno: Option<u16>,
}

/// What happened in an [`Incident`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum IncidentKind {
    /// A call that waits for nothing did not return.
    Hung,
    /// What the case left could not be removed.
    NotRemoved,
    /// What the case left could not be read by the closing scan. The scan shows that, so it needs no record.
    NotRead,
    /// After the case, the filesystem could not be used any more.
    Died,
}

impl fmt::Display for Incident {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.kind {
            IncidentKind::Hung => f.write_str("a call does not return"),
            IncidentKind::NotRemoved => write!(f, "{} cannot be removed", Quoted(&self.path)),
            IncidentKind::NotRead => write!(f, "{} cannot be read", Quoted(&self.path)),
            IncidentKind::Died => f.write_str("the filesystem stops working"),
        }?;
        self.errno.iter().try_for_each(|&errno| write!(f, " ({})", Errno(errno)))
    }
}
