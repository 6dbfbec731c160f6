//! How the cost of a check grows with the size of the work.

use anyhow::Result;

use super::lab::{KVERDICT, Lab, OUTPUT, REPORT, Totals, Work};
use super::row;
use super::sample::Sample;

/// Each shape, its smaller and larger size, and whether its calls grow with that.
const SHAPES: [(&str, [u64; 2], Calls); 5] = [
    ("depth", [2_000, 20_000], Calls::Grow),
    ("mounts", [5_000, 50_000], Calls::Grow),
    ("churn", [50_000, 500_000], Calls::Grow),
    ("descriptors", [2_000, 19_900], Calls::Stay),
    ("blocked", [200, 2_000], Calls::Stay),
];

const LARGER_TRACE: &str = "/run/out/larger";

#[derive(Clone, Copy)]
enum Calls {
    Grow,
    Stay,
}

pub fn measure(lab: &Lab) -> Result<()> {
    // Saved traces, so that the kernel's own growth does not count.
    for (name, [small, large], calls) in SHAPES {
        lab.record(KVERDICT, OUTPUT, Work::Shape(name, small))?;
        lab.record(KVERDICT, LARGER_TRACE, Work::Shape(name, large))?;
        let cost = |trace| anyhow::Ok(lab.check_trace(KVERDICT, trace)?.0.cpu_seconds);
        let pairs = (0..lab.few_rounds()).map(|_| Ok([cost(OUTPUT)?, cost(LARGER_TRACE)?]));
        let pairs = pairs.collect::<Result<Vec<_>>>()?;
        let ratios: Sample = pairs.iter().map(|[small, large]| large / small).collect();
        let seconds = Sample::from_iter(pairs.iter().map(|[_, large]| *large)).median();
        let calls = match calls {
            Calls::Grow => "ten times the calls",
            Calls::Stay => "about the same calls",
        };
        let totals = Totals::read(REPORT)?;
        row(
            format_args!("{name}, {small} to {large}"),
            format_args!("{ratios:.1} x, to {seconds:.2} s, for {calls}   {totals}"),
        );
    }
    for files in [100_000, 1_000_000] {
        lab.plain(Work::Shape("tree", files))?;
        let check = [KVERDICT, "check", "--scope", "tree", "-o", REPORT, "--", "ls", "tree"];
        let timing = lab.timed(&check)?;
        lab.remove("tree")?;
        row(
            format_args!("a scope of {files} files"),
            format_args!("{:.2} s, {:.0} MB", timing.seconds, timing.peak_megabytes),
        );
    }
    Ok(())
}
