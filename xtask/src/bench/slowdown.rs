//! How much longer a piece of work takes under each tracer.

use anyhow::Result;

use super::lab::{Lab, Totals, Work};
use super::row;
use super::sample::Sample;
use super::tool::Tool;

/// A run without a tracer, and the run under one that came next.
struct Pair {
    plain: f64,
    traced: f64,
    totals: Option<Totals>,
}

impl Pair {
    fn ratio(&self) -> f64 {
        self.traced / self.plain
    }
}

pub fn measure(lab: &Lab, tools: &[Tool], work: Work) -> Result<()> {
    // The first run fills the kernel's caches.
    lab.plain(work)?;
    row("no tracer", format_args!("{:.3} s", lab.plain(work)?.seconds));
    let mut pairs: Vec<(Tool, Vec<Pair>)> = tools.iter().map(|&tool| (tool, Vec::new())).collect();
    // The tools take turns, so that a drift in the machine's speed reaches them all.
    for round in 0..lab.rounds(Tool::Record) {
        for (tool, pairs) in &mut pairs {
            let (rounds, work) = lab.plan(*tool, work);
            if round >= rounds {
                continue;
            }
            let (plain, traced) = (lab.plain(work)?.seconds, lab.traced(*tool, work)?.seconds);
            pairs.push(Pair { plain, traced, totals: lab.totals(*tool)? });
        }
    }

    for (tool, pairs) in &pairs {
        let ratios: Sample = pairs.iter().map(Pair::ratio).collect();
        match pairs.iter().filter_map(|pair| pair.totals).reduce(Totals::worse) {
            Some(totals) => row(tool, format_args!("{ratios} x   {totals}")),
            None => row(tool, format_args!("{ratios} x")),
        }
    }
    let of = |wanted| pairs.iter().find(|(tool, _)| *tool == wanted).map(|(_, pairs)| pairs);
    if let (Some(check), Some(record)) = (of(Tool::Check), of(Tool::Record)) {
        let ratios: Sample =
            check.iter().zip(record).map(|(check, record)| check.traced / record.traced).collect();
        row("check against record", format_args!("{ratios} x"));
    }
    if let (Some(check), Some(perf)) = (of(Tool::Check), of(Tool::PerfRecord)) {
        let added = |pairs: &[Pair]| Sample::from_iter(pairs.iter().map(Pair::ratio)).median() - 1.0;
        row(
            "check's share of perf record's",
            format_args!("{:.2} of the added time", added(check) / added(perf)),
        );
    }
    Ok(())
}
