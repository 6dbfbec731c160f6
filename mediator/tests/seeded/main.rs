//! Properties of the mediator on made-up traces, from fixed seeds.

mod nonsense;
mod races;
mod world;
