//! The options that say what is traced.

use std::ffi::OsString;
use std::path::PathBuf;
use std::time::Duration;

use anyhow::{Result, bail};
use monitor_user::{Options, Target as Tasks, User};
use pipeline::Target;
use trace::Pid;

/// The command itself is a field named `command` of each subcommand, since they take it differently.
#[derive(clap::Args)]
#[command(next_help_heading = "Target")]
pub struct TargetOptions {
    /// Run the command with these ids and no other groups. GID is UID unless given
    #[arg(long, value_name = "UID[:GID]", value_parser = parse_user, conflicts_with = "running")]
    user: Option<User>,

    /// Trace a running process, with its threads and later children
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

    /// The size of the kernel's buffer for events: a power of two, such as 64M
    #[arg(long, value_name = "SIZE", value_parser = parse_ring)]
    buffer: Option<u32>,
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
        let usual = Options::default();
        Options { ring_bytes: self.buffer.unwrap_or(usual.ring_bytes), ..usual }
    }

    fn tasks(&self) -> Option<Tasks> {
        let process = self.pid.map(|pid| Tasks::Process(Pid(pid)));
        process.or(self.cgroup.clone().map(Tasks::Cgroup)).or(self.all.then_some(Tasks::All))
    }
}

fn parse_user(text: &str) -> Result<User, &'static str> {
    // The id -1 tells the kernel to change nothing, which would leave the command root.
    let id = |digits: &str| digits.parse().ok().filter(|&id| id != u32::MAX);
    let (uid, gid) = text.split_once(':').unwrap_or((text, text));
    let user = id(uid).zip(id(gid)).map(|(uid, gid)| User { uid, gid });
    user.ok_or("give numbers, such as 1000 or 1000:100 (`id NAME` prints them)")
}

pub fn parse_seconds(text: &str) -> Result<Duration, &'static str> {
    const YEARS_100: f64 = 3.2e9;
    let seconds = text.parse().ok().filter(|&seconds| seconds > 0.0 && seconds < YEARS_100);
    seconds
        .map(Duration::from_secs_f64)
        .ok_or("give a positive number of seconds below 100 years, such as 30 or 0.5")
}

/// Bytes, with K, M and G as powers of 1024.
pub fn parse_size(text: &str) -> Result<u64, String> {
    parse_size::Config::new()
        .with_binary()
        .parse_size(text)
        .map_err(|_| "give a size, such as 512K or 100M".into())
}

fn parse_ring(text: &str) -> Result<u32, String> {
    let size = u32::try_from(parse_size(text)?).ok();
    let size = size.filter(|size| size.is_power_of_two() && (128 << 10..=1 << 30).contains(size));
    size.ok_or("give a power of two from 128K to 1G".into())
}
