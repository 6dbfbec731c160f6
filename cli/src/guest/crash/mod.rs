//! Finds the program that crashed or hung a guest, and makes it minimal.
//!
//! In a guest, each batch of programs goes to the host as a note before it runs. After a fault, new guests run the
//! programs of the last batches one at a time, and then smaller versions of the one that repeats it.

mod dossier;
mod fault;
mod hunt;
mod inside;
mod trial;

use std::collections::BTreeSet;
use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::Result;
use explore::{Announced, FindingStatus};
use report::numbers::plural;
use support::escape::{Printable, Quoted};
use vm::{Finished, Guest};
use workload::Program;

use self::dossier::Dossier;
use self::fault::Fault;
pub use self::inside::{announce_batches, run_trial_if_asked};
use self::trial::Trials;
use super::Subcommand;
use crate::output::make_directory;
use crate::sandbox::KnownCalls;

/// Where crashes are saved if there is no corpus, and no option says where.
const USUAL_DIRECTORY: &str = "kverdict-crashes";

#[derive(clap::Args)]
#[command(next_help_heading = "Crashes")]
pub struct CrashOptions {
    /// Save each crash here, with the program of `fuzz`, `suite` or `run` that caused it [default: `crashes` in
    /// the corpus, or kverdict-crashes]
    #[arg(long, value_name = "DIR")]
    crashes: Option<PathBuf>,

    /// How many guests may be booted to find, confirm and minimise the program of one crash
    #[arg(long, value_name = "N", default_value_t = 40)]
    crash_boots: u32,
}

/// A program that may have caused a fault.
struct Suspect {
    name: String,
    program: Program,
}

/// Looks into the faults of the guests that run one subcommand.
pub struct Investigator<'a> {
    subcommand: &'a Subcommand,
    release: String,
    directory: Option<PathBuf>,
    boots: u32,
    /// How long a guest may show no progress.
    silence: Duration,
    /// The titles of the faults so far. Each is looked into once.
    known: BTreeSet<String>,
    has_confirmed: bool,
}

impl<'a> Investigator<'a> {
    /// Makes the directory that the user has named, so that a bad one is found before any boot.
    pub fn new(
        options: &CrashOptions,
        subcommand: &'a Subcommand,
        release: String,
        silence: Duration,
    ) -> Result<Self> {
        let named = options.crashes.as_deref().map(make_directory).transpose()?;
        let beside_output = subcommand.directories().next().map(|directory| directory.join("crashes"));
        let usual = subcommand.runs_programs().then(|| USUAL_DIRECTORY.into());
        let directory = named.or(beside_output).or(usual);
        let (boots, known) = (options.crash_boots, BTreeSet::new());
        Ok(Self { subcommand, release, directory, boots, silence, known, has_confirmed: false })
    }

    /// Whether some program is confirmed to crash or hang the kernel.
    pub fn has_confirmed(&self) -> bool {
        self.has_confirmed
    }

    /// Saves each new fault of a guest that ran `words`, and hunts for its program in more guests like it. An error
    /// is only shown, so that it does not take the place of the fault in the exit status.
    pub fn look_into(&mut self, finished: &Finished, guest: &Guest<'_>, words: &[OsString]) {
        let Some(directory) = self.directory.clone() else { return };
        for fault in Fault::all_of(finished, self.silence) {
            if self.known.insert(fault.title.clone())
                && let Err(error) =
                    self.pursue(&fault, finished, &directory, Trials::new(guest, words, self.patience()))
            {
                log::error!("{error}");
            }
        }
    }

    fn pursue(
        &mut self,
        fault: &Fault,
        finished: &Finished,
        directory: &Path,
        trials: Trials<'_>,
    ) -> Result<()> {
        let dossier = Dossier::open(directory, fault, &self.release)?;
        let suspects = self.suspects(fault, finished, &dossier)?;
        if suspects.is_empty() {
            return Ok(());
        }
        dossier.save_suspects(&suspects)?;
        log::warn!(
            "looking for the cause of {} among {}, in up to {}",
            Quoted(&fault.title),
            plural(suspects.len() as u64, "program"),
            plural(self.boots.into(), "new guest")
        );
        let programs: Vec<_> = suspects.iter().map(|suspect| suspect.program.clone()).collect();
        let mut boots = 0_u32;
        let run = |programs: &[Program]| {
            boots += 1;
            trials.run(programs, fault)
        };
        let culprit = hunt::hunt(&programs, self.boots, run, |culprit| dossier.save(culprit, &suspects))?;
        let is_minimal = culprit.as_ref().is_some_and(|culprit| culprit.status == FindingStatus::Minimal);
        let advice =
            if boots == self.boots && !is_minimal { " Raise --crash-boots to go further." } else { "" };
        let Some(culprit) = culprit else {
            log::error!(
                "no program repeated it in {}; those that were running are in {}.{advice}",
                plural(boots.into(), "guest"),
                Quoted(dossier.suspects())
            );
            return Ok(());
        };
        self.has_confirmed |= culprit.status != FindingStatus::Unconfirmed;
        log::error!(
            "its program is {}, after {}. {}{advice}",
            Quoted(dossier.program()),
            plural(boots.into(), "guest"),
            culprit.status.note()
        );
        culprit
            .program
            .calls()
            .iter()
            .for_each(|call| anstream::eprintln!("  {}", Printable(call.to_string())));
        Ok(())
    }

    /// The programs that may have been running, the likeliest first: one that is saved for the same fault, and then
    /// those of each job's last batch and of the one before, since a fault may come late.
    fn suspects(&self, fault: &Fault, finished: &Finished, dossier: &Dossier) -> Result<Vec<Suspect>> {
        let Some(note) = fault.after_note else { return Ok(Vec::new()) };
        let notes = finished.notes.back_from(note).take(2 * self.subcommand.jobs());
        let announced =
            notes.filter_map(|note| serde_json::from_slice::<Vec<Announced>>(note).ok()).flatten();
        let known = KnownCalls::read(&self.subcommand.values_files())?;
        let descriptions = known.descriptions();
        let mut seen = BTreeSet::new();
        let all =
            dossier.saved_before().into_iter().chain(announced).filter(|case| seen.insert(case.text.clone()));
        let parse = |Announced { name, text }| {
            Some(Suspect { name, program: Program::parse(descriptions, &text).ok()? })
        };
        Ok(all.filter_map(parse).collect())
    }

    /// How long a trial waits for one program: as long as its sandbox does, and then for a busy host.
    fn patience(&self) -> Duration {
        self.subcommand.seconds("timeout").unwrap_or_default() + self.silence.min(Duration::from_secs(30))
    }
}
