//! How much the suite, the fuzzer and a check of several traces gain from all cores with their default options.

use anyhow::Result;

use super::lab::{KVERDICT, Lab, OUTPUT, REPORT, Work};
use super::row;
use super::sample::Sample;

const CORPUS: &str = "corpus";

pub fn measure(lab: &Lab) -> Result<()> {
    const ONE_JOB: &[&str] = &["--jobs", "1"];
    lab.record(KVERDICT, OUTPUT, Work::LOOP)?;
    let commands: [(&str, &[&str], &[&str]); 4] = [
        ("suite --quick", &["suite", "--quick", "--minimise-for", "0"], ONE_JOB),
        ("suite", &["suite", "--minimise-for", "0"], ONE_JOB),
        ("fuzz --runs 10000", &["fuzz", "--runs", "10000", "--corpus", CORPUS], ONE_JOB),
        ("check of four traces", &["check", OUTPUT, OUTPUT, OUTPUT, OUTPUT], &[]),
    ];
    for (name, words, alone) in commands {
        let seconds = |before: &[&str], after: &[&str]| {
            lab.remove(CORPUS)?;
            anyhow::Ok(lab.timed(&[before, &[KVERDICT], words, after, &["-o", REPORT]].concat())?.seconds)
        };
        let pair = |_| Ok([seconds(&["taskset", "--cpu-list", "0"], alone)?, seconds(&[], &[])?]);
        let pairs = (0..lab.few_rounds()).map(pair).collect::<Result<Vec<_>>>()?;
        let gains: Sample = pairs.iter().map(|[one, all]| one / all).collect();
        let all = Sample::from_iter(pairs.iter().map(|[_, all]| *all)).median();
        row(name, format_args!("{gains} times as fast as one job on one core, {all:.1} s"));
    }
    lab.remove(CORPUS)
}
