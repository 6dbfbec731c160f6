//! `cargo xtask guest`: the end-to-end tests, or one command, on Debian's kernels.

use std::ffi::OsString;
use std::panic::resume_unwind;
use std::path::{Path, PathBuf};
use std::thread;
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use vm::{Accelerator, Guest, GuestEnding, Hardware, Kernel, Series};

use crate::host::{self, Profile};
use crate::packages;

/// The host's programs that a guest has. busybox stands in for the rest.
const TOOLS: &str =
    "chattr find getfacl grep mkfs.btrfs mkfs.ext4 mkfs.xfs mount nsenter prlimit sed setfacl setfattr
    setpriv sh strace tar taskset umount unshare";

/// The programs of coreutils that a guest has too, since busybox's make other calls and lack options.
const COREUTILS: &str = "[ basename cat chgrp chmod chown chroot comm cp cut date dd df dirname du echo env expr false
    head id install link ln ls mkdir mkfifo mknod mktemp mv nice nohup nproc od printf pwd readlink realpath rm rmdir
    seq sleep sort stat sync tail tee test timeout touch tr true truncate uname uniq unlink wc yes";

/// The directories of the system's own programs. A guest searches them too.
const SYSTEM_PATH: [&str; 4] = ["/usr/sbin", "/usr/bin", "/sbin", "/bin"];

const MODULES: &[&str] = &["loop", "overlay", "xfs", "btrfs"];

/// The ignored tests affect the whole guest, so each runs alone, after the others.
const TWO_PASSES: &str = r#""$0" "$@"; first=$?; "$0" --ignored --test-threads 1 "$@" && exit $first"#;

/// Where a guest has the binary under test.
const KVERDICT: &str = "/usr/bin/kverdict";

#[derive(clap::Args)]
pub struct Options {
    /// 6.1 or 6.12 [default: both]
    #[arg(long, value_parser = series)]
    kernel: Vec<Series>,
    /// How to build kverdict
    #[arg(long, default_value = "checked")]
    profile: Profile,
    /// A file or directory of the host to copy in, at the same path
    #[arg(long)]
    include: Vec<PathBuf>,
    /// Seconds after which a guest is killed
    #[arg(long, default_value_t = 2400)]
    timeout: u64,
    /// How many processors a guest has
    #[arg(long, default_value_t = Hardware::default().cpus)]
    cpus: u32,
    /// Boots with a clock that moves only once a tick
    #[arg(long)]
    coarse_clock: bool,
    /// Runs only the tests whose names hold one of these
    #[arg(conflicts_with = "command")]
    filters: Vec<String>,
    /// Runs this in place of the tests; what it leaves in /out comes back to target/guest/KERNEL
    #[arg(last = true)]
    command: Vec<OsString>,
}

impl Options {
    pub fn every_test() -> Self {
        let (kernel, include, filters, command) = Default::default();
        let (cpus, coarse_clock) = (Hardware::default().cpus, false);
        Self {
            kernel,
            profile: Profile::Checked,
            include,
            timeout: 2400,
            cpus,
            coarse_clock,
            filters,
            command,
        }
    }

    /// The tests of the order and the loss of records, with eight rings. Those are merged by time, and under a coarse clock
    /// by a counter.
    pub fn merging_tests() -> [Self; 2] {
        let tests = ["on_different_processors", "a_call_whose_effect_was_seen", "every_lost_call_is_counted"];
        [(Series::ALL[1], false), (Series::ALL[0], true)].map(|(series, coarse_clock)| Self {
            kernel: vec![series],
            cpus: 8,
            coarse_clock,
            filters: tests.map(Into::into).into(),
            ..Self::every_test()
        })
    }
}

fn series(name: &str) -> Result<Series> {
    Series::ALL.into_iter().find(|series| series.name() == name).context("the kernels are 6.1 and 6.12")
}

/// Debian's kernel of this series, downloaded if need be.
pub fn kernel(series: Series) -> Result<Kernel> {
    Ok(Kernel::debian(series, &host::cache()?.join("kernels"))?)
}

/// Where the files of a guest's `/out` come back to.
pub fn results(series: Series) -> PathBuf {
    host::workspace().join("target/guest").join(series.name())
}

