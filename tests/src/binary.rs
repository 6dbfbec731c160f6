//! Finds the binary under test.

use std::env;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::OnceLock;

use serde_json::Value;

/// The root of the checkout.
pub fn workspace() -> &'static Path {
    Path::new(env!("CARGO_MANIFEST_DIR")).parent().expect("the crate is a folder of the workspace")
}

/// The binary under test: the one that `KVERDICT` names, or else a debug build of the checkout.
pub fn binary() -> &'static Path {
    static BINARY: OnceLock<PathBuf> = OnceLock::new();
    BINARY.get_or_init(|| env::var_os("KVERDICT").map_or_else(build, PathBuf::from))
}

/// The binary under test, as a command without arguments.
pub fn kverdict() -> Command {
    let mut command = Command::new(binary());
    // cargo sets a library path inside the checkout, which every dynamic program would search.
    command.env_remove("LD_LIBRARY_PATH");
    command
}

fn build() -> PathBuf {
    let output = Command::new(env!("CARGO"))
        .args(["build", "--package", "kverdict", "--message-format", "json-render-diagnostics"])
        .current_dir(workspace())
        .output()
        .expect("cannot start cargo to build kverdict; run `cargo xtask test`");
    assert!(output.status.success(), "kverdict does not build:\n{}", String::from_utf8_lossy(&output.stderr));
    serde_json::Deserializer::from_slice(&output.stdout)
        .into_iter::<Value>()
        .find_map(|message| message.ok()?["executable"].as_str().map(PathBuf::from))
        .expect("cargo names the executable that it built")
}
