//! How much the suite and the fuzzer gain from all cores with their default options.

use anyhow::Result;

use super::lab::{KVERDICT, Lab, REPORT};
use super::row;
use super::sample::Sample;

const CORPUS: &str = "corpus";

pub fn measure(lab: &Lab) -> Result<()> {
    let commands: [(&str, &[&str]); 3] = [
        ("suite --quick", &["suite", "--quick", "--minimise-for", "0"]),
        ("suite", &["suite", "--minimise-for", "0"]),
        ("fuzz --runs 10000", &["fuzz", "--runs", "10000", "--corpus", CORPUS]),
    ];
    for (name, words) in commands {
        let seconds = |before: &[&str]| {
            lab.remove(CORPUS)?;
            anyhow::Ok(lab.timed(&[before, &[KVERDICT], words, &["-o", REPORT]].concat())?.seconds)
        };
        let pair = |_| Ok([seconds(&["taskset", "--cpu-list", "0"])?, seconds(&[])?]);
        let pairs = (0..lab.few_rounds()).map(pair).collect::<Result<Vec<_>>>()?;
        let gains: Sample = pairs.iter().map(|[one, all]| one / all).collect();
        let all = Sample::from_iter(pairs.iter().map(|[_, all]| *all)).median();
        row(name, format_args!("{gains} times as fast as on one core, {all:.1} s"));
    }
    lab.remove(CORPUS)
}
