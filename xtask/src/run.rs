//! `cargo xtask build-and-run`.

use std::ffi::OsString;
use std::os::unix::process::ExitStatusExt;
use std::process::{Command, ExitCode, ExitStatus};

use anyhow::{Context, Result};
use rustix::process::{getgid, getuid};
use xshell::Shell;

use crate::host::{self, Profile};

/// Everyday work on files, with one call that the kernel must refuse.
const WORKLOAD: &str = "
mkdir -p project/src project/docs
for name in a b c d e; do echo $name >project/src/$name.txt; done
ln project/src/a.txt project/docs/hard
ln -s ../src/b.txt project/docs/soft
chmod 600 project/src/c.txt
tar cf project.tar project
mkdir copy
tar xf project.tar -C copy
mv copy/project moved
! rmdir moved 2>/dev/null
find . -ls >/dev/null
rm -r copy moved project project.tar
";

#[derive(clap::Args)]
pub struct Options {
    /// The arguments of kverdict
    #[arg(last = true)]
    args: Vec<OsString>,
}

pub fn run(options: &Options) -> Result<ExitCode> {
    let mut kverdict = Command::from(host::as_root(&Shell::new()?, host::build_kverdict(Profile::Release)?)?);
    let status = if options.args.is_empty() {
        let scratch = tempfile::tempdir()?;
        let user = format!("{}:{}", getuid().as_raw(), getgid().as_raw());
        eprintln!("Checking the kernel while mkdir, ln, tar, mv, find and rm work in a scratch directory.");
        kverdict.args(["check", "--scope", ".", "--user", &user, "--", "sh", "-ec", WORKLOAD]);
        kverdict.current_dir(&scratch).env_remove("LD_LIBRARY_PATH").status()
    } else {
        kverdict.args(&options.args).status()
    };
    Ok(exit_code(status.context("cannot gain root; install sudo, or run this as root")?))
}

/// A status as a shell reports it.
fn exit_code(status: ExitStatus) -> ExitCode {
    let code = status.code().or(status.signal().map(|signal| 128 + signal));
    code.and_then(|code| u8::try_from(code).ok()).map_or(ExitCode::FAILURE, ExitCode::from)
}
