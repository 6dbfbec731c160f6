//! Chooses and formats the filesystem of a guest's scratch directory.

use std::env;
use std::fs::File;
use std::path::PathBuf;
use std::process::Command;
use std::str::FromStr;

use crate::Error;
use crate::tool::{output_of, path_of, temporary_file};

/// The size of a disk. It is sparse.
const DISK_BYTES: u64 = 4 << 30;

/// Where a mkfs is looked for after `PATH`, which often lacks these unless it is root's.
const SYSTEM_DIRECTORIES: [&str; 3] = ["/usr/local/sbin", "/usr/sbin", "/sbin"];

/// The character sets that vfat, exfat, jfs and others default to in common configurations.
const CHARACTER_SETS: [&str; 4] = ["ascii", "cp437", "iso8859-1", "utf8"];

/// What a guest's scratch directory is on. It is parsed from the name that `mount -t` takes.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Filesystem {
    kind: Kind,
    mkfs_options: Vec<String>,
    mount_options: String,
}

#[derive(Clone, Debug, Default, PartialEq, Eq)]
enum Kind {
    #[default]
    Tmpfs,
    /// Its layers are on ext4, since tmpfs has no `user.*` attributes before Linux 6.6.
    Overlay,
    Disk(String),
}

impl FromStr for Filesystem {
    type Err = &'static str;

    fn from_str(name: &str) -> Result<Self, Self::Err> {
        let is_name = name.starts_with(|first: char| first.is_ascii_alphanumeric())
            && name.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"_-".contains(&byte));
        let kind = match name {
            "tmpfs" => Kind::Tmpfs,
            "overlay" => Kind::Overlay,
            _ if is_name => Kind::Disk(name.into()),
            _ => return Err("give a name that `mount -t` takes, such as ext4, f2fs, tmpfs or overlay"),
        };
        Ok(Self { kind, ..Self::default() })
    }
}

impl Filesystem {
    /// Gives its mkfs these arguments, ahead of the disk. On overlayfs they are for the ext4 below it.
    pub fn with_mkfs_options(self, mkfs_options: Vec<String>) -> Result<Self, Error> {
        if self.on_disk().is_none() && !mkfs_options.is_empty() {
            return Err(Error::NothingToFormat);
        }
        Ok(Self { mkfs_options, ..self })
    }

    /// Has it mounted and remounted with these options, as `mount -o` takes them.
    pub fn with_mount_options(self, mount_options: String) -> Self {
        Self { mount_options, ..self }
    }

    /// Its name for `mount -t`.
    pub fn name(&self) -> &str {
        match &self.kind {
            Kind::Tmpfs => "tmpfs",
            Kind::Overlay => "overlay",
            Kind::Disk(name) => name,
        }
    }

    pub(crate) fn mount_options(&self) -> &str {
        &self.mount_options
    }

    /// The type of what its disk holds, if it has one.
    pub(crate) fn on_disk(&self) -> Option<&str> {
        match &self.kind {
            Kind::Tmpfs => None,
            Kind::Overlay => Some("ext4"),
            Kind::Disk(name) => Some(name),
        }
    }

    /// The modules that a guest may need to mount it.
    ///
    /// A driver answers to `fs-NAME` whatever its module is called (`get_fs_type` in fs/filesystems.c). Checksums
    /// and character sets are requested at run time, so they are not among a driver's dependencies.
    pub(crate) fn modules(&self) -> Vec<String> {
        let Some(disk) = self.on_disk() else { return Vec::new() };
        let chosen = self.mount_options.split(',').filter_map(|option| match option.split_once('=')? {
            ("iocharset" | "nls", name) => Some(format!("nls_{name}")),
            ("codepage", number) => Some(format!("nls_cp{number}")),
            _ => None,
        });
        let helpers = ["virtio_blk", "crc32c"].map(String::from).into_iter();
        let drivers = [disk, self.name()].map(|name| format!("fs-{name}"));
        helpers.chain(CHARACTER_SETS.map(|name| format!("nls_{name}"))).chain(chosen).chain(drivers).collect()
    }

    /// What formats its disk, if it has one.
    pub(crate) fn mkfs(&self) -> Option<Mkfs> {
        self.on_disk().map(Mkfs::of)
    }

    /// A new disk, if it needs one. The host formats it, which spares the emulator the work.
    pub(crate) fn make_disk(&self) -> Result<Option<File>, Error> {
        let Some(mkfs) = self.mkfs() else { return Ok(None) };
        let missing = || Error::NoMkfs { program: mkfs.program.clone(), package: mkfs.package };
        let program = mkfs.find().ok_or_else(missing)?;
        let disk = temporary_file()?;
        disk.set_len(DISK_BYTES).map_err(Error::on(&env::temp_dir()))?;
        let mut command = Command::new(&program);
        command.args(mkfs.options).args(&self.mkfs_options).arg(path_of(&disk));
        output_of(&mut command, Error::on(&program))?;
        Ok(Some(disk))
    }
}

/// The program that makes one type of filesystem.
pub(crate) struct Mkfs {
    program: String,
    /// Its package in Debian, if that is known.
    pub package: Option<&'static str>,
    /// What it needs to format a plain file without asking.
    options: &'static [&'static str],
}

impl Mkfs {
    fn of(filesystem: &str) -> Self {
        let (package, options): (_, &[_]) = match filesystem {
            "btrfs" => (Some("btrfs-progs"), &[]),
            "exfat" => (Some("exfatprogs"), &[]),
            "ext2" | "ext3" | "ext4" => (Some("e2fsprogs"), &[]),
            "f2fs" => (Some("f2fs-tools"), &[]),
            "jfs" => (Some("jfsutils"), &["-q"]),
            "msdos" | "vfat" => (Some("dosfstools"), &[]),
            "nilfs2" => (Some("nilfs-tools"), &[]),
            "ntfs" | "ntfs3" => (Some("ntfs-3g"), &["--force", "--quick"]),
            "xfs" => (Some("xfsprogs"), &[]),
            _ => (None, &[]),
        };
        // ntfs3 is a second driver for the same format.
        let format = if filesystem == "ntfs3" { "ntfs" } else { filesystem };
        Self { program: format!("mkfs.{format}"), package, options }
    }

    pub fn find(&self) -> Option<PathBuf> {
        let path = env::var_os("PATH").unwrap_or_default();
        let directories = env::split_paths(&path).filter(|directory| directory.is_absolute());
        let directories = directories.chain(SYSTEM_DIRECTORIES.map(PathBuf::from));
        directories.map(|directory| directory.join(&self.program)).find(|program| program.is_file())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_name_is_one_word_that_is_no_path_and_no_option() {
        for name in ["", "../ext4", "-t", "ext4,xfs", "a b", "$(id)"] {
            assert!(name.parse::<Filesystem>().is_err(), "{name}");
        }
        assert_eq!("nilfs2".parse::<Filesystem>().unwrap().on_disk(), Some("nilfs2"));
    }

    #[test]
    fn the_character_sets_that_mount_options_name_are_loaded_with_the_driver() {
        let vfat = "vfat".parse::<Filesystem>().unwrap();
        let modules = vfat.with_mount_options("umask=0,codepage=850,iocharset=koi8-r".into()).modules();
        for name in ["fs-vfat", "nls_cp437", "nls_cp850", "nls_koi8-r"] {
            assert!(modules.iter().any(|module| module == name), "no {name} in {modules:?}");
        }
    }
}
