//! The machine that the tasks run on: the checkout, cargo and root.

use std::env;
use std::ffi::OsStr;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use serde_json::Value;
use xshell::{Cmd, Shell, cmd};

/// The root of the checkout.
pub fn workspace() -> &'static Path {
    Path::new(env!("CARGO_MANIFEST_DIR")).parent().expect("xtask is a folder of the workspace")
}

/// Where downloads and other projects' programs are kept.
pub fn cache() -> Result<PathBuf> {
    Ok(env::home_dir().context("there is no home directory; set HOME")?.join(".cache/kverdict"))
}

/// A shell in the root of the checkout.
pub fn shell() -> Result<Shell> {
    let shell = Shell::new()?;
    shell.change_dir(workspace());
    Ok(shell)
}

/// A profile of the root Cargo.toml.
#[derive(Clone, Copy, Debug, clap::ValueEnum)]
pub enum Profile {
    /// Quick to build.
    Dev,
    /// Optimised, with assertions and overflow checks.
    Checked,
    /// What users get.
    Release,
}

/// Builds the binary and returns its path.
pub fn build_kverdict(profile: Profile) -> Result<PathBuf> {
    let profile = match profile {
        Profile::Dev => "dev",
        Profile::Checked => "checked",
        Profile::Release => "release",
    };
    executable(&cargo_messages(&["build", "--package", "kverdict", "--profile", profile])?, "kverdict")
}

/// Runs cargo and returns what it says about the things that it built.
pub fn cargo_messages(args: &[&str]) -> Result<Vec<Value>> {
    let sh = shell()?;
    let messages = cmd!(sh, "cargo {args...} --message-format json-render-diagnostics").read()?;
    Ok(serde_json::Deserializer::from_str(&messages).into_iter().collect::<Result<_, _>>()?)
}

/// The executable that cargo's `messages` name for `target`.
pub fn executable(messages: &[Value], target: &str) -> Result<PathBuf> {
    let mut of_target = messages.iter().filter(|message| message["target"]["name"] == target);
    let path = of_target.find_map(|message| message["executable"].as_str());
    path.map(PathBuf::from).with_context(|| format!("cargo built no executable for {target}"))
}

/// The words to put before a command so that it runs as root, with this environment, and finds the
/// administrator's tools.
pub fn root_prefix() -> Result<Vec<String>> {
    let sudo: &[&str] = if rustix::process::geteuid().is_root() { &[] } else { &["sudo", "--preserve-env"] };
    let path = format!("PATH={}:/usr/sbin:/sbin", env::var("PATH").context("cannot read PATH")?);
    Ok(sudo.iter().chain(&["env", &path]).map(|word| (*word).to_owned()).collect())
}

/// A command that runs `program` as root.
pub fn as_root<'a>(shell: &'a Shell, program: impl AsRef<OsStr>) -> Result<Cmd<'a>> {
    let prefix = root_prefix()?;
    Ok(shell.cmd(&prefix[0]).args(&prefix[1..]).arg(program))
}
