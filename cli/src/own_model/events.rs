//! Reads a model trace in JSON Lines.

use std::io::Read;
use std::path::Path;

use anyhow::Result;
use binding::Referee;
use mediator::Violation;
use support::escape::Escaped;
use support::input::{LineError, Lines};

use crate::input::unreadable;

const LONGEST_LINE_MEBIBYTES: u64 = 64;

/// Judges each line of the trace that has this name, and gives `take` each violation.
pub fn judge_events(
    input: impl Read,
    name: &Path,
    referee: &mut Referee,
    mut take: impl FnMut(Violation),
) -> Result<()> {
    let (mut lines, shown) = (Lines::new(input, LONGEST_LINE_MEBIBYTES), Escaped(name).to_string());
    let mut judge = || {
        while lines.read()?.is_some() {
            let (number, line) = lines.last();
            let violations =
                referee.judge_line(line, &shown, number).map_err(|mistake| lines.locate(mistake))?;
            violations.into_iter().for_each(&mut take);
        }
        Ok(())
    };
    judge().map_err(|error| match error {
        LineError::Io(cause) => unreadable(name, "model trace", &cause),
        LineError::Mistake(mistake) => mistake.in_file(name).into(),
    })
}
