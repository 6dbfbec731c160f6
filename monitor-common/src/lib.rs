//! What the probes and their loader share: records and the table of calls.
//!
//! ```
//! use kverdict_monitor_common::calls::{Effect, Kind, Syscall};
//!
//! let row = Syscall::OPENAT.row().unwrap();
//! assert_eq!((row.name, row.effect), ("openat", Effect::Modelled));
//! assert_eq!((row.params[1].name, row.params[1].kind), ("pathname", Kind::Path));
//! ```
#![no_std]

#[cfg(not(target_arch = "bpf"))]
pub mod calls;
pub mod wire;
