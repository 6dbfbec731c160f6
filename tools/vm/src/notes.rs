//! Lets a guest's command tell the host what it is about to do, so that a crash can be traced to it.
//!
//! A note goes to the host over a port of its own, as its number, its length and its bytes. Its number also goes
//! into the kernel's log, which is how a `WARN` is placed among the notes: the guest lives on after one.

use std::collections::BTreeMap;
use std::fs::{self, File};
use std::io::{self, BufRead, Read, Write};

/// A link to the port, which boot.sh makes.
const PORT: &str = "/.kverdict/notes";

/// What the line of a note in the kernel's log holds, before the number.
pub(crate) const MARK: &str = "kverdict: note ";

/// How many notes are kept of those before an incident, and of the latest.
const KEPT: u64 = 16;

/// The host drops the notes that it no longer needs whenever this many bytes have come.
const BYTES_BETWEEN_TRIMS: u64 = 64 << 20;

/// Where a command in a guest writes its notes. Only one can be open at a time.
#[derive(Debug)]
pub struct Notebook {
    port: File,
    written: u64,
}

impl Notebook {
    /// There is none outside a guest that [takes notes](crate::Guest::take_notes).
    pub fn open() -> Option<Self> {
        Some(Self { port: File::options().write(true).open(PORT).ok()?, written: 0 })
    }

    /// Sends a note.
    pub fn write(&mut self, note: &[u8]) -> io::Result<()> {
        self.written += 1;
        self.port.write_all(&[format!("{} {}\n", self.written, note.len()).as_bytes(), note].concat())?;
        // The level is KERN_ERR, which reaches the console even with `quiet`. The kernel limits the rate of each
        // open file (`devkmsg_write` in kernel/printk/printk.c), so this one is opened for a single line.
        fs::write("/dev/kmsg", format!("<3>{MARK}{}\n", self.written))
    }
}

/// The notes that the host has kept, by their numbers, which count from 1.
#[derive(Clone, Debug, Default)]
pub struct Notes(BTreeMap<u64, Vec<u8>>);

impl Notes {
    /// The number of the last one that came whole.
    pub fn last(&self) -> Option<u64> {
        self.0.keys().next_back().copied()
    }

    /// The note of this number and some before it, the latest first.
    pub fn back_from(&self, number: u64) -> impl Iterator<Item = &[u8]> {
        self.0.range(number.saturating_sub(KEPT - 1)..=number).rev().map(|(_, note)| &**note)
    }

    /// Reads notes to the end of the stream, and calls `arrived` for each. `wanted` gives the numbers of the notes
    /// that incidents have followed so far.
    pub(crate) fn receive(
        mut stream: impl BufRead,
        arrived: impl Fn(),
        wanted: impl Fn() -> Vec<u64>,
    ) -> Self {
        let (mut notes, mut bytes) = (Self::default(), 0);
        while let Some((number, note)) = read_note(&mut stream) {
            arrived();
            bytes += note.len() as u64;
            notes.0.insert(number, note);
            if bytes > BYTES_BETWEEN_TRIMS {
                notes.keep_only(&[wanted(), vec![number]].concat());
                bytes = 0;
            }
        }
        // If the stream was damaged, read the rest anyway, or the guest would block while writing it.
        let _ = io::copy(&mut stream, &mut io::sink());
        notes
    }

    fn keep_only(&mut self, ends: &[u64]) {
        self.0.retain(|&number, _| ends.iter().any(|&end| number <= end && end - number < KEPT));
    }
}

fn read_note(stream: &mut impl BufRead) -> Option<(u64, Vec<u8>)> {
    let mut header = String::new();
    stream.take(64).read_line(&mut header).ok()?;
    let (number, length) = header.strip_suffix('\n')?.split_once(' ')?;
    let (length, mut note) = (length.parse().ok()?, Vec::new());
    stream.take(BYTES_BETWEEN_TRIMS.min(length)).read_to_end(&mut note).ok()?;
    (note.len() as u64 == length).then_some((number.parse().ok()?, note))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_note_that_a_crash_cuts_short_is_left_out() {
        let notes = Notes::receive(&b"1 3\na\nb2 0\n3 9\ncut"[..], || (), Vec::new);
        assert_eq!(notes.last(), Some(2));
        assert_eq!(notes.back_from(3).collect::<Vec<_>>(), [&b""[..], b"a\nb"]);
    }

    #[test]
    fn a_long_run_keeps_the_notes_before_each_incident_and_the_latest() {
        let mebibyte = vec![0; 1 << 20];
        let note = |number| [format!("{number} {}\n", mebibyte.len()).as_bytes(), &mebibyte].concat();
        let stream = (1..=66).map(note).collect::<Vec<_>>().concat();
        let notes = Notes::receive(&stream[..], || (), || vec![20]);
        assert_eq!(Vec::from_iter(notes.0.into_keys()), Vec::from_iter((5..=20).chain(50..=66)));
    }
}
