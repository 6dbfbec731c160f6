//! Decides what to run next, and learns from what ran. It runs nothing itself.

use std::collections::VecDeque;
use std::sync::Arc;

use fastrand::Rng;
use rustc_hash::FxHashSet;
use trace::Case;
use workload::Program;

use super::corpus::{Corpus, weight};
use super::directory::Directory;
use super::findings::{Findings, Inquiry};
use super::signal::{Feature, Observation, Seen, Signal, obligations, priority};
use super::{Error, Origins, Settings, Statistics};
use crate::generate::{Generator, collide};
use crate::minimise::{Effort, Minimiser};

/// How many programs run before any of them is learnt from.
const BATCH: usize = 256;

/// The same while a finding is being minimised, which takes a batch for each step.
const BATCH_BESIDE_FINDINGS: usize = 8;

/// How many mutations a new input of weight 1 gets at once.
const SMASH: usize = 5;

/// In collide mode, one new program in this many also runs with concurrent calls.
const COLLIDE_PERIOD: u32 = 4;

/// The choice table is renewed whenever the corpus has grown by this many programs.
const LEARNING_PERIOD: usize = 100;

/// A program to run, and why.
pub(super) struct Task {
    pub program: Program,
    purpose: Purpose,
}

enum Purpose {
    /// It is in the corpus already, or a user's.
    Candidate,
    Generated,
    Mutated,
    Smash,
    Collide,
    Triage(Triage),
    Finding(Inquiry),
}

/// The work on a program whose last call showed new features.
struct Triage {
    features: Vec<Feature>,
    stage: TriageStage,
}

enum TriageStage {
    Rerun(Program),
    Minimise(Minimiser),
}

pub(super) struct Campaign {
    signal: Signal,
    collides: bool,
    generator: Generator,
    directory: Directory,
    rng: Rng,
    candidates: VecDeque<Program>,
    triage: VecDeque<Triage>,
    /// New inputs, with how many mutations each has yet to get. The newest is last.
    smash: Vec<(Arc<Program>, usize)>,
    corpus: Corpus,
    /// How many programs of the corpus the generator has learnt from.
    learnt: usize,
    seen: Seen,
    pub findings: Findings,
    turn: u64,
    origins: Origins,
    guards: usize,
    uncovered: FxHashSet<u64>,
}

impl Campaign {
    pub fn new(settings: Settings) -> Self {
        let uncovered = obligations();
        Self {
            signal: settings.signal,
            collides: settings.collide,
            generator: settings.generator,
            directory: settings.directory,
            rng: Rng::with_seed(settings.seed),
            candidates: settings.candidates.into(),
            triage: VecDeque::new(),
            smash: Vec::new(),
            corpus: Corpus::default(),
            learnt: 0,
            seen: Seen::default(),
            findings: Findings::default(),
            turn: 0,
            origins: Origins::default(),
            guards: uncovered.len(),
            uncovered,
        }
    }

    /// The work on findings, and up to `room` other programs. Queued work comes first.
    pub fn next_batch(&mut self, room: u64) -> Result<Vec<Task>, Error> {
        let mut batch = Vec::new();
        while let Some((program, inquiry)) = self.findings.next(&self.directory)? {
            batch.push(Task { program, purpose: Purpose::Finding(inquiry) });
        }
        let others = if batch.is_empty() { BATCH } else { BATCH_BESIDE_FINDINGS };
        let size = batch.len() + room.min(others as u64) as usize;
        while batch.len() < size {
            let Some(task) = self.queued()?.or_else(|| self.fresh()) else { continue };
            let is_new = matches!(task.purpose, Purpose::Generated | Purpose::Mutated | Purpose::Smash);
            if self.collides && is_new && batch.len() + 1 < size && self.rng.u32(..COLLIDE_PERIOD) == 0 {
                let concurrent = collide(&mut self.rng, &task.program).ok();
                batch.extend(concurrent.map(|program| Task { program, purpose: Purpose::Collide }));
            }
            batch.push(task);
        }
        batch.iter().for_each(|task| *count_of(&mut self.origins, &task.purpose) += 1);
        Ok(batch)
    }

    fn queued(&mut self) -> Result<Option<Task>, Error> {
        if let Some(program) = self.candidates.pop_front() {
            return Ok(Some(Task { program, purpose: Purpose::Candidate }));
        }
        while let Some(mut triage) = self.triage.pop_front() {
            let next = match &mut triage.stage {
                TriageStage::Rerun(program) => Some(program.clone()),
                TriageStage::Minimise(minimiser) => minimiser.candidate(),
            };
            if let Some(program) = next {
                return Ok(Some(Task { program, purpose: Purpose::Triage(triage) }));
            }
            if let TriageStage::Minimise(minimiser) = triage.stage {
                let (program, weight) = (Arc::new(minimiser.finish()), weight(&triage.features));
                self.directory.save_program(&program)?;
                self.smash.push((program.clone(), SMASH * weight));
                self.keep(program, weight);
            }
        }
        let Some((program, left)) = self.smash.pop() else { return Ok(None) };
        self.smash.extend((left > 1).then(|| (program.clone(), left - 1)));
        Ok(self.mutate(&program, Purpose::Smash))
    }

