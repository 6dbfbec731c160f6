//! Loads an Event-B model, and judges a trace of its events.
//!
//! The crates rossi and rossi-build parse and type-check a [`Specification`]. A [`Model`] is that, lowered to a small logic
//! and compiled to closures. An [`Animator`] holds the state, and gives each [`Occurrence`] of an event a [`Verdict`].
//! Nothing here knows of Linux or reads a file.
//!
//! ```
//! use kverdict_eventb::{Animator, Model, Occurrence, Part, Setup, Source, Specification, Verdict};
//!
//! let text = "context C sets USERS end
//!     machine M sees C variables Inside invariants @few Inside ⊆ USERS ∧ card(Inside) ≤ 1 events
//!         event INITIALISATION then @nobody Inside ≔ ∅ end
//!         event enter any user where @outside user ∉ Inside then @in Inside ≔ Inside ∪ {user} end
//!     end";
//! let files = vec![Source { path: "door.eventb".into(), text: text.into() }];
//! let model = Model::new(Specification::read(files, None)?, &Setup::default())?;
//! let (mut animator, _) = Animator::start(&model);
//! let mut enter = |user: &str| {
//!     let line = format!(r#"{{"event": "enter", "parameters": {{"user": "{user}"}}, "expected": true}}"#);
//!     let mut occurrence = Occurrence::default();
//!     animator.read(line.as_bytes(), &mut occurrence).map(|()| animator.judge(&occurrence))
//! };
//! assert_eq!(enter("ann")?, Verdict::Conforms);
//! assert_eq!(enter("ann")?, Verdict::Breaks(Part::Guard(0)));
//! assert_eq!(enter("bob")?, Verdict::Breaks(Part::Invariant(0)));
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```

mod action;
mod animator;
mod builder;
mod compile;
mod constants;
mod elements;
mod event;
mod guard;
mod invariant;
mod logic;
mod lower;
mod model;
mod notation;
mod occurrence;
mod plan;
mod pointwise;
mod residual;
mod solver;
mod source;
mod specification;
mod stop;
mod table;
mod value;
mod values_file;
mod world;

pub use action::Action;
pub use animator::{Animator, Breach, Part, Verdict};
pub use elements::{Carrier, Elements, FIRST_FOREIGN};
pub use event::{Event, Parameter};
pub use guard::{Guard, Role};
pub use invariant::Invariant;
pub use model::{Mirror, Model, Setup, Variable};
pub use occurrence::{Argument, Occurrence};
pub use residual::{Kept, Residual};
pub use source::{Site, Source};
pub use specification::{Declaration, Error, Signature, Specification};
pub use stop::{Flaw, Known, Stop};
pub use value::{Row, Type, Value};
pub use world::{Rows, World};
