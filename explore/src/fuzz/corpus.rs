//! The programs worth mutating.

use std::sync::Arc;

use fastrand::Rng;
use workload::Program;

use super::signal::Feature;
use crate::generate::choose_by_sums;

/// How much more a new value of a guard counts than a new detail.
const GUARD_WEIGHT: usize = 8;

#[derive(Default)]
pub(super) struct Corpus {
    pub programs: Vec<Arc<Program>>,
    /// The running sums of their weights.
    sums: Vec<f64>,
}

/// How much attention a program deserves for being the first to show these features.
pub(super) fn weight(features: &[Feature]) -> usize {
    if features.iter().any(|feature| matches!(feature, Feature::Guard(_))) { GUARD_WEIGHT } else { 1 }
}

impl Corpus {
    pub fn add(&mut self, program: Arc<Program>, weight: usize) {
        self.sums.push(self.sums.last().unwrap_or(&0.0) + weight as f64);
        self.programs.push(program);
    }

    pub fn choose(&self, rng: &mut Rng) -> Option<&Arc<Program>> {
        (!self.programs.is_empty()).then(|| &self.programs[choose_by_sums(rng, &self.sums)])
    }
}
