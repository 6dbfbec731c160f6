//! The guest's part: it announces its programs, and runs trials.

use std::path::PathBuf;
use std::sync::{Mutex, PoisonError};
use std::time::Duration;
use std::{env, fs, thread};

use anyhow::{Context, Result};
use clap::Parser;
use explore::{RunnableCase, Runner, RunnerOptions};
use support::escape::Printable;
use vm::Notebook;
use workload::Program;

use crate::sandbox::{KnownCalls, SandboxOptions};
use crate::status::Status;

/// The first argument of a kverdict that is to run a trial. It is no subcommand, since only the host gives it.
pub const TRIAL: &str = "--guest-trial";

/// The programs of a trial, as a JSON array of their texts.
pub const PROGRAMS: &str = "/.kverdict/trial.json";

/// How often a program with concurrent calls runs, since a race is not lost every time.
const RUNS_OF_RACE: usize = 10;

/// How long a trial waits at its end for work that the kernel has put off.
const AFTERMATH: Duration = Duration::from_secs(1);

#[derive(Parser)]
struct TrialOptions {
    #[arg(long)]
    values: Vec<PathBuf>,
    #[command(flatten)]
    sandbox: SandboxOptions,
}

/// In a guest that takes notes, sends each batch of programs to the host before it runs.
pub fn announce_batches() {
    let Some(notebook) = Notebook::open() else { return };
    let notebook = Mutex::new(Some(notebook));
    explore::announce_batches(move |batch| {
        let mut open = notebook.lock().unwrap_or_else(PoisonError::into_inner);
        let Some(notebook) = &mut *open else { return };
        if let Err(error) =
            serde_json::to_vec(batch).map_err(Into::into).and_then(|note| notebook.write(&note))
        {
            log::error!("cannot tell the host which programs run, so a crash will have none: {error}");
            *open = None;
        }
    });
}

/// If this process was started for a trial, runs it.
pub fn run_trial_if_asked() -> Option<Status> {
    env::args_os().nth(1).filter(|word| word == TRIAL)?;
    let Err(error) = run_trial(&TrialOptions::parse_from(env::args_os().skip(1))) else {
        return Some(Status::Success);
    };
    anstream::eprintln!("kverdict: {}", Printable(error.to_string()));
    Some(Status::BadInput)
}

fn run_trial(options: &TrialOptions) -> Result<()> {
    let json = fs::read(PROGRAMS).with_context(|| format!("{TRIAL} is only for `kverdict vm` to give"))?;
    let known = KnownCalls::read(&options.values)?;
    let descriptions = known.descriptions();
    let libraries = known.libraries();
    let mut runner = Runner::start(RunnerOptions { libraries, ..options.sandbox.runner_options()? })?;
    for (index, text) in serde_json::from_slice::<Vec<String>>(&json)?.iter().enumerate() {
        let program = Program::parse(descriptions, text).map_err(|error| error.in_file(PROGRAMS))?;
        let runs = if program.is_concurrent() { RUNS_OF_RACE } else { 1 };
        let case = [RunnableCase::new(index.to_string(), &program)];
        for _ in 0..runs {
            runner.run(&case, &mut ())?;
        }
    }
    runner.finish()?;
    thread::sleep(AFTERMATH);
    Ok(())
}
