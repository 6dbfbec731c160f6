//! End-to-end tests of the real binary on real kernels.
