//! The tasks that run tests and lints.

use std::path::Path;

use anyhow::{Result, ensure};
use vm::Series;
use xshell::{Cmd, Shell, cmd};

use crate::host::{self, Profile};
use crate::{dist, ebpf, guest, packages};

/// For tests that print measurements.
const ONE_BY_ONE: [&str; 2] = ["--nocapture", "--test-threads=1"];

#[derive(clap::Args)]
pub struct Options {
    /// Also rebuilds the probes, and runs the install test and the tests that need a guest
    #[arg(long)]
    guests: bool,
    /// Runs only the tests whose names hold one of these, and none inside a guest
    filters: Vec<String>,
}

#[derive(clap::Args)]
pub struct E2eOptions {
    /// How to build kverdict. The tests that make many calls need `checked`
    #[arg(long, default_value = "dev")]
    profile: Profile,
    /// Runs the tests whose names hold one of these
    #[arg(required = true)]
    filters: Vec<String>,
    /// Options of the test harness, such as --nocapture
    #[arg(last = true)]
    harness: Vec<String>,
}

pub fn lint() -> Result<()> {
    packages::ensure(packages::LINT)?;
    let sh = host::shell()?;
    // `--all-targets` leaves out the tests that run only when they are named.
    for targets in ["--all-targets", "--test=*"] {
        cmd!(sh, "cargo clippy --locked --workspace {targets} --all-features -- --deny warnings").run()?;
    }
    ebpf::lint()
}

pub fn test(options: &Options) -> Result<()> {
    let Options { guests, filters } = options;
    packages::ensure(&[packages::TESTS, if *guests { packages::GUESTS } else { &[] }].concat())?;
    if filters.is_empty() {
        ebpf::verify_current()?;
    }
    if *guests {
        return test_with_guests(filters);
    }
    let sh = host::shell()?;
    let tests = workspace_tests(&sh, &[], filters)?;
    let too_new = tests_for_newer_kernels(&sh)?;
    let passed = tests.args(too_new.iter().flat_map(|name| ["--skip", name])).run();
    too_new.iter().for_each(|name| eprintln!("Not run, since this kernel is too old: {name}"));
    eprintln!(
        "Left to `cargo xtask test --guests`: all that boots a kernel, the check of needed guards, and the install test."
    );
    Ok(passed?)
}

/// The end-to-end tests that need a feature which the running kernel lacks.
fn tests_for_newer_kernels(sh: &Shell) -> Result<Vec<String>> {
    let ((tests, _), release) = (guest::build_tests()?, sh.read_file("/proc/sys/kernel/osrelease")?);
    Ok(names_of(sh, &tests, &[])?.into_iter().filter(|name| needs_newer_kernel(name, &release)).collect())
}

/// The names of the tests in an executable that these filters select.
fn names_of(sh: &Shell, tests: &Path, filters: &[String]) -> Result<Vec<String>> {
    let listed = cmd!(sh, "{tests} --list --format terse {filters...}").read()?;
    Ok(listed.lines().filter_map(|line| line.strip_suffix(": test")).map(String::from).collect())
}

/// A test that needs Linux 6.15 has a name that ends in `_on_host_since_6_15`.
fn needs_newer_kernel(test: &str, release: &str) -> bool {
    let numbers = |text: &str| -> Vec<u32> {
        text.split(|letter: char| !letter.is_ascii_digit()).map_while(|part| part.parse().ok()).collect()
    };
    test.split_once("_on_host_since_").is_some_and(|(_, needed)| numbers(needed) > numbers(release))
}

/// Runs every part even after one has failed, so that one run shows all failures.
fn test_with_guests(filters: &[String]) -> Result<()> {
    // These two need the network, and should fail before the long part.
    ebpf::compile()?;
    for series in Series::ALL {
        guest::kernel(series)?;
    }
    let (sh, coverage) = (host::shell()?, tempfile::tempdir()?);
    let on_host = workspace_tests(&sh, &[], filters)?.env("KVERDICT_COVERAGE", coverage.path()).run();
    let booting_and_installing = workspace_tests(&sh, &["--test=guests", "--test=install"], filters)?.run();
    if !filters.is_empty() {
        return Ok(on_host.and(booting_and_installing)?);
    }
    // These come first, since each run of a guest replaces the coverage that the last one left.
    let merging = guest::Options::merging_tests().iter().try_for_each(guest::run);
    let in_guests = guest::run(&guest::Options::every_test());
    on_host?;
    booting_and_installing?;
    merging?;
    in_guests?;

    let coverages = Series::ALL.map(guest::results).into_iter().chain([coverage.path().to_owned()]);
    let needed = workspace_tests(&sh, &["--test=needed_guards"], &[])?;
    Ok(needed.env("KVERDICT_COVERAGES", std::env::join_paths(coverages)?).run()?)
}

