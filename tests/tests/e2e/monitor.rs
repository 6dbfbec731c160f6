//! The probes and their decoder, on real calls. Every trace that these tests read is also held to the
//! promises of the stream.

mod calls;
mod endings;
mod errors;
mod filters;
mod i386;
mod inputs;
mod strace;
mod stream;
mod targets;
mod tasks;
mod witnesses;