    fn fresh(&mut self) -> Option<Task> {
        // A weak signal keeps few programs, and so needs more new ones.
        let period = if self.signal == Signal::Model { 100 } else { 2 };
        self.turn += 1;
        match self.corpus.choose(&mut self.rng).filter(|_| !self.turn.is_multiple_of(period)).cloned() {
            Some(program) => self.mutate(&program, Purpose::Mutated),
            None => {
                Some(Task { program: self.generator.generate(&mut self.rng), purpose: Purpose::Generated })
            }
        }
    }

    fn mutate(&mut self, program: &Program, purpose: Purpose) -> Option<Task> {
        let other = self.corpus.choose(&mut self.rng)?;
        Some(Task { program: self.generator.mutate(&mut self.rng, program, other).ok()?, purpose })
    }

    fn keep(&mut self, program: Arc<Program>, weight: usize) {
        self.corpus.add(program, weight);
        if self.corpus.programs.len() >= self.learnt + LEARNING_PERIOD {
            self.generator.learn(self.corpus.programs[self.learnt..].iter().map(Arc::as_ref));
            self.learnt = self.corpus.programs.len();
        }
    }

    /// Learns from one task of a batch.
    pub fn absorb(&mut self, task: Task, observation: &Observation, case: &Case) -> Result<(), Error> {
        let Task { program, purpose } = task;
        if let Some(violation) = &observation.violation {
            self.findings.note(&program, violation, case, &self.directory)?;
        }
        match purpose {
            Purpose::Finding(inquiry) => {
                self.findings.advance(inquiry, &program, observation.violation.as_ref(), case)
            }
            Purpose::Triage(triage) => self.advance(triage, program, observation),
            Purpose::Candidate => {
                let new: Vec<_> = self.new_features(&program, observation, case).concat();
                self.keep(Arc::new(program), weight(&new));
            }
            Purpose::Generated | Purpose::Mutated | Purpose::Smash => {
                let new = self.new_features(&program, observation, case).into_iter().enumerate();
                for (last, features) in new.filter(|(_, features)| !features.is_empty()) {
                    let start = Program::new(program.calls()[..=last].to_vec());
                    self.triage
                        .extend(start.map(|start| Triage { features, stage: TriageStage::Rerun(start) }));
                }
            }
            // What a race does is not the program's to claim.
            Purpose::Collide => {}
        }
        Ok(())
    }

    fn new_features(
        &mut self,
        program: &Program,
        observation: &Observation,
        case: &Case,
    ) -> Vec<Vec<Feature>> {
        let calls = program.calls().iter().zip(&case.calls).zip(&observation.features);
        calls.map(|((call, ran), features)| self.seen.add(features, priority(call, ran.result))).collect()
    }

    fn advance(&mut self, mut triage: Triage, program: Program, observation: &Observation) {
        let is_shown =
            |feature: &Feature| observation.features.last().is_some_and(|last| last.contains(feature));
        match &mut triage.stage {
            TriageStage::Rerun(_) => {
                triage.features.retain(is_shown);
                triage.stage = TriageStage::Minimise(Minimiser::new(program, Effort::Calls));
            }
            TriageStage::Minimise(minimiser) if triage.features.iter().all(is_shown) => {
                minimiser.accept(program)
            }
            TriageStage::Minimise(minimiser) => minimiser.reject(),
        }
        // What is begun is finished first, so that the corpus grows from the start.
        if !triage.features.is_empty() {
            self.triage.push_front(triage);
        }
    }

    pub fn cover(&mut self, guards: &FxHashSet<u64>) {
        self.uncovered.retain(|guard| !guards.contains(guard));
    }

    pub fn runs(&self) -> u64 {
        self.origins.total()
    }

    pub fn statistics(&self, seconds: f64) -> Statistics {
        Statistics {
            seconds,
            runs: self.runs(),
            origins: self.origins,
            corpus: self.corpus.programs.len(),
            signal: self.seen.len(),
            guards_covered: self.guards - self.uncovered.len(),
            guards: self.guards,
            findings: self.findings.all.len(),
        }
    }

    pub fn finish(mut self) -> Result<Findings, Error> {
        self.findings.abandon(&self.directory)?;
        Ok(self.findings)
    }
}

fn count_of<'a>(origins: &'a mut Origins, purpose: &Purpose) -> &'a mut u64 {
    match purpose {
        Purpose::Candidate => &mut origins.candidate,
        Purpose::Generated => &mut origins.generated,
        Purpose::Mutated => &mut origins.mutated,
        Purpose::Smash => &mut origins.smash,
        Purpose::Collide => &mut origins.collide,
        Purpose::Triage(_) => &mut origins.triage,
        Purpose::Finding(_) => &mut origins.finding,
    }
}
