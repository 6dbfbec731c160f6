//! Joins a source of records, the mediator and its consumers.

mod error;
mod output;
mod saved;

pub use error::Error;
pub use output::{Audience, OutputFile};
pub use saved::SavedTrace;
