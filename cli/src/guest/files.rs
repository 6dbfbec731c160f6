//! Where the host's files are in a guest.
//!
//! In a guest, the scratch directory takes the place of the host's working directory: the user's command runs there,
//! with its files. The files that kverdict itself reads and writes get absolute paths, which keeps them out of the
//! directory that is judged.

use std::ffi::{OsStr, OsString};
use std::fs::{self, File};
use std::io::{self, Read};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::PermissionsExt;
use std::path::{Component, Path, PathBuf};
use std::{env, path};

use anyhow::{Result, bail, ensure};
use support::escape::Quoted;
use support::output::{Audience, OutputFile, destination};
use vm::{Arrival, Guest, SCRATCH, SEARCHED, is_reserved};

use crate::input::{source, unreadable};
use crate::output::{make_directory, resolve};

/// The most that is read from a pipe for a guest.
const PIPE_LIMIT: u64 = 256 << 20;

/// Copies a file, a directory or a program on `PATH` into the guest, for `--include`.
pub fn include(guest: &mut Guest<'_>, path: &Path) -> Result<()> {
    if path.exists() {
        return bring(guest, path).map(drop);
    }
    ensure!(
        bring_program(guest, path.as_ref()).is_some(),
        "there is no file or program {} to include; check its path",
        Quoted(path)
    );
    Ok(())
}

/// Brings the program of a user's command, and the files that its arguments name. Returns the command for the guest.
pub fn command(guest: &mut Guest<'_>, words: &[&OsStr]) -> Result<Vec<OsString>> {
    let mut command = Vec::new();
    for (index, &word) in words.iter().enumerate() {
        let (path, has_slash) = (Path::new(word), word.as_bytes().contains(&b'/'));
        let is_file = path.is_file() && !is_pseudo(path) && (index > 0 || has_slash);
        command.push(if is_file { bring(guest, path)?.into() } else { word.to_owned() });
        ensure!(
            index > 0 || is_file || bring_program(guest, word).is_some(),
            "there is no program {}; check its name or path",
            Quoted(word)
        );
    }
    Ok(command)
}

/// Brings a file that kverdict reads, and returns its path in the guest.
pub fn input(guest: &mut Guest<'_>, path: &Path) -> Result<PathBuf> {
    let path = source(path);
    let failed = |cause| unreadable(path, "file", &cause);
    let (status, at) = (fs::metadata(path).map_err(failed)?, place_of(path)?);
    if status.is_file() || status.is_dir() {
        guest.copy(path, &at);
    } else {
        let mut content = Vec::new();
        File::open(path)
            .and_then(|pipe| pipe.take(PIPE_LIMIT + 1).read_to_end(&mut content))
            .map_err(failed)?;
        ensure!(
            content.len() as u64 <= PIPE_LIMIT,
            "{} gives more than 256 MiB; save it in a file first",
            Quoted(path)
        );
        guest.file(&at, content);
    }
    Ok(at)
}

/// Like [`input`], but keeps the path as the user gave it if possible, since reports and traces will show it.
pub fn named_input(guest: &mut Guest<'_>, path: &Path) -> Result<PathBuf> {
    if path.is_file() && !is_pseudo(path) { bring(guest, path) } else { input(guest, path) }
}

/// Arranges for a file that kverdict writes to be copied back to the host, and returns its path in the guest.
pub fn output(guest: &mut Guest<'_>, path: &Path) -> Result<PathBuf> {
    if ["-", "/dev/stdout", "/dev/stderr", "/dev/null"].iter().any(|stream| path == *stream) {
        return Ok(path.into());
    }
    // Opening the file now finds a bad path before the boot. A FIFO is left alone, since closing it again would end
    // its reader's input.
    if !fs::metadata(path).is_ok_and(|status| !status.is_file() && !status.is_dir()) {
        OutputFile::open(path, Audience::Usual)?;
    }
    let at = place_of(path)?;
    guest.bring_back_file(&at, resolve(path)?);
    Ok(at)
}

/// Like [`output`], for a directory that kverdict reads and adds to.
pub fn output_directory(guest: &mut Guest<'_>, path: &Path) -> Result<PathBuf> {
    let real = make_directory(path)?;
    let at = place_of(path)?;
    guest.copy(&real, &at).bring_back_directory(&at, &real).bring_back_early();
    Ok(at)
}

