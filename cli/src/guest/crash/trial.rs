//! Runs programs one at a time in a new guest, to see which repeats a fault.

use std::ffi::OsString;
use std::io;
use std::time::Duration;

use anyhow::Result;
use explore::Announced;
use vm::{Guest, Streams};
use workload::Program;

use super::fault::Fault;
use super::hunt::TrialOutcome;
use super::inside::{PROGRAMS, TRIAL};
use crate::guest::{KVERDICT, USUAL_TIMEOUT, show_text};

/// The options of `fuzz`, `suite` and `run` that decide what the kernel is asked to do.
const KEPT_OPTIONS: [&str; 5] = ["--dir=", "--no-contents", "--remount=", "--timeout=", "--values="];

/// Guests like the one that failed: with its kernel, hardware, files and filesystem.
pub struct Trials<'a> {
    guest: Guest<'a>,
    words: Vec<OsString>,
    patience: Duration,
}

impl<'a> Trials<'a> {
    /// `words` are those that `guest` ran. A program has hung the kernel if it takes longer than `patience`.
    pub fn new(guest: &Guest<'a>, words: &[OsString], patience: Duration) -> Self {
        let mut guest = guest.clone();
        guest.note_limit(patience).time_limit(Some(USUAL_TIMEOUT));
        let is_kept = |word: &&OsString| {
            KEPT_OPTIONS.iter().any(|kept| word.as_encoded_bytes().starts_with(kept.as_bytes()))
        };
        let options = words.iter().take_while(|word| *word != "--").filter(is_kept).cloned();
        Self { guest, words: [KVERDICT.into(), TRIAL.into()].into_iter().chain(options).collect(), patience }
    }

    pub fn run(&self, programs: &[Program], fault: &Fault) -> Result<TrialOutcome> {
        let (mut guest, mut errors) = (self.guest.clone(), Vec::new());
        guest.file(
            PROGRAMS,
            serde_json::to_vec(&programs.iter().map(Program::to_string).collect::<Vec<_>>())?,
        );
        let finished =
            guest.run_with(&self.words, Streams { stdout: &mut io::sink(), stderr: &mut errors })?;
        // In a trial, a case's name is its index.
        let index_at = |note: Option<u64>| {
            let batch: Vec<Announced> =
                serde_json::from_slice(finished.notes.back_from(note?).next()?).ok()?;
            batch.first()?.name.parse().ok().filter(|&index: &usize| index < programs.len())
        };
        let repeat =
            Fault::all_of(&finished, self.patience).into_iter().find(|other| other.title == fault.title);
        let outcome =
            match (repeat.and_then(|repeat| index_at(repeat.after_note)), index_at(finished.notes.last())) {
                (Some(index), _) => TrialOutcome::Repeated(index),
                (None, Some(last)) => TrialOutcome::Passed(last + 1),
                (None, None) => {
                    log::error!("a new guest ran no program: {finished}");
                    show_text(&String::from_utf8_lossy(&errors));
                    TrialOutcome::Broken
                }
            };
        log::info!("a trial of {} programs: {outcome:?}", programs.len());
        Ok(outcome)
    }
}
