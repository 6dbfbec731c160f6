//! Decides what to run next, and learns from what ran. It runs nothing itself.

use std::collections::VecDeque;
use std::sync::Arc;
use std::time::Instant;

use fastrand::Rng;

use trace::Case;
use workload::Program;

use super::corpus::Corpus;
use super::directory::Directory;
use super::findings::{Findings, Inquiry};
use super::flows::Leads;
use super::goals::Goals;
use super::queue::{Advance, Input, Queue, Triage, Work};
use super::signal::{Feature, Observation, Seen, Signal, priority};
use super::{Error, Origins, Settings, Statistics};
use crate::generate::{Area, Generator, collide, has_room_for_tail};

/// How many programs run together, before the campaign learns from any of them.
const BATCH: usize = 256;

/// The first batch is smaller, and each next is a quarter of all before it. An early fault so shows early.
const FIRST_BATCH: usize = 8;

/// How many other programs join a batch while a finding is being minimised. Each step of that takes one
/// batch, so the batches are kept small.
const BATCH_BESIDE_FINDINGS: usize = 8;

/// How many mutations a new input gets at once (syzkaller calls this *smashing*), if it has come near a goal
/// and if it has not.
const SMASH_NEAR: usize = 40;
const SMASH: usize = 5;

/// Queued work gets one program in this many.
const QUEUE_PERIOD: u64 = 2;

/// In collide mode, one program in this many also runs with concurrent calls.
const COLLIDE_PERIOD: u32 = 4;

/// The choice table is renewed whenever the corpus has grown by this many programs.
const LEARNING_PERIOD: usize = 100;

/// A program to run, and why.
pub(super) struct Task {
    pub program: Program,
    purpose: Purpose,
    /// The areas whose sessions it was given for the sake of new flows.
    areas: Vec<Area>,
}

impl Task {
    fn new(program: Program, purpose: Purpose) -> Self {
        Self { program, purpose, areas: Vec::new() }
    }
}

enum Purpose {
    /// The user gave it.
    Seed,
    /// It was loaded from the corpus directory.
    Candidate,
    Generated,
    Mutated,
    Smash,
    Collide,
    Triage(Triage),
    Finding(Inquiry),
}

pub(super) struct Campaign {
    signal: Signal,
    collides: bool,
    generator: Generator,
    directory: Directory,
    rng: Rng,
    candidates: VecDeque<Task>,
    /// The queued work on inputs that have come near a [goal](Goals). It runs before the work in `far`.
    near: Queue,
    far: Queue,
    corpus: Corpus,
    /// How many programs of the corpus the generator has learnt from.
    learnt: usize,
    seen: Seen,
    leads: Leads,
    pub findings: Findings,
    /// How many programs have been chosen, and how many of them were not queued.
    slot: u64,
    turn: u64,
    origins: Origins,
    pub goals: Goals,
}

impl Campaign {
    pub fn new(settings: Settings) -> Self {
        let seeds = settings.seeds.into_iter().map(|program| Task::new(program, Purpose::Seed));
        let saved = settings.candidates.into_iter().map(|program| Task::new(program, Purpose::Candidate));
        Self {
            signal: settings.signal,
            collides: settings.collide,
            generator: settings.generator,
            directory: settings.directory,
            rng: Rng::with_seed(settings.seed),
            candidates: seeds.chain(saved).collect(),
            near: Queue::default(),
            far: Queue::default(),
            corpus: Corpus::default(),
            learnt: 0,
            seen: Seen::default(),
            leads: Leads::default(),
            findings: Findings::default(),
            slot: 0,
            turn: 0,
            origins: Origins::default(),
            goals: Goals::of(&settings.model.unwrap_or_else(model::Outline::built_in)),
        }
    }

