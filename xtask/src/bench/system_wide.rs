//! The memory of `check --all`. It traces every task, so it runs in a guest.

use std::ffi::OsString;
use std::path::PathBuf;

use anyhow::{Result, ensure};
use vm::{Guest, GuestEnding, Series};

use super::lab::{KVERDICT, Timing, Totals, Work, workload};
use super::row;
use crate::guest;

const RESULTS: &str = "/run/out/guest";

/// Runs a work, given as the arguments after the two programs, from when the tracing has begun.
const SCRIPT: &str = r#"
workload=$0 kverdict=$1
shift && mkdir -p /run/out /tmp/work && cd /tmp/work && touch file && mkfifo /tmp/log || exit
"$workload" /out/timing run sh -c 'echo $$ >/tmp/pid; exec "$0" check --all --json -o /out/report' "$kverdict" 2>/tmp/log &
exec 3</tmp/log && read -r tracing <&3 && "$@" && kill -TERM "$(cat /tmp/pid)" && wait
"#;

pub fn measure() -> Result<()> {
    let kernel = guest::kernel(Series::ALL[1])?;
    let works = [
        ("20,000 calls", Work::Shape("churn", 5_000)),
        ("200,000 calls", Work::Shape("churn", 50_000)),
        ("200 processes", Work::Processes { count: 200 }),
        ("2,000 processes", Work::Processes { count: 2_000 }),
    ];
    for (name, work) in works {
        let programs = [workload(), KVERDICT.into()];
        let words = ["sh", "-c", SCRIPT].map(String::from).into_iter().chain(programs.clone());
        let command: Vec<OsString> = words.chain(work.command()).map(Into::into).collect();
        let finished = Guest::new(&kernel)
            .hardware(guest::hardware())
            .include(programs.map(PathBuf::from))
            .bring_back_directory("/out", RESULTS)
            .run(&command)?;
        ensure!(finished.ending == GuestEnding::Exited(0), "{finished}:\n{}", finished.console);
        let peak = Timing::take(&format!("{RESULTS}/timing"))?.peak_megabytes;
        row(name, format_args!("{peak:.0} MB   {}", Totals::read(&format!("{RESULTS}/report"))?));
    }
    Ok(())
}
