//! The scans: the files that a run found, and those that it left behind.

use bstr::ByteSlice;
use linux_raw_sys::general::{S_IFDIR, S_IFLNK, S_IFMT};
use support::escape::Quoted;
use trace::{FileFacts, Listing, Time};

use super::Observer;
use super::history::digest;
use super::names::TEMPORARY;
use crate::run::{Field, Observation, PlacedCall};

const SCAN: &str = "closing_scan";

impl Observer<'_> {
    pub(super) fn note_links(&mut self, listing: &Listing) {
        let is_link = |facts: &FileFacts| match facts.attributes.mode & S_IFMT {
            S_IFDIR => false,
            kind => kind == S_IFLNK || facts.attributes.nlink > 1,
        };
        let links = listing.entries.iter().filter(|(_, facts)| facts.as_ref().is_some_and(is_link));
        self.links.extend(links.map(|(name, _)| trace::join_path(&listing.path, name)));
    }

    pub(super) fn observe_listing(&mut self, listing: &Listing) {
        let case = self.cases.iter().position(|case| case.record.holds(&listing.path));
        if case.is_none() && !self.cases.is_empty() {
            return;
        }
        let entries = listing.entries.iter().filter(|_| listing.complete).map(|(name, _)| self.entry(name));
        self.observe_file(case, &listing.path, &listing.directory, entries.collect());
        for (name, facts) in &listing.entries {
            // A directory has a listing of its own.
            if let Some(facts) = facts.as_ref().filter(|facts| facts.attributes.mode & S_IFMT != S_IFDIR) {
                self.observe_file(case, &[&listing.path, b"/".as_slice(), name].concat(), facts, Vec::new());
            }
        }
    }

    fn observe_file(&mut self, case: Option<usize>, path: &[u8], facts: &FileFacts, entries: Vec<Field>) {
        let directory = case.map_or("", |case| &self.cases[case].record.directory).to_owned();
        let (name, path) = (path.rsplit_str("/").next().unwrap_or_default(), &path[directory.len()..]);
        // An entry that is missing or too many shows in its directory.
        let is_about =
            |file: &[u8], guard| file == name || (guard == Some("final_entries") && !entries.is_empty());
        let violation = self.part.iter().flat_map(|part| &part.files).find(|(within, file, judgement)| {
            *within == directory && is_about(file, judgement.broken.as_ref().map(|broken| broken.guard))
        });
        let judgement = violation.map(|(.., judgement)| judgement.clone()).unwrap_or_default();

        let is_leaf = entries.is_empty();
        let fields = [self.with_lens(|lens| lens.of_file(facts)), entries].concat();
        let text = format!(
            "the closing scan finds {} {}",
            Quoted(if path.is_empty() { b"/" } else { path }),
            facts.attributes
        );
        let mut sighting = self.sighting(SCAN, &text, Observation { errno: None, fields });
        let earlier = case.filter(|&case| case + 1 < self.cases.len());
        sighting.changed_by =
            earlier.map_or(&self.history, |case| &self.cases[case].history).mark(path).changed_by;
        (sighting.judgement, sighting.names) = (Some(judgement), self.names_in(Some(path)));
        let Some(case) = case else {
            let place = digest((SCAN, self.spell(path), self.history.leading_to(path)));
            let (span, paths) = ((Time(u64::MAX), Time(u64::MAX)), Vec::new());
            let names_stranger = self.is_stranger(path);
            let spelt = self.spell(path);
            return self.run.calls.push(PlacedCall {
                sighting,
                place,
                span,
                paths,
                names_stranger,
                may_be_aliased: self.is_aliased(path),
                lasting_path: (!spelt.contains_str(TEMPORARY)).then(|| digest(spelt)),
                is_leaf,
                changes_file: false,
                only_reads: true,
            });
        };
        let case = self.run.cases.len() - self.cases.len() + case;
        self.run.cases[case].files.insert(self.paths.get(path), sighting);
    }

    pub(super) fn note_scanned_violations(&mut self) {
        for (directory, name, judgement) in self.part.into_iter().flat_map(|part| &part.files) {
            let mut sighting = self.sighting(
                SCAN,
                &format!("the closing scan finds {}", Quoted(name)),
                Observation::default(),
            );
            sighting.judgement = Some(judgement.clone());
            let case = self.cases.iter().position(|case| case.record.directory == *directory);
            let case =
                case.map(|case| self.run.cases[self.run.cases.len() - self.cases.len() + case].name.clone());
            self.note_violation(&sighting, case);
        }
    }
}
