//! What the probes and their loader share: records and the table of calls.
#![no_std]

pub mod calls;
