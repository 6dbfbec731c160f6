//! Renders what kverdict found: calls, the reports of a check and a robustness test, coverage,
//! and the model itself.
//!
//! ```
//! use kverdict_report::check::{self, Acceptance, Findings, Report, Verdict};
//!
//! let (findings, acceptance) = (Findings::default(), Acceptance::default());
//! let report = Report::new(&findings, &acceptance, Default::default());
//! assert_eq!(report.verdict(), Verdict::Inconclusive);
//! check::write_ktap(&mut std::io::stdout(), &report)?;
//! # Ok::<(), std::io::Error>(())
//! ```

pub mod calls;
pub mod check;
pub mod coverage;
pub mod evidence;
pub mod manual;
pub mod numbers;
pub mod robust;
mod tally;
pub mod test_cases;
pub mod waivers;

pub use waivers::WaiverFile;
