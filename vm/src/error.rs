//! What can go wrong.

use std::io;
use std::path::{Path, PathBuf};
use std::time::Duration;

/// Why a guest gave no result.
#[derive(Debug, thiserror::Error)]
pub enum Error {
    /// A file of the host could not be read or written.
    #[error("cannot use {}: {cause}", path.display())]
    File {
        /// The file.
        path: PathBuf,
        /// The system's error.
        cause: io::Error,
    },
    /// A program of the host did not start.
    #[error("cannot start {program}: {cause}; it is in Debian's package {package}")]
    ToolMissing {
        /// The program.
        program: &'static str,
        /// Its package.
        package: &'static str,
        /// The system's error.
        cause: io::Error,
    },
    /// A program of the host failed.
    #[error("{command} failed:\n{output}")]
    ToolFailed {
        /// The command line.
        command: String,
        /// What it said.
        output: String,
    },
    /// Debian's package of a kernel was not as expected.
    #[error("apt finds no kernel behind {package}; run `apt-get update` on Debian 12")]
    NoKernel {
        /// The meta-package.
        package: &'static str,
    },
    /// The command cannot be given to `execve`.
    #[error("the guest's command or environment holds a NUL byte")]
    NulInCommand,
    /// The guest was still running at its time limit.
    #[error("the guest did not finish within {limit:?}; its console ends:\n{console}")]
    TimedOut {
        /// The limit.
        limit: Duration,
        /// The last lines of the console.
        console: String,
    },
    /// The guest stopped early, as after a panic.
    #[error("the guest stopped before its command ended; its console ends:\n{console}")]
    Died {
        /// The last lines of the console.
        console: String,
    },
}

impl Error {
    /// For `map_err` on an operation on `path`.
    pub(crate) fn on(path: &Path) -> impl FnOnce(io::Error) -> Self {
        move |cause| Self::File { path: path.to_owned(), cause }
    }
}
