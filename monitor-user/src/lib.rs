//! Loads the probes, drains their records and reads the live environment.
//!
//! ```no_run
//! use kverdict_monitor_user::{Monitor, Options};
//!
//! let held = Monitor::load(&Options::default())?.launch(&["ls".into()], None)?;
//! let mut session = held.release()?;
//! while let Some(batch) = session.next_batch()? {
//!     batch.for_each(|record| println!("{record:?}"));
//! }
//! # Ok::<(), kverdict_monitor_user::Error>(())
//! ```

pub mod adoption;
mod backlog;
mod bpf;
mod btf;
mod child;
mod decode;
mod drain;
pub mod environment;
mod error;
mod interrupt_record;
mod interrupts;
mod kernel;
mod loader;
mod monitor;
mod options;
mod probes;
mod readers;
mod rings;
mod session;
mod shape;
mod signals;
mod target;

pub use decode::{Chunks, Payload};
pub use error::Error;
pub use interrupt_record::{HandlerKind, InterruptRecord};
pub use interrupts::InterruptMonitor;
pub use monitor::{Held, Monitor};
pub use options::{Filter, Options, Selection, User, Watched};
pub use session::{Batch, Rest, Session, Stopper};
pub use target::Target;
