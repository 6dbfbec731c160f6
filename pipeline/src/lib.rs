//! Connects a source of records, live or saved, to the mediator and its consumers. `record` runs the mediator
//! just as `check` does, because the mediator's questions decide which facts a trace must store.
//!
//! ```no_run
//! use kverdict_pipeline::{Invariants, SavedTrace, judge_saved};
//! use mediator::Checker;
//!
//! let mut checker = Checker::default();
//! judge_saved(SavedTrace::open("build.kvt".as_ref())?, &mut checker, Invariants::Trusted)?;
//! println!("{} violations", checker.summary().violations);
//! # Ok::<(), kverdict_pipeline::Error>(())
//! ```

mod batches;
mod bytes;
mod cases;
mod closing_scans;
mod error;
mod handover;
mod joining;
mod journal;
mod judge_live;
mod judge_saved;
mod live;
mod remount;
mod ruling;
mod run;
mod saved;
mod store;

pub use batches::{Batches, Closing, Opening, Paused};
pub use closing_scans::ClosingScans;
pub use error::Error;
pub use judge_live::{LiveRun, judge_live};
pub use judge_saved::judge_saved;
pub use live::{Observer, Target, follow};
pub use remount::{Remount, RemountError};
pub use ruling::{RuledGuard, Ruling};
pub use run::{Consumer, Invariants, Mishap, Run};
pub use saved::SavedTrace;
pub use store::{Files, Store, Window};

#[cfg(doctest)]
#[doc = include_str!("../../docs/guide/consumers.md")]
struct Manual;
