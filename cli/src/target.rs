//! The options that say what is traced.

use std::ffi::OsString;
use std::path::PathBuf;
use std::time::Duration;

use anyhow::{Result, bail};
use monitor_user::{Options, Target as Tasks, User};
use pipeline::{Remount, Target};
use trace::Pid;

use crate::parsers::{parse_seconds, parse_size, parse_user};

/// The command itself is a field named `command` of each subcommand, since they take it differently.
#[derive(clap::Args)]
#[command(next_help_heading = "Target")]
pub struct TargetOptions {
    /// Run the command with these ids and no other groups. GID is UID unless given
    #[arg(long, value_name = "UID[:GID]", value_parser = parse_user, conflicts_with = "running")]
    user: Option<User>,

    /// Trace a running process, with its threads and later children; with --scope, also the children that it has
    #[arg(short, long, group = "running", value_parser = clap::value_parser!(u32).range(1..))]
    pid: Option<u32>,

    /// Trace the tasks in a cgroup v2 directory and below it
    #[arg(long, value_name = "DIR", group = "running")]
    cgroup: Option<PathBuf>,

    /// Trace every task but kverdict
    #[arg(long, group = "running")]
    all: bool,

    /// With -p, --cgroup or --all: stop after this long, and not only on Ctrl-C
    #[arg(long, value_name = "SECS", value_parser = parse_seconds, requires = "running")]
    duration: Option<Duration>,

    /// The size of the kernel's buffer for events: a power of two [default: 16M, or 32M for the contents of a scope, and at
    /// least 1M for each processor]
    #[arg(long, value_name = "SIZE", value_parser = parse_ring)]
    buffer: Option<u32>,
}

#[derive(clap::Args)]
pub struct ContentsOption {
    /// Leave out the reads and writes of files, and so judge neither their bytes nor the sizes of those that are written
    #[arg(long)]
    pub no_contents: bool,
}

#[derive(clap::Args)]
pub struct RemountOption {
    /// Run this shell command before the closing scan, to unmount the filesystem and mount it again. The scan then
    /// compares the files' contents too
    #[arg(long, value_name = "CMD")]
    remount: Option<OsString>,
}

impl RemountOption {
    pub fn get(&self) -> Option<Remount> {
        self.remount.clone().map(Remount)
    }
}

impl TargetOptions {
    /// Whether any option here was given.
    pub fn is_used(&self) -> bool {
        self.user.is_some() || self.buffer.is_some() || self.tasks().is_some()
    }

    pub fn target(&self, command: &[OsString]) -> Result<Target> {
        Ok(match (self.tasks(), command) {
            (None, []) => bail!("there is nothing to trace; give `-- COMMAND`, -p, --cgroup or --all"),
            (None, words) => Target::Command { words: words.into(), user: self.user },
            (Some(tasks), []) => Target::Running { tasks, duration: self.duration },
            (Some(_), _) => bail!("there are two targets; give a command, or else -p, --cgroup or --all"),
        })
    }

    pub fn monitor(&self) -> Options {
        Options { buffer: self.buffer, ..Options::default() }
    }

    /// The same for a run that is judged.
    pub fn monitor_for(&self, contents: &ContentsOption) -> Options {
        Options { contents: !contents.no_contents, ..self.monitor() }
    }

    fn tasks(&self) -> Option<Tasks> {
        let process = self.pid.map(|pid| Tasks::Process(Pid(pid)));
        process.or(self.cgroup.clone().map(Tasks::Cgroup)).or(self.all.then_some(Tasks::All))
    }
}

fn parse_ring(text: &str) -> Result<u32, String> {
    let size = u32::try_from(parse_size(text)?).ok();
    let size = size.filter(|size| size.is_power_of_two() && (128 << 10..=1 << 30).contains(size));
    size.ok_or("give a power of two from 128K to 1G".into())
}
