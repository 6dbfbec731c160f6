//! The system and its tasks before the first call.

use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::path::Path;

use bytes::Bytes;
use serde::{Deserialize, Serialize};

use crate::json::{is_default, names};
use crate::{
    Architecture, Attributes, Dialect, InodeId, MountId, Offer, Pid, Tid, Time, Timekeeping, TracedCalls,
};

/// The system before the first call. Every path in a trace's facts is absolute and free of symbolic
/// links, `.` and `..`.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Initial {
    /// `uname -r`, for people to read. The model never compares versions.
    pub kernel: String,
    /// The traced command's words.
    #[serde(with = "names")]
    pub command: Vec<Bytes>,
    /// When the trace began.
    pub time: Time,
    /// The same instant, in nanoseconds since 1970.
    pub wall_clock: u64,
    /// kverdict's mount namespace, or that of the container whose running tasks are traced.
    /// Exactly one mount has no parent in this list, and it is at `/`.
    pub mounts: Vec<MountInfo>,
    /// The `fs.protected_*` settings.
    pub protections: Protections,
    /// The dialects that calibration settled, and whether this kernel speaks each.
    pub dialects: Vec<(Dialect, bool)>,
    /// The trees that only traced tasks change.
    #[serde(with = "names")]
    pub scopes: Vec<Bytes>,
    /// The kind of machine.
    #[serde(default)]
    pub architecture: Architecture,
    /// The calls that were recorded.
    #[serde(default)]
    pub traced: TracedCalls,
    /// If this is a later part of a rotated trace, the `wall_clock` of the part before it.
    #[serde(default, skip_serializing_if = "is_default")]
    pub follows: Option<u64>,
    /// `kernel.core_pattern`, without the arguments of a program that it names.
    #[serde(default, skip_serializing_if = "is_default", with = "names")]
    pub core_pattern: Option<Bytes>,
    /// What the filesystems that hold the scopes offer. A feature that is not listed is taken to work.
    #[serde(default, skip_serializing_if = "is_default")]
    pub features: Vec<Offer>,
}

impl Initial {
    /// The mounts that the scopes' own directories are on.
    pub fn scope_mounts(&self) -> impl Iterator<Item = &MountInfo> {
        self.scopes.iter().filter_map(|scope| MountInfo::holding(&self.mounts, scope))
    }
}

impl MountInfo {
    /// The mount that an absolute path leads into. Of mounts at one place, the last listed is on top.
    pub fn holding<'a>(mounts: &'a [Self], path: &[u8]) -> Option<&'a Self> {
        Self::above(mounts, path).max_by_key(|mount| mount.point.len())
    }

    /// The mounts at an absolute path, or at a directory on the way there.
    pub fn above<'a>(mounts: &'a [Self], path: &[u8]) -> impl Iterator<Item = &'a Self> {
        let path = Path::new(OsStr::from_bytes(path));
        mounts.iter().filter(move |mount| path.starts_with(OsStr::from_bytes(&mount.point)))
    }
}

/// One line of /proc/PID/mountinfo.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct MountInfo {
    /// This mount.
    pub id: MountId,
    /// The mount that it sits on.
    pub parent: MountId,
    /// The superblock's device, in the encoding of `makedev(3)`.
    pub dev: u64,
    /// The directory of the filesystem that it shows.
    #[serde(with = "names")]
    pub root: Bytes,
    /// Where it is.
    #[serde(with = "names")]
    pub point: Bytes,
    /// The filesystem's type: `ext4`, `fuse.bindfs`.
    pub filesystem: String,
    /// Its options.
    pub options: MountOptions,
    /// Its peer group, if mounts propagate from it (`shared:N`).
    #[serde(default, skip_serializing_if = "is_default")]
    pub shared: Option<u32>,
    /// The peer group that it receives mounts from (`master:N`).
    #[serde(default, skip_serializing_if = "is_default")]
    pub master: Option<u32>,
    /// The upper and work directories of an overlay, as they were given to `mount`, and so perhaps relative.
    #[serde(default, skip_serializing_if = "is_default", with = "names")]
    pub layers: Vec<Bytes>,
    /// The most bytes in a name, as `f_namelen` gives it. `None` if the filesystem was not asked, and 0 if
    /// it did not say.
    #[serde(default, skip_serializing_if = "is_default")]
    pub name_limit: Option<u32>,
    /// Scans got its files' attributes from its server or daemon, and not from the kernel's cache.
    #[serde(default, skip_serializing_if = "is_default")]
    pub synced_scans: bool,
    /// How it keeps times, if it is in a scope and that could be tried.
    #[serde(default, skip_serializing_if = "is_default")]
    pub timekeeping: Option<Timekeeping>,
}

