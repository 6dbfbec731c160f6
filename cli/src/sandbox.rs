//! The options and the files of the commands that run programs in the sandbox.

use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::{Result, ensure};
use explore::RunnerOptions;
use explore::robust::{Catalogue, ValuesFile};
use pipeline::{Files, Invariants, Store};
use support::escape::{Escaped, Quoted};
use workload::sandbox::{Library, MOST_CALLS};
use workload::{Descriptions, Program};

use crate::input::read_text;
use crate::parsers::parse_seconds;
use crate::target::{ContentsOption, RemountOption};

#[derive(clap::Args)]
#[command(mut_arg("remount", |remount| remount.requires("dir")))]
pub struct SandboxOptions {
    /// Test the filesystem of DIR, in a new directory there that is removed afterwards [default: a private tmpfs]
    #[arg(long, value_name = "DIR")]
    dir: Option<PathBuf>,

    /// Also save the trace
    #[arg(long, value_name = "TRACE")]
    pub save: Option<PathBuf>,

    /// A program has hung when none of its calls returns for this long
    #[arg(long, value_name = "SECS", value_parser = parse_seconds, default_value = "5")]
    timeout: Duration,

    /// Check the model's own invariants after each call, which is slow
    #[arg(long)]
    invariants: bool,

    #[command(flatten)]
    contents: ContentsOption,

    #[command(flatten)]
    remount: RemountOption,
}

impl SandboxOptions {
    pub fn runner_options(&self) -> Result<RunnerOptions> {
        let store = self.save.as_deref().map(|path| Files::create(path, None)).transpose()?;
        Ok(RunnerOptions {
            store: store.map(|files| Box::new(files) as Box<dyn Store>),
            ..self.without_store()
        })
    }

    /// How many sandboxes run at once, if `asked` does not say. A hang of one filesystem would be blamed on the cases of
    /// them all, and one trace cannot hold two at a time. Many cases pause, so a processor has time for two.
    pub fn jobs(&self, asked: Option<u16>) -> usize {
        asked.map_or_else(
            || if self.dir.is_some() || self.save.is_some() { 1 } else { explore::usual_jobs(2) },
            usize::from,
        )
    }

    pub fn without_store(&self) -> RunnerOptions {
        RunnerOptions {
            directory: self.dir.clone(),
            remount: self.remount.get(),
            patience: self.timeout,
            invariants: if self.invariants { Invariants::Checked } else { Invariants::Trusted },
            contents: !self.contents.no_contents,
            ..RunnerOptions::default()
        }
    }
}

pub fn read_program(descriptions: &Descriptions, path: &Path) -> Result<Program> {
    let program = Program::parse(descriptions, &read_text(path, "program")?);
    let program = program.map_err(|error| error.in_file(path))?;
    let count = program.calls().len();
    ensure!(count > 0, "{} has no calls; check its path", Quoted(path));
    ensure!(
        count <= MOST_CALLS,
        "{} has {count} calls, and a program may have {MOST_CALLS}; split it",
        Quoted(path)
    );
    for (number, call) in (1..).zip(program.calls()) {
        if let Some(word) = call.unknown_error() {
            log::warn!("{}: call {number} expects no result, since {word} is no errno", Escaped(path));
        }
    }
    Ok(program)
}

pub fn read_catalogue(paths: &[PathBuf]) -> Result<Catalogue> {
    let read = |path: &PathBuf| Ok(ValuesFile::parse(path, &read_text(path, "values file")?)?);
    Ok(Catalogue::new(&paths.iter().map(read).collect::<Result<Vec<_>>>()?)?)
}

/// The calls that programs may make: the built-in ones, and those of any values files.
pub struct KnownCalls(Option<Catalogue>);

impl KnownCalls {
    pub fn read(values: &[PathBuf]) -> Result<Self> {
        (!values.is_empty()).then(|| read_catalogue(values)).transpose().map(Self)
    }

    pub fn descriptions(&self) -> &Descriptions {
        self.0.as_ref().map_or_else(|| Descriptions::builtin(), |added| &added.descriptions)
    }

    pub fn libraries(&self) -> Vec<Library> {
        self.0.as_ref().map(|added| added.libraries.clone()).unwrap_or_default()
    }
}