    /// The next programs to run: those that open findings need, and up to `room` others. Among the others,
    /// candidates come first, and queued work takes turns with new programs.
    pub fn next_batch(&mut self, room: u64) -> Result<Vec<Task>, Error> {
        let mut batch = Vec::new();
        while let Some((program, inquiry)) = self.findings.next(&self.directory)? {
            batch.push(Task::new(program, Purpose::Finding(inquiry)));
        }
        let others = if batch.is_empty() {
            (self.runs() as usize / 4).clamp(FIRST_BATCH, BATCH)
        } else {
            BATCH_BESIDE_FINDINGS
        };
        let size = batch.len() + room.min(others as u64) as usize;
        while batch.len() < size {
            let Some(task) = self.queued().or_else(|| self.fresh()) else { continue };
            let is_new = !matches!(task.purpose, Purpose::Seed | Purpose::Candidate);
            if self.collides && is_new && batch.len() + 1 < size && self.rng.u32(..COLLIDE_PERIOD) == 0 {
                let concurrent = collide(&mut self.rng, &task.program).ok();
                batch.extend(concurrent.map(|program| Task::new(program, Purpose::Collide)));
            }
            batch.push(task);
        }
        batch.iter().for_each(|task| *count_of(&mut self.origins, &task.purpose) += 1);
        Ok(batch)
    }

    fn queued(&mut self) -> Option<Task> {
        if let Some(task) = self.candidates.pop_front() {
            return Some(task);
        }
        // Early on, nearly every program shows something new. Triage would then leave no time to look for faults.
        self.slot += 1;
        if !self.slot.is_multiple_of(QUEUE_PERIOD) {
            return None;
        }
        match self.near.next().or_else(|| self.far.next())? {
            Work::Smash(input) => self.mutate(&input, Purpose::Smash),
            Work::Triage(triage) => {
                let (program, areas) = self.with_tail(&triage.program, &triage.features);
                Some(Task { program, purpose: Purpose::Triage(triage), areas })
            }
        }
    }

    fn fresh(&mut self) -> Option<Task> {
        // One in `period` of these programs is generated anew, and the others are mutations. The corpus
        // holds only short programs that reach a guard, and seldom one that reads back what it wrote.
        let period = match self.signal {
            Signal::Model | Signal::Errno => 2,
            Signal::None => 1,
        };
        self.turn += 1;
        match self.corpus.choose(&mut self.rng).filter(|_| !self.turn.is_multiple_of(period)).cloned() {
            Some(input) => self.mutate(&input, Purpose::Mutated),
            None => {
                let areas = self.areas();
                let program = self.generator.generate_with(&mut self.rng, &areas);
                Some(Task { program, purpose: Purpose::Generated, areas })
            }
        }
    }

    fn mutate(&mut self, input: &Input, purpose: Purpose) -> Option<Task> {
        let other = self.corpus.choose(&mut self.rng)?;
        let mutated = self.generator.mutate(&mut self.rng, &input.program, &other.program).ok()?;
        let (program, areas) = self.with_tail(&mutated, &input.features);
        Some(Task { program, purpose, areas })
    }

    fn areas(&mut self) -> Vec<Area> {
        if self.signal == Signal::Model { self.leads.choose(&mut self.rng) } else { Vec::new() }
    }

    /// Appends sessions, or else new calls that are aimed at a goal, to a program. Much of a run's cost is its set-up, and later calls
    /// cannot change what earlier ones did. So even a run for triage is used to try more calls in the state
    /// that it has built.
    fn with_tail(&mut self, program: &Program, features: &[Feature]) -> (Program, Vec<Area>) {
        if !has_room_for_tail(program) {
            return (program.clone(), Vec::new());
        }
        let areas = self.areas();
        let longer = if areas.is_empty() {
            let aim = self.goals.aim(&mut self.rng, features);
            self.generator.continue_with(&mut self.rng, program, aim)
        } else {
            self.generator.add_sessions(&mut self.rng, program, &areas)
        };
        (longer.unwrap_or_else(|_| program.clone()), areas)
    }

    fn keep(&mut self, input: Arc<Input>) {
        self.corpus.add(input);
        if self.corpus.inputs.len() >= self.learnt + LEARNING_PERIOD {
            self.generator.learn(self.corpus.inputs[self.learnt..].iter().map(|input| &input.program));
            self.learnt = self.corpus.inputs.len();
        }
    }

