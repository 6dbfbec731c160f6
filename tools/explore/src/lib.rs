//! Makes programs and has them judged.
//!
//! ```no_run
//! use kverdict_explore::{RunnableCase, Runner, RunnerOptions};
//! use workload::{Descriptions, Program};
//!
//! workload::sandbox::serve_if_asked();
//! let program = Program::parse(Descriptions::builtin(), r"mkdir(&AUTO='./d\x00', 0755)")?;
//! let mut checker = mediator::Checker::default();
//! let mut runner = Runner::start(RunnerOptions::default())?;
//! let ran = runner.run(&[RunnableCase::new("mkdir", &program)], &mut checker)?;
//! println!("{}, {} violations", ran[0].calls[0].result, checker.summary().violations);
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```

mod acl;
mod arguments;
mod edit;
pub mod features;
pub mod fuzz;
pub mod generate;
mod inquiry;
pub mod minimise;
pub mod pursuit;
pub mod repro;
pub mod reproducer;
pub mod robust;
mod runner;
pub mod suite;
mod turn;

pub use inquiry::FindingStatus;
pub use runner::{
    Announced, At, RunError, RunnableCase, Runner, RunnerOptions, announce_batches, usual_jobs,
};
