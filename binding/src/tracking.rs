//! Which files, processes and descriptors a model's own variables are up to date about.
//!
//! They are if an event made them, and no call that has no event has changed them since.

use eventb::Model;
use model::events::Setup;
use model::{Cell, Entry, EventKind, Machine, Reason};
use rustc_hash::FxHashSet;

use crate::call::{Call, Effect};
use crate::identities::{
    Identities, descriptor_number, element, entity_of, file_number, numbered_descriptor,
};
use crate::links::{EventLink, Links, VariableLink};
use crate::vocabulary::Entity;

/// Kinds of change that a variable may be about.
#[derive(Clone, Copy, Default)]
pub(crate) struct Aspects {
    files: bool,
    descriptors: bool,
    caller: bool,
}

impl Aspects {
    fn of(effect: Effect) -> Self {
        Self {
            files: matches!(effect, Effect::Files | Effect::Creation),
            descriptors: matches!(
                effect,
                Effect::Descriptors | Effect::Creation | Effect::AllDescriptors | Effect::Program
            ),
            caller: matches!(effect, Effect::Caller | Effect::Program),
        }
    }

    fn or(self, other: Self) -> Self {
        Self {
            files: self.files | other.files,
            descriptors: self.descriptors | other.descriptors,
            caller: self.caller | other.caller,
        }
    }

    /// A variable is about what the calls of the events that assign it change. If it has no column for that, as a set of names
    /// or of descriptors' numbers has not, nothing tells which of its rows a call without an event has made wrong.
    pub fn link(model: &Model, links: &mut Links) {
        let unkeyed = |variable: usize| {
            let VariableLink::Tracked(columns) = &links.variables[variable] else { return Self::default() };
            let has = |entity| columns.iter().any(|column| column.1 == entity);
            let has_numbers =
                model.variables()[variable].ty.member().columns().contains(&eventb::Type::Integer);
            let assigns = |link: &EventLink| {
                model.events()[link.event].actions.iter().any(|it| it.variable == variable)
            };
            let kinds = EventKind::ALL
                .iter()
                .filter(|&&kind| kind != EventKind::Exit && links.events[kind as usize].iter().any(assigns));
            kinds.fold(Self::default(), |all, &kind| {
                let (own, is_creation) = (Self::of(Effect::of(kind)), Effect::of(kind) == Effect::Creation);
                all.or(Self {
                    files: own.files && !has(Entity::File) && !has(Entity::Descriptor),
                    descriptors: own.descriptors && !has(Entity::Descriptor) && (has_numbers || !is_creation),
                    // It may hold the program that a process runs.
                    caller: (own.caller && !has(Entity::Process))
                        || (kind == EventKind::Fork && has(Entity::File)),
                })
            })
        };
        let all = Vec::from_iter((0..links.variables.len()).map(unkeyed));
        let read = |reads: &dyn Fn(usize) -> bool| {
            (0..all.len()).filter(|&it| reads(it)).fold(Self::default(), |sum, it| sum.or(all[it]))
        };
        links.unkeyed = model.events().iter().map(|event| read(&|variable| event.reads(variable))).collect();
        links.unkeyed_in_invariants = read(&|variable| model.is_constrained(variable));
    }
}

#[derive(Default)]
pub(crate) struct Tracking {
    /// What calls without an event have changed.
    changed: Aspects,
    /// The model has variables that need it.
    pub is_on: bool,
    /// No variable but a mirror is up to date about anything.
    pub is_lost: Option<Reason>,
    followed: FxHashSet<i64>,
    missed: FxHashSet<i64>,
    /// The descriptors among `followed`, which are few.
    descriptors: FxHashSet<i64>,
}

impl Tracking {
    /// An event makes this entity.
    pub fn follow(&mut self, entity: Entity, number: i64) {
        let element = element(entity, number);
        if self.is_on
            && !self.missed.contains(&element)
            && self.followed.insert(element)
            && entity == Entity::Descriptor
        {
            self.descriptors.insert(number);
        }
    }

    fn miss(&mut self, entity: Entity, number: i64) {
        self.changed.files |= entity == Entity::File;
        self.changed.descriptors |= entity == Entity::Descriptor;
        self.changed.caller |= entity == Entity::Process;
        let element = element(entity, number);
        if self.followed.remove(&element) {
            self.missed.insert(element);
            if entity == Entity::Descriptor {
                self.descriptors.remove(&number);
            }
        }
    }

    /// The process may have closed any of its descriptors.
    pub fn miss_descriptors(&mut self, process: i64) {
        let own = self.descriptors.iter().copied().filter(|&number| numbered_descriptor(number).0 == process);
        Vec::from_iter(own).into_iter().for_each(|number| self.miss(Entity::Descriptor, number));
    }

