//! The directory that the sandbox has as its root.

use std::os::unix::fs::{FileExt, MetadataExt, PermissionsExt};
use std::path::{Path, PathBuf};
use std::{fs, io, mem, panic, thread};

use rustix::fs::{AtFlags, CWD, Gid, Mode, OFlags, Uid, mkdirat, openat, unlinkat};
use rustix::process::{Resource, getrlimit};
use rustix::rand::{GetRandomFlags, getrandom};
use rustix::thread::{set_thread_groups, set_thread_res_gid, set_thread_res_uid};
use support::escape::Quoted;

use super::removal::{empty, remove_all};

/// A user and a group that own nothing here.
const STRANGER: u32 = 54_321;

/// A directory that keeps other users out, because cases make set-id files and devices. The sandbox's root is a
/// subdirectory of it.
pub(super) struct Scratch {
    path: PathBuf,
    root: PathBuf,
}

impl Scratch {
    pub fn inside(directory: &Path) -> io::Result<Self> {
        let mut builder = tempfile::Builder::new();
        builder.prefix("kverdict-").permissions(fs::Permissions::from_mode(0o700));
        let path = builder.tempdir_in(directory.canonicalize()?)?.keep();
        let mut scratch = Self { path, root: PathBuf::new() };
        scratch.renew_root()?;
        Ok(scratch)
    }

    pub fn root(&self) -> PathBuf {
        self.root.clone()
    }

    /// Makes a new root, with a name that cannot be guessed. The old one stays until the end.
    pub fn renew_root(&mut self) -> io::Result<()> {
        let mut secret = [0; 16];
        getrandom(&mut secret, GetRandomFlags::empty())?;
        self.root = self.path.join(format!("{:032x}", u128::from_le_bytes(secret)));
        fs::create_dir(&self.root)?;
        Ok(empty(&self.root).map(drop)?)
    }

    /// Lets cases that change their user work in the root, and says whether they can.
    ///
    /// The kernel never looks above a case's root. But a daemon that takes on the caller's ids, such as mergerfs, walks
    /// the whole path, and so must be let through this directory. It still cannot be listed then.
    pub fn admit_others(&self) -> io::Result<bool> {
        let set_mode = |mode| fs::set_permissions(&self.path, fs::Permissions::from_mode(mode));
        if self.serves_stranger()? {
            return Ok(true);
        }
        if set_mode(0o711).is_ok() && self.serves_stranger()? {
            return Ok(true);
        }
        // A filesystem without modes refuses both changes.
        let _ = set_mode(0o700);
        Ok(false)
    }

    /// Whether another user who is in the root gets past all that is above it.
    fn serves_stranger(&self) -> io::Result<bool> {
        const OPEN: &str = ".kverdict-open";
        const NEW: &str = ".kverdict-open/new";
        let flags = OFlags::PATH | OFlags::DIRECTORY | OFlags::CLOEXEC;
        let root = openat(CWD, &self.root, flags, Mode::empty())?;
        mkdirat(&root, OPEN, Mode::RWXU)?;
        let inner = self.root.join(OPEN);
        let is_open = fs::set_permissions(&inner, fs::Permissions::from_mode(0o777)).is_ok()
            && fs::metadata(&inner)?.mode() & 0o007 == 0o007;
        let work = || -> io::Result<bool> {
            let (user, group) = (Uid::from_raw(STRANGER), Gid::from_raw(STRANGER));
            set_thread_groups(&[])?;
            set_thread_res_gid(group, group, group)?;
            set_thread_res_uid(user, user, Uid::ROOT)?;
            // Where modes are fixed, a stranger may rightly be refused anything but a look.
            Ok(if is_open {
                mkdirat(&root, NEW, Mode::RWXU).is_ok()
            } else {
                rustix::fs::fstat(&root).is_ok()
            })
        };
        // Linux keeps credentials for each thread, and this one ends with the trial.
        let is_served = thread::scope(|scope| scope.spawn(work).join());
        // What cannot be removed now is left for the cases to find, and goes with the directory.
        let _ = [NEW, OPEN].map(|name| unlinkat(&root, name, AtFlags::REMOVEDIR));
        is_served.unwrap_or_else(|payload| panic::resume_unwind(payload))
    }

    /// Whether a write far past the end of a file takes no room for what it skips. On FAT it does.
    pub fn keeps_holes(&self) -> bool {
        const HOLE: u64 = 4 << 20;
        // Under a lower limit, the write would kill kverdict with SIGXFSZ.
        if getrlimit(Resource::Fsize).current.is_some_and(|limit| limit <= HOLE) {
            return false;
        }
        let path = self.path.join("hole");
        let sectors = fs::File::create_new(&path).and_then(|file| {
            file.write_all_at(b"x", HOLE)?;
            Ok(file.metadata()?.blocks())
        });
        // If this fails, the file goes with the directory.
        let _ = fs::remove_file(path);
        // A filesystem that counts no blocks at all tells nothing.
        sectors.is_ok_and(|sectors| (1..HOLE / 512 / 2).contains(&sectors))
    }

    pub fn abandon(self) {
        log::error!("{} is left behind; remove it", Quoted(&self.path));
        mem::forget(self);
    }
}

impl Drop for Scratch {
    fn drop(&mut self) {
        if let Err(cause) = remove_all(&self.path) {
            // What stays may be set-id.
            let _ = fs::set_permissions(&self.path, fs::Permissions::from_mode(0o700));
            log::error!("cannot remove {}: {cause}; remove it yourself", Quoted(&self.path));
        }
    }
}
