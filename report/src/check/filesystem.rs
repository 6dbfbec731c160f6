//! What a report says about the filesystem under test.

use std::collections::{BTreeMap, BTreeSet};

use linux_raw_sys::general::NAME_MAX;
use model::{Feature, Support};
use serde::Serialize;
use support::escape::Escaped;
use trace::Initial;

use super::Profile;
use super::profile::word;
use crate::numbers::plural;

/// The filesystems that hold a run's scopes.
#[derive(Clone, Debug, Default)]
pub struct Filesystem {
    types: BTreeSet<String>,
    /// The most bytes in a name, if all say so.
    name_limit: Option<u32>,
    only_mounter: bool,
    daemon_checks: bool,
    /// What each feature comes to, and whether a trial has shown that.
    features: BTreeMap<Feature, (Support, bool)>,
    /// The cases that were given up for want of each feature.
    pub skipped: BTreeMap<Feature, u64>,
}

/// What a report says about one feature.
#[derive(Debug, Serialize)]
pub(super) struct ShownFeature {
    pub name: &'static str,
    #[serde(skip)]
    pub meaning: &'static str,
    pub support: &'static str,
    #[serde(skip_serializing_if = "Option::is_none")]
    errno: Option<String>,
    was_tried: bool,
    /// What the profile says, if anything.
    meant: Option<&'static str>,
    skipped_cases: u64,
}

/// The same about the whole filesystem.
#[derive(Debug, Serialize)]
pub(super) struct ShownFilesystem {
    #[serde(rename = "type")]
    kind: String,
    name_limit: Option<u32>,
    pub features: Vec<ShownFeature>,
}

impl Filesystem {
    /// Takes the header of a trace, and gives the results of trials that no earlier header had.
    pub fn learn(&mut self, initial: &Initial) -> Vec<(Feature, Support)> {
        for mount in initial.scope_mounts() {
            self.types.insert(mount.filesystem.clone());
            self.name_limit = Some(mount.name_limit.unwrap_or(NAME_MAX)).filter(|&limit| limit > 0);
            self.only_mounter |= mount.options.only_mounter;
            self.daemon_checks |= mount.options.daemon_checks;
        }
        let offers =
            initial.features.iter().filter_map(|offer| Some((mediator::support_of(offer)?, offer.was_tried)));
        let is_news = |&((feature, support), was_tried): &(_, bool)| {
            self.features.insert(feature, (support, was_tried)) != Some((support, was_tried)) && was_tried
        };
        offers.filter(is_news).map(|(offer, _)| offer).collect()
    }

    /// The type of the filesystem, if there is only one.
    pub fn only_type(&self) -> Option<&String> {
        self.types.first().filter(|_| self.types.len() == 1)
    }

    /// What the user may have forgotten, given the violations that stand.
    pub(super) fn hint<'a>(
        &self,
        mut violations: impl Iterator<Item = &'a mediator::Violation>,
    ) -> Option<&'static str> {
        let is_about_access = |found: &mediator::Violation| {
            found.guard == Feature::Permissions.name() || found.expected == Some(model::Errno::EACCES)
        };
        match (self.only_mounter, self.daemon_checks) {
            (true, _) => violations.any(|found| found.result == "EACCES").then_some(NO_ALLOW_OTHER),
            (_, true) => violations.any(is_about_access).then_some(NO_DEFAULT_PERMISSIONS),
            _ => None,
        }
    }

    /// There is nothing to show unless something is known of its features.
    pub(super) fn shown(&self, profile: &Profile) -> Option<ShownFilesystem> {
        let shown = |(&feature, &(support, was_tried)): (&Feature, &(Support, bool))| ShownFeature {
            name: feature.name(),
            meaning: feature.meaning(),
            support: word(support),
            errno: if let Support::Broken(errno) = support { Some(errno.to_string()) } else { None },
            was_tried,
            meant: profile.meant(feature).map(word),
            skipped_cases: self.skipped.get(&feature).copied().unwrap_or(0),
        };
        (!self.features.is_empty()).then(|| ShownFilesystem {
            kind: Vec::from_iter(self.types.iter().cloned()).join(" and "),
            name_limit: self.name_limit.filter(|_| self.types.len() == 1),
            features: self.features.iter().map(shown).collect(),
        })
    }
}

const NO_ALLOW_OTHER: &str = "this FUSE mount keeps other users out; mount it with -o allow_other";
const NO_DEFAULT_PERMISSIONS: &str = "the kernel checks no permissions on this FUSE mount; unless the daemon is meant to, mount it with -o default_permissions";

impl ShownFilesystem {
    /// `fuse.encfs, with names of up to 175 bytes`.
    pub fn heading(&self) -> String {
        let limit = self.name_limit.map(|limit| format!(", with names of up to {limit} bytes"));
        format!("{}{}", Escaped(&self.kind), limit.unwrap_or_default())
    }

    /// A line for each thing that it does with some feature.
    pub fn lines(&self) -> impl Iterator<Item = String> {
        ["offered", "absent", "ignored", "broken"].into_iter().filter_map(|support| {
            let with_notes = |one: &ShownFeature| match one.notes() {
                notes if notes.is_empty() => one.name.to_owned(),
                notes => format!("{} ({notes})", one.name),
            };
            let names: Vec<_> =
                self.features.iter().filter(|one| one.support == support).map(with_notes).collect();
            (!names.is_empty()).then(|| format!("{support:<7} {}", names.join(", ")))
        })
    }
}

impl ShownFeature {
    pub fn notes(&self) -> String {
        let meant = self.meant.and_then(|meant| match (self.was_tried, meant == self.support) {
            (false, _) => Some("by the profile".into()),
            (_, true) => (meant != "offered").then(|| "as meant".into()),
            (_, false) => Some(format!("meant to be {meant}")),
        });
        let skipped =
            (self.skipped_cases > 0).then(|| format!("{} skipped", plural(self.skipped_cases, "case")));
        Vec::from_iter([self.errno.clone(), meant, skipped].into_iter().flatten()).join("; ")
    }
}
