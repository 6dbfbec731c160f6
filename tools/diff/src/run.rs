//! One run, reduced to what can be compared with another.

use std::collections::BTreeMap;
use std::sync::Arc;

use report::evidence::Evidence;
use serde::Serialize;
use trace::{CommandStatus, Dialect, Ending, Errno, Time};

use super::census::{Census, LeftOut};

/// What the model made of a call.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Judgement {
    /// The guards that were false, each with the errno that it gives.
    pub false_guards: Vec<(&'static str, Errno)>,
    /// Why it is undetermined, if it is.
    pub doubt: Option<model::Reason>,
    /// The rule that it broke, if it did.
    pub broken: Option<BrokenRule>,
}

/// A violation.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize)]
pub struct BrokenRule {
    /// The syscall at fault.
    pub op: &'static str,
    /// Its event.
    pub event: &'static str,
    /// The guard.
    pub guard: &'static str,
    /// The type of the filesystem, if the call reached one.
    pub filesystem: Option<String>,
    /// What happened and what should have, in one line.
    pub message: String,
    /// What the guard says.
    pub rule: &'static str,
}

/// An oops, a `WARN` or a panic during a run.
#[derive(Clone, Debug)]
pub struct Crash {
    /// What tells it from others.
    pub title: String,
    /// The console's text.
    pub console: String,
}

/// A run. An [`Observer`](super::Observer) makes it from a trace.
#[derive(Debug, Default)]
pub struct Run {
    /// The kernel's release.
    pub kernel: String,
    /// The crashes that the kernel reported during the run.
    pub crashes: Vec<Crash>,
    /// What decides whether the run is conclusive.
    pub evidence: Evidence,
    /// Anything else that the run lacks, each as a phrase to follow the run's name: `gave no trace`.
    pub gaps: Vec<String>,
    pub(super) command: String,
    pub(super) scopes: usize,
    pub(super) status: Option<CommandStatus>,
    pub(super) settings: BTreeMap<&'static str, String>,
    pub(super) dialects: Vec<(Dialect, bool)>,
    pub(super) census: Census,
    pub(super) left_out: LeftOut,
    /// The selected calls outside any case, in the order of their returns, and then the closing scan.
    pub(super) calls: Vec<PlacedCall>,
    /// The calls that changed a file and may overlap another, in the same order.
    pub(super) changes: Vec<Change>,
    pub(super) cases: Vec<CaseRun>,
    /// The first violation of each event and guard, with its case and how many there are.
    pub(super) violations: BTreeMap<(&'static str, &'static str), (Sighting, Option<String>, u64)>,
}

/// A *sighting*: one thing that a run showed, which is a call or a file in the closing scan.
#[derive(Clone, Debug)]
pub(super) struct Sighting {
    pub op: Arc<str>,
    pub seq: Option<u64>,
    /// As people read it.
    pub text: Arc<str>,
    pub outcome: Arc<Observation>,
    /// There is none for a call that is not modelled.
    pub judgement: Option<Arc<Judgement>>,
    /// The syscall that last changed the file that it shows.
    pub changed_by: Option<&'static str>,
    /// A digest of the names that the run made and removed in that file, if it is a directory that no one
    /// else is likely to have changed. Link counts and entries are compared only where both runs have the
    /// same digest.
    pub names: Option<u64>,
}

/// What a call gave, without pids, descriptors, inode numbers and times.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub(super) struct Observation {
    pub errno: Option<Errno>,
    /// What it showed, sorted. A name may repeat.
    pub fields: Vec<Field>,
}

pub(super) type Field = (&'static str, String);

pub(super) const LINK_COUNT: &str = "link count";
pub(super) const ENTRY: &str = "entry";
pub(super) const ATTRIBUTE: &str = "attribute";
/// What a call returned, where that says nothing of files or credentials.
pub(super) const RETURNS: &str = "returns";

/// A call of a command.
#[derive(Debug)]
pub(super) struct PlacedCall {
    pub sighting: Sighting,
    /// The call's place. Calls with equal places must give the same result on the same kernel: see `observe`.
    pub place: u64,
    pub span: (Time, Time),
    pub paths: Vec<Arc<[u8]>>,
    /// It names a *stranger*: a file that the run did not make, by a name that looks temporary.
    pub names_stranger: bool,
    /// Its files may have other names too, because a path goes through a link or the call names no path.
    pub may_be_aliased: bool,
    /// Only a file in the closing scan has this: its path, if no part of that is temporary.
    pub lasting_path: Option<u64>,
    /// It is a file in the closing scan that holds no others.
    pub is_leaf: bool,
    pub changes_file: bool,
    pub only_reads: bool,
}

#[derive(Debug)]
pub(super) struct Change {
    pub seq: u64,
    pub span: (Time, Time),
    pub path: Arc<[u8]>,
}

/// A program that ran in the sandbox.
#[derive(Debug)]
pub(super) struct CaseRun {
    pub name: String,
    /// In the program's order. There is nothing for a call that did not return.
    pub calls: Vec<Option<CaseStep>>,
    pub ending: Ending,
    /// Some of its calls overlapped or changed places.
    pub has_races: bool,
    /// By their paths in the case's directory.
    pub files: BTreeMap<Arc<[u8]>, Sighting>,
}

#[derive(Clone, Debug)]
pub(super) struct CaseStep {
    pub sighting: Sighting,
    /// Its arguments, to tell whether two cases of one name are one program.
    pub arguments: u64,
    pub only_reads: bool,
}

impl Observation {
    /// `ok`, or the errno's name.
    pub fn result(&self) -> String {
        self.errno.map_or("ok".into(), |errno| errno.to_string())
    }
}

impl Sighting {
    pub fn broken(&self) -> Option<&BrokenRule> {
        self.judgement.as_ref()?.broken.as_ref()
    }

    pub fn doubt(&self) -> Option<model::Reason> {
        self.judgement.as_ref()?.doubt
    }

    pub fn conforms(&self) -> bool {
        self.judgement.is_some() && self.broken().is_none() && self.doubt().is_none()
    }

    pub fn false_guards(&self) -> &[(&'static str, Errno)] {
        self.judgement.as_ref().map_or(&[], |judgement| &judgement.false_guards)
    }
}
