//! Every cost but the slowdown of the traced work.

use std::io::Read;
use std::process::Stdio;
use std::time::Duration;
use std::{fs, thread};

use anyhow::{Context, Result, ensure};

use super::lab::{EARLIER, KVERDICT, Lab, OUTPUT, Work};
use super::row;
use super::sample::Sample;
use super::tool::Tool;

pub fn untraced(lab: &Lab) -> Result<()> {
    // It says that it has started, and ends with its input.
    let idle: Vec<String> = ["sh", "-c", "echo; exec cat"].map(Into::into).into();
    let empty = Tool::EmptyProbes.around(idle.clone());
    let record = Tool::Record.around(idle);
    let mut rounds = Vec::new();
    for _ in 0..lab.rounds(Tool::Record) {
        lab.clear_output()?;
        rounds.push([nanoseconds_per_call(lab)?, beside(lab, &empty)?, beside(lab, &record)?]);
    }
    let figure = |of: fn([f64; 3]) -> f64| rounds.iter().copied().map(of).collect::<Sample>();
    row("no tracer", format_args!("{:.0} ns a call", figure(|[plain, ..]| plain)));
    row(Tool::EmptyProbes, format_args!("{:.0} ns more", figure(|[plain, empty, _]| empty - plain)));
    row(Tool::Record, format_args!("{:.0} ns more", figure(|[plain, _, record]| record - plain)));
    let ratios = figure(|[plain, empty, record]| (record - plain) / (empty - plain));
    row("record against empty probes", format_args!("{ratios} x"));
    Ok(())
}

fn nanoseconds_per_call(lab: &Lab) -> Result<f64> {
    let timing = lab.plain(Work::Close { calls: 2_000_000 })?;
    Ok(timing.seconds * 1e9 / timing.calls)
}

/// The time of a call while `tracer` runs on an idle command.
fn beside(lab: &Lab, tracer: &[String]) -> Result<f64> {
    let mut child = lab.command(tracer).stdin(Stdio::piped()).stdout(Stdio::piped()).spawn()?;
    let mut output = child.stdout.take().context("stdout is piped")?;
    output.read_exact(&mut [0]).with_context(|| format!("{} did not start its command", tracer[0]))?;
    let nanoseconds = nanoseconds_per_call(lab)?;
    // Waiting closes the child's input.
    ensure!(child.wait()?.success(), "{} failed", tracer[0]);
    Ok(nanoseconds)
}

pub fn flat_out(lab: &Lab) -> Result<()> {
    for &tool in lab.tools.iter().filter(|tool| tool.is_kverdict()) {
        let timing = lab.traced(tool, Work::LoopFor { seconds: 30 })?;
        let totals = lab.totals(tool)?.context("kverdict gives totals")?;
        row(tool, format_args!("{:.2} M calls/s   {totals}", timing.calls / timing.seconds / 1e6));
    }
    Ok(())
}

pub fn offline(lab: &Lab) -> Result<()> {
    const EARLIER_TRACE: &str = "/run/out/earlier";
    if !lab.has_earlier {
        row("against an earlier binary", "not measured; give --against");
    }
    let works =
        [("loop", Work::LOOP), ("tar", Work::Tar), ("find", Work::Find), ("two-writers", Work::TWO_WRITERS)];
    for (name, work) in works {
        lab.record(KVERDICT, OUTPUT, work)?;
        if lab.has_earlier {
            lab.record(EARLIER, EARLIER_TRACE, work)?;
        }
        let (mut runs, mut gains) = (Vec::new(), Vec::new());
        for _ in 0..lab.rounds(Tool::Check) {
            let (timing, totals) = lab.check_trace(KVERDICT, OUTPUT)?;
            runs.push((timing, totals));
            if lab.has_earlier {
                gains.push(lab.check_trace(EARLIER, EARLIER_TRACE)?.0.cpu_seconds / timing.cpu_seconds);
            }
        }
        let rates: Sample = runs.iter().map(|(timing, totals)| totals.calls / timing.seconds / 1e6).collect();
        row(name, format_args!("{rates} M calls/s   {}", runs[0].1));
        if lab.has_earlier {
            row(
                "  against the earlier binary",
                format_args!("{} times less processor time", Sample::from_iter(gains)),
            );
        }
    }
    Ok(())
}

pub fn short_job(lab: &Lab) -> Result<()> {
    let grep: Vec<String> = ["grep", "-r", "stdio", "/usr/include"].map(Into::into).into();
    row("no tracer", format_args!("{:.3} s", lab.timed(&grep).and_then(|_| lab.timed(&grep))?.seconds));
    for &tool in lab.tools.iter().filter(|tool| tool.is_kverdict()) {
        let pair = |_| Ok(lab.whole(tool, grep.clone())?.seconds / lab.timed(&grep)?.seconds);
        let ratios = (0..lab.rounds(tool)).map(pair).collect::<Result<Sample>>()?;
        let totals = lab.totals(tool)?.context("kverdict gives totals")?;
        row(tool, format_args!("{ratios} x   {totals}"));
    }
    Ok(())
}

pub fn start_up(lab: &Lab) -> Result<()> {
    for &tool in &lab.tools {
        // A run that directly follows another takes longer.
        for (when, pause) in [("alone", Duration::from_millis(300)), ("in a row", Duration::ZERO)] {
            let run = |_| {
                thread::sleep(pause);
                Ok(lab.whole(tool, vec!["/bin/true".into()])?.seconds * 1e3)
            };
            let times: Sample = (0..lab.rounds(tool)).map(run).collect::<Result<_>>()?;
            row(format_args!("{tool}, {when}"), format_args!("{times:.0} ms"));
        }
    }
    Ok(())
}

pub fn size(lab: &Lab) -> Result<()> {
    for &tool in lab.tools.iter().filter(|tool| matches!(tool, Tool::Record | Tool::Strace)) {
        lab.traced(tool, Work::Tar)?;
        let output = fs::read(OUTPUT)?;
        let lines = || output.iter().filter(|&&byte| byte == b'\n').count() as f64;
        let events = lab.totals(tool)?.map_or_else(lines, |totals| totals.calls);
        row(tool, format_args!("{:.1} bytes on tar, over {events} calls", output.len() as f64 / events));
    }
    Ok(())
}

pub fn memory(lab: &Lab) -> Result<()> {
    let works = [
        ("1 M calls", Tool::Check, Work::Loop { calls: 1_000_000 }),
        ("10 M calls", Tool::Check, Work::Loop { calls: 10_000_000 }),
        ("1,000 processes", Tool::Check, Work::Processes { count: 1_000 }),
        ("100,000 processes", Tool::Check, Work::Processes { count: 100_000 }),
        ("10 GB written in a scope", Tool::CheckScope, Work::Gigabytes { count: 10 }),
    ];
    // The live check runs all that `record` does, and the model too.
    for (name, tool, work) in works {
        let peak = lab.whole(tool, work.command())?.peak_megabytes;
        let totals = lab.totals(tool)?.context("kverdict gives totals")?;
        row(format_args!("check, {name}"), format_args!("{peak:.0} MB   {totals}"));
    }
    Ok(())
}
