//! Scratch filesystems.

use std::ffi::OsStr;
use std::fs::{self, File, Permissions};
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::atomic::{AtomicU32, Ordering};

use rustix::mount::{UnmountFlags, unmount};

use crate::namespace::{PROGRAMS, private_directory};
use crate::{Filesystem, Run, Target, kverdict};

/// The size of a disk image. It is sparse, and xfs accepts no less than 300 MB.
const IMAGE_BYTES: u64 = 512 << 20;

/// A new filesystem whose root has mode 0777, and beside it a place for traces and reports.
///
/// Only the thread that made it, and the threads and processes which that thread starts, can see it.
#[derive(Debug)]
pub struct Scratch {
    base: PathBuf,
    root: PathBuf,
    names: AtomicU32,
}

impl Scratch {
    /// A tmpfs.
    #[expect(clippy::new_without_default, reason = "a default should not mount anything")]
    pub fn new() -> Self {
        Self::on(Filesystem::Tmpfs)
    }

    /// An empty filesystem of this kind; ext4 has its `lost+found` removed.
    pub fn on(filesystem: Filesystem) -> Self {
        Self::holding(filesystem, |_| ())
    }

    /// A filesystem with the files that `fill` puts into the directory given to it. On overlayfs that is
    /// the lower layer.
    pub fn holding(filesystem: Filesystem, fill: impl FnOnce(&Path)) -> Self {
        let base = tempfile::tempdir_in(private_directory()).expect("make a scratch directory").keep();
        let (root, aside) = (base.join("root"), base.join("aside"));
        // Making these now keeps the ancestors of `root` unchanged while a command is traced.
        mount(&["-t", "tmpfs", "-o", "mode=755"], "tmpfs", &base);
        mount(&["-t", "tmpfs", "-o", "mode=777"], "tmpfs", &aside);
        let scratch = Self { base, root, names: AtomicU32::new(0) };
        match filesystem {
            Filesystem::Tmpfs => mount(&["-t", "tmpfs"], "tmpfs", &scratch.root),
            Filesystem::Ext4 => {
                scratch.mount_image("ext4", &scratch.root);
                fs::remove_dir(scratch.join("lost+found")).expect("remove lost+found");
            }
            Filesystem::Xfs | Filesystem::Btrfs => scratch.mount_image(filesystem.name(), &scratch.root),
            Filesystem::Overlay => {
                scratch.mount_overlay(fill);
                return scratch.opened_to_all();
            }
        }
        fill(&scratch.root);
        scratch.opened_to_all()
    }

    /// The root of the filesystem.
    pub fn path(&self) -> &Path {
        &self.root
    }

    /// A path in the filesystem.
    pub fn join(&self, path: impl AsRef<Path>) -> PathBuf {
        self.root.join(path)
    }

    /// A path outside the filesystem, in a directory that every user can write.
    pub fn aside(&self, name: impl AsRef<Path>) -> PathBuf {
        self.base.join("aside").join(name)
    }

    /// The binary under test, to be run in the root of the filesystem.
    pub fn kverdict(&self) -> Command {
        let mut command = kverdict();
        command.current_dir(&self.root);
        command
    }

    /// A program to be traced in the root of the filesystem.
    pub fn command(&self, program: impl AsRef<OsStr>) -> Target<'_> {
        Target::new(self, program.as_ref())
    }

    /// A script to be traced in the root of the filesystem, by `sh -e`.
    pub fn shell(&self, script: &str) -> Target<'_> {
        self.command("sh").args(["-ec", script])
    }

    /// The `rules_TOPIC` programs whose topic matches a shell pattern, each in a new directory.
    pub fn rule_programs(&self, topic: &str) -> Target<'_> {
        let each = "mkdir -m 777 ${program##*/}; (cd ${program##*/}; exec $program)";
        self.shell(&format!("for program in {PROGRAMS}/rules_{topic}; do {each}; done"))
    }

    /// Runs a script in the root of the filesystem by `sh -e`, untraced, and returns its output.
    #[track_caller]
    pub fn prepare(&self, script: &str) -> String {
        Command::new("sh").args(["-ec", script]).current_dir(&self.root).succeeds().stdout
    }

    /// A path aside that was not handed out before.
    pub(crate) fn fresh(&self, stem: &str) -> PathBuf {
        self.aside(format!("{stem}-{}", self.names.fetch_add(1, Ordering::Relaxed)))
    }

    fn opened_to_all(self) -> Self {
        fs::set_permissions(&self.root, Permissions::from_mode(0o777)).expect("open the root to all users");
        self
    }

    fn mount_image(&self, kind: &str, at: &Path) {
        let image = self.base.join("image");
        File::create(&image).and_then(|file| file.set_len(IMAGE_BYTES)).expect("make a disk image");
        Command::new(format!("mkfs.{kind}")).arg("-q").arg(&image).succeeds();
        // mount(8) has the loop device freed with the mount.
        mount(&["-t", kind, "-o", "loop"], &image, at);
    }

    /// The layers are on ext4 since tmpfs has no `user.*` attributes before Linux 6.6.
    fn mount_overlay(&self, fill: impl FnOnce(&Path)) {
        let layers = self.base.join("layers");
        self.mount_image("ext4", &layers);
        let options = ["lower", "upper", "work"].map(|layer| {
            fs::create_dir(layers.join(layer)).expect("make a layer");
            format!("{layer}dir={}", layers.join(layer).display())
        });
        fill(&layers.join("lower"));
        mount(&["-t", "overlay", "-o", &options.join(",")], "overlay", &self.root);
    }
}

impl Drop for Scratch {
    fn drop(&mut self) {
        // This only frees memory early: the mounts end with the thread's namespace in any case.
        let _ = unmount(&self.base, UnmountFlags::DETACH);
    }
}

fn mount(options: &[&str], source: impl AsRef<OsStr>, at: &Path) {
    fs::create_dir_all(at).expect("make a mount point");
    Command::new("mount").arg("--no-mtab").args(options).arg(source).arg(at).succeeds();
}
