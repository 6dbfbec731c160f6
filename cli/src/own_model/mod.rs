//! The options that have a command judge by the user's own Event-B model.

mod events;
mod mediator;

use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Result, ensure};
use binding::{Binding, Feed};
use eventb::Source;
use support::escape::Quoted;

pub use self::events::judge_events;
pub use self::mediator::OwnMediator;
use crate::input::{read_text, unreadable};

/// The binding that a model's folder has for itself.
const USUAL_BINDING: &str = "binding.toml";
const MOST_BYTES: usize = 16 << 20;

#[derive(clap::Args)]
#[command(next_help_heading = "Your own model")]
pub struct ModelOptions {
    /// Judge by the Event-B model in this folder or file: text (.eventb, .bm, .bc) or a Rodin project
    #[arg(long, value_name = "DIR")]
    model: Option<PathBuf>,

    /// The machine to judge by [default: the last refinement]
    #[arg(long, value_name = "NAME", requires = "model")]
    machine: Option<String>,

    /// A TOML file that gives the model's constants, and ties its names to Linux [default: DIR/binding.toml, if it exists]
    #[arg(long, value_name = "FILE", requires = "model")]
    bind: Option<PathBuf>,

    /// Accept any refusal, even if the event's guards hold
    #[arg(long, requires = "model")]
    safety_only: bool,
}

impl ModelOptions {
    /// Loads the model, if one is given. `inputs` gets the files that it was read from.
    pub fn load(&self, feed: Feed, inputs: &mut Vec<PathBuf>) -> Result<Option<&'static Binding>> {
        let Some(place) = &self.model else { return Ok(None) };
        let mut read = |path: PathBuf, what| {
            inputs.push(path.clone());
            read_text(&path, what).map(|text| Source { path, text })
        };
        let (mut files, mut size) = (Vec::new(), 0);
        for path in files_of(place)? {
            let file = read(path, "model")?;
            size += file.text.len();
            ensure!(
                size <= MOST_BYTES,
                "the model in {} is larger than 16 MiB; check its path",
                Quoted(place)
            );
            files.push(file);
        }
        let usual = || Some(place.join(USUAL_BINDING)).filter(|path| path.symlink_metadata().is_ok());
        let file = self.bind.clone().or_else(usual).map(|path| read(path, "binding")).transpose()?;
        let (machine, safety_only) = (self.machine.as_deref(), self.safety_only);
        Ok(Some(Binding::load(files, &binding::Options { machine, file: file.as_ref(), feed, safety_only })?))
    }
}

/// The machines and contexts in a folder, or else the one file that is given.
fn files_of(place: &Path) -> Result<Vec<PathBuf>> {
    if place.is_file() {
        return Ok(vec![place.into()]);
    }
    let entries = fs::read_dir(place).and_then(|entries| entries.map(|entry| Ok(entry?.path())).collect());
    let mut paths: Vec<PathBuf> = entries.map_err(|cause| unreadable(place, "model", &cause))?;
    // Editors and archivers leave files such as `.#m.eventb` and `._m.eventb`.
    let is_hidden =
        |path: &Path| path.file_name().is_some_and(|name| name.as_encoded_bytes().starts_with(b"."));
    paths.retain(|path| (Source::is_text(path) || Source::is_rodin(path)) && !is_hidden(path));
    paths.sort();
    ensure!(
        !paths.is_empty(),
        "{} has no .eventb, .bm, .bc, .bum or .buc file; give the folder that holds the machines and contexts",
        Quoted(place)
    );
    Ok(paths)
}