pub fn run(options: &Options) -> Result<()> {
    packages::ensure(packages::GUESTS)?;
    let kverdict = host::build_kverdict(options.profile)?;
    let mut included = [tools()?, options.include.clone()].concat();

    let prelude = format!(
        r#"ln -s "$1" {KVERDICT} && ln -s "$2" /programs && chmod 1777 /out && cd /tmp && shift 2 && exec "$@""#
    );
    let (tests, programs) = build_tests()?;
    let mut command: Vec<OsString> = ["/bin/sh", "-c", &prelude, "sh"].map(Into::into).into();
    command.extend([kverdict.clone().into(), programs.clone().into()]);
    included.extend([kverdict, programs]);
    if options.command.is_empty() {
        command.extend(["/bin/sh".into(), "-c".into(), TWO_PASSES.into(), tests.clone().into()]);
        command.extend(["--skip".into(), "on_host".into()]);
        command.extend(options.filters.iter().map(Into::into));
        included.push(tests);
    } else {
        command.extend(options.command.iter().cloned());
    }

    let mut hardware = Hardware { cpus: options.cpus, ..hardware() };
    hardware.kernel_options.extend(options.coarse_clock.then(|| "clocksource=jiffies".into()));
    let boot = |(series, kernel): &(Series, Kernel)| -> Result<Option<String>> {
        let series = *series;
        eprintln!("       Guest Linux {}", kernel.release());
        host::shell()?.remove_path(results(series))?;
        host::shell()?.create_dir(results(series))?;
        let finished = Guest::new(kernel)
            .hardware(hardware.clone())
            .include(&included)
            .modules(MODULES.iter().copied())
            .env("KVERDICT", KVERDICT)
            .env("KVERDICT_GUEST", series.name())
            .env("KVERDICT_COVERAGE", "/out")
            .bring_back_directory("/out", results(series))
            .time_limit(Some(Duration::from_secs(options.timeout)))
            .run(&command)?;
        if finished.ending == GuestEnding::Exited(0) && finished.incidents().is_empty() {
            return Ok(None);
        }
        eprint!("{}", finished.console);
        Ok(Some(format!("on Linux {}, {finished}", series.name())))
    };
    let chosen = if options.kernel.is_empty() { &Series::ALL[..] } else { &options.kernel };
    let kernels = chosen.iter().map(|&series| Ok((series, kernel(series)?))).collect::<Result<Vec<_>>>()?;
    // An emulated guest uses one core, so the tests run in all at once. A command's output stays in order.
    let endings: Vec<_> = if options.command.is_empty() {
        thread::scope(|scope| {
            let guests: Vec<_> = kernels.iter().map(|kernel| scope.spawn(|| boot(kernel))).collect();
            guests
                .into_iter()
                .map(|guest| guest.join().unwrap_or_else(|panic| resume_unwind(panic)))
                .collect()
        })
    } else {
        kernels.iter().map(boot).collect()
    };
    let failed = endings.into_iter().filter_map(Result::transpose).collect::<Result<Vec<_>>>()?;
    ensure!(failed.is_empty(), "{}; see the console above", failed.join("; "));
    Ok(())
}

pub fn hardware() -> Hardware {
    Hardware {
        // The tests are to give the same results with and without KVM.
        accelerator: Accelerator::Tcg,
        // QEMU translates a program anew for each address that it is loaded at.
        kernel_options: vec!["norandmaps".into()],
        ..Hardware::default()
    }
}

/// Builds the end-to-end tests, and returns their executable and the directory of their programs.
pub fn build_tests() -> Result<(PathBuf, PathBuf)> {
    // With one package alone, the libraries would get other features and be built again.
    let messages = host::cargo_messages(&["test", "--no-run", "--workspace", "--test", "e2e"])?;
    let mut variables = messages.iter().filter_map(|message| message["env"].as_array()).flatten();
    let programs = variables.find(|pair| pair[0] == "BUILT_PROGRAMS").and_then(|pair| pair[1].as_str());
    Ok((host::executable(&messages, "e2e")?, programs.context("tests/build.rs named no programs")?.into()))
}

/// The files of the host that the tests use in a guest.
fn tools() -> Result<Vec<PathBuf>> {
    let mut files: Vec<_> =
        [PathBuf::from("/etc/mke2fs.conf")].into_iter().filter(|path| path.exists()).collect();
    for name in TOOLS.split_whitespace().chain(COREUTILS.split_whitespace()) {
        // Each is taken, so that the guest has the link from /bin to /usr/bin if the host does.
        let found = SYSTEM_PATH.map(|directory| Path::new(directory).join(name));
        ensure!(
            found.iter().any(|path| path.exists()),
            "the guests need {name}; install it, and run this again"
        );
        files.extend(found.into_iter().filter(|path| path.exists()));
    }
    Ok(files)
}
