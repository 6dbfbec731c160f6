//! The events `fork` and `exit`, which take place when a process begins and ends, and not when a call returns.

use mediator::{Judgement, Step};
use model::events::Setup;
use model::{CloneFlags, Event, EventKind, Outcome, Proc};

use super::{Judge, Pending, Standing};
use crate::call::{Call, Effect};
use crate::identities::{Turnover, element, file_number};
use crate::referents::Referent;
use crate::violation::Subject;
use crate::vocabulary::Entity;

impl Judge {
    /// Ties the constants to the users, groups and strings that they stand for.
    pub(super) fn alias_constants(&mut self) {
        for (referent, constant) in &self.referee.binding.links.referents {
            let real = match referent {
                &Referent::Numbered(entity, number) => element(entity, number),
                Referent::Text(text) => element(Entity::Text, self.backdrop.identities.text_number(text)),
                Referent::RootDirectory | Referent::FirstProcess | Referent::Nothing => continue,
            };
            self.backdrop.aliases.push((real, *constant));
        }
    }

    /// The same for the first process and its root directory, which the initial state of the model describes.
    fn alias_origins(&mut self, root: Option<i64>) {
        for (referent, constant) in &self.referee.binding.links.referents {
            let (entity, number) = match (referent, root) {
                (Referent::RootDirectory, Some(root)) => (Entity::File, root),
                (Referent::FirstProcess, _) => (Entity::Process, 1),
                _ => continue,
            };
            self.backdrop.aliases.push((element(entity, number), *constant));
            self.backdrop.tracking.follow(entity, number);
        }
    }

    pub(super) fn set_up(&mut self, step: &Step<'_>, setup: &Setup) {
        self.backdrop.tracking.miss_setup(setup, step.machine, &self.backdrop.identities);
        match (self.backdrop.identities.follow(setup, step.machine), setup) {
            (Some(Turnover::Found(1)), Setup::AddTask { context, .. }) => {
                self.alias_origins(file_number(step.machine, context.root.file).ok());
            }
            (Some(Turnover::Forked { parent, child, flags }), _) => {
                let call = Call::fork(parent, flags, &self.backdrop.identities);
                let process = self.backdrop.identities.next_process();
                let mut pending = self.begin_turnover(step, EventKind::Fork, call);
                // The child is not there yet. It will be a copy of its parent.
                self.backdrop.identities.add(child, process);
                self.backdrop.identities.let_speak(parent, process);
                self.complete(step, &mut pending);
                self.backdrop.identities.let_speak(child, process);
                self.forks.insert(parent, (pending, self.referee.sample.clone()));
            }
            (Some(Turnover::Ends(thread)), _) => {
                let call = Call::by(thread, &self.backdrop.identities);
                // The parent's call will never return.
                if let Some((pending, sample)) = self.forks.remove(&thread) {
                    self.referee.sample = sample;
                    self.settle(step, pending);
                }
                if !self.exiting.remove(&call.process) && self.standing == Standing::Counts {
                    self.standing = Standing::Follows;
                }
                let mut pending = self.begin_turnover(step, EventKind::Exit, call);
                if pending.event.is_none() {
                    self.backdrop.tracking.miss_call(&pending.call, Effect::Program, step.machine);
                }
                self.backdrop.identities.remove(thread);
                self.complete(step, &mut pending);
                self.settle(step, pending);
            }
            _ => {}
        }
    }

    fn begin_turnover(&mut self, step: &Step<'_>, kind: EventKind, call: Call) -> Pending {
        self.backdrop.identities.let_speak(call.thread, call.process);
        let subject = Subject { op: kind.name(), event: Err(kind.name()), outcome: Outcome::Succeeded };
        self.begin(step, call, subject, &self.referee.binding.links.events[kind as usize], Effect::Program)
    }

    /// Deals with a call that has made a task or is ending one. Says whether it was one.
    pub(super) fn takes_turnover(
        &mut self,
        step: &Step<'_>,
        judgement: &Judgement<'_>,
        thread: Proc,
    ) -> bool {
        let kind = judgement.event.kind();
        let is_thread = matches!(judgement.event, Event::Fork(fork) if fork.flags.is_some_and(|it| it.contains(CloneFlags::THREAD)));
        if is_thread || self.referee.binding.links.events[kind as usize].is_empty() {
            self.count_without_event(kind);
        }
        if kind == EventKind::Exit && self.standing == Standing::Counts {
            self.exiting.insert(self.backdrop.identities.process(thread));
        }
        if let Some((mut pending, sample)) = self.forks.remove(&thread) {
            let row = judgement.call.and_then(|(operation, _)| operation.call.syscall.row());
            pending.finding.subject.op = row.map_or(kind.name(), |row| row.name);
            self.referee.sample = sample;
            self.settle(step, pending);
        }
        is_thread
            || self.referee.binding.links.events[kind as usize].is_empty()
            || judgement.outcome.errno().is_none()
    }
}
