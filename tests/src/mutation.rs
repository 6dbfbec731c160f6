//! Planting faults in a recorded trace, and checking it in this process.
//!
//! The trace has no second look for a call that conformed. A live run would take one at a planted fault and might
//! excuse it, so such a look is taken here too, at the files as the run left them.

use std::collections::{HashMap, HashSet};
use std::fs::File;
use std::path::Path;

use mediator::{Checker, Mediator, ModelTraceConsumer, Step, Suspect, Violation};
use model::{Errno, Verdict};
use monitor_user::environment::{LiveEnvironment, View};
use trace::{Answer, Environment, Fact, Facts, Operation, Question, Reader, Record, Return, Seq, Subject};

/// How many records after a planted fault are checked. A wrong result that another order explains is
/// contradicted by the calls that follow.
const AFTERMATH: usize = 400;

/// The verdict on each call.
#[derive(Default)]
struct Verdicts(HashMap<Seq, (Verdict, Option<Suspect>)>);

impl ModelTraceConsumer for Verdicts {
    fn consume(&mut self, step: &Step<'_>) {
        if let Some(judgement) = step.judgement()
            && let Some((operation, _)) = judgement.call
        {
            self.0.insert(operation.seq, (judgement.verdict, judgement.suspect));
        }
    }
}

/// The facts of a trace, and the running system for the second looks that it lacks.
struct Looks {
    facts: Facts,
    system: LiveEnvironment,
}

impl Environment for Looks {
    fn ask(&mut self, question: &Question<'_>) -> Option<Answer> {
        use Subject::{EntryAgain, FileAgain, NamesAgain, Unreachable};
        match self.facts.ask(question) {
            None if matches!(question.subject, EntryAgain | FileAgain | NamesAgain | Unreachable) => {
                self.system.ask(question)
            }
            recorded => recorded,
        }
    }

    fn retire(&mut self, seq: Seq) {
        self.facts.retire(seq);
        self.system.retire(seq);
    }
}

/// What became of a planted fault.
#[derive(Debug)]
pub struct Aftermath {
    /// All the violations.
    pub violations: Vec<Violation>,
    /// The excuse of the call that was changed, if it got one.
    pub suspect: Option<Suspect>,
}

/// A call whose result can be changed.
#[derive(Clone, Copy, Debug)]
pub struct Site<'a> {
    /// The call.
    pub operation: &'a Operation,
    /// It was judged in the trace as recorded.
    pub judged: bool,
    /// No other call ran at the same time.
    pub alone: bool,
    index: usize,
}

/// A trace in memory. The scratch filesystem that it was recorded on must still exist.
pub struct Specimen {
    records: Vec<Record>,
    verdicts: Verdicts,
}

fn mediate<'a, C: ModelTraceConsumer>(consumer: C, mut records: impl Iterator<Item = &'a Record>) -> C {
    let Some(Record::Initial(initial)) = records.next() else { panic!("a trace starts with its system") };
    let system = LiveEnvironment::new(&View::own().expect("see this thread's mounts"), initial);
    let mut mediator = Mediator::new(consumer, Looks { facts: Facts::default(), system }, initial);
    for record in records {
        match record {
            Record::Fact(fact) => mediator.environment().facts.learn(Fact::clone(fact)),
            other => mediator.push(other),
        }
    }
    mediator.finish().0
}

/// Turns a success into `EACCES`, and a failure into a success.
pub fn flip(operation: &mut Operation) {
    let failed = matches!(operation.ret, Return::Value(value) if value < 0);
    operation.ret = Return::Value(if failed { 0 } else { -i64::from(Errno::EACCES.0) });
}

impl Specimen {
    /// Reads a trace, and fails if it has a violation as it is.
    #[track_caller]
    pub fn read(path: &Path) -> Self {
        let mut reader = Reader::new(File::open(path).expect("open the trace")).expect("a trace");
        let records: Vec<_> = std::iter::from_fn(|| reader.read().expect("a record")).collect();
        let (verdicts, checker) = mediate((Verdicts::default(), Checker::default()), records.iter());
        assert_eq!(checker.violations().first(), None, "before any fault was planted");
        Self { records, verdicts }
    }

    /// The calls of modelled syscalls that returned, in order.
    pub fn sites(&self) -> Vec<Site<'_>> {
        let operations = self.records.iter().enumerate().filter_map(|(index, record)| match record {
            Record::Operation(operation) => Some((index, operation)),
            _ => None,
        });
        let mut by_entry: Vec<_> = operations.clone().map(|(_, operation)| operation).collect();
        by_entry.sort_by_key(|operation| operation.call.entered);
        let mut overlapping = HashSet::new();
        let mut longest: Option<&Operation> = None;
        for operation in by_entry {
            if let Some(earlier) = longest.filter(|earlier| earlier.exited >= operation.call.entered) {
                overlapping.extend([earlier.seq, operation.seq]);
            }
            longest = longest.into_iter().chain([operation]).max_by_key(|operation| operation.exited);
        }
        let site = |(index, operation): (usize, &'_ Operation)| {
            let (verdict, _) =
                self.verdicts.0.get(&operation.seq).filter(|_| matches!(operation.ret, Return::Value(_)))?;
            Some((index, !matches!(verdict, Verdict::Undetermined(_)), !overlapping.contains(&operation.seq)))
        };
        operations
            .filter_map(|pair| {
                site(pair).map(|(index, judged, alone)| Site { operation: pair.1, judged, alone, index })
            })
            .collect()
    }

    /// The violations that follow from changing one call.
    pub fn plant(&self, site: &Site<'_>, change: impl FnOnce(&mut Operation)) -> Vec<Violation> {
        self.aftermath(site, change).violations
    }

    /// The same, with the excuse that the call got instead.
    pub fn aftermath(&self, site: &Site<'_>, change: impl FnOnce(&mut Operation)) -> Aftermath {
        let mut changed = site.operation.clone();
        change(&mut changed);
        let (before, after) = (&self.records[..site.index], &self.records[site.index + 1..]);
        let changed = Record::Operation(changed);
        let records = before.iter().chain([&changed]).chain(after.iter().take(AFTERMATH));
        let (verdicts, mut checker) = mediate((Verdicts::default(), Checker::default()), records);
        let suspect = verdicts.0.get(&site.operation.seq).and_then(|&(_, suspect)| suspect);
        Aftermath { violations: checker.take_violations(), suspect }
    }

    /// The violations that follow from changing any records.
    pub fn rewrite(&self, change: impl FnMut(&mut Record)) -> Vec<Violation> {
        let mut records = self.records.clone();
        records.iter_mut().for_each(change);
        mediate(Checker::default(), records.iter()).violations().to_vec()
    }
}

/// At most `most` of the items, evenly spread.
pub fn spread<T>(items: Vec<T>, most: usize) -> impl Iterator<Item = T> {
    // An odd step does not keep hitting the same call of a loop of two or four.
    let step = if items.len() <= most { 1 } else { items.len().div_ceil(most) | 1 };
    items.into_iter().step_by(step)
}
