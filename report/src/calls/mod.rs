//! What `kverdict trace` shows: calls as they happen, or a table of their counts.

mod counts;
mod descriptors;
mod filter;
mod printer;

pub use counts::Counts;
pub use descriptors::{Descriptors, TaskPaths};
pub(crate) use filter::is_within;
pub use filter::{CallSet, Filter, UnknownCalls};
pub use printer::{Printer, Stamp};
