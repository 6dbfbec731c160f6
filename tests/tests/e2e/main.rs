//! End-to-end tests of the real binary, one module for each topic.
//!
//! Every test also runs inside the guests, unless its name holds `on_host` or `HOST_ONLY` in
//! xtask/src/guest.rs names its module. That file also lists the programs that a guest has.

mod bad_input;
mod busy_scopes;
mod cli;
mod cli_running;
mod cli_trace;
mod deniers;
mod diff;
mod environment_looks;
mod environment_scans;
mod excuses;
mod exec_credentials;
mod extract;
mod faulty_filesystems;
mod filesystems_on_host;
mod fuzz;
mod guests;
mod harness;
mod hidden_effects;
mod install;
mod manual;
mod monitor;
mod mount_handles;
mod newer_flags;
mod output_files;
mod outside_changes;
mod planted_faults;
mod private_names;
mod programs;
mod races;
mod recovery;
mod replay_on_host;
mod reports;
mod repro;
mod robust;
mod rotated_scopes;
mod rules;
mod run_verdicts_on_host;
mod sandbox;
mod saved_trace;
mod shared_directories;
mod stored;
mod suite;
mod timing;
mod unrelated_activity;
