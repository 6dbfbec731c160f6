//! What `vm` and `regress` share: kverdict itself, run in a guest.

mod crash;
mod files;
mod programs;
mod subcommand;

use std::env;
use std::ffi::{OsStr, OsString};
use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::{Context, Result, bail};
use support::escape::{Escaped, Quoted};
use vm::{Accelerator, Filesystem, Guest, Hardware, Kernel, Series};

pub use self::crash::{CrashOptions, Investigator, announce_batches, run_trial_if_asked};
pub use self::programs::{Lookout, Watch};
pub use self::subcommand::Subcommand;
use crate::parsers::{parse_seconds, parse_size};

/// Where a guest has this program.
const KVERDICT: &str = "/usr/local/bin/kverdict";

/// How long a guest may run, beyond any `--duration`, unless `--timeout` says otherwise.
const USUAL_TIMEOUT: Duration = Duration::from_secs(3600);

#[derive(clap::Args)]
#[command(next_help_heading = "Guest")]
pub struct GuestOptions {
    /// The filesystem to work on, made anew: tmpfs, overlay, or any that has a mkfs.FS here and a driver in the
    /// kernel [default: tmpfs]
    #[arg(long, value_name = "FS")]
    fs: Option<Filesystem>,

    /// Arguments for its mkfs, split as a shell would, as in '-O extra_attr -l "my disk"'
    #[arg(long, value_name = "WORDS", requires = "fs", allow_hyphen_values = true)]
    mkfs_options: Vec<String>,

    /// Options to mount it with, as in noatime,data=journal
    #[arg(long, value_name = "OPTIONS", requires = "fs")]
    mount_options: Vec<String>,

    /// Copy in a file, a directory or a program on PATH. A relative path is found from where the command starts
    #[arg(long, value_name = "PATH")]
    include: Vec<PathBuf>,

    /// Do not be inconclusive because the command does not find the program of this name
    #[arg(long, value_name = "NAME")]
    allow_missing: Vec<String>,

    /// Load a module of the kernel, beside those that the guest and its filesystem need
    #[arg(long, value_name = "NAME")]
    module: Vec<String>,

    /// Set a variable; the guest has only PATH and HOME otherwise
    #[arg(long, value_name = "NAME=VALUE", value_parser = parse_variable)]
    env: Vec<(String, String)>,

    /// Add to the kernel's command line, as in sysctl.fs.protected_symlinks=1
    #[arg(long, value_name = "WORDS")]
    append: Vec<String>,

    /// Kill a guest that still runs after this long [default: an hour, beyond any --duration]
    #[arg(long, value_name = "SECS", value_parser = parse_seconds)]
    timeout: Option<Duration>,

    /// Kill a guest that takes this long to boot, or whose kernel then gives no sign of life for this long
    #[arg(long, value_name = "SECS", value_parser = parse_silence, default_value = "120")]
    pub silence: Duration,

    /// What executes the guest. `auto` is KVM if a guest boots with it, and else emulation
    #[arg(long, value_enum, default_value = "auto")]
    accel: Accel,

    /// How many processors the guest has
    #[arg(long, value_name = "N", default_value_t = 2, value_parser = clap::value_parser!(u32).range(1..=255))]
    cpus: u32,

    /// How much memory it has
    #[arg(long, value_name = "SIZE", value_parser = parse_memory, default_value = "3G")]
    memory: u64,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum Accel {
    Auto,
    Kvm,
    Tcg,
}

/// A guest with all that a subcommand needs.
pub struct Prepared<'a> {
    pub guest: Guest<'a>,
    /// What runs the subcommand there.
    pub words: Vec<OsString>,
    /// There is one if it checks or records a user's command.
    pub watch: Option<Watch>,
}

