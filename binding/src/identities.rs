//! The elements that stand for real processes, files, strings, users, groups and descriptors.
//!
//! An element's number holds what it is and which, so that nothing has to be kept for the files that come and go.

use std::cell::RefCell;
use std::sync::Arc;

use mediator::Step;
use model::events::Setup;
use model::{CloneFlags, Fd, File, Known, Machine, Proc, Reason};
use rustc_hash::FxHashMap;
use support::escape::{Escaped, Quoted};

use crate::vocabulary::Entity;

/// The bits below those that say what an element is.
const PAYLOAD: u32 = 56;

/// The element for the entity with this number.
pub(crate) fn element(entity: Entity, number: i64) -> i64 {
    (entity as i64 + 1) << PAYLOAD | number & ((1 << PAYLOAD) - 1)
}

/// What an element stands for, unless it is the model's own.
pub(crate) fn entity_of(element: i64) -> Option<(Entity, i64)> {
    let entity = Entity::ALL.get(usize::try_from((element >> PAYLOAD) - 1).ok()?)?;
    Some((*entity, element & ((1 << PAYLOAD) - 1)))
}

/// A file's number among all that there have been. That of a file which the built-in model does not hold is not known.
pub(crate) fn file_number(machine: &Machine, file: File) -> Known<i64> {
    machine.opacity(file.known()?).map_or(Ok(new_file_number(machine, file)), Err)
}

/// The same, for a file that need not exist yet.
pub(crate) fn new_file_number(machine: &Machine, file: File) -> i64 {
    i64::from(machine.generation(file) & 0xff_ffff) << 32 | file.number() as i64
}

/// The file with such a number, unless it has been forgotten.
pub(crate) fn numbered_file(machine: &Machine, number: i64) -> Known<File> {
    let file = machine.file_numbered(number as u32 as usize);
    file.filter(|&file| new_file_number(machine, file) == number).ok_or(Reason::UnknownState)
}

pub(crate) fn descriptor_number(process: i64, fd: Fd) -> i64 {
    process << 32 | i64::from(fd.0 as u32)
}

pub(crate) fn numbered_descriptor(number: i64) -> (i64, Fd) {
    (number >> 32, Fd(number as i32))
}

#[derive(Default)]
struct Texts {
    numbers: FxHashMap<Arc<[u8]>, i64>,
    all: Vec<Arc<[u8]>>,
}

/// A process that has begun or ended.
#[derive(Clone, Copy)]
pub(crate) enum Turnover {
    /// It was there before, or the trace does not show its birth.
    Found(i64),
    Forked {
        parent: Proc,
        child: Proc,
        flags: CloneFlags,
    },
    /// This is its last thread.
    Ends(Proc),
}

/// Numbers the processes and strings of one trace.
#[derive(Default)]
pub(crate) struct Identities {
    of_thread: FxHashMap<Proc, i64>,
    /// For each process, the thread that made its last call, and how many it has.
    processes: FxHashMap<i64, (Proc, usize)>,
    count: i64,
    texts: RefCell<Texts>,
}

impl Identities {
    /// Follows the threads through a set-up event. The caller completes a fork with [`add`](Self::add), and an end with
    /// [`remove`](Self::remove).
    pub fn follow(&mut self, setup: &Setup, machine: &Machine) -> Option<Turnover> {
        let thread = machine.next_proc();
        match *setup {
            Setup::AddTask { sibling: Some(sibling), .. } => self.add(thread, self.process(sibling)),
            Setup::Spawn { parent, flags } if flags.contains(CloneFlags::THREAD) => {
                self.add(thread, self.process(parent))
            }
            Setup::AddTask { .. } => {
                self.add(thread, self.next_process());
                return Some(Turnover::Found(self.count));
            }
            Setup::Spawn { parent, flags } => return Some(Turnover::Forked { parent, child: thread, flags }),
            Setup::EndTask(thread) if self.processes.get(&self.process(thread))?.1 == 1 => {
                return Some(Turnover::Ends(thread));
            }
            Setup::EndTask(thread) => self.remove(thread),
            _ => {}
        }
        None
    }

    pub fn next_process(&self) -> i64 {
        self.count + 1
    }

    pub fn add(&mut self, thread: Proc, process: i64) {
        self.count = self.count.max(process);
        self.of_thread.insert(thread, process);
        self.processes.entry(process).or_insert((thread, 0)).1 += 1;
    }

    pub fn remove(&mut self, thread: Proc) {
        let Some(process) = self.of_thread.remove(&thread) else { return };
        let Some((speaker, count)) = self.processes.remove(&process).filter(|(_, count)| *count > 1) else {
            return;
        };
        let other = || self.of_thread.iter().find(|&(_, &own)| own == process).map(|(&other, _)| other);
        let speaker = if speaker == thread { other() } else { Some(speaker) };
        self.processes.extend(speaker.map(|speaker| (process, (speaker, count - 1))));
    }

    /// Makes a thread the one whose state counts as that of a process.
    pub fn let_speak(&mut self, thread: Proc, process: i64) {
        self.processes.entry(process).and_modify(|state| state.0 = thread);
    }

    pub fn process(&self, thread: Proc) -> i64 {
        self.of_thread.get(&thread).copied().unwrap_or(0)
    }

    /// A thread of a process that has not ended.
    pub fn thread(&self, process: i64) -> Option<Proc> {
        self.processes.get(&process).map(|state| state.0)
    }

    pub fn processes(&self) -> impl Iterator<Item = i64> {
        self.processes.keys().copied()
    }

    pub fn text_number(&self, text: &[u8]) -> i64 {
        let Texts { numbers, all } = &mut *self.texts.borrow_mut();
        numbers.get(text).copied().unwrap_or_else(|| {
            let (number, text) = (all.len() as i64, Arc::<[u8]>::from(text));
            all.push(text.clone());
            numbers.insert(text, number);
            number
        })
    }

    pub fn text(&self, number: i64) -> Arc<[u8]> {
        self.texts.borrow().all.get(number as usize).cloned().unwrap_or_default()
    }

    /// An entity for people to read, escaped.
    pub fn name(&self, step: &Step<'_>, entity: Entity, number: i64) -> String {
        match entity {
            Entity::Process => format!("proc{number}"),
            Entity::File => {
                let path = numbered_file(step.machine, number)
                    .ok()
                    .and_then(|file| step.entities.path(step.machine, file));
                path.map_or_else(|| format!("file{number}"), |path| Escaped(path).to_string())
            }
            Entity::Text => Quoted(&*self.text(number)).to_string(),
            Entity::User => format!("user {number}"),
            Entity::Group => format!("group {number}"),
            Entity::Descriptor => {
                let (process, fd) = numbered_descriptor(number);
                format!("fd {} of proc{process}", fd.0)
            }
        }
    }
}
