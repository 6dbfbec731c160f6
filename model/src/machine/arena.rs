//! A set of entities whose changes can be undone.

use std::convert::Infallible;
use std::marker::PhantomData;
use std::ops::Index;

use crate::entity::Entity;

/// What undoes a change to a part of a large value, of which the log need then keep no copy.
pub(super) trait Patch<T> {
    fn undo(self, value: &mut T);
}

impl<T> Patch<T> for Infallible {
    fn undo(self, _: &mut T) {}
}

#[derive(Clone, Debug)]
enum Undo<T, P> {
    Added,
    /// What the slot held.
    Slot(T),
    Patch(P),
}

#[derive(Clone, Debug)]
pub(super) struct Arena<E, T, P = Infallible> {
    /// A free slot holds a copy of the first, or what an undone trial left there. Reading an entity is the commonest thing
    /// that the model does, so only builds with debug assertions check that it lives.
    slots: Vec<T>,
    lives: Vec<bool>,
    free: Vec<u32>,
    /// How often each slot has been freed. Those past the end never were.
    generations: Vec<u32>,
    /// What undoes each change of a slot, oldest first.
    undo: Vec<(u32, Undo<T, P>)>,
    /// Whether changes are logged for undoing. Undoing restores the order of allocation too, so that doing
    /// the same again gives the same entities.
    pub(super) undoable: bool,
    entity: PhantomData<E>,
}

impl<E: Entity, T: Clone, P: Patch<T>> Arena<E, T, P> {
    pub(super) fn new(first: impl IntoIterator<Item = T>) -> Self {
        let slots = Vec::from_iter(first);
        Self {
            lives: vec![true; slots.len()],
            slots,
            free: Vec::new(),
            generations: Vec::new(),
            undo: Vec::new(),
            undoable: false,
            entity: PhantomData,
        }
    }

    /// The entity that `add` gives next.
    pub(super) fn next(&self) -> E {
        E::from_index(self.free.last().map_or(self.slots.len(), |&index| index as usize))
    }

    #[inline]
    pub(super) fn add(&mut self, value: T) -> E {
        let entity = self.next();
        match self.free.pop() {
            Some(index) => (self.slots[index as usize], self.lives[index as usize]) = (value, true),
            None => {
                self.slots.push(value);
                self.lives.push(true);
            }
        }
        if self.undoable {
            self.undo.push((entity.index() as u32, Undo::Added));
        }
        entity
    }

    #[inline]
    pub(super) fn change(&mut self, entity: E) -> &mut T {
        debug_assert!(self.contains(entity));
        let slot = &mut self.slots[entity.index()];
        if self.undoable {
            self.undo.push((entity.index() as u32, Undo::Slot(slot.clone())));
        }
        slot
    }

    /// For a change to how a value is stored, which needs no undoing.
    pub(super) fn reshape(&mut self, entity: E) -> &mut T {
        &mut self.slots[entity.index()]
    }

    /// Makes a change that returns what undoes it.
    #[inline]
    pub(super) fn patch(&mut self, entity: E, change: impl FnOnce(&mut T) -> P) {
        debug_assert!(self.contains(entity));
        let patch = change(&mut self.slots[entity.index()]);
        if self.undoable {
            self.undo.push((entity.index() as u32, Undo::Patch(patch)));
        }
    }

    pub(super) fn contains(&self, entity: E) -> bool {
        self.lives.get(entity.index()) == Some(&true)
    }

    pub(super) fn iter(&self) -> impl Iterator<Item = (E, &T)> {
        let live = self.lives.iter().enumerate().filter(|(_, lives)| **lives);
        live.map(|(index, _)| (E::from_index(index), &self.slots[index]))
    }

    pub(super) fn len(&self) -> usize {
        self.slots.len() - self.free.len()
    }

    /// A flag for each entity, all clear.
    pub(super) fn flags(&self) -> Vec<bool> {
        vec![false; self.slots.len()]
    }

    /// Drops the entities whose flag is clear. This cannot be undone.
    pub(super) fn retain(&mut self, keep: &[bool]) {
        self.generations.resize(self.slots.len(), 0);
        for (index, lives) in self.lives.iter_mut().enumerate().rev() {
            if !keep[index] && std::mem::take(lives) {
                self.slots[index] = self.slots[0].clone();
                self.free.push(index as u32);
                self.generations[index] = self.generations[index].wrapping_add(1);
            }
        }
    }

    /// How many entities have had this one's number before it.
    pub(super) fn generation(&self, entity: E) -> u32 {
        self.generations.get(entity.index()).copied().unwrap_or(0)
    }

    pub(super) fn changes(&self) -> u32 {
        self.undo.len() as u32
    }

    pub(super) fn undo_to(&mut self, changes: u32) {
        for (index, undo) in self.undo.drain(changes as usize..).rev() {
            let slot = &mut self.slots[index as usize];
            match undo {
                Undo::Added => {
                    self.lives[index as usize] = false;
                    self.free.push(index);
                }
                Undo::Slot(before) => *slot = before,
                Undo::Patch(patch) => patch.undo(slot),
            }
        }
    }
}

impl<E: Entity, T, P> Index<E> for Arena<E, T, P> {
    type Output = T;

    #[inline]
    fn index(&self, entity: E) -> &T {
        debug_assert!(self.lives[entity.index()]);
        &self.slots[entity.index()]
    }
}
