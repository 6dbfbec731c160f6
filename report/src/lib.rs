//! Renders what kverdict found: calls, the report of a check, coverage, and the model itself.
//!
//! ```
//! use kverdict_report::check::{Findings, Format, Report, Verdict, Waivers};
//!
//! let (findings, waivers) = (Findings::default(), Waivers::default());
//! let report = Report::new(&findings, &waivers, 0.0);
//! assert_eq!(report.verdict(), Verdict::Inconclusive);
//! report.write(&mut std::io::stdout(), Format::Ktap)?;
//! # Ok::<(), std::io::Error>(())
//! ```

pub mod calls;
pub mod check;
pub mod coverage;
pub mod diff;
pub mod manual;
mod numbers;
pub mod robust;
