//! The files that come back. A guest may be broken in any way, so only what was asked for is written.

use std::fs::{self, File, Permissions};
use std::io::{self, Read, Seek};
use std::os::unix::fs::{OpenOptionsExt, PermissionsExt};
use std::path::{Component, Path, PathBuf};

use rustix::fs::OFlags;

use crate::Error;

/// A file or directory of the guest, and where it goes on the host.
#[derive(Clone, Debug)]
pub struct Return {
    pub guest: PathBuf,
    pub host: PathBuf,
    pub is_directory: bool,
}

impl Return {
    /// Where a path of the guest goes, if it is this file or one of its numbered parts, or in this directory.
    fn destination(&self, path: &Path) -> Option<PathBuf> {
        if self.is_directory {
            let below = path.strip_prefix(&self.guest).ok()?;
            let descends = below.components().all(|component| matches!(component, Component::Normal(_)));
            return descends.then(|| self.host.join(below));
        }
        let number = path.extension().filter(|text| text.as_encoded_bytes().iter().all(u8::is_ascii_digit));
        match number {
            _ if path == self.guest => Some(self.host.clone()),
            Some(number) if path.with_extension("") == self.guest => {
                Some(self.host.with_added_extension(number))
            }
            _ => None,
        }
    }
}

/// Writes the files in a stream of tar archives as they arrive. A file that the stream cuts short is left out.
/// `progress` is called for each.
pub fn receive(mut stream: impl Read, returns: &[Return], progress: impl Fn()) -> Result<(), Error> {
    let mut archives = tar::Archive::new(&mut stream);
    archives.set_ignore_zeros(true);
    let mut outcome = Ok(());
    for mut entry in archives.entries().into_iter().flatten().map_while(Result::ok) {
        progress();
        let Ok(path) = entry.path().map(|path| Path::new("/").join(path)) else { continue };
        let found = returns.iter().find_map(|asked| Some((asked, asked.destination(&path)?)));
        let Some((asked, destination)) = found else { continue };
        let written = match entry.header().entry_type() {
            tar::EntryType::Directory if asked.is_directory => fs::create_dir_all(&destination),
            tar::EntryType::Regular if asked.is_directory => replace(&mut entry, &destination),
            tar::EntryType::Regular => overwrite(&mut entry, &destination),
            _ => Ok(()),
        };
        // One file that cannot be written costs none of the others.
        outcome = outcome.and(written.map_err(Error::on(&destination)));
    }
    // The guest must not block on a stream that is no longer understood.
    let _ = io::copy(&mut stream, &mut io::sink());
    outcome
}

fn mode_of(entry: &tar::Entry<impl Read>) -> io::Result<u32> {
    Ok(entry.header().mode()? & 0o777)
}

/// For a file in a directory: whoever reads it sees the old content or the new.
fn replace(entry: &mut tar::Entry<impl Read>, path: &Path) -> io::Result<()> {
    let directory = path.parent().unwrap_or(path);
    fs::create_dir_all(directory)?;
    let permissions = Permissions::from_mode(mode_of(entry)?);
    let mut file = tempfile::Builder::new().permissions(permissions).tempfile_in(directory)?;
    if io::copy(entry, &mut file)? == entry.size() {
        file.persist(path)?;
    }
    Ok(())
}

/// For a file that was named, which may be a pipe or a device. Anyone may have left a link there during the run,
/// so only the kernel's own are followed.
fn overwrite(entry: &mut tar::Entry<impl Read>, path: &Path) -> io::Result<()> {
    let (mut whole, mode) = (tempfile::tempfile()?, mode_of(entry)?);
    if io::copy(entry, &mut whole)? < entry.size() {
        return Ok(());
    }
    let links = if path.starts_with("/proc") { OFlags::empty() } else { OFlags::NOFOLLOW };
    let mut options = File::options();
    options.write(true).create(true).truncate(true).mode(mode).custom_flags(links.bits().cast_signed());
    let mut file = options.open(path)?;
    // A trace is for its owner alone, even where an older file was not.
    if mode & 0o077 == 0 && file.metadata()?.is_file() {
        file.set_permissions(Permissions::from_mode(mode))?;
    }
    whole.rewind()?;
    io::copy(&mut whole, &mut file).map(drop)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn archive(names: &[&str]) -> Vec<u8> {
        let mut builder = tar::Builder::new(Vec::new());
        for name in names {
            let mut header = tar::Header::new_gnu();
            header.as_old_mut().name[..name.len()].copy_from_slice(name.as_bytes());
            header.set_size(600);
            header.set_mode(0o644);
            header.set_cksum();
            builder.append(&header, &[b'x'; 600][..]).unwrap();
        }
        builder.into_inner().unwrap()
    }

    fn names_in(directory: &Path) -> Vec<String> {
        let entries = fs::read_dir(directory).unwrap().map(|entry| entry.unwrap().file_name());
        let mut names: Vec<_> = entries.map(|name| name.into_string().unwrap()).collect();
        names.sort();
        names
    }

    #[test]
    fn only_whole_files_that_were_asked_for_come_back() {
        let host = tempfile::tempdir().unwrap();
        let returns = [
            Return { guest: "/g/trace".into(), host: host.path().join("saved"), is_directory: false },
            Return { guest: "/g/corpus".into(), host: host.path().join("kept"), is_directory: true },
        ];
        let first = archive(&["g/trace", "g/trace.1", "g/trace.sh", "g/other", "g/corpus/../escaped"]);
        let second = archive(&["g/corpus/whole", "g/corpus/cut"]);
        receive(&[&first[..], &second[..2200]].concat()[..], &returns, || ()).unwrap();
        assert_eq!(names_in(host.path()), ["kept", "saved", "saved.1"]);
        assert_eq!(names_in(&host.path().join("kept")), ["whole"]);
    }
}
