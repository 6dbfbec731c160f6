//! Reads two saved traces into the runs that are compared.

use std::path::Path;
use std::thread;

use anyhow::Result;
use mediator::{Checker, ModelTraceConsumer, Step};
use model::{Event, Verdict};
use pipeline::{Consumer, Invariants, SavedTrace};
use report::diff::{BrokenRule, Judgement, Observer, Run, Verdicts, Vocabulary};
use tempfile::NamedTempFile;
use trace::{Case, Record};

use crate::input::copy_of_pipe;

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
            doubt: if let Verdict::Undetermined(reason) = judged.verdict { Some(reason) } else { None },
            broken: (judged.verdict == Verdict::Violation).then(|| explain(step)).flatten(),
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
