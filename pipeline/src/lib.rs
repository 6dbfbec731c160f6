//! Joins a source of records, the mediator and its consumers.

mod adoption;
mod error;
mod live;
mod output;
mod saved;
mod store;

pub use error::Error;
pub use live::{Observer, Scan, Target, follow};
pub use output::{Audience, OutputFile};
pub use saved::SavedTrace;
pub use store::{Files, Store, Window};
