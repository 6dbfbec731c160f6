//! The host's part in noticing missing programs.

use std::collections::BTreeSet;
use std::fs;
use std::io::{self, Write};
use std::path::PathBuf;

use anyhow::{Context, Result};
use report::evidence::Gap;
use tempfile::TempDir;
use vm::Guest;

use super::inventory::{FAILED_SEARCHES, INVENTORY, Inventory};
use super::mentions::Mentions;
use super::searches::FailedSearch;

/// How much of the end of a line is kept, which is enough for a complaint about the longest name.
const LINE_BYTES: usize = 512;

/// A bound on the memory that a command's output can take.
const MOST_COMPLAINTS: usize = 10_000;

/// Learns which programs one run of a guest lacked.
pub struct Watch {
    inventory: Inventory,
    returned: TempDir,
}

impl Watch {
    /// `allowed` names the programs that may be missing.
    pub fn post(guest: &mut Guest<'_>, mentions: Mentions, allowed: &[String]) -> Result<Self> {
        let inventory = Inventory::of_host(mentions.only_run(), allowed.iter().cloned().collect());
        let watch = Self { inventory, returned: tempfile::tempdir()? };
        guest
            .file(INVENTORY, serde_json::to_vec(&watch.inventory)?)
            .bring_back_file(FAILED_SEARCHES, watch.file());
        Ok(watch)
    }

    /// Passes the command's output on to `output`, and reads it for the complaints of shells. A shell makes the same
    /// calls to probe for a program as to run it, and this is all that tells them apart.
    pub fn reading<W: Write>(output: W) -> Complaints<W> {
        Complaints { output, line: Vec::new(), names: BTreeSet::new() }
    }

    /// What the run lacked. If the guest has sent no list, that is itself a gap for a run that `may_pass`. Any other
    /// run has a better cause to report.
    pub fn finish<W>(mut self, complaints: Complaints<W>, may_pass: bool) -> Result<Option<Gap>> {
        let Ok(json) = fs::read(self.file()) else { return Ok(may_pass.then_some(Gap::UntoldPrograms)) };
        let searches: BTreeSet<FailedSearch> = serde_json::from_slice(&json)
            .context("the guest's list of missing programs is damaged; raise --memory")?;
        self.inventory.run.extend(complaints.names);
        Ok(self.inventory.gap(&searches))
    }

    fn file(&self) -> PathBuf {
        self.returned.path().join("failed.json")
    }
}

/// See [`Watch::reading`].
pub struct Complaints<W> {
    output: W,
    line: Vec<u8>,
    names: BTreeSet<String>,
}

impl<W: Write> Write for Complaints<W> {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        for piece in bytes.split_inclusive(|&byte| byte == b'\n') {
            self.line.extend(piece);
            self.line.drain(..self.line.len().saturating_sub(LINE_BYTES));
            if piece.ends_with(b"\n") {
                let line = String::from_utf8_lossy(&self.line);
                self.names
                    .extend(complaint(&line).filter(|_| self.names.len() < MOST_COMPLAINTS).map(Into::into));
                self.line.clear();
            }
        }
        self.output.write_all(bytes).map(|()| bytes.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        self.output.flush()
    }
}

/// The name in dash's `sh: 1: NAME: not found` or bash's `sh: line 1: NAME: command not found`. What `type` and `hash`
/// say has no line number, or has their own name after it.
fn complaint(line: &str) -> Option<&str> {
    let start = line.strip_suffix(": not found\n").or(line.strip_suffix(": command not found\n"))?;
    let mut parts = start.rsplit(": ");
    let (name, place) = (parts.next()?, parts.next()?);
    (place.ends_with(|last: char| last.is_ascii_digit()) || ["eval", "exec"].contains(&place)).then_some(name)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn complaints_are_found_however_the_output_is_split_and_probes_are_none() {
        let text = "sh: 1: a: not found\n./t: line 7: b: command not found\nsh: 1: eval: c: not found\n\
                    d: not found\nbash: line 1: type: e: not found\nsh: 1: hash: f: not found\n";
        let mut complaints = Watch::reading(Vec::new());
        text.as_bytes().chunks(7).for_each(|piece| complaints.write_all(piece).unwrap());
        assert_eq!(Vec::from_iter(complaints.names), ["a", "b", "c"]);
        assert_eq!(complaints.output, text.as_bytes());
    }
}
