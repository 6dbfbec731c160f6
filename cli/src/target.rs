//! The options that say what is traced.

use std::ffi::OsString;

use anyhow::{Result, bail};
use monitor_user::{Options, User};
use pipeline::Target;

/// The command itself is a field named `command` of each subcommand, since they take it differently.
#[derive(clap::Args)]
#[command(next_help_heading = "Target")]
pub struct TargetOptions {
    /// Run the command with these ids and no other groups. GID is UID unless given
    #[arg(long, value_name = "UID[:GID]", value_parser = parse_user)]
    user: Option<User>,

    /// The size of the kernel's buffer for events: a power of two, such as 64M
    #[arg(long, value_name = "SIZE", value_parser = parse_ring)]
    buffer: Option<u32>,
}

impl TargetOptions {
    pub fn target(&self, command: &[OsString]) -> Result<Target> {
        if command.is_empty() {
            bail!("there is nothing to trace; give `-- COMMAND`");
        }
        Ok(Target::Command { words: command.into(), user: self.user })
    }

    pub fn monitor(&self) -> Options {
        let usual = Options::default();
        Options { ring_bytes: self.buffer.unwrap_or(usual.ring_bytes), ..usual }
    }
}

fn parse_user(text: &str) -> Result<User, &'static str> {
    // The id -1 tells the kernel to change nothing, which would leave the command root.
    let id = |digits: &str| digits.parse().ok().filter(|&id| id != u32::MAX);
    let (uid, gid) = text.split_once(':').unwrap_or((text, text));
    let user = id(uid).zip(id(gid)).map(|(uid, gid)| User { uid, gid });
    user.ok_or("give numbers, such as 1000 or 1000:100 (`id NAME` prints them)")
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