/// The options of a mount and its superblock that the model's rules read.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct MountOptions {
    /// The mount is `ro`.
    #[serde(skip_serializing_if = "is_default")]
    pub read_only: bool,
    /// The superblock is `ro`.
    #[serde(skip_serializing_if = "is_default")]
    pub superblock_read_only: bool,
    /// `noexec`.
    #[serde(skip_serializing_if = "is_default")]
    pub noexec: bool,
    /// `nosuid`.
    #[serde(skip_serializing_if = "is_default")]
    pub nosuid: bool,
    /// `nodev`.
    #[serde(skip_serializing_if = "is_default")]
    pub nodev: bool,
    /// `nosymfollow`.
    #[serde(skip_serializing_if = "is_default")]
    pub nosymfollow: bool,
    /// `idmapped`.
    #[serde(skip_serializing_if = "is_default")]
    pub idmapped: bool,
    /// The superblock has `grpid` or `bsdgroups`, by option or by default. For an overlay, that of its upper
    /// layer has.
    #[serde(skip_serializing_if = "is_default")]
    pub grpid: bool,
    /// The superblock has `noacl`.
    #[serde(skip_serializing_if = "is_default")]
    pub noacl: bool,
    /// The superblock has `test_dummy_encryption`, which encrypts new files in any directory.
    #[serde(skip_serializing_if = "is_default")]
    pub encrypts_all: bool,
    /// It is FUSE without `allow_other`, so that only the user who mounted it may use it.
    #[serde(skip_serializing_if = "is_default")]
    pub only_mounter: bool,
    /// It is FUSE without `default_permissions`, so that the kernel leaves all checks to the daemon.
    #[serde(skip_serializing_if = "is_default")]
    pub daemon_checks: bool,
}

/// Who changes a filesystem, which decides what a look at it is worth.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Locality {
    /// Only this kernel, which stamps each change with a ctime.
    Local,
    /// The kernel makes up its contents: proc, sysfs.
    Pseudo,
    /// A server or daemon may change it, or its rules are not POSIX's. It is judged only inside a scope.
    Foreign,
}

impl Locality {
    /// The locality of a filesystem type.
    pub fn of(filesystem: &str) -> Self {
        match filesystem {
            "ext2" | "ext3" | "ext4" | "xfs" | "btrfs" | "f2fs" | "tmpfs" | "devtmpfs" | "ramfs"
            | "rootfs" | "overlay" | "squashfs" | "erofs" => Self::Local,
            "proc" | "sysfs" | "devpts" | "cgroup" | "cgroup2" | "debugfs" | "tracefs" | "securityfs"
            | "bpf" | "configfs" | "pstore" | "mqueue" | "hugetlbfs" | "fusectl" | "binfmt_misc"
            | "autofs" | "nsfs" | "efivarfs" | "selinuxfs" | "rpc_pipefs" => Self::Pseudo,
            _ => Self::Foreign,
        }
    }
}

/// Whether a daemon serves a filesystem of this type, such as `fuse.bindfs`.
pub fn is_fuse(filesystem: &str) -> bool {
    matches!(filesystem.split('.').next(), Some("fuse" | "fuseblk"))
}

