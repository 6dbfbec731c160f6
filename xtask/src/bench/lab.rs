//! Where the benchmarks run: a tmpfs over `/run`, in a mount namespace of their own.

use std::num::NonZeroUsize;
use std::path::Path;
use std::process::{self, Command, Stdio};
use std::{fmt, fs};

use anyhow::{Context, Result, bail, ensure};
use serde_json::Value;
use xshell::cmd;

use super::tool::Tool;
use crate::host;

pub const KVERDICT: &str = "/run/kverdict";
/// The binary that `--against` names.
pub const EARLIER: &str = "/run/earlier/kverdict";
/// What the last tracer wrote. It is apart from the work, whose directories it must not change.
pub const OUTPUT: &str = "/run/out/output";
pub const REPORT: &str = "/run/out/report";
const INNER_TIMING: &str = "/run/out/inner";
const OUTER_TIMING: &str = "/run/out/outer";
const DIRECTORY: &str = "/run/work";

/// The compiled workload.c, under a name that no other process has.
pub fn workload() -> String {
    format!("/run/bench-{}", process::id())
}

#[derive(Clone, Copy)]
pub enum Work {
    Loop {
        calls: u64,
    },
    LoopFor {
        seconds: u64,
    },
    Close {
        calls: u64,
    },
    Blocks {
        calls: u64,
    },
    Gigabytes {
        count: u64,
    },
    Processes {
        count: u64,
    },
    /// One of `SHAPES` in shapes.c, and its size.
    Shape(&'static str, u64),
    Tar,
    Find,
    TwoTars,
    TwoFinds,
}

/// The shell commands behind the works of the same names.
const SCRIPTS: [(&str, &str); 4] = [
    ("tar", "tar xf /run/include.tar && rm -r include"),
    ("find", "exec find /usr -xdev -ls >/dev/null"),
    ("two-tars", "mkdir left right && { (cd left && /run/tar) & (cd right && /run/tar) && wait $!; }"),
    ("two-finds", "/run/find & /run/find && wait $!"),
];

impl Work {
    pub const LOOP: Self = Self::Loop { calls: 1_000_000 };
    pub const TWO_WRITERS: Self = Self::Shape("two-writers", 60_000);

    pub fn command(self) -> Vec<String> {
        let (kind, argument) = match self {
            Self::Loop { calls } => ("loop", calls.to_string()),
            Self::LoopFor { seconds } => ("loop-for", seconds.to_string()),
            Self::Close { calls } => ("close", calls.to_string()),
            Self::Blocks { calls } => ("blocks", calls.to_string()),
            Self::Gigabytes { count } => ("gigabytes", count.to_string()),
            Self::Processes { count } => ("processes", count.to_string()),
            Self::Shape(name, size) => (name, size.to_string()),
            Self::TwoTars => ("run", "/run/two-tars".into()),
            Self::TwoFinds => ("run", "/run/two-finds".into()),
            Self::Tar => ("run", "/run/tar".into()),
            Self::Find => ("run", "/run/find".into()),
        };
        vec![workload(), INNER_TIMING.into(), kind.into(), argument]
    }
}

/// What the workload says about a run.
#[derive(Clone, Copy)]
pub struct Timing {
    pub seconds: f64,
    pub calls: f64,
    /// The greatest resident size among its descendants.
    pub peak_megabytes: f64,
    /// The processor time of its descendants.
    pub cpu_seconds: f64,
}

impl Timing {
    pub fn take(path: &str) -> Result<Self> {
        let text = fs::read_to_string(path).context("the workload did not finish")?;
        fs::remove_file(path)?;
        let figures = text.split_whitespace().map(str::parse).collect::<Result<Vec<f64>, _>>()?;
        let [seconds, calls, kibibytes, cpu_seconds] = figures[..] else {
            bail!("the workload wrote {text:?}")
        };
        Ok(Self { seconds, calls, peak_megabytes: kibibytes * 1024.0 / 1e6, cpu_seconds })
    }
}

/// The totals of a report of kverdict, which show that a fast run also did the job.
#[derive(Clone, Copy)]
pub struct Totals {
    pub calls: f64,
    judged: f64,
    lost: f64,
    violations: usize,
}

impl Totals {
    pub fn read(path: &str) -> Result<Self> {
        let report: Value = serde_json::from_slice(&fs::read(path)?)?;
        let count = |name| report[name].as_f64().with_context(|| format!("the report has no `{name}`"));
        let violations = report["violations"].as_array().context("the report has no `violations`")?.len();
        Ok(Self { calls: count("calls")?, judged: count("judged")?, lost: count("lost")?, violations })
    }

    /// The one that lost more.
    pub fn worse(self, other: Self) -> Self {
        if other.lost > self.lost { other } else { self }
    }
}

impl fmt::Display for Totals {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { calls, judged, lost, violations } = self;
        write!(
            f,
            "{calls} calls, {:.1}% judged, {violations} violations, {lost} lost",
            100.0 * judged / calls
        )
    }
}

pub struct Lab {
    pub tools: Vec<Tool>,
    rounds: Option<NonZeroUsize>,
    /// There is a binary at [`EARLIER`].
    pub has_earlier: bool,
}

