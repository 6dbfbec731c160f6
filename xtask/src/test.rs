//! `cargo xtask lint`, `test` and `pjdfstest`.

use anyhow::Result;
use vm::Series;
use xshell::{Cmd, Shell, cmd};

use crate::host::{self, Profile};
use crate::{dist, ebpf, guest, packages};

pub fn lint() -> Result<()> {
    packages::ensure(packages::FUZZING)?;
    let sh = host::shell()?;
    cmd!(sh, "cargo clippy --locked --workspace --all-targets --all-features -- --deny warnings").run()?;
    ebpf::lint()
}

pub fn test(filters: &[String]) -> Result<()> {
    packages::ensure(&[packages::GUESTS, packages::TESTS].concat())?;
    if filters.is_empty() {
        ebpf::verify_current()?;
    }
    for series in Series::ALL {
        guest::kernel(series)?;
    }
    let sh = host::shell()?;
    let coverage = tempfile::tempdir()?;
    let on_host = cargo_test(&sh)?.args(["--workspace", "--no-fail-fast", "--"]).args(filters);
    let on_host = on_host.env("KVERDICT_KERNELS", guest::kernel_cache()?);
    let on_host = on_host.env("KVERDICT_COVERAGE", coverage.path()).run();
    if !filters.is_empty() {
        return Ok(on_host?);
    }
    let in_guests = guest::run(&guest::Options::every_test());
    on_host?;
    in_guests?;

    let coverages = Series::ALL.map(guest::results).into_iter().chain([coverage.path().to_owned()]);
    let needed = cargo_test(&sh)?.args(["--workspace", "--test", "needed_guards"]);
    Ok(needed.env("KVERDICT_COVERAGES", std::env::join_paths(coverages)?).run()?)
}

pub fn pjdfstest() -> Result<()> {
    packages::ensure(packages::PJDFSTEST)?;
    let (sh, root) = (host::shell()?, host::cache()?.join("pjdfstest"));
    cmd!(sh, "cargo install --quiet --locked --debug --root {root} pjdfstest@0.2.2").run()?;
    let test =
        cargo_test(&sh)?.args(["--package", "kverdict-tests", "--test", "pjdfstest", "--", "--nocapture"]);
    Ok(test.env("PJDFSTEST", root.join("bin/pjdfstest")).run()?)
}

pub fn dist() -> Result<()> {
    let (sh, [tarball, package]) = (host::shell()?, dist::build()?);
    let test = cargo_test(&sh)?.args(["--package", "kverdict-tests", "--test", "dist"]);
    Ok(test.env("KVERDICT_TARBALL", tarball).env("KVERDICT_PACKAGE", package).run()?)
}

/// Builds kverdict, and returns a `cargo test` of that binary.
fn cargo_test(sh: &Shell) -> Result<Cmd<'_>> {
    let kverdict = host::build_kverdict(Profile::Checked)?;
    // Only the test executables run as root, so that root owns nothing in the target directory.
    let mut runner = host::root_prefix()?;
    // A shell starts a background job with SIGINT ignored, and some tests send it.
    runner.extend(["env", "--default-signal=INT"].map(String::from));
    let runner = format!("target.'cfg(all())'.runner={}", serde_json::to_string(&runner)?);
    Ok(cmd!(sh, "cargo test --locked --config {runner}").env("KVERDICT", kverdict))
}

pub fn mutants() -> Result<()> {
    packages::ensure(packages::TESTS)?;
    let sh = host::shell()?;
    Ok(cargo_test(&sh)?
        .args([
            "--package",
            "kverdict-tests",
            "--test",
            "mutants",
            "--profile",
            "checked",
            "--",
            "--nocapture",
        ])
        .run()?)
}