/// The `fs.protected_*` settings.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Protections {
    /// `fs.protected_symlinks`.
    pub symlinks: u8,
    /// `fs.protected_hardlinks`.
    pub hardlinks: u8,
    /// `fs.protected_regular`.
    pub regular: u8,
    /// `fs.protected_fifos`.
    pub fifos: u8,
}

/// A task's credentials, with ids as the initial user namespace numbers them.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Credentials {
    /// The real, effective, saved and filesystem user ids.
    pub uids: [u32; 4],
    /// The real, effective, saved and filesystem group ids.
    pub gids: [u32; 4],
    /// The supplementary groups, ascending. `None` if there were more than the probes carry.
    pub groups: Option<Vec<u32>>,
    /// The inheritable capabilities.
    pub inheritable: u64,
    /// The permitted capabilities.
    pub permitted: u64,
    /// The effective capabilities.
    pub effective: u64,
    /// The bounding set.
    pub bounding: u64,
    /// The ambient capabilities.
    pub ambient: u64,
    /// The `SECBIT_*` flags.
    pub securebits: u32,
    /// `PR_SET_NO_NEW_PRIVS`.
    pub no_new_privs: bool,
    /// The task is in a user namespace other than the initial one.
    pub namespaced: bool,
}

/// A task that existed before it was traced.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct TaskState {
    /// Its process.
    pub pid: Pid,
    /// Its id.
    pub tid: Tid,
    /// Its credentials.
    pub credentials: Credentials,
    /// Its root directory.
    #[serde(with = "names")]
    pub root: Bytes,
    /// Its working directory, unless that has no path any more.
    #[serde(with = "names")]
    pub cwd: Option<Bytes>,
    /// The identity of what `cwd` led to.
    #[serde(default, skip_serializing_if = "is_default")]
    pub cwd_inode: Option<InodeId>,
    /// Its umask.
    pub umask: u32,
    /// The soft `RLIMIT_NOFILE`.
    pub descriptor_limit: u64,
    /// Its open descriptors: all of them, unless `more_descriptors`.
    pub descriptors: Vec<OpenDescriptor>,
    /// Others may be open too: the task was opening and closing them while it was read.
    #[serde(default, skip_serializing_if = "is_default")]
    pub more_descriptors: bool,
    /// It was running when it was read, so it may have done what /proc does not show: its `securebits`
    /// are a guess, and with `no_new_privs` it may be in a Landlock domain.
    #[serde(default, skip_serializing_if = "is_default")]
    pub was_running: bool,
    /// `umask` is to be ignored, because the previous part of the trace was not sure of it.
    #[serde(default, skip_serializing_if = "is_default")]
    pub umask_unknown: bool,
    /// `descriptor_limit` is to be ignored, for the same reason.
    #[serde(default, skip_serializing_if = "is_default")]
    pub limit_unknown: bool,
    /// The soft `RLIMIT_FSIZE`, if it is known.
    #[serde(default, skip_serializing_if = "is_default")]
    pub size_limit: Option<u64>,
}

/// A descriptor that a task had before it was traced.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct OpenDescriptor {
    /// Its number.
    pub fd: i32,
    /// Its `O_*` flags, `O_CLOEXEC` among them.
    pub flags: u32,
    /// The file's path, unless it has none: a pipe, a socket, a deleted file.
    #[serde(with = "names")]
    pub path: Option<Bytes>,
    /// The file's identity.
    #[serde(flatten)]
    pub inode: InodeId,
    /// The file's attributes.
    #[serde(flatten)]
    pub attributes: Attributes,
    /// The previous part of the trace knew that `path` leads to the file, and has carried over what it knew
    /// of that file. `inode` and `attributes` are then to be ignored.
    #[serde(default, skip_serializing_if = "is_default")]
    pub by_path: bool,
}
