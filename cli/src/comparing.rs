//! What `diff` and `regress` share: reading two traces, and reporting how they differ.

use std::fs::File;
use std::path::{Path, PathBuf};
use std::{io, thread};

use anyhow::{Result, anyhow};
use mediator::{Checker, ModelTraceConsumer, Step};
use model::{Event, Verdict as CallVerdict};
use pipeline::{Audience, Consumer, Invariants, SavedTrace};
use report::diff::{
    BrokenRule, Comparison, Demands, Format, Judgement, Observer, Run, Verdict, Verdicts, Vocabulary, Waivers,
};
use tempfile::NamedTempFile;
use trace::{Case, Record};

use crate::input::read_text;
use crate::output::{Output, Stream, refuse_overwriting};
use crate::status::Status;

#[derive(clap::Args)]
pub struct ComparisonOptions {
    /// A TOML file of known differences, which are counted but do not fail the comparison
    #[arg(long, value_name = "FILE")]
    waivers: Option<PathBuf>,

    /// Be inconclusive if a waiver covers no difference
    #[arg(long, requires = "waivers")]
    fail_on_unused_waivers: bool,

    /// Be inconclusive if less than this share of the calls has a partner in the other run
    #[arg(long, value_name = "PERCENT", value_parser = clap::value_parser!(u8).range(0..=100), default_value_t = 80)]
    min_aligned: u8,

    /// How to write the report
    #[arg(long, value_enum, default_value = "text")]
    format: ReportFormat,

    /// Write the report to FILE, not to standard output
    #[arg(short, long, value_name = "FILE")]
    output: Option<PathBuf>,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum ReportFormat {
    Text,
    Json,
    Junit,
    Ktap,
    Html,
}

/// A report whose waivers are read and whose output is open.
pub struct Comparing<'a> {
    options: &'a ComparisonOptions,
    waivers: Waivers,
    output: Output,
}

impl ComparisonOptions {
    /// `inputs` and `outputs` are the command's other files.
    pub fn open(&self, inputs: &[&Path], outputs: &[Option<&Path>]) -> Result<Comparing<'_>> {
        let inputs = [inputs, self.waivers.as_deref().as_slice()].concat();
        refuse_overwriting(&inputs, &[outputs, &[self.output.as_deref()]].concat())?;
        let read = |path: &PathBuf| {
            let parsed = read_text(path, "waiver file")?.parse();
            parsed.map_err(|problem| anyhow!("in the waiver file {path:?}, {problem}"))
        };
        let waivers = self.waivers.as_ref().map(read).transpose()?.unwrap_or_default();
        let output = Output::open(self.output.as_deref(), Stream::Stdout, Audience::Usual)?;
        Ok(Comparing { options: self, waivers, output })
    }
}

impl Comparing<'_> {
    pub fn deliver(self, runs: &[Run; 2]) -> Result<Status> {
        let Self { options, waivers, output } = self;
        let demands = Demands {
            min_aligned: options.min_aligned.into(),
            uses_every_waiver: options.fail_on_unused_waivers,
        };
        let comparison = Comparison::new(runs.each_ref(), &waivers, demands);
        let format = match options.format {
            ReportFormat::Text => Format::Text,
            ReportFormat::Json => Format::Json,
            ReportFormat::Junit => Format::Junit,
            ReportFormat::Ktap => Format::Ktap,
            ReportFormat::Html => Format::Html,
        };
        // A reader that leaves changes no verdict.
        if let Some(error) =
            output.deliver(|out| comparison.write(out, format)).err().filter(|error| !error.is_closed_pipe())
        {
            return Err(error.into());
        }
        Ok(match comparison.verdict() {
            Verdict::Different => Status::Violation,
            Verdict::Inconclusive => Status::Inconclusive,
            Verdict::Same if comparison.has_failed_twice() => Status::CommandFailed,
            Verdict::Same => Status::Success,
        })
    }
}

/// Does the same work for two runs at once.
pub fn for_both<T: Send, U: Send>([a, b]: [T; 2], work: impl Fn(T) -> Result<U> + Sync) -> Result<[U; 2]> {
    thread::scope(|scope| {
        let second = scope.spawn(|| work(b));
        let first = work(a);
        let second = second.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic));
        Ok([first?, second?])
    })
}

