//! Reads and writes the corpus directory. Each file is replaced atomically, so the fuzzer can be killed at
//! any moment.

use std::hash::BuildHasher;
use std::path::{Path, PathBuf};
use std::{fs, io};

use rustc_hash::FxBuildHasher;
use support::output::destination;
use workload::Program;

use super::Error;
use crate::FindingStatus;
use crate::reproducer::{Reproducer, fault_of};

const FINDINGS: &str = "findings";

/// Where a fuzzer keeps its programs and its findings.
pub struct Directory(PathBuf);

impl Directory {
    /// Makes it if it is missing.
    pub fn open(path: &Path) -> Result<Self, Error> {
        destination::make_directory(&path.join(FINDINGS)).map_err(failed(path))?;
        Ok(Self(path.into()))
    }

    /// The `.syz` files of the findings and then those of the corpus, each in the order of their names.
    pub fn programs(&self) -> Result<Vec<PathBuf>, Error> {
        let mut all = Vec::new();
        for directory in [self.0.join(FINDINGS), self.0.clone()] {
            let paths =
                fs::read_dir(&directory).and_then(|entries| entries.map(|entry| Ok(entry?.path())).collect());
            let mut paths: Vec<PathBuf> = paths.map_err(failed(&directory))?;
            paths.retain(|path| {
                path.extension().is_some_and(|extension| extension == "syz") && path.is_file()
            });
            paths.sort();
            all.append(&mut paths);
        }
        Ok(all)
    }

    pub(super) fn save_program(&self, program: &Program) -> Result<(), Error> {
        let text = program.to_string();
        replace(&self.0.join(format!("{:016x}.syz", FxBuildHasher.hash_one(&text))), &text)
    }

    /// Saves a finding's program, with its C source beside it, and returns the program's path. A saved
    /// reproducer that is minimal is replaced only by another minimal one.
    pub(super) fn save_finding(
        &self,
        reproducer: &Reproducer,
        status: FindingStatus,
    ) -> Result<PathBuf, Error> {
        let (event, guard) = fault_of(&reproducer.violation);
        let path = self.0.join(FINDINGS).join(format!("{event}-{guard}.syz").replace('/', "_"));
        let is_minimal = |saved: String| saved.contains(FindingStatus::Minimal.note());
        if status != FindingStatus::Minimal && fs::read_to_string(&path).is_ok_and(is_minimal) {
            return Ok(path);
        }
        let note = status.note();
        replace(&path, &reproducer.annotated(note).to_string())?;
        reproducer.to_c(note).map(|source| replace(&path.with_extension("c"), &source)).transpose()?;
        Ok(path)
    }
}

fn replace(path: &Path, text: &str) -> Result<(), Error> {
    destination::replace(path, text.as_bytes()).map_err(failed(path))
}

fn failed(path: &Path) -> impl FnOnce(io::Error) -> Error {
    move |cause| Error::Corpus { path: path.into(), cause }
}
