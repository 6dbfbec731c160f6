//! A trace of interrupt handlers. It is stored as JSON Lines, and holds no kernel address.

use std::io::{self, BufRead, BufReader, Read, Write};

use encoding_rs_io::DecodeReaderBytesBuilder;
use serde::{Deserialize, Serialize};

use crate::json::write_line;
use crate::{ReadError, Time};

const MAX_LINE: u64 = 4096;

/// One element of a trace of interrupts: `Start`, what happened, and `End`. The records of one processor are in
/// order, but a probe that is interrupted takes its time before records that precede its own.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case", deny_unknown_fields)]
pub enum InterruptRecord {
    /// Every probe is attached.
    Start {
        /// When.
        time: Time,
        /// `uname -r`.
        kernel: String,
    },
    /// A handler begins.
    Entry {
        /// When.
        time: Time,
        /// On which processor.
        cpu: u32,
        /// What it is.
        kind: HandlerKind,
        /// The interrupt's number, or for a timer a number that tells it from others.
        id: u32,
        /// The device, the vector or the timer's function.
        name: String,
    },
    /// The innermost handler ends.
    Exit {
        /// When.
        time: Time,
        /// On which processor.
        cpu: u32,
        /// As in its entry.
        kind: HandlerKind,
        /// As in its entry.
        id: u32,
    },
    /// Records were lost.
    Lost {
        /// How many.
        count: u64,
    },
    /// The trace is whole.
    End {
        /// When.
        time: Time,
    },
}

/// The kinds of handler.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum HandlerKind {
    /// Of a device's interrupt.
    Irq,
    /// Of one of the processor's own vectors, such as its timer.
    Vector,
    /// Of a software interrupt.
    Softirq,
    /// The function of a high-resolution timer, which another handler calls.
    Hrtimer,
    /// The function of a timer on the wheel, which a software interrupt calls.
    Timer,
}

impl InterruptRecord {
    /// Writes it as one line.
    pub fn write(&self, out: &mut impl Write) -> io::Result<()> {
        write_line(out, self)
    }

    /// Hands each record of `input` to `take`. A line that is cut at the end is no error.
    pub fn read_all(input: impl Read, mut take: impl FnMut(Self)) -> Result<(), ReadError> {
        let text = DecodeReaderBytesBuilder::new().utf8_passthru(true).strip_bom(true).build(input);
        let (mut input, mut line) = (BufReader::new(text), Vec::new());
        for number in 1.. {
            line.clear();
            let (column, problem) = match input.by_ref().take(MAX_LINE).read_until(b'\n', &mut line)? as u64 {
                0 => break,
                MAX_LINE => (1, "this is too long for a record of interrupts"),
                _ if line.trim_ascii().is_empty() => continue,
                _ => match serde_json::from_slice(&line) {
                    Ok(record) => {
                        take(record);
                        continue;
                    }
                    Err(error) if error.is_eof() && !line.ends_with(b"\n") => break,
                    Err(error) => (error.column().max(1), "this is no record of interrupts"),
                },
            };
            return Err(ReadError::Line { number, column, problem: problem.into() });
        }
        Ok(())
    }
}