impl GuestOptions {
    pub fn prepare<'a>(&self, kernel: &'a Kernel, subcommand: &Subcommand) -> Result<Prepared<'a>> {
        subcommand.refuse_overwriting(&self.include)?;
        let mut guest = Guest::new(kernel);
        guest.deliver_by(files::deliver);
        guest.hardware(self.hardware()).filesystem(self.filesystem()?).modules(&self.module);
        let usual_timeout = subcommand.planned_duration().map(|planned| planned + USUAL_TIMEOUT);
        guest.time_limit(self.timeout.or(usual_timeout)).silence_limit(self.silence);
        // Programs need /bin/sh to start scripts, and ld.so.cache to find libraries outside the usual directories.
        guest.include_self(KVERDICT).include(["/bin/sh", "/etc/ld.so.cache"].into_iter().filter(exists));
        for (name, value) in &self.env {
            guest.env(name, value);
        }
        self.include.iter().try_for_each(|path| files::include(&mut guest, path))?;
        let mut words = vec![KVERDICT.into()];
        words.extend(subcommand.furnish(&mut guest, self.fs.is_some())?);
        let command = subcommand.command();
        let mentions = programs::bring_named(&mut guest, &command, &self.include);
        let is_watched = !command.is_empty() && ["check", "record"].contains(&subcommand.name());
        let watch = is_watched.then(|| Watch::post(&mut guest, mentions, &self.allow_missing)).transpose()?;
        Ok(Prepared { guest, words, watch })
    }

    pub fn included(&self) -> impl Iterator<Item = &Path> {
        self.include.iter().map(PathBuf::as_path)
    }

    fn filesystem(&self) -> Result<Filesystem> {
        let mut words = Vec::new();
        for text in &self.mkfs_options {
            let unclosed =
                || format!("--mkfs-options {} ends in a quotation or an escape; close it", Quoted(text));
            words.extend(shlex::split(text).with_context(unclosed)?);
        }
        let filesystem = self.fs.clone().unwrap_or_default().with_mkfs_options(words)?;
        Ok(filesystem.with_mount_options(self.mount_options.join(",")))
    }

    fn hardware(&self) -> Hardware {
        Hardware {
            accelerator: match self.accel {
                Accel::Auto => Accelerator::Auto,
                Accel::Kvm => Accelerator::Kvm,
                Accel::Tcg => Accelerator::Tcg,
            },
            cpus: self.cpus,
            mebibytes: self.memory >> 20,
            kernel_options: self.append.clone(),
            kvm_note: cache().ok().map(|cache| cache.join("kvm-fails")),
        }
    }
}

/// The kernel that a `--kernel` option names.
pub fn find_kernel(name: &OsStr) -> Result<Kernel> {
    if name == "host" {
        return Ok(Kernel::host());
    }
    if let Some(series) = Series::ALL.into_iter().find(|series| name == series.name()) {
        let cache = cache()?.join("kernels");
        if !exists(&cache.join(series.name())) {
            log::warn!("fetching Debian's Linux {} into {}", series.name(), Quoted(&cache));
        }
        return Ok(Kernel::debian(series, &cache)?);
    }
    if !exists(&name) {
        bail!(
            "there is no kernel {}; give a bzImage, a build tree, a Debian package, 6.1, 6.12 or host",
            Quoted(name)
        );
    }
    Ok(Kernel::at(name.as_ref())?)
}

/// Shows what a guest printed, with nothing in it that a terminal would obey.
pub fn show_text(text: &str) {
    let mut stderr = io::stderr().lock();
    // There is nowhere to report that standard error is closed.
    let _ = text.lines().try_for_each(|line| writeln!(stderr, "  {}", Escaped(line)));
}

fn exists(path: &impl AsRef<Path>) -> bool {
    path.as_ref().exists()
}

fn cache() -> Result<PathBuf> {
    Ok(env::home_dir().context("there is no home directory; set HOME")?.join(".cache/kverdict"))
}

fn parse_variable(text: &str) -> Result<(String, String), &'static str> {
    let parts = text.split_once('=').filter(|(name, _)| !name.is_empty() && !name.starts_with('-'));
    parts.map(|(name, value)| (name.into(), value.into())).ok_or("give NAME=VALUE")
}

fn parse_silence(text: &str) -> Result<Duration, &'static str> {
    let long_enough = Some(parse_seconds(text)?).filter(|&time| time >= Duration::from_secs(5));
    long_enough.ok_or("give 5 or more, since a guest's signs of life are two seconds apart")
}

fn parse_memory(text: &str) -> Result<u64, String> {
    Some(parse_size(text)?).filter(|&size| size >= 256 << 20).ok_or("give 256M or more".into())
}