/// The runs of two saved traces.
pub fn read_runs(paths: [&Path; 2]) -> Result<[Run; 2]> {
    let copies = [copy_of_pipe(paths[0])?, copy_of_pipe(paths[1])?];
    let paths = [0, 1].map(|side| copies[side].as_ref().map_or(paths[side], NamedTempFile::path));
    let vocabularies = for_both(paths, |path| {
        let mut vocabulary = Vocabulary::default();
        each_record(path, |record| vocabulary.learn(record)).map(|()| vocabulary)
    })?;
    for_both([0, 1], |side| {
        let mut judge = Judge::default();
        let judged = pipeline::judge_saved(SavedTrace::open(paths[side])?, &mut judge, Invariants::Trusted)?;
        let mut observer = Observer::new(&vocabularies[side], &vocabularies[1 - side], judge.verdicts);
        each_record(paths[side], |record| observer.push(record))?;
        let mut run = observer.finish();
        run.gaps.extend(judged.is_cut.then(|| "is cut short; record it again".into()));
        run.gaps.extend(judged.has_gaps.then(|| "lost events; record it with a larger --buffer".into()));
        Ok(run)
    })
}

fn each_record(path: &Path, mut take: impl FnMut(&Record)) -> Result<()> {
    let mut trace = SavedTrace::open(path)?;
    while let Some(record) = trace.read()? {
        take(record);
    }
    Ok(())
}

/// A trace is read more than once, which a pipe does not allow.
fn copy_of_pipe(path: &Path) -> Result<Option<NamedTempFile>> {
    use std::os::unix::fs::FileTypeExt;
    let source = if path == "-" { "/dev/stdin".as_ref() } else { path };
    if path != "-" && !source.metadata().is_ok_and(|status| status.file_type().is_fifo()) {
        return Ok(None);
    }
    let copy = || {
        let mut copy = tempfile::Builder::new().prefix("piped-trace-").tempfile()?;
        io::copy(&mut File::open(source)?, &mut copy).map(|_| Some(copy))
    };
    copy().map_err(|cause: io::Error| anyhow!("cannot copy {source:?} to a temporary file: {cause}"))
}

/// Keeps the model's verdicts.
#[derive(Default)]
struct Judge {
    verdicts: Verdicts,
    /// That of the current case.
    directory: String,
}

impl ModelTraceConsumer for Judge {
    fn consume(&mut self, step: &Step<'_>) {
        let Some(judged) = step.judgement() else { return };
        let false_checks = judged.guards.checks().iter().filter(|check| check.truth.is_false());
        let judgement = Judgement {
            false_guards: false_checks
                .filter_map(|check| Some((check.guard.name, check.guard.errno?.0.into())))
                .collect(),
            doubt: if let CallVerdict::Undetermined(reason) = judged.verdict { Some(reason) } else { None },
            broken: (judged.verdict == CallVerdict::Violation).then(|| explain(step)).flatten(),
        };
        match (judged.call, judged.event) {
            (Some((operation, _)), _) => self.verdicts.add_call(operation.seq, judgement),
            (None, Event::Rescan(scan)) if judgement.broken.is_some() => {
                self.verdicts.add_file(&self.directory, &step.entities.text(scan.name), judgement);
            }
            _ => {}
        }
    }
}

impl Consumer for Judge {
    fn started(&mut self) -> Result<(), pipeline::Error> {
        self.verdicts.begin_part();
        Ok(())
    }

    fn enter_case(&mut self, case: Option<&Case>) {
        self.directory = case.map(|case| case.directory.clone()).unwrap_or_default();
    }
}

fn explain(step: &Step<'_>) -> Option<BrokenRule> {
    let mut checker = Checker::default();
    checker.consume(step);
    let found = checker.violations().first()?;
    Some(BrokenRule {
        op: found.op,
        event: found.event,
        guard: found.guard,
        filesystem: found.filesystem.clone(),
        message: found.headline.clone(),
        rule: found.meaning,
    })
}
