//! Reads two saved traces into the runs that are compared.

use std::path::Path;
use std::thread;

use anyhow::Result;
use diff::{BrokenRule, Judgement, Observer, Run, Selection, Verdicts, Vocabulary};
use mediator::{ModelTraceConsumer, Notice, Step, Violation};
use model::{Event, Verdict};
use pipeline::{Consumer, Invariants, SavedTrace};
use report::check::Acceptance;
use tempfile::NamedTempFile;
use trace::{Case, Initial, Record};

use crate::collector::Collector;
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
    let [(verdicts_a, evidence_a), (verdicts_b, evidence_b)] = for_both(paths, |path| {
        let nothing = Acceptance::default();
        let collector = Collector::new(&nothing, None);
        let mut judge = Judge { collector, verdicts: Verdicts::default(), directory: String::new() };
        let judged = pipeline::judge_saved(SavedTrace::open(path)?, &mut judge, Invariants::Trusted)?;
        Ok((judge.verdicts, judge.collector.finish(judged).findings.evidence))
    })?;
    let verdicts = [verdicts_a, verdicts_b];
    let observe = |selections: Option<&[Selection; 2]>| {
        for_both([0, 1], |side| {
            let selection = selections.map(|both| &both[side]);
            let mut observer =
                Observer::new(&vocabularies[side], &vocabularies[1 - side], &verdicts[side], selection);
            each_record(paths[side], |record| observer.push(record)).map(|()| observer.finish())
        })
    };
    let mut runs = observe(None)?;
    if let Some(selections) = Selection::of(runs.each_mut()) {
        drop(runs);
        runs = observe(Some(&selections))?;
    }
    (runs[0].evidence, runs[1].evidence) = (evidence_a, evidence_b);
    Ok(runs)
}

fn each_record(path: &Path, mut take: impl FnMut(&Record)) -> Result<()> {
    let mut trace = SavedTrace::open(path)?;
    while let Some(record) = trace.read()? {
        take(record);
    }
    Ok(())
}

/// Keeps the model's verdicts.
struct Judge<'a> {
    /// Counts them as `check` does.
    collector: Collector<'a>,
    verdicts: Verdicts,
    /// The directory of the current case.
    directory: String,
}

impl ModelTraceConsumer for Judge<'_> {
    fn consume(&mut self, step: &Step<'_>) {
        self.collector.consume(step);
        let Some(judged) = step.judgement() else { return };
        let false_checks = judged.guards.checks().iter().filter(|check| check.truth.is_false());
        let judgement = Judgement {
            false_guards: false_checks
                .filter_map(|check| Some((check.guard.name, check.guard.errno?)))
                .collect(),
            doubt: if let Verdict::Undetermined(reason) = judged.verdict { Some(reason) } else { None },
            broken: Violation::of(step).map(broken_rule),
        };
        match (judged.call, judged.event) {
            (Some((operation, _)), _) => self.verdicts.add_call(operation.seq, judgement),
            (None, Event::Rescan(scan)) if judgement.broken.is_some() => {
                self.verdicts.add_file(&self.directory, &step.entities.text(scan.name), judgement);
            }
            _ => {}
        }
    }

    fn reads_true_guards(&self) -> bool {
        self.collector.reads_true_guards()
    }

    fn notice(&mut self, notice: Notice<'_>) {
        self.collector.notice(notice);
    }
}

impl Consumer for Judge<'_> {
    fn started(&mut self) -> Result<(), pipeline::Error> {
        self.verdicts.begin_part();
        Ok(())
    }

    fn enter_part(&mut self, initial: &Initial) {
        self.collector.enter_part(initial);
    }

    fn enter_case(&mut self, case: Option<&Case>) {
        self.collector.enter_case(case);
        self.directory = case.map(|case| case.directory.clone()).unwrap_or_default();
    }
}

fn broken_rule(found: Violation) -> BrokenRule {
    let Violation { op, event, guard, filesystem, headline, meaning, .. } = found;
    BrokenRule { op, event, guard, filesystem, message: headline, rule: meaning }
}
