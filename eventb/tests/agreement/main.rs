//! Compares the evaluator with a naive one, on random machines and on ISP RAS's base model.

mod base_model;
mod generate;
mod lockstep;
mod naive;
mod random_machines;
mod tally;
