//! The topics that do not run in the guests: they need programs that no guest has, are too heavy for emulation, or
//! test what no kernel changes, such as the form of an output.

mod bad_input;
mod cli;
mod cli_trace;
mod diff;
mod faulty_filesystems;
mod filesystems;
mod finishing;
mod gating;
mod host_kernel;
mod manual;
mod output_files;
mod own_model;
mod planted_holdings;
mod programs;
mod replay;
mod reports;
mod rotated_scopes;
mod run_verdicts;
mod saved_trace;
mod shared_directories;
mod stored;
