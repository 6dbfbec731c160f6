//! The errors of starting a guest and bringing its files back.

use std::io;
use std::path::{Path, PathBuf};

use support::escape::Quoted;

/// Why a guest could not be started, or its files not be brought back.
#[derive(Debug, thiserror::Error)]
pub enum Error {
    /// A file of the host could not be read or written.
    #[error("cannot use {}: {cause}", Quoted(path))]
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
    /// The host has no program to make a filesystem.
    #[error(
        "there is no {program} on PATH or in /usr/sbin; check the filesystem's name, or install {}",
        package.map_or("its tools".into(), |package| format!("Debian's package {package}"))
    )]
    NoMkfs {
        /// The program.
        program: String,
        /// Its package, if that is known.
        package: Option<&'static str>,
    },
    /// There are options for the mkfs of a filesystem that has none.
    #[error("tmpfs has no mkfs; leave out --mkfs-options, or give --mount-options")]
    NothingToFormat,
    /// A program of the host failed.
    #[error("{command} failed:\n{output}")]
    ToolFailed {
        /// The command line.
        command: String,
        /// What it said.
        output: String,
    },
    /// Debian's package of a kernel was not as expected.
    #[error(
        "Debian 12's archive has no kernel behind {package}; download a kernel's package, and give its path"
    )]
    NoKernel {
        /// The meta-package.
        package: &'static str,
    },
    /// Debian's archive cannot be verified.
    #[error("cannot verify Debian's kernels without {0}; install the package debian-archive-keyring")]
    NoKeyring(&'static str),
    /// The command cannot be given to `execve`.
    #[error("the guest's command or environment holds a NUL byte")]
    NulInCommand,
    /// The path leads to no kernel that can be booted.
    #[error("{} {problem}", Quoted(path))]
    NotAKernel {
        /// What was given.
        path: PathBuf,
        /// What is wrong with it, and what to do.
        problem: &'static str,
    },
    /// A module was asked for that the kernel does not have.
    #[error("Linux {release} has no module {}, nor is that built in", Quoted(name))]
    NoModule {
        /// The kernel's release.
        release: String,
        /// The module.
        name: String,
    },
    /// The guest's files would not fit in its memory.
    #[error(
        "with {} the guest's files pass {limit} MiB, a third of its memory; include less, or raise --memory",
        Quoted(path)
    )]
    TooLarge {
        /// The file that was one too many.
        path: PathBuf,
        /// The limit, in MiB.
        limit: u64,
    },
    /// The running kernel was to be used without privileges.
    #[error("using the running kernel needs root; run this with sudo")]
    NeedsRoot,
}

impl Error {
    /// For `map_err` on an operation on `path`.
    pub(crate) fn on(path: &Path) -> impl FnOnce(io::Error) -> Self {
        move |cause| Self::File { path: path.to_owned(), cause }
    }
}
