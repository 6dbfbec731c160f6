//! The guest's files, as the cpio archive that the kernel unpacks
//! (Documentation/driver-api/early-userspace/buffer-format.rst).

use std::collections::BTreeMap;
use std::fs::{self, File};
use std::io::{self, BufWriter, Write};
use std::os::unix::ffi::OsStringExt;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use cpio::newc::{Builder, ModeFileType, trailer};

use crate::Error;
use crate::tool::LDD;

enum Entry {
    Directory,
    Link(PathBuf),
    Copy { mode: u32 },
    Made(Vec<u8>),
}

/// Files by absolute path. Paths sort by component, so a directory is unpacked before its entries.
#[derive(Default)]
pub struct Initramfs(BTreeMap<PathBuf, Entry>);

impl Initramfs {
    /// Adds an executable file in the root directory.
    pub fn make(&mut self, name: &str, content: Vec<u8>) {
        self.0.insert(Path::new("/").join(name), Entry::Made(content));
    }

    /// Adds a file or a whole directory of the host, with the directories and links that lead to it.
    pub fn include(&mut self, path: &Path) -> Result<(), Error> {
        self.include_tree(path).map_err(Error::on(path))
    }

    /// Adds the shared libraries of every program that is included.
    pub fn include_libraries(&mut self) -> Result<(), Error> {
        let is_program = |entry: &Entry| matches!(entry, Entry::Copy { mode } if mode & 0o111 != 0);
        let programs = self.0.iter().filter(|(_, entry)| is_program(entry)).map(|(path, _)| path);
        // ldd fails on a script or a static program, and goes on to the next.
        let listing = LDD.output(|ldd| ldd.args(programs).env_remove("LD_LIBRARY_PATH"))?.stdout;
        let listing = String::from_utf8_lossy(&listing);
        // "\tNAME => PATH (ADDRESS)", or "\tPATH (ADDRESS)" for the loader.
        let found = listing.lines().filter_map(|line| line.strip_prefix('\t')?.rsplit_once(" (0x"));
        let paths = found.filter_map(|(library, _)| library.rsplit(" => ").next()).map(Path::new);
        paths.filter(|path| path.is_absolute()).try_for_each(|path| self.include(path))
    }

    pub fn write(&self, to: &Path) -> Result<(), Error> {
        let mut archive = BufWriter::new(File::create(to).map_err(Error::on(to))?);
        for (path, entry) in &self.0 {
            append(&mut archive, path, entry).map_err(Error::on(path))?;
        }
        trailer(archive).and_then(|mut archive| archive.flush()).map_err(Error::on(to))
    }

    fn include_tree(&mut self, path: &Path) -> io::Result<()> {
        // This also refuses a loop of links, which `include_path` would follow for ever.
        let real = fs::canonicalize(path)?;
        self.include_path(&std::path::absolute(path)?)?;
        self.include_below(&real)
    }

    /// Adds every component of `path`, and of the target of each that is a link.
    fn include_path(&mut self, path: &Path) -> io::Result<()> {
        for step in path.ancestors() {
            let (Some(parent), Some(name)) = (step.parent(), step.file_name()) else { continue };
            let parent = fs::canonicalize(parent)?;
            if let Some(target) = self.include_one(parent.join(name))? {
                self.include_path(&parent.join(target))?;
            }
        }
        Ok(())
    }

    /// Adds what a directory holds. Links in it are copied, not followed.
    fn include_below(&mut self, path: &Path) -> io::Result<()> {
        if fs::symlink_metadata(path)?.is_dir() {
            for entry in fs::read_dir(path)? {
                let path = entry?.path();
                self.include_one(path.clone())?;
                self.include_below(&path)?;
            }
        }
        Ok(())
    }

    /// Adds one name, and returns its target if it is a link.
    fn include_one(&mut self, path: PathBuf) -> io::Result<Option<PathBuf>> {
        let metadata = fs::symlink_metadata(&path)?;
        let target = metadata.is_symlink().then(|| fs::read_link(&path)).transpose()?;
        let entry = match &target {
            Some(target) => Entry::Link(target.clone()),
            None if metadata.is_dir() => Entry::Directory,
            None if metadata.is_file() => Entry::Copy { mode: metadata.mode() & 0o777 },
            None => return Err(io::Error::other(format!("{} is a special file", path.display()))),
        };
        self.0.insert(path, entry);
        Ok(target)
    }
}

fn append(archive: &mut impl Write, path: &Path, entry: &Entry) -> io::Result<()> {
    let (kind, mode, content) = match entry {
        Entry::Directory => (ModeFileType::Directory, 0o755, Vec::new()),
        Entry::Link(target) => (ModeFileType::Symlink, 0o777, target.clone().into_os_string().into_vec()),
        Entry::Copy { mode } => (ModeFileType::Regular, *mode, fs::read(path)?),
        Entry::Made(content) => (ModeFileType::Regular, 0o755, content.clone()),
    };
    let name = path.to_str().ok_or_else(|| io::Error::other("its name is not UTF-8"))?;
    let size = u32::try_from(content.len()).map_err(|_| io::ErrorKind::FileTooLarge)?;
    let mut writer = Builder::new(name).mode(mode).set_mode_file_type(kind).write(archive, size);
    writer.write_all(&content)?;
    writer.finish().map(drop)
}
