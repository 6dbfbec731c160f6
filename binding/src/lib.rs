//! Judges by a user's own Event-B model, in place of the built-in one.
//!
//! A [`Binding`] is the model, with what ties its names to Linux. A [`Referee`] judges events that are given as such. A
//! [`Judge`] makes them of the built-in mediator's steps, and lets variables mirror the built-in state. [`Operations`] writes
//! those steps for a mediator of the user's own.
//!
//! ```
//! use eventb::Source;
//! use kverdict_binding::{Binding, Feed, Options, Referee};
//!
//! let text = "machine M events event take any n where @small n < 10 end end";
//! let files = vec![Source { path: "m.eventb".into(), text: text.into() }];
//! let binding = Binding::load(files, &Options { feed: Feed::Events, ..Options::default() })?;
//! let mut referee = Referee::new(binding, false);
//! let violations = referee.judge_line(br#"{"event": "take", "parameters": {"n": 12}, "expected": true}"#, "trace", 1)?;
//! assert_eq!(violations[0].guard, "small");
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```

mod binding;
mod bits;
mod call;
mod coverage;
mod file;
mod forms;
mod identities;
mod judge;
mod links;
mod mirrors;
mod operations;
mod referee;
mod referents;
mod scene;
mod tallies;
mod tracking;
mod violation;
mod vocabulary;

pub use binding::{Binding, Feed, Options};
pub use judge::{Judge, Standing};
pub use operations::Operations;
pub use referee::Referee;
pub use tallies::Tallies;
pub use vocabulary::write_markdown;
