//! Putting overlapping calls in an order that their entries and exits allow.

mod blindness;
mod contradiction;
mod doubts;
mod queue;
mod reach;
mod search;
mod settle;

pub(crate) use blindness::Blindness;
pub(crate) use doubts::Doubts;
pub(crate) use queue::{Happening, Item, Queue};
pub(crate) use reach::{Reach, changes_state};
pub(crate) use settle::Sequencer;
