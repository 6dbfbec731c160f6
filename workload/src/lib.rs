//! Call descriptions, programs in text form, and the sandbox that runs them.

pub mod executable;

pub use executable::Executable;
