//! Renders what a check found.
