//! Settling what the closing scan of a scope finds.

use trace::{Environment, Listing};

use super::Settler;
use super::contradiction::Doubted;
use crate::emitter::OnContradiction;
use crate::order::Rivals;
use crate::{ModelTraceConsumer, Notice};

impl<C: ModelTraceConsumer, E: Environment> Settler<C, E> {
    /// Compares a directory of a scope, as it is after the last call, with the model.
    pub(crate) fn close(&mut self, listing: &Listing) {
        // A task that still runs may have changed anything.
        if self.translator.machine().tasks().next().is_some() {
            return self.translator.emitter.consumer.notice(Notice::ClosingScanSkipped);
        }
        let (rivals, entries) = (Rivals::default(), self.translator.closing_entries(listing));
        // The model may have another directory at this path, unless the scan has shown the one that it knows.
        let is_known =
            entries.first().is_some_and(|entry| self.translator.entities.identity(entry.0).is_some());
        let on_way = |this: &Self| {
            let way = Vec::from_iter(
                this.translator.route.entries().filter(|&cell| !is_known && this.is_in_scope(cell)),
            );
            this.doubted(&way, &rivals, |_, _| true).first().map(|&first| vec![first])
        };
        for &entry in &entries {
            let bytes = self.translator.compare_stored(listing, entry);
            let retry = |this: &mut Self| this.translator.rescan(entry, bytes, OnContradiction::Stop, None);
            let (judged, footprint) = self.watched(retry);
            if judged.is_err() {
                let doubted = self.doubted(&self.cells_read(&footprint), &rivals, |_, _| true);
                let expected: Doubted =
                    doubted.iter().copied().filter(|doubted| doubted.1.reason.is_expected()).collect();
                let needed = self
                    .least_to_forget(&expected, &rivals, retry)
                    .or_else(|| on_way(self))
                    .or_else(|| self.least_to_forget(&doubted, &rivals, retry));
                let suspect = needed.and_then(|needed| self.suspect(&needed, None, true));
                _ = self
                    .watched(|this| this.translator.rescan(entry, bytes, OnContradiction::Report, suspect));
            }
            self.spare = footprint;
        }
        if let Some(&(directory, ..)) = entries.first() {
            self.translator.emitter.machine.shrink_files_in(directory);
        }
    }
}
