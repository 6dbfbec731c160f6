//! Exit statuses.

use std::process::ExitCode;

use trace::CommandStatus;

pub const HELP: &str = "\
Exit status:
  0  the kernel conformed, nothing differs, or the properties hold
  1  a violation or a difference
  2  bad usage or input
  3  inconclusive: events were lost, the trace is cut, nothing was judged, or a limit was reached
  4  the kernel conformed, but the command failed
`trace`, `record` and `replay` pass on the command's status.";

/// How kverdict ends.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Status {
    Success,
    Violation,
    BadInput,
    Inconclusive,
    CommandFailed,
    /// As the command did, if it has ended.
    PassOn(Option<CommandStatus>),
}

impl From<Status> for ExitCode {
    fn from(status: Status) -> Self {
        Self::from(match status {
            Status::Success | Status::PassOn(None) => 0,
            Status::Violation => 1,
            Status::BadInput => 2,
            Status::CommandFailed => 4,
            Status::Inconclusive => 3,
            Status::PassOn(Some(CommandStatus::Exited(code))) => code,
            Status::PassOn(Some(CommandStatus::Killed(signal))) => signal.saturating_add(128),
        })
    }
}
