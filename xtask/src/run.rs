//! `cargo xtask build-and-run`.

use std::ffi::OsString;
use std::os::unix::process::ExitStatusExt;
use std::process::{Command, ExitCode, ExitStatus};

use anyhow::{Context, Result};
use xshell::Shell;

use crate::host::{self, Profile};

#[derive(clap::Args)]
pub struct Options {
    /// The arguments of kverdict
    #[arg(last = true)]
    args: Vec<OsString>,
}

pub fn run(options: &Options) -> Result<ExitCode> {
    let mut kverdict = Command::from(host::as_root(&Shell::new()?, host::build_kverdict(Profile::Release)?)?);
    if options.args.is_empty() {
        kverdict.args(["suite", "--quick", "--allow-known"]);
    }
    let status = kverdict.args(&options.args).status();
    Ok(exit_code(status.context("cannot gain root; install sudo, or run this as root")?))
}

/// A status as a shell reports it.
fn exit_code(status: ExitStatus) -> ExitCode {
    let code = status.code().or(status.signal().map(|signal| 128 + signal));
    code.and_then(|code| u8::try_from(code).ok()).map_or(ExitCode::FAILURE, ExitCode::from)
}
