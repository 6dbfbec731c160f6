//! Refuses outputs that would overwrite an input or each other, or would change a scope.

use std::fs;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use anyhow::{Result, bail, ensure};
use support::escape::Quoted;

use crate::input;

/// Refuses an output that is the same regular file as an input or as another output, under any name. Standard
/// input can be only one of the inputs.
pub fn refuse_overwriting(inputs: &[&Path], outputs: &[Option<&Path>]) -> Result<()> {
    let piped = inputs.iter().filter(|&&path| path == "-").count();
    ensure!(piped < 2, "standard input holds only one file; give the others by their paths");
    let outputs: Vec<_> = outputs.iter().flatten().copied().filter(|&path| path != "-").collect();
    for (index, output) in outputs.iter().enumerate() {
        let Some(written) = FileId::of(output) else { continue };
        let is_same = |other: &&&Path| FileId::of(other).as_ref() == Some(&written);
        if let Some(input) = inputs.iter().find(is_same) {
            bail!(
                "writing {} would destroy the input {}; choose another output file",
                Quoted(output),
                Quoted(input)
            );
        }
        if outputs[..index].iter().any(|other| is_same(&other)) {
            bail!("two outputs would both be written to {}; give each its own file", Quoted(output));
        }
    }
    Ok(())
}

/// Whether two paths lead to one regular file, or will.
pub fn is_same_file(one: &Path, other: &Path) -> bool {
    FileId::of(one).is_some_and(|id| Some(id) == FileId::of(other))
}

/// Checks a path from which the files `PATH`, `PATH.1`... are made during the run. They must not be in a scope,
/// where making them would be an untraced change. Nor may an earlier run's be there, which would pass for part of
/// this one.
pub fn refuse_numbered_files(path: &Path, scopes: &[PathBuf]) -> Result<()> {
    let directory = directory_of(path).unwrap_or_default();
    if let Some(scope) =
        scopes.iter().find(|scope| scope.canonicalize().is_ok_and(|scope| directory.starts_with(scope)))
    {
        bail!(
            "making more files beside {} would change {} unseen; write them outside the scope",
            Quoted(path),
            Quoted(scope)
        );
    }
    let second = path.with_added_extension("1");
    if fs::symlink_metadata(&second).is_ok() {
        bail!("{} is left from an earlier run; remove those files, or choose another name", Quoted(second));
    }
    Ok(())
}

fn directory_of(path: &Path) -> Option<PathBuf> {
    std::path::absolute(path).ok()?.parent()?.canonicalize().ok()
}

#[derive(PartialEq)]
enum FileId {
    Existing(u64, u64),
    Future(PathBuf),
}

impl FileId {
    fn of(path: &Path) -> Option<Self> {
        match fs::metadata(input::source(path)) {
            Ok(status) => status.is_file().then(|| Self::Existing(status.dev(), status.ino())),
            Err(_) => Some(Self::Future(directory_of(path)?.join(path.file_name()?))),
        }
    }
}
