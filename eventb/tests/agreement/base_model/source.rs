//! Finds the base model among the sources of the rossi crate.

use std::path::Path;
use std::process::Command;

fn cargo(arguments: &[&str]) -> String {
    let mut command = Command::new(std::env::var_os("CARGO").unwrap_or_else(|| env!("CARGO").into()));
    let output = command.args(arguments).output().expect("cargo runs");
    assert!(output.status.success(), "{command:?} failed: {}", String::from_utf8_lossy(&output.stderr));
    String::from_utf8(output.stdout).expect("cargo writes UTF-8")
}

pub fn read() -> String {
    // Without the filter, cargo needs the packages of every platform, which a build does not download.
    let metadata = cargo(&["metadata", "--format-version=1", "--offline", "--filter-platform=host-tuple"]);
    let metadata: serde_json::Value = serde_json::from_str(&metadata).expect("cargo writes JSON");
    let packages = metadata["packages"].as_array().expect("a list of packages");
    let rossi = packages.iter().find(|package| package["name"] == "rossi").expect("rossi is a dependency");
    let manifest = Path::new(rossi["manifest_path"].as_str().expect("a path"));
    let path = manifest.with_file_name("examples").join("base-model.eventb");
    std::fs::read_to_string(&path).unwrap_or_else(|error| panic!("cannot read {}: {error}", path.display()))
}
