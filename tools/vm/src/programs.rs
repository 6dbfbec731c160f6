//! Finds the interpreters and libraries that a program needs, and strips programs to save room.

use std::ffi::OsStr;
use std::fs::File;
use std::io::Read;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use crate::Error;
use crate::tool::LDD;

/// What the kernel reads of a program to choose its loader (`BINPRM_BUF_SIZE`).
fn head(path: &Path) -> Vec<u8> {
    let mut head = Vec::new();
    // A file that cannot be read is reported when it is copied.
    let _ = File::open(path).and_then(|file| file.take(256).read_to_end(&mut head));
    head
}

/// The interpreter of a script.
pub fn interpreter(path: &Path) -> Option<PathBuf> {
    let head = head(path);
    let line = head.strip_prefix(b"#!")?.split(|&byte| byte == b'\n').next()?;
    let word = line.split(|byte| b" \t".contains(byte)).find(|word| !word.is_empty())?;
    Some(PathBuf::from(OsStr::from_bytes(word))).filter(|path| path.is_absolute() && path.is_file())
}

/// The shared libraries and loaders of those of `files` that are ELF files.
pub fn libraries<'a>(files: impl Iterator<Item = &'a Path>) -> Result<Vec<PathBuf>, Error> {
    let programs: Vec<_> = files.filter(|path| head(path).starts_with(b"\x7fELF")).collect();
    let mut libraries = Vec::new();
    for some in programs.chunks(500) {
        // ldd fails on a static program, and goes on to the next. A guest has no `LD_LIBRARY_PATH`.
        let listing = LDD.output(|ldd| ldd.args(some).env_remove("LD_LIBRARY_PATH"))?.stdout;
        let listing = String::from_utf8_lossy(&listing);
        // "\tNAME => PATH (ADDRESS)", or "\tPATH (ADDRESS)" for the loader.
        let found = listing.lines().filter_map(|line| line.strip_prefix('\t')?.rsplit_once(" (0x"));
        let paths = found.filter_map(|(library, _)| library.rsplit(" => ").next()).map(PathBuf::from);
        libraries.extend(paths.filter(|path| path.is_absolute()));
    }
    Ok(libraries)
}

/// Cuts a 64-bit ELF program after its last segment, which drops its symbols and debugging information.
pub fn strip(program: &mut Vec<u8>) -> Option<()> {
    let word = |at: usize| Some(u64::from_le_bytes(*program.get(at..)?.first_chunk()?) as usize);
    let half = |at: usize| Some(usize::from(u16::from_le_bytes(*program.get(at..)?.first_chunk()?)));
    let (table, size, count) = (word(0x20)?, half(0x36)?, half(0x38)?);
    let segment_end = |header: usize| word(header + 0x08)?.checked_add(word(header + 0x20)?);
    let ends: Option<Vec<_>> = (0..count).map(|index| segment_end(table + index * size)).collect();
    program.truncate(ends?.into_iter().max()?);
    // The offset of the section headers; their number, and the index of their names.
    program.get_mut(0x28..0x30)?.fill(0);
    program.get_mut(0x3c..0x40)?.fill(0);
    Some(())
}
