//! `cargo xtask lint` and `cargo xtask test`.

use anyhow::Result;
use vm::Series;
use xshell::cmd;

use crate::host::{self, Profile};
use crate::{guest, packages};

pub fn lint() -> Result<()> {
    let sh = host::shell()?;
    cmd!(sh, "cargo clippy --locked --workspace --all-targets -- --deny warnings").run()?;
    Ok(())
}

pub fn test() -> Result<()> {
    packages::ensure(&[packages::GUESTS, packages::TESTS].concat())?;
    for series in Series::ALL {
        guest::kernel(series)?;
    }
    let sh = host::shell()?;
    let kverdict = host::build_kverdict(Profile::Checked)?;

    // Only the test executables run as root, so that root owns nothing in the target directory.
    let runner = format!("target.'cfg(all())'.runner={}", serde_json::to_string(&host::root_prefix()?)?);
    let on_host = cmd!(sh, "cargo test --locked --workspace --no-fail-fast --config {runner}");
    let on_host = on_host.env("KVERDICT", &kverdict).env("KVERDICT_KERNELS", guest::kernel_cache()?).run();
    let in_guests = guest::run(&guest::Options::every_test());
    on_host?;
    in_guests
}
