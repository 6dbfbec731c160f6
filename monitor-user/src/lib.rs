//! Loads the probes, drains their records and reads the live environment.

pub mod environment;