impl Lab {
    pub fn new(
        kverdict: &Path,
        earlier: Option<&Path>,
        tools: Vec<Tool>,
        rounds: Option<NonZeroUsize>,
    ) -> Result<Self> {
        let sh = host::shell()?;
        let workload = workload();
        cmd!(sh, "mount --no-mtab -t tmpfs -o mode=755 tmpfs /run").quiet().run()?;
        // The peers need tracefs, and mounting it directly on itself is an error.
        cmd!(sh, "mount --no-mtab -t tmpfs tmpfs /sys/kernel/tracing").quiet().run()?;
        cmd!(sh, "mount --no-mtab -t tracefs tracefs /sys/kernel/tracing").quiet().run()?;
        cmd!(sh, "cc -O2 -Wall -static -o {workload} xtask/src/bench/workload.c").quiet().run()?;
        cmd!(sh, "tar cf /run/include.tar -C /usr include").quiet().run()?;
        sh.copy_file(kverdict, KVERDICT)?;
        sh.create_dir("/run/out")?;
        sh.write_file(Path::new(DIRECTORY).join("file"), "")?;
        for (name, script) in SCRIPTS {
            sh.write_file(format!("/run/{name}"), format!("#!/bin/sh\n{script}\n"))?;
            cmd!(sh, "chmod +x /run/{name}").quiet().run()?;
        }
        if let Some(earlier) = earlier {
            cmd!(sh, "install -D {earlier} {EARLIER}").quiet().run()?;
        }
        Ok(Self { tools, rounds, has_earlier: earlier.is_some() })
    }

    /// The peers are slow, and far enough behind for a few rounds to show it.
    pub fn rounds(&self, tool: Tool) -> usize {
        self.rounds.map_or(if tool.is_kverdict() { 7 } else { 3 }, NonZeroUsize::get)
    }

    /// For a measurement that takes long, and whose figures vary little.
    pub fn few_rounds(&self) -> usize {
        self.rounds.map_or(3, NonZeroUsize::get)
    }

    /// The rounds and the work that measure a slowdown. The tracers that print each call as text take
    /// ten to forty times as long, so by default they get a tenth of the loop, and one round of find.
    pub fn plan(&self, tool: Tool, work: Work) -> (usize, Work) {
        match (tool, work, self.rounds) {
            (Tool::Record | Tool::Check | Tool::CheckScope | Tool::EmptyProbes | Tool::PerfRecord, ..) => {
                (self.rounds(tool), work)
            }
            (_, Work::Loop { calls }, _) => (self.rounds(tool), Work::Loop { calls: calls / 10 }),
            (_, Work::Find | Work::TwoFinds, None) => (1, work),
            _ => (self.rounds(tool), work),
        }
    }

    pub fn command(&self, words: &[String]) -> Command {
        let mut command = Command::new(&words[0]);
        // perf keeps a cache in the home directory.
        command.args(&words[1..]).current_dir(DIRECTORY).env("HOME", "/run/out").stdin(Stdio::null());
        command
    }

    /// Times `work` with no tracer around it.
    pub fn plain(&self, work: Work) -> Result<Timing> {
        self.run(&work.command())?;
        Timing::take(INNER_TIMING)
    }

    /// Times `work` under `tool`.
    pub fn traced(&self, tool: Tool, work: Work) -> Result<Timing> {
        self.clear_output()?;
        self.run(&tool.around(work.command()))?;
        Timing::take(INNER_TIMING)
    }

    /// Times `work` and `tool` together, from the tool's start to its end.
    pub fn whole(&self, tool: Tool, command: Vec<String>) -> Result<Timing> {
        self.clear_output()?;
        self.timed(&tool.around(command))
    }

    /// Has one of the two binaries record `work` into the file `trace`.
    pub fn record(&self, binary: &str, trace: &str, work: Work) -> Result<()> {
        self.run(&[[binary, "record", "-o", trace, "--"].map(Into::into).into(), work.command()].concat())
    }

    /// Has one of the two binaries check a trace.
    pub fn check_trace(&self, binary: &str, trace: &str) -> Result<(Timing, Totals)> {
        let timing = self.timed(&[binary, "check", "--format", "json", "-o", REPORT, trace])?;
        Ok((timing, Totals::read(REPORT)?))
    }

    /// The totals of the last run of `tool`, if it is kverdict.
    pub fn totals(&self, tool: Tool) -> Result<Option<Totals>> {
        Ok(match tool {
            Tool::Record => Some(self.check_trace(KVERDICT, OUTPUT)?.1),
            Tool::Check | Tool::CheckScope => Some(Totals::read(OUTPUT)?),
            _ => None,
        })
    }

    /// Removes what a work has left in the working directory.
    pub fn remove(&self, name: &str) -> Result<()> {
        Ok(host::shell()?.remove_path(Path::new(DIRECTORY).join(name))?)
    }

    pub fn clear_output(&self) -> Result<()> {
        Ok(host::shell()?.remove_path(OUTPUT)?)
    }

    /// Times a whole command.
    pub fn timed(&self, command: &[impl AsRef<str>]) -> Result<Timing> {
        let around = [workload(), OUTER_TIMING.into(), "run".into()].into_iter();
        self.run(&Vec::from_iter(around.chain(command.iter().map(|word| word.as_ref().into()))))?;
        Timing::take(OUTER_TIMING)
    }

    fn run(&self, words: &[String]) -> Result<()> {
        let mut command = self.command(words);
        let output =
            command.stdout(Stdio::null()).output().with_context(|| format!("cannot start {}", words[0]))?;
        ["left", "right", "fifo"].iter().try_for_each(|name| self.remove(name))?;
        // A violation (1) or a loss (3) is no reason to stop: the totals show it.
        let reported = words.iter().any(|word| word == KVERDICT || word == EARLIER)
            && matches!(output.status.code(), Some(1 | 3));
        let complaint = String::from_utf8_lossy(&output.stderr);
        ensure!(
            output.status.success() || reported,
            "{} ended with {}:\n{complaint}",
            words.join(" "),
            output.status
        );
        Ok(())
    }
}
