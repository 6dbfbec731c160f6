//! What crosses between the probes and their loader.
//!
//! The probes know no system call. The loader turns each row of the table into a [`Plan`], which says
//! what to copy, and decodes the copies. So this module is all of the crate that the probes use, and
//! a new row needs no new probe object.

mod interrupts;
mod plan;
mod records;
mod rings;
mod settings;

pub use interrupts::*;
pub use plan::*;
pub use records::*;
pub use rings::*;
pub use settings::*;