/// Writes a file that has come back from the guest. It takes the same care as any output, since another user may
/// have put a link or a file at that path during the run.
pub fn deliver(path: &Path, arrival: Arrival) -> io::Result<()> {
    match arrival {
        Arrival::Directory => destination::make_directory(path).map(drop),
        Arrival::Member(mut content) if !content.is_private => {
            let mut bytes = Vec::new();
            content.file.read_to_end(&mut bytes)?;
            destination::replace(path, &bytes)
        }
        Arrival::Named(mut content) | Arrival::Member(mut content) => {
            let audience = if content.is_private { Audience::Invoker } else { Audience::Usual };
            let mut file = OutputFile::open(path, audience).map_err(|error| error.cause)?;
            file.begin()?;
            io::copy(&mut content.file, &mut file).map(drop)
        }
    }
}

/// Where a host file goes in the guest: at its absolute path, with the links in its directory resolved, or under
/// /host if the guest needs that path itself.
fn place_of(path: &Path) -> Result<PathBuf> {
    let real = match (path::absolute(path)?.parent(), path.file_name()) {
        (Some(directory), Some(name)) => directory.canonicalize()?.join(name),
        _ => path.canonicalize()?,
    };
    Ok(if is_reserved(&real) { Path::new("/host").join(real.strip_prefix("/")?) } else { real })
}

/// Brings a file for the user's command, and returns the path by which that finds it.
pub(super) fn bring(guest: &mut Guest<'_>, path: &Path) -> Result<PathBuf> {
    if path.components().all(|component| matches!(component, Component::Normal(_) | Component::CurDir)) {
        guest.copy(path, Path::new(SCRATCH).join(path));
        return Ok(path.into());
    }
    let absolute = if path.is_absolute() { path.into() } else { path.canonicalize()? };
    if is_reserved(&absolute) {
        bail!(
            "a guest has its own /dev, /proc, /sys and {SCRATCH}; give {} by a relative path, or move it",
            Quoted(path)
        );
    }
    guest.include([&absolute]);
    Ok(absolute)
}

/// Brings the program of this name on `PATH`, if there is one, and returns its path.
pub(super) fn bring_program(guest: &mut Guest<'_>, name: &OsStr) -> Option<PathBuf> {
    let program = find_program(name)?;
    guest.include([&program]).search(program.parent()?);
    Some(program)
}

/// Looks on the host's `PATH`, and then where a guest would: a user's `PATH` often lacks what root's has.
pub(super) fn find_program(name: &OsStr) -> Option<PathBuf> {
    let directories = search_path().into_iter().filter(|_| !name.as_bytes().contains(&b'/'));
    directories.map(|directory| directory.join(name)).find(|path| is_program(path))
}

/// The directories in which [`find_program`] looks.
pub(super) fn search_path() -> Vec<PathBuf> {
    let path = env::var_os("PATH").unwrap_or_default();
    let own = env::split_paths(&path).filter(|path| path.is_absolute() && !is_reserved(path));
    own.chain(SEARCHED.map(PathBuf::from)).collect()
}

pub(super) fn is_program(path: &Path) -> bool {
    fs::metadata(path).is_ok_and(|status| status.is_file() && status.permissions().mode() & 0o111 != 0)
}

/// Whether the path is in a pseudo filesystem, so that a command which names it means the guest's file and not the
/// host's.
pub(super) fn is_pseudo(path: &Path) -> bool {
    path.is_absolute() && is_reserved(path)
}

#[cfg(test)]
mod tests {
    use vm::Content;

    use super::*;

    #[test]
    fn what_comes_back_replaces_old_content_and_stays_private() {
        let directory = tempfile::tempdir().unwrap();
        let (sent, path) = (directory.path().join("sent"), directory.path().join("file"));
        fs::write(&sent, "new").unwrap();
        for arrival in [Arrival::Named, Arrival::Member] {
            for is_private in [false, true] {
                fs::write(&path, "old and longer").unwrap();
                fs::set_permissions(&path, fs::Permissions::from_mode(0o644)).unwrap();
                deliver(&path, arrival(Content { file: File::open(&sent).unwrap(), is_private })).unwrap();
                assert_eq!(fs::read(&path).unwrap(), b"new");
                assert!(!is_private || path.metadata().unwrap().permissions().mode() & 0o777 == 0o600);
            }
        }
    }
}
