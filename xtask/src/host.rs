//! The machine that the tasks run on: the checkout, cargo and root.

use std::env;
use std::ffi::{OsStr, OsString};
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result};
use serde_json::Value;
use xshell::{Shell, cmd};

/// The root of the checkout.
pub fn workspace() -> &'static Path {
    Path::new(env!("CARGO_MANIFEST_DIR")).parent().expect("xtask is a folder of the workspace")
}

/// A shell in the root of the checkout.
pub fn shell() -> Result<Shell> {
    let shell = Shell::new()?;
    shell.change_dir(workspace());
    Ok(shell)
}

/// Builds the optimised binary and returns its path.
pub fn build_kverdict() -> Result<PathBuf> {
    let sh = shell()?;
    let messages =
        cmd!(sh, "cargo build --release --package kverdict --message-format json-render-diagnostics")
            .read()?;
    serde_json::Deserializer::from_str(&messages)
        .into_iter::<Value>()
        .find_map(|message| message.ok()?["executable"].as_str().map(PathBuf::from))
        .context("cargo built no executable")
}

/// The words to put before a command so that it runs as root, with this environment, and finds the
/// administrator's tools.
pub fn root_prefix() -> Vec<OsString> {
    let sudo: &[&str] = if rustix::process::geteuid().is_root() { &[] } else { &["sudo", "--preserve-env"] };
    let mut path = OsString::from("PATH=");
    path.extend([env::var_os("PATH").unwrap_or_default(), ":/usr/sbin:/sbin".into()]);
    sudo.iter().map(OsString::from).chain(["env".into(), path]).collect()
}

/// A command that runs `program` as root.
pub fn as_root(program: impl AsRef<OsStr>) -> Command {
    let prefix = root_prefix();
    let mut command = Command::new(&prefix[0]);
    command.args(&prefix[1..]).arg(program);
    command
}
