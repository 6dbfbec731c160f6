//! Builds, runs, tests and measures kverdict.

fn main() {}
