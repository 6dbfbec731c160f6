//! The table of `trace -c`.

use std::cmp::Reverse;
use std::collections::BTreeMap;
use std::io::{self, Write};

use serde::Serialize;
use serde_json::json;
use trace::text::SyscallName;
use trace::{Operation, Return, Syscall};

use super::filter::failed;

/// How often each call was made, and how long it took from entry to exit.
#[derive(Debug, Default)]
pub struct Counts {
    rows: BTreeMap<Syscall, Row>,
    total: Row,
    /// Events that were lost, and so are in no row.
    pub lost: u64,
}

#[derive(Clone, Copy, Debug, Default, Serialize)]
struct Row {
    calls: u64,
    errors: u64,
    nanoseconds: u64,
}

impl Counts {
    /// Counts an operation.
    pub fn add(&mut self, operation: &Operation) {
        for row in [self.rows.entry(operation.call.syscall).or_default(), &mut self.total] {
            row.calls += 1;
            row.errors += u64::from(failed(operation));
            if operation.ret != Return::Never {
                row.nanoseconds += operation.exited.0.saturating_sub(operation.call.entered.0);
            }
        }
    }

    /// Writes strace's table, the slowest call first.
    pub fn write_text(&self, out: &mut impl Write) -> io::Result<()> {
        const RULE: &str = "------ ----------- ----------- --------- --------- ----------------";
        let mut rows: Vec<_> = self.rows.iter().collect();
        rows.sort_by_key(|(_, row)| Reverse(row.nanoseconds));
        writeln!(out, "% time     seconds  usecs/call     calls    errors syscall\n{RULE}")?;
        for (&syscall, row) in rows {
            self.write_row(out, &SyscallName(syscall).text(), row)?;
        }
        writeln!(out, "{RULE}")?;
        self.write_row(out, "total", &self.total)?;
        if self.lost > 0 { writeln!(out, "{} events lost", self.lost) } else { Ok(()) }
    }

    fn write_row(&self, out: &mut impl Write, name: &str, row: &Row) -> io::Result<()> {
        let share = 100.0 * row.nanoseconds as f64 / self.total.nanoseconds.max(1) as f64;
        let (seconds, each) = (row.nanoseconds as f64 / 1e9, row.nanoseconds / row.calls.max(1) / 1000);
        let errors = if row.errors == 0 { String::new() } else { row.errors.to_string() };
        writeln!(out, "{share:6.2} {seconds:11.6} {each:11} {:9} {errors:>9} {name}", row.calls)
    }

    /// Writes one JSON object.
    pub fn write_json(&self, out: &mut impl Write) -> io::Result<()> {
        let by_op: BTreeMap<_, _> =
            self.rows.iter().map(|(&call, row)| (SyscallName(call).text(), row)).collect();
        writeln!(out, "{}", json!({"total": self.total, "by_op": by_op, "lost": self.lost}))
    }
}
