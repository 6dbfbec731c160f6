//! The files of one fault. They share a name, which comes from its title.

use std::hash::{DefaultHasher, Hash, Hasher};
use std::path::{Path, PathBuf};
use std::{fs, io};

use anyhow::{Result, anyhow};
use explore::Announced;
use explore::FindingStatus;
use support::escape::{Escaped, Quoted};
use support::output::destination;

use super::Suspect;
use super::fault::Fault;
use super::hunt::Culprit;
use crate::output::make_directory;

const WARNING: &str = "Run it only in a guest. Its C version also makes the calls that the sandbox refuses.";

pub struct Dossier {
    /// The path of each file, but for its ending.
    stem: PathBuf,
    heading: String,
    /// The program that an earlier run saved.
    earlier: Option<String>,
}

impl Dossier {
    /// Saves the fault's text in `directory`.
    pub fn open(directory: &Path, fault: &Fault, release: &str) -> Result<Self> {
        let mut hasher = DefaultHasher::new();
        fault.title.hash(&mut hasher);
        let stem = make_directory(directory)?.join(format!("{:016x}", hasher.finish()));
        write(&stem.with_extension("txt"), &format!("{}\n", fault.text))?;
        let earlier = fs::read_to_string(stem.with_extension("syz")).ok();
        Ok(Self {
            stem,
            heading: format!("On Linux {}: {}", Escaped(release), Escaped(&fault.title)),
            earlier,
        })
    }

    pub fn program(&self) -> PathBuf {
        self.stem.with_extension("syz")
    }

    pub fn suspects(&self) -> PathBuf {
        self.stem.with_extension("suspects")
    }

    pub fn saved_before(&self) -> Option<Announced> {
        self.earlier.clone().map(|text| Announced { name: "the program of an earlier crash".into(), text })
    }

    /// Keeps the programs that were running, until one of them is confirmed.
    pub fn save_suspects(&self, suspects: &[Suspect]) -> Result<()> {
        self.remove_suspects()?;
        let directory = make_directory(&self.suspects())?;
        suspects.iter().enumerate().try_for_each(|(index, Suspect { name, program })| {
            let named = program.clone().with_comments(&Escaped(name).to_string());
            write(&directory.join(format!("{index:04}.syz")), &named.to_string())
        })
    }

    /// Saves the best program so far. That of an earlier run gives way only to a confirmed one.
    pub fn save(&self, culprit: &Culprit, suspects: &[Suspect]) -> Result<()> {
        let is_confirmed = culprit.status != FindingStatus::Unconfirmed;
        if is_confirmed || self.earlier.is_none() {
            let (origin, note) = (Escaped(&suspects[culprit.suspect].name), culprit.status.note());
            let comments = format!("{}\nIt comes from: {origin}\n{note}\n{WARNING}", self.heading);
            let program = culprit.program.clone().with_comments(&comments);
            write(&self.program(), &program.to_string())?;
            program.to_c().map(|source| write(&self.stem.with_extension("c"), &source)).transpose()?;
        }
        if is_confirmed { self.remove_suspects() } else { Ok(()) }
    }

    fn remove_suspects(&self) -> Result<()> {
        match fs::remove_dir_all(self.suspects()) {
            Err(cause) if cause.kind() != io::ErrorKind::NotFound => Err(failed(&self.suspects(), &cause)),
            _ => Ok(()),
        }
    }
}

fn write(path: &Path, text: &str) -> Result<()> {
    destination::replace(path, text.as_bytes()).map_err(|cause| failed(path, &cause))
}

fn failed(path: &Path, cause: &io::Error) -> anyhow::Error {
    anyhow!("cannot replace {}: {cause}; give --crashes a directory that you can write", Quoted(path))
}
