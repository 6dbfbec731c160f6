//! Which files, processes and descriptors a model's own variables are up to date about.
//!
//! They are if an event made them, and no call that has no event has changed them since.

use model::events::Setup;
use model::{Cell, Entry, Machine, Reason};
use rustc_hash::FxHashSet;

use crate::call::{Call, Effect};
use crate::identities::{
    Identities, descriptor_number, element, entity_of, file_number, numbered_descriptor,
};
use crate::vocabulary::Entity;

#[derive(Default)]
pub(crate) struct Tracking {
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
        if matches!(effect, Effect::Caller | Effect::Program) {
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