    /// Learns from one task of a batch.
    pub fn absorb(&mut self, task: Task, observation: &Observation, case: &Case) -> Result<(), Error> {
        let Task { program, purpose, areas } = task;
        if !matches!(purpose, Purpose::Collide) {
            self.leads.note(&areas, &observation.flows);
        }
        if let Some(violation) = &observation.violation {
            self.findings.note(&program, violation, case, &self.directory)?;
        }
        match purpose {
            Purpose::Finding(inquiry) => {
                self.findings.advance(inquiry, &program, observation.violation.as_ref(), case)
            }
            Purpose::Seed | Purpose::Candidate => {
                let features = self.new_features(&program, observation, case).concat();
                let input = Arc::new(Input { program, features });
                if matches!(purpose, Purpose::Seed) && self.signal != Signal::None {
                    self.directory.save_program(&input.program)?;
                    self.near.smash(input.clone(), SMASH_NEAR);
                }
                self.keep(input);
            }
            Purpose::Triage(triage) => {
                self.advance(triage, observation, case)?;
                self.queue_what_is_new(&program, observation, case);
            }
            Purpose::Generated | Purpose::Mutated | Purpose::Smash => {
                self.queue_what_is_new(&program, observation, case)
            }
            // What concurrent calls show depends on timing, so it earns the program no place in the corpus.
            Purpose::Collide => {}
        }
        Ok(())
    }

    fn queue_what_is_new(&mut self, program: &Program, observation: &Observation, case: &Case) {
        let new = self.new_features(program, observation, case).into_iter().enumerate();
        for (last, features) in new.filter(|(_, features)| !features.is_empty()) {
            if let Ok(start) = Program::new(program.calls()[..=last].to_vec()) {
                self.queue_for(&features).triage(Triage::new(start, features, case));
            }
        }
    }

    fn queue_for(&mut self, features: &[Feature]) -> &mut Queue {
        if self.goals.is_any_near(features) { &mut self.near } else { &mut self.far }
    }

    /// Notes the features of a run, and returns the new ones for each call.
    fn new_features(
        &mut self,
        program: &Program,
        observation: &Observation,
        case: &Case,
    ) -> Vec<Vec<Feature>> {
        let calls = program.calls().iter().zip(&case.calls).zip(&observation.features);
        let new = calls.map(|((call, ran), features)| {
            let new = self.seen.add(features, priority(call, ran.result));
            if !new.is_empty() {
                self.goals.note(&call.signature, features);
            }
            new
        });
        new.collect()
    }

    fn advance(&mut self, triage: Triage, observation: &Observation, case: &Case) -> Result<(), Error> {
        match triage.advance(observation, case) {
            Advance::Flaky => {}
            Advance::Next(triage) => self.queue_for(&triage.features).triage(triage),
            Advance::Done(input) => {
                self.directory.save_program(&input.program)?;
                let input = Arc::new(input);
                if self.goals.is_any_near(&input.features) {
                    self.near.smash(input.clone(), SMASH_NEAR);
                } else {
                    self.far.smash(input.clone(), SMASH);
                }
                self.keep(input);
            }
        }
        Ok(())
    }

    pub fn runs(&self) -> u64 {
        self.origins.total()
    }

    pub fn statistics(&self, started: Instant) -> Statistics {
        Statistics {
            seconds: started.elapsed().as_secs_f64(),
            runs: self.runs(),
            origins: self.origins,
            corpus: self.corpus.inputs.len(),
            signal: self.seen.len(),
            guards_covered: self.goals.reached(),
            guards: self.goals.total(),
            findings: self.findings.all.len(),
            first_finding: self.findings.first_seen.map(|time| (time - started).as_secs_f64()),
        }
    }

    pub fn finish(mut self) -> Result<Findings, Error> {
        self.findings.abandon(&self.directory)?;
        Ok(self.findings)
    }
}

fn count_of<'a>(origins: &'a mut Origins, purpose: &Purpose) -> &'a mut u64 {
    match purpose {
        Purpose::Seed | Purpose::Candidate => &mut origins.candidate,
        Purpose::Generated => &mut origins.generated,
        Purpose::Mutated => &mut origins.mutated,
        Purpose::Smash => &mut origins.smash,
        Purpose::Collide => &mut origins.collide,
        Purpose::Triage(_) => &mut origins.triage,
        Purpose::Finding(_) => &mut origins.finding,
    }
}
