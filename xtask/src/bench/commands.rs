//! What the commands beside `check` and `record` cost, on a small and a large input.

use anyhow::Result;

use super::lab::{KVERDICT, Lab, Work};
use super::row;
use super::sample::Sample;

const TRACE: &str = "/run/out/first";
const OTHER_TRACE: &str = "/run/out/second";

/// Each file of the work takes four calls.
const CALLS: [u64; 3] = [9_000, 90_000, 3_000_000];
/// `repro` refuses a longer trace.
const LONGEST_PROGRAM: u64 = 100_000;

pub fn measure(lab: &Lab) -> Result<()> {
    for calls in CALLS {
        let work = Work::Shape("churn", calls / 4);
        lab.record(KVERDICT, TRACE, work)?;
        lab.record(KVERDICT, OTHER_TRACE, work)?;
        let traced = work.command();
        let trace: Vec<&str> = ["trace", "--"].into_iter().chain(traced.iter().map(String::as_str)).collect();
        let commands: [(&str, &[&str]); 7] = [
            ("trace, with the work", &trace),
            ("check", &["check", TRACE]),
            ("show", &["show", TRACE]),
            ("show --json", &["show", "--json", TRACE]),
            ("mediate", &["mediate", TRACE]),
            ("repro --all", &["repro", "--all", TRACE]),
            ("diff", &["diff", TRACE, OTHER_TRACE]),
        ];
        for (name, words) in commands {
            if words[0] == "repro" && calls > LONGEST_PROGRAM {
                continue;
            }
            let command = [&[KVERDICT, words[0], "-o", "/dev/null"], &words[1..]].concat();
            let runs = (0..lab.few_rounds()).map(|_| lab.timed(&command)).collect::<Result<Vec<_>>>()?;
            let seconds: Sample = runs.iter().map(|run| run.seconds).collect();
            let megabytes = Sample::from_iter(runs.iter().map(|run| run.peak_megabytes)).median();
            row(format_args!("{name}, {calls}"), format_args!("{seconds:.3} s   {megabytes:.0} MB"));
        }
    }
    Ok(())
}
