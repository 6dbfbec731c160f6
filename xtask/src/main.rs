//! Builds, runs, tests and measures kverdict: `cargo xtask --help`.

mod bench;
mod dist;
mod ebpf;
mod fuzz;
mod fuzz_parsers;
mod guest;
mod host;
mod packages;
mod run;
mod test;

use std::process::ExitCode;

use clap::Parser;

/// Builds, runs, tests and measures kverdict.
#[derive(Parser)]
#[command(bin_name = "cargo xtask")]
enum Task {
    /// Builds kverdict and runs it as root; with no arguments it runs the quick suite
    #[command(visible_alias = "run")]
    BuildAndRun(run::Options),
    /// Rebuilds the probes and replaces the object that monitor-user ships
    BuildEbpf,
    /// Builds a tarball with a static binary, and a Debian package, in target/dist
    Dist {
        /// Also unpacks each, and runs it as root
        #[arg(long)]
        check: bool,
    },
    /// Fuzzes each parser and decoder with cargo-fuzz
    FuzzParsers(fuzz_parsers::Options),
    /// Runs clippy on all code, with warnings denied
    Lint,
    /// Installs what the tests need, and runs every test that needs no guest
    Test(test::Options),
    /// Runs some end-to-end tests on the running kernel, after the shortest build
    E2e(test::E2eOptions),
    /// Runs the end-to-end tests, or one command, on Debian's kernels in QEMU
    Guest(guest::Options),
    /// Runs the tests that boot dozens of guests: of crashes, hangs and further filesystems
    SlowGuests,
    /// Installs the pjdfstest suite and checks the kernel under it, on tmpfs, ext4, xfs and btrfs
    Pjdfstest,
    /// Installs fsx and fio, and checks the kernel under them, on five filesystems
    Exercisers,
    /// Gives the faults of the test filesystem to the quick suite and to the fuzzer, and times them
    Faults,
    /// Flips results in traces of real programs, and counts the flips that are found
    Mutants,
    /// Measures kverdict beside strace, perf and bpftrace
    Bench(bench::Options),
    /// Measures the fuzzer's coverage over time, under each of its signals
    Fuzz(fuzz::Options),
}

fn main() -> anyhow::Result<ExitCode> {
    match Task::parse() {
        Task::BuildAndRun(options) => return run::run(&options),
        Task::BuildEbpf => ebpf::build()?,
        Task::Dist { check: false } => dist::build()?.iter().for_each(|path| println!("{}", path.display())),
        Task::Dist { check: true } => test::dist()?,
        Task::FuzzParsers(options) => fuzz_parsers::run(&options)?,
        Task::Lint => test::lint()?,
        Task::Test(options) => test::test(&options)?,
        Task::E2e(options) => test::e2e(&options)?,
        Task::Guest(options) => guest::run(&options)?,
        Task::SlowGuests => test::slow_guests()?,
        Task::Pjdfstest => test::pjdfstest()?,
        Task::Exercisers => test::exercisers()?,
        Task::Faults => test::faults()?,
        Task::Mutants => test::mutants()?,
        Task::Bench(options) => bench::run(&options)?,
        Task::Fuzz(options) => fuzz::run(&options)?,
    }
    Ok(ExitCode::SUCCESS)
}
