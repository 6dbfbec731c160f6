//! `cargo xtask fuzz`: the fuzzer's coverage over time under each signal. docs/reference/performance.md has the method.

use std::num::NonZeroU32;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use serde_json::Value;

use crate::host::{self, Profile};

const SIGNALS: [&str; 3] = ["model", "errno", "none"];

/// The seconds at which coverage is shown, beside the last.
const MOMENTS: [u32; 6] = [2, 5, 10, 30, 60, 120];

#[derive(clap::Args)]
pub struct Options {
    /// How long each run lasts
    #[arg(long, value_name = "SECS", default_value = "300")]
    duration: NonZeroU32,
    /// How many runs each signal gets, with the seeds 1, 2...
    #[arg(long, value_name = "N", default_value = "5")]
    seeds: NonZeroU32,
    /// The binary to measure [default: a release build]
    #[arg(long)]
    binary: Option<PathBuf>,
}

pub fn run(options: &Options) -> Result<()> {
    let kverdict = match &options.binary {
        Some(binary) => std::path::absolute(binary)?,
        None => host::build_kverdict(Profile::Release)?,
    };
    let duration = options.duration.get();
    let moments: Vec<_> = MOMENTS.into_iter().filter(|&moment| moment < duration).chain([duration]).collect();
    let mut rows = Vec::new();
    for signal in SIGNALS {
        let runs = (1..=options.seeds.get()).map(|seed| fuzz(&kverdict, signal, seed, duration));
        let runs = runs.collect::<Result<Vec<_>>>()?;
        let at = |moment: u32, figure: fn(&Value) -> f64| {
            median(runs.iter().map(|run| figure(sample(run, moment))).collect())
        };
        let share = |line: &Value| 100.0 * field(line, "guards_covered") / field(line, "guards");
        let shares: String = moments.iter().map(|&moment| format!(" {:.1}% |", at(moment, share))).collect();
        let rate = at(duration, |line| field(line, "runs") / field(line, "seconds"));
        let (corpus, findings) =
            (at(duration, |line| field(line, "corpus")), at(duration, |line| field(line, "findings")));
        rows.push(format!("| `{signal}` |{shares} {rate:.0} | {corpus:.0} | {findings:.0} |"));
    }
    println!("Guards seen both ways, from an empty corpus; medians of {} seeds.\n", options.seeds);
    let heads: String = moments.iter().map(|moment| format!(" {moment} s |")).collect();
    println!(
        "| Signal |{heads} Programs a second | Corpus | Findings |\n|{}",
        "---|".repeat(moments.len() + 4)
    );
    rows.iter().for_each(|row| println!("{row}"));
    Ok(())
}

/// The lines of one run's statistics, of which there is at least one. Its files stay under target/fuzz.
fn fuzz(kverdict: &Path, signal: &str, seed: u32, duration: u32) -> Result<Vec<Value>> {
    let (sh, directory) = (host::shell()?, host::workspace().join(format!("target/fuzz/{signal}-{seed}")));
    host::as_root(&sh, "rm")?.arg("-rf").arg(&directory).quiet().run()?;
    sh.create_dir(&directory)?;
    let (stats, seed, duration) = (directory.join("stats.jsonl"), seed.to_string(), duration.to_string());
    let command = host::as_root(&sh, kverdict)?.args([
        "fuzz",
        "--signal",
        signal,
        "--seed",
        &seed,
        "--duration",
        &duration,
    ]);
    let command =
        command.arg("--allow-known").arg("--corpus").arg(directory.join("corpus")).arg("--stats").arg(&stats);
    // A finding is a figure here, not a failure.
    command.arg("-o").arg(directory.join("report.txt")).ignore_status().quiet().run()?;
    let lines = sh.read_file(&stats)?.lines().map(serde_json::from_str).collect::<Result<Vec<_>, _>>()?;
    Some(lines).filter(|lines| !lines.is_empty()).context("the fuzzer ran no program")
}

/// The first line at or after a moment. Lines come at the end of a batch.
fn sample(run: &[Value], moment: u32) -> &Value {
    &run[run.partition_point(|line| field(line, "seconds") < moment.into()).min(run.len() - 1)]
}

fn field(line: &Value, name: &str) -> f64 {
    line[name].as_f64().unwrap_or(f64::NAN)
}

fn median(mut values: Vec<f64>) -> f64 {
    values.sort_by(f64::total_cmp);
    f64::midpoint(values[(values.len() - 1) / 2], values[values.len() / 2])
}
