//! Turns a trace into the *model trace*: the sequence of the model's events, each with its verdict. The
//! mediator orders overlapping calls, maps real tasks, inodes and names to the model's entities, asks an
//! [`Environment`](trace::Environment) about files that it has not seen, and applies each event to the
//! model's state, the `Machine`. Consumers read the model trace and cannot change that state.
//!
//! ```
//! use kverdict_mediator::{Checker, Mediator};
//! use trace::{Environment, Initial, Record};
//!
//! fn judged_share(initial: &Initial, records: &[Record], facts: impl Environment) -> f64 {
//!     let mut mediator = Mediator::new(Checker::default(), facts, initial);
//!     records.iter().for_each(|record| mediator.push(record));
//!     let summary = mediator.finish().0.summary();
//!     summary.all.judged as f64 / summary.all.calls as f64
//! }
//! ```

mod activity;
mod checker;
mod consumer;
mod emitter;
mod entities;
mod forecast;
mod ledger;
mod mediator;
mod order;
mod settle;
mod translator;
mod writes;

pub use checker::{
    Blame, BytesRead, BytesReadBack, Checker, Instances, KNOWN_FAULTS, KnownFault, MOST_VIOLATIONS, Shares,
    StateLine, Summary, SuspectKind, Tally, Violation, call_in_words, is_disconnection,
};
pub use consumer::{CallPlace, Judgement, ModelTraceConsumer, Notice, Step, StepEvent, Suspect};
pub use emitter::{Contradiction, Judged};
pub use entities::Entities;
pub use entities::filesystems::{features_of, offer_of, support_of};
pub use mediator::{Bequest, Mediator};
pub use translator::{CallContext, Overlap, PathAt, Target, TimesRequest, TraceTranslator};
