//! The harness of the end-to-end tests: it runs the real `kverdict` binary on the running kernel, in
//! scratch filesystems that no other process sees. It needs root, and panics with the reason on any
//! failure.
//!
//! ```no_run
//! use kverdict_tests::{Filesystem, Scratch, USER, program};
//!
//! let scratch = Scratch::on(Filesystem::Ext4);
//!
//! let trace = scratch.shell("mkdir made").record();
//! assert_eq!(trace.only("mkdir")["args"]["pathname"], "made");
//!
//! // The source of this program is tests/programs/print_ids.c.
//! let report = scratch.command(program("print_ids")).user(USER).check();
//! report.assert_conforms();
//! ```

mod binary;
mod desk;
mod deviations;
mod filesystem;
mod guest;
mod holdings;
mod mutation;
mod namespace;
mod outcome;
mod recording;
mod report;
mod scratch;
mod share;
mod target;
mod trap;
mod variant;

pub use self::filesystem::Filesystem;
pub use self::trap::{TRAPPED_PROGRAM, trapped_guest};
pub use binary::{binary, kverdict, workspace};
pub use desk::Desk;
pub use deviations::{Deviation, kernel_release};
pub use guest::require_guest;
pub use holdings::planted_faults;
pub use mutation::{Aftermath, Site, Specimen, flip, spread};
pub use namespace::{BUILT_PROGRAMS, program};
pub use outcome::{CommandOutcome, Run};
pub use recording::Recording;
pub use report::{Report, Verdict, Violation};
pub use scratch::Scratch;
pub use serde_json::{Value, json};
pub use share::Share;
pub use target::{Target, USER};
pub use variant::Variant;
