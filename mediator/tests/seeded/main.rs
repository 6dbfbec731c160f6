//! Properties of the mediator on made-up traces. The random ones come from fixed seeds.

mod history;
mod kernel;
mod lost_paths;
mod nonsense;
mod ordering;
mod races;
mod scope_top;
mod shortcuts;
mod world;
