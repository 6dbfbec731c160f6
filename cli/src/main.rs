//! Tells whether Linux did what it should have.

fn main() {}
