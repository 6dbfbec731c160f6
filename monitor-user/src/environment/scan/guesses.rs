//! Where a command will probably work. A wrong guess costs only time.

use std::os::unix::ffi::{OsStrExt, OsStringExt};
use std::path::Path;
use std::{env, fs};

use bytes::Bytes;
use trace::{Locality, MountInfo};

use crate::environment::View;
use crate::environment::paths::as_path;

/// At most this many of a command's words are tried as paths.
const WORDS: usize = 1000;

/// What parts the paths in a shell script or an option from the rest.
const SEPARATORS: &[u8] = b" \t\n;&|<>()='\"";

/// The paths that the command's arguments, or words in them, would name. They need not exist.
pub(super) fn named_paths(command: &[Bytes], cwd: Option<&[u8]>) -> Vec<Vec<u8>> {
    let arguments = command.iter().skip(1).map(|argument| &argument[..]);
    let words = arguments.clone().flat_map(|argument| argument.split(|byte| SEPARATORS.contains(byte)));
    let base = as_path(cwd.unwrap_or(b"/"));
    let candidates = arguments.chain(words).filter(|word| !word.is_empty()).take(WORDS);
    let mut paths: Vec<_> = candidates.filter_map(|word| resolve(&base.join(as_path(word)))).collect();
    paths.sort_unstable();
    paths.dedup();
    paths
}

/// Follows the links that any use of the path follows, which leaves out one at its end.
fn resolve(path: &Path) -> Option<Vec<u8>> {
    let resolved = match path.file_name() {
        Some(name) => fs::canonicalize(path.parent()?).ok()?.join(name),
        None => fs::canonicalize(path).ok()?,
    };
    Some(resolved.into_os_string().into_vec())
}

/// The directories for temporary files, and the roots of local mounts.
pub(super) fn busy_directories(view: &View, mounts: &[MountInfo]) -> Vec<Vec<u8>> {
    let temporary = [env::temp_dir(), "/tmp".into(), "/var/tmp".into(), "/dev/shm".into()];
    let temporary = temporary.iter().filter_map(|path| view.resolve(path.as_os_str().as_bytes()).ok());
    let local = mounts.iter().filter(|mount| Locality::of(&mount.filesystem) == Locality::Local);
    temporary.chain(local.map(|mount| mount.point.to_vec())).collect()
}