/// Builds and starts nothing but kverdict and the end-to-end tests.
pub fn e2e(options: &E2eOptions) -> Result<()> {
    let E2eOptions { profile, filters, harness } = options;
    packages::ensure(packages::TESTS)?;
    let (sh, kverdict) = (host::shell()?, host::build_kverdict(*profile)?);
    let (tests, _) = guest::build_tests()?;
    // The harness would report success.
    let listed = names_of(&sh, &tests, filters)?;
    ensure!(!listed.is_empty(), "no test of tests/tests/e2e has {} in its name", filters.join(" or "));
    let runner = runner()?;
    let (program, words) = (&runner[0], &runner[1..]);
    let _as_under_cargo = sh.push_dir("tests");
    Ok(cmd!(sh, "{program} {words...} {tests} {filters...} {harness...}")
        .env("KVERDICT", kverdict)
        .quiet()
        .run()?)
}

pub fn slow_guests() -> Result<()> {
    packages::ensure(packages::SLOW_GUESTS)?;
    let sh = host::shell()?;
    Ok(workspace_tests(&sh, &["--test=slow_guests"], &[])?.args(ONE_BY_ONE).run()?)
}

pub fn pjdfstest() -> Result<()> {
    packages::ensure(packages::PJDFSTEST)?;
    let (sh, root) = (host::shell()?, host::cache()?.join("pjdfstest"));
    cmd!(sh, "cargo install --quiet --locked --debug --root {root} pjdfstest@0.2.2").run()?;
    let test = workspace_tests(&sh, &["--test=pjdfstest"], &[])?.arg("--nocapture");
    Ok(test.env("PJDFSTEST", root.join("bin/pjdfstest")).run()?)
}

pub fn exercisers() -> Result<()> {
    packages::ensure(packages::EXERCISERS)?;
    let (sh, root) = (host::shell()?, host::cache()?.join("fsx"));
    cmd!(sh, "cargo install --quiet --root {root} fsx@0.3.2").run()?;
    let test = workspace_tests(&sh, &["--test=exercisers"], &[])?.args(ONE_BY_ONE);
    Ok(test.env("FSX", root.join("bin/fsx")).run()?)
}

pub fn faults() -> Result<()> {
    packages::ensure(packages::TESTS)?;
    let sh = host::shell()?;
    Ok(workspace_tests(&sh, &["--test=faults"], &[])?.args(ONE_BY_ONE).run()?)
}

pub fn dist() -> Result<()> {
    let (sh, [tarball, package]) = (host::shell()?, dist::build()?);
    let test = workspace_tests(&sh, &["--test=dist"], &[])?;
    Ok(test.env("KVERDICT_TARBALL", tarball).env("KVERDICT_PACKAGE", package).run()?)
}

pub fn mutants() -> Result<()> {
    packages::ensure(packages::TESTS)?;
    let sh = host::shell()?;
    Ok(workspace_tests(&sh, &["--test=mutants", "--profile=checked"], &[])?.arg("--nocapture").run()?)
}

/// Builds kverdict, and returns a `cargo test` of that binary. Further arguments go to the test harness.
///
/// It always names the whole workspace: with one package alone, the libraries would get other features and be built
/// again.
fn workspace_tests<'a>(sh: &'a Shell, options: &[&str], filters: &[String]) -> Result<Cmd<'a>> {
    let kverdict = host::build_kverdict(Profile::Checked)?;
    let runner = format!("target.'cfg(all())'.runner={}", serde_json::to_string(&runner()?)?);
    let test = cmd!(
        sh,
        "cargo test --locked --workspace --no-fail-fast --config {runner} {options...} -- {filters...}"
    );
    Ok(test.env("KVERDICT", kverdict))
}

/// The words before a test executable. Only those run as root, so that root owns nothing in the target directory.
fn runner() -> Result<Vec<String>> {
    let mut runner = host::root_prefix()?;
    // A shell starts a background job with SIGINT ignored, and some tests send it.
    runner.extend(["env", "--default-signal=INT"].map(String::from));
    Ok(runner)
}

#[cfg(test)]
mod tests {
    use super::needs_newer_kernel;

    #[test]
    fn a_test_is_left_out_only_on_a_kernel_older_than_its_name_says() {
        let releases = ["6.2.0-61-amd64", "6.15.0", "6.15-rc1\n", "7.0.1"];
        let left_out = |test| releases.map(|release| needs_newer_kernel(test, release));
        assert_eq!(left_out("a_on_host_since_6_15"), [true, false, false, false]);
        assert_eq!(left_out("a_on_host"), [false; 4]);
    }
}
