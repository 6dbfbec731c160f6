//! The rate of a check against the access model of examples/, in a small and a large tree.

use anyhow::Result;

use super::lab::{KVERDICT, Lab, OUTPUT, REPORT, Totals, Work};
use super::row;
use super::sample::Sample;
use crate::host;

const TREES: [(u64, &str); 2] = [(10_000, OUTPUT), (100_000, "/run/out/larger")];

pub fn measure(lab: &Lab) -> Result<()> {
    let model = host::workspace().join("examples/access").display().to_string();
    for (files, trace) in TREES {
        lab.plain(Work::Shape("tree", files))?;
        let record = [KVERDICT, "record", "--scope", "tree", "-o", trace, "--"].map(String::from);
        lab.timed(&[record.into(), Work::Shape("access", files).command()].concat())?;
        lab.remove("tree")?;
    }
    // The whole command, with the loading of the model and of the tree.
    let check = |trace: &str| {
        let timing =
            lab.timed(&[KVERDICT, "check", "--model", &model, "--format", "json", "-o", REPORT, trace])?;
        let totals = Totals::read(REPORT)?;
        anyhow::Ok((totals.calls / timing.seconds, timing.peak_megabytes, totals))
    };
    let pairs = (0..lab.few_rounds())
        .map(|_| Ok([check(TREES[0].1)?, check(TREES[1].1)?]))
        .collect::<Result<Vec<_>>>()?;
    for (side, (files, _)) in TREES.into_iter().enumerate() {
        let (rates, (_, megabytes, totals)) =
            (Sample::from_iter(pairs.iter().map(|pair| pair[side].0)), pairs[0][side]);
        row(format_args!("{files} files"), format_args!("{rates:.0} events/s, {megabytes:.0} MB   {totals}"));
    }
    let ratios = Sample::from_iter(pairs.iter().map(|[small, large]| small.0 / large.0));
    row("time for each event", format_args!("{ratios:.2} x"));
    Ok(())
}
