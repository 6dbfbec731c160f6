//! Properties of the mediator on made-up traces. The random ones come from fixed seeds.

mod lost_paths;
mod nonsense;
mod races;
mod world;
