//! `kverdict timing check` beside z3, which gets the same problems from `kverdict timing export`.

use std::fs;
use std::path::Path;
use std::time::Instant;

use anyhow::{Context, Result, ensure};
use xshell::{Cmd, Shell, cmd};

use super::row;
use super::sample::Sample;
use crate::host;

const ROUNDS: usize = 5;
/// In seconds. Once z3 exceeds it, it is spared the larger problems of the series.
const Z3_LIMIT: &str = "20";

struct Problem {
    label: String,
    text: String,
    /// Those of `timing check` and `timing export`.
    options: Vec<String>,
}

fn problem(label: String, text: String, options: &[&str]) -> Problem {
    Problem { label, text, options: options.iter().map(|&option| option.into()).collect() }
}

pub fn measure(kverdict: &Path) -> Result<()> {
    let (sh, directory) = (host::shell()?, tempfile::tempdir()?);
    sh.change_dir(directory.path());
    let example = |name: &str| cmd!(sh, "{kverdict} timing example {name}").read();
    let (link, burner) = (example("link.toml")?, example("gas-burner.lha")?);

    fs::write(directory.path().join("link.toml"), &link)?;
    row("link.toml, with responses", format!("{:.1} ms", check(&sh, kverdict, "link.toml", &[])?.0));
    let link_up_to = |label: String, text: String, horizon: u32| {
        problem(label, text, &["--property", "the link stays up", "--horizon", &horizon.to_string()])
    };
    let failing = |count: u32| {
        let text = link.replace("in_a_row = 9", &format!("in_a_row = {count}"));
        link_up_to(format!("link, {count} in a row"), text, 4000 * count - 3500)
    };
    let mended = |horizon| {
        let text = link.replace("[345, 350]", "[345.001, 350]").replace("in_a_row = 9", "in_a_row = 1");
        link_up_to(format!("mended link, to {horizon} ms"), text, horizon)
    };
    let twentieth = "after a minute, it has leaked for at most a twentieth of the time";
    let burner = |bound: u32| {
        let options = ["--property", twentieth, "--bound", &bound.to_string()];
        problem(format!("gas burner, {bound} jumps"), burner.clone(), &options)
    };
    compare(&sh, kverdict, [1, 2, 3, 9].map(failing))?;
    compare(&sh, kverdict, [500, 2000, 8000, 32_500].map(mended))?;
    compare(&sh, kverdict, [2, 3, 4, 5].map(nested))?;
    compare(&sh, kverdict, [10, 40, 160].map(burner))?;
    compare(&sh, kverdict, [2, 3, 4, 5].map(fischer))
}

fn compare(sh: &Shell, kverdict: &Path, series: impl IntoIterator<Item = Problem>) -> Result<()> {
    let mut z3_keeps_up = true;
    for Problem { label, text, options } in series {
        sh.write_file("problem", text)?;
        let (ours, is_violated) = check(sh, kverdict, "problem", &options)?;
        let mut theirs = "not run".to_owned();
        if z3_keeps_up {
            cmd!(sh, "{kverdict} timing export problem --format smtlib -o problem.smt2 {options...}")
                .quiet()
                .run()?;
            let (milliseconds, output) = timed(cmd!(sh, "z3 -T:{Z3_LIMIT} problem.smt2"))?;
            let answer = String::from_utf8(output.stdout)?;
            z3_keeps_up = answer.trim() != "timeout";
            let expected = if is_violated { "sat" } else { "unsat" };
            ensure!(
                !z3_keeps_up || answer.trim() == expected,
                "on {label}, z3 says {answer} and kverdict {expected}"
            );
            theirs = if z3_keeps_up { format!("{milliseconds:.0} ms") } else { format!("over {Z3_LIMIT} s") };
        }
        let verdict = if is_violated { "violated" } else { "holds" };
        row(label, format!("{verdict:<10}{:<28}z3: {theirs}", format!("{ours:.1} ms")));
    }
    Ok(())
}

/// The milliseconds that `timing check` takes, and whether it finds a violation.
fn check(sh: &Shell, kverdict: &Path, file: &str, options: &[String]) -> Result<(Sample, bool)> {
    let runs = (0..ROUNDS).map(|_| timed(cmd!(sh, "{kverdict} timing check {file} {options...}")));
    let runs = runs.collect::<Result<Vec<_>>>()?;
    let status = runs[0].1.status.code().filter(|&status| status <= 1);
    let status = status.with_context(|| format!("`timing check` gave no verdict: {:?}", runs[0].1))?;
    Ok((runs.iter().map(|run| run.0).collect(), status == 1))
}

fn timed(command: Cmd<'_>) -> Result<(f64, std::process::Output)> {
    let began = Instant::now();
    let output = command.quiet().ignore_status().output()?;
    Ok((began.elapsed().as_secs_f64() * 1e3, output))
}

/// Sources that nest, each with an uncertain offset and time. The lowest has a step that must not be preempted
/// twice in a row, which no arithmetic shortcut decides.
fn nested(count: u32) -> Problem {
    let mut text = "unit = 'ms'\n".to_owned();
    for index in 0..count {
        let (priority, period) = (count - index, 20 * (1 + index / 2));
        let source = format!("name = 's{index}'\npriority = {priority}\noffset = [0, 1]\nperiod = {period}");
        text += &format!("[[source]]\n{source}\njobs = [[{{ name = 'work', time = [1, 2] }}]]\n");
    }
    text += &format!("[[property]]\nname = 'p'\nnever_preempted = 's{}.work'\nin_a_row = 2\n", count - 1);
    problem(format!("{count} nested sources, to 19 ms"), text, &["--property", "p", "--horizon", "19"])
}

/// Fischer's protocol, as in the example, with clocks that all drift alike.
fn fischer(count: u32) -> Problem {
    let mut text = "var lock\n".to_owned();
    for id in 1..=count {
        text += &format!(
            "var x{id} automaton p{id} location idle initial location critical
             location writing rate x{id} = [0.8, 1.1] while x{id} <= 8
             location waiting rate x{id} = [0.8, 1.1]
             edge idle -> writing when lock == 0 do x{id} := 0
             edge writing -> waiting do x{id} := 0, lock := {id}
             edge waiting -> critical when x{id} >= 12 and lock == {id}
             edge waiting -> writing when lock == 0 do x{id} := 0
             edge critical -> idle do lock := 0\n"
        );
    }
    let pairs = (1..=count).flat_map(|a| (1..a).map(move |b| format!("p{a}.critical and p{b}.critical")));
    text +=
        &format!("property \"mutual exclusion\" never {} bound 12\n", pairs.collect::<Vec<_>>().join(" or "));
    problem(format!("Fischer, {count} processes"), text, &[])
}
