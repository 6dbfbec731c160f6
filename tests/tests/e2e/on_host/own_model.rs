//! `--model`: the kernel is judged by the user's own Event-B model.

mod access;
mod bindings;
mod events;
mod mediators;

use std::collections::BTreeSet;
use std::fs;
use std::path::{Path, PathBuf};

use kverdict_tests::{Report, Run, Scratch, workspace};

fn example(name: &str) -> PathBuf {
    workspace().join("examples").join(name)
}

/// A folder with a model and its binding.
fn model(scratch: &Scratch, text: &str, binding: &str) -> PathBuf {
    let folder = scratch.aside("model");
    fs::create_dir_all(&folder).unwrap();
    fs::write(folder.join("m.eventb"), text).unwrap();
    fs::write(folder.join("binding.toml"), binding).unwrap();
    folder
}

/// Runs a command of kverdict with a model.
#[track_caller]
fn judge(scratch: &Scratch, command: &str, model: &Path, words: &[&str]) -> Report {
    let path = scratch.aside("report.json");
    let mut kverdict = scratch.kverdict();
    kverdict.args([command, "--format", "json", "-o"]).arg(&path).arg("--model").arg(model).args(words);
    Report::read(&path, kverdict.outcome())
}

fn broken(report: &Report) -> BTreeSet<(&str, &str)> {
    report.violations.iter().map(|violation| (&*violation.event, &*violation.guard)).collect()
}

#[test]
fn the_vocabulary_in_the_manual_is_current() {
    let generated = Scratch::new().kverdict().args(["model", "--vocabulary"]).succeeds().stdout;
    let stored = fs::read_to_string(workspace().join("docs/reference/vocabulary.md")).unwrap();
    assert!(
        stored == generated,
        "run `cargo run -p kverdict -- model --vocabulary -o docs/reference/vocabulary.md`"
    );
}