    /// A call has had this effect, and the model no event for it.
    pub fn miss_call(&mut self, call: &Call, effect: Effect, machine: &Machine) {
        if !self.is_on {
            return;
        }
        self.changed = self.changed.or(Aspects::of(effect));
        if matches!(effect, Effect::Files | Effect::Creation) {
            call.file_numbers(machine).for_each(|number| self.miss(Entity::File, number));
        }
        if matches!(effect, Effect::Descriptors | Effect::Creation) {
            call.descriptor_numbers()
                .last()
                .into_iter()
                .for_each(|number| self.miss(Entity::Descriptor, number));
        }
        if matches!(effect, Effect::AllDescriptors | Effect::Program) {
            self.miss_descriptors(call.process);
        }
        if matches!(effect, Effect::Caller | Effect::Program) && !call.keeps_credentials {
            self.miss(Entity::Process, call.process);
        }
    }

    /// Takes a set-up event, by which the built-in model follows what it has no rules for.
    pub fn miss_setup(&mut self, setup: &Setup, machine: &Machine, identities: &Identities) {
        let files = match *setup {
            _ if !self.is_on => return,
            Setup::Forget(Cell::Entry(directory, name), _) => {
                [directory, machine.entry(directory, name).file()].into()
            }
            Setup::Forget(Cell::Listing(directory), _) => machine
                .entries(directory)
                .map(|(_, entry): (_, Entry)| entry.file())
                .chain([directory])
                .collect(),
            Setup::Forget(Cell::Parent(file) | Cell::Attributes(file), _)
            | Setup::ForgetAttributes(file, ..) => vec![file],
            Setup::ForgetFiles(reason) => return self.is_lost = Some(reason),
            Setup::LearnCredentials(thread, ref new)
                if machine.credentials(thread).is_ok_and(|old| new.as_deref() != Ok(old)) =>
            {
                return self.miss(Entity::Process, identities.process(thread));
            }
            Setup::Forget(Cell::Credentials(thread), _) => {
                return self.miss(Entity::Process, identities.process(thread));
            }
            Setup::AddDescriptor { proc, fd, .. } | Setup::FreeDescriptor(proc, fd) => {
                return self.miss(Entity::Descriptor, descriptor_number(identities.process(proc), fd));
            }
            Setup::Forget(Cell::Descriptor(table, _) | Cell::FreeDescriptors(table), _) => {
                let sharers = machine.tasks().filter(|(_, task)| task.table == table);
                return sharers.for_each(|(thread, _)| self.miss_descriptors(identities.process(thread)));
            }
            _ => return,
        };
        files
            .into_iter()
            .flat_map(|file| file_number(machine, file))
            .for_each(|number| self.miss(Entity::File, number));
    }

    /// Why variables about these things, with no column for them, may be out of date for a call.
    pub fn doubt_of_unkeyed(&self, about: Aspects, call: &Call, machine: &Machine) -> Option<Reason> {
        let changed = self.changed;
        if (about.files && changed.files)
            || (about.descriptors && changed.descriptors)
            || (about.caller && changed.caller)
        {
            return Some(Reason::NoEvent);
        }
        let is_older = |entity, number| !self.followed.contains(&element(entity, number));
        let has_older_file = about.files
            && call
                .file
                .is_some_and(|file| !file_number(machine, file).is_ok_and(|it| !is_older(Entity::File, it)));
        let has_older_descriptor =
            about.descriptors && call.descriptor_numbers().any(|it| is_older(Entity::Descriptor, it));
        (has_older_file || has_older_descriptor).then_some(Reason::UnknownState)
    }

    /// Why the rows about these elements may be out of date. An element that is not given could be any.
    pub fn doubt(&self, columns: impl Iterator<Item = (Entity, Option<i64>)> + Clone) -> Option<Reason> {
        // A descriptor tells its process, and a process has descriptors that it inherited.
        let has_descriptor = columns.clone().any(|(entity, _)| entity == Entity::Descriptor);
        let has_given_descriptor =
            columns.clone().any(|(entity, given)| entity == Entity::Descriptor && given.is_some());
        let mut given =
            columns.filter(|it| it.0 != Entity::Process || !has_descriptor).filter_map(|it| it.1).peekable();
        if given.peek().is_none() || has_descriptor != has_given_descriptor {
            return Some(Reason::UnknownState);
        }
        let stale =
            given.find(|element| entity_of(*element).is_some() && !self.followed.contains(element))?;
        Some(if self.missed.contains(&stale) { Reason::NoEvent } else { Reason::UnknownState })
    }
}
