//! Renders what a check found.

pub mod calls;
