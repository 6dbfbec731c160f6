//! Kinds of file, permission bits, and the flags that calls take.
#![expect(missing_docs, reason = "each flag is the Linux constant of the same name")]

use std::fmt;

use linux_raw_sys::general as linux;

/// The type of a file.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub enum Kind {
    #[default]
    Regular,
    Directory,
    Symlink,
    Fifo,
    Socket,
    CharacterDevice,
    BlockDevice,
}

impl Kind {
    /// The kind that the `S_IFMT` bits of a mode name.
    pub fn of_mode(mode: u32) -> Option<Self> {
        Some(match mode & linux::S_IFMT {
            linux::S_IFREG => Self::Regular,
            linux::S_IFDIR => Self::Directory,
            linux::S_IFLNK => Self::Symlink,
            linux::S_IFIFO => Self::Fifo,
            linux::S_IFSOCK => Self::Socket,
            linux::S_IFCHR => Self::CharacterDevice,
            linux::S_IFBLK => Self::BlockDevice,
            _ => return None,
        })
    }

    pub(crate) fn is_device(self) -> bool {
        matches!(self, Self::CharacterDevice | Self::BlockDevice)
    }

    /// Whether writing to it writes nothing to its filesystem.
    pub(crate) fn is_special(self) -> bool {
        !matches!(self, Self::Regular | Self::Directory | Self::Symlink)
    }
}

/// The twelve permission bits.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub struct Mode(u16);

bitflags::bitflags! {
    impl Mode: u16 {
        const SETUID = 0o4000;
        const SETGID = 0o2000;
        const STICKY = 0o1000;
        const GROUP = 0o070;
        const GROUP_WRITE = 0o020;
        const GROUP_EXECUTE = 0o010;
        const OTHER_WRITE = 0o002;
        const EXECUTE = 0o111;
        const ACCESS = 0o777;
    }
}

impl Mode {
    /// The permission bits of a mode.
    pub fn new(mode: u32) -> Self {
        Self((mode & 0o7777) as u16)
    }

    /// What the owner, the group and others may do.
    pub(crate) fn classes(self) -> [Access; 3] {
        [6, 3, 0].map(|shift| Access::from_bits_truncate(u32::from(self.0 >> shift)))
    }

    pub(crate) fn with_classes(self, [owner, group, other]: [Access; 3]) -> Self {
        (self - Self::ACCESS) | Self::new(owner.bits() << 6 | group.bits() << 3 | other.bits())
    }
}

impl fmt::Debug for Mode {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{:04o}", self.0)
    }
}

macro_rules! flags {
    ($($(#[doc = $doc:literal])+ $name:ident: $type:ty { $($flag:ident = $value:expr,)* })*) => {$(
        $(#[doc = $doc])+
        #[derive(Clone, Copy, Default, PartialEq, Eq)]
        pub struct $name($type);

        bitflags::bitflags! {
            impl $name: $type {
                $(const $flag = $value as $type;)*
            }
        }

        impl fmt::Debug for $name {
            fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                f.write_str("{")?;
                bitflags::parser::to_writer(self, &mut *f)?;
                f.write_str("}")
            }
        }
    )*};
}

flags! {
    /// What a caller wants of a file.
    Access: u32 {
        READ = 4,
        WRITE = 2,
        EXECUTE = 1,
    }

    /// `O_*`.
    OpenFlags: u64 {
        WRONLY = linux::O_WRONLY,
        RDWR = linux::O_RDWR,
        CREAT = linux::O_CREAT,
        EXCL = linux::O_EXCL,
        NOCTTY = linux::O_NOCTTY,
        TRUNC = linux::O_TRUNC,
        APPEND = linux::O_APPEND,
        NONBLOCK = linux::O_NONBLOCK,
        DSYNC = linux::O_DSYNC,
        ASYNC = linux::FASYNC,
        DIRECT = linux::O_DIRECT,
        LARGEFILE = linux::O_LARGEFILE,
        DIRECTORY = linux::O_DIRECTORY,
        NOFOLLOW = linux::O_NOFOLLOW,
        NOATIME = linux::O_NOATIME,
        CLOEXEC = linux::O_CLOEXEC,
        SYNC = linux::__O_SYNC,
        PATH = linux::O_PATH,
        TMPFILE = linux::__O_TMPFILE,
        // `O_EMPTYPATH` and `OPENAT2_REGULAR`, of Linux 7.2.
        EMPTY_PATH = 1 << 26,
        REGULAR = 1_u64 << 32,
    }

    /// `RESOLVE_*`.
    Resolve: u64 {
        NO_XDEV = linux::RESOLVE_NO_XDEV,
        NO_MAGICLINKS = linux::RESOLVE_NO_MAGICLINKS,
        NO_SYMLINKS = linux::RESOLVE_NO_SYMLINKS,
        BENEATH = linux::RESOLVE_BENEATH,
        IN_ROOT = linux::RESOLVE_IN_ROOT,
        CACHED = linux::RESOLVE_CACHED,
    }

    /// `AT_*`. `EACCESS` has the value of `REMOVEDIR`.
    AtFlags: u32 {
        SYMLINK_NOFOLLOW = linux::AT_SYMLINK_NOFOLLOW,
        REMOVEDIR = linux::AT_REMOVEDIR,
        EACCESS = linux::AT_EACCESS,
        SYMLINK_FOLLOW = linux::AT_SYMLINK_FOLLOW,
        NO_AUTOMOUNT = linux::AT_NO_AUTOMOUNT,
        EMPTY_PATH = linux::AT_EMPTY_PATH,
        STATX_FORCE_SYNC = linux::AT_STATX_FORCE_SYNC,
        STATX_DONT_SYNC = linux::AT_STATX_DONT_SYNC,
        EXECVE_CHECK = linux::AT_EXECVE_CHECK,
    }

    /// `RENAME_*`.
    RenameFlags: u32 {
        NOREPLACE = linux::RENAME_NOREPLACE,
        EXCHANGE = linux::RENAME_EXCHANGE,
        WHITEOUT = linux::RENAME_WHITEOUT,
    }

    /// `CLOSE_RANGE_*` (include/uapi/linux/close_range.h).
    CloseRangeFlags: u32 {
        UNSHARE = 1 << 1,
        CLOEXEC = 1 << 2,
    }

    /// `XATTR_*`.
    XattrFlags: u32 {
        CREATE = linux::XATTR_CREATE,
        REPLACE = linux::XATTR_REPLACE,
    }

    /// The `CLONE_*` flags that decide what a task shares and what it has anew.
    CloneFlags: u64 {
        VM = linux::CLONE_VM,
        FS = linux::CLONE_FS,
        FILES = linux::CLONE_FILES,
        SIGHAND = linux::CLONE_SIGHAND,
        THREAD = linux::CLONE_THREAD,
        NEWNS = linux::CLONE_NEWNS,
        NEWCGROUP = linux::CLONE_NEWCGROUP,
        NEWUTS = linux::CLONE_NEWUTS,
        NEWIPC = linux::CLONE_NEWIPC,
        NEWUSER = linux::CLONE_NEWUSER,
        NEWPID = linux::CLONE_NEWPID,
        NEWNET = linux::CLONE_NEWNET,
        INTO_CGROUP = linux::CLONE_INTO_CGROUP,
        // These two are of Linux 7.1.
        NNP = 1_u64 << 35,
        EMPTY_MNTNS = 1_u64 << 37,
        // The bits that Linux 7.3 does not use.
        NEWER = u64::MAX << 38,
    }

    /// The inode flags that `chattr` sets and the rules read.
    InodeFlags: u8 {
        IMMUTABLE = linux::FS_IMMUTABLE_FL,
        APPEND_ONLY = linux::FS_APPEND_FL,
    }

    /// The options of a mount that the rules read.
    MountFlags: u32 {
        READ_ONLY = linux::MS_RDONLY,
        NOSUID = linux::MS_NOSUID,
        NODEV = linux::MS_NODEV,
        NOEXEC = linux::MS_NOEXEC,
        NOSYMFOLLOW = linux::MS_NOSYMFOLLOW,
    }

    /// `CAP_*`. Those that no rule reads have no name.
    Capabilities: u64 {
        CHOWN = 1 << linux::CAP_CHOWN,
        DAC_OVERRIDE = 1 << linux::CAP_DAC_OVERRIDE,
        DAC_READ_SEARCH = 1 << linux::CAP_DAC_READ_SEARCH,
        FOWNER = 1 << linux::CAP_FOWNER,
        FSETID = 1 << linux::CAP_FSETID,
        SETGID = 1 << linux::CAP_SETGID,
        SETUID = 1 << linux::CAP_SETUID,
        SETPCAP = 1 << linux::CAP_SETPCAP,
        LINUX_IMMUTABLE = 1 << linux::CAP_LINUX_IMMUTABLE,
        SYS_CHROOT = 1 << linux::CAP_SYS_CHROOT,
        SYS_ADMIN = 1 << linux::CAP_SYS_ADMIN,
        MKNOD = 1 << linux::CAP_MKNOD,
        SETFCAP = 1u64 << linux::CAP_SETFCAP,
        MAC_OVERRIDE = 1u64 << linux::CAP_MAC_OVERRIDE,
    }

    /// `SECBIT_*` (include/uapi/linux/securebits.h). Each is followed by the bit that locks it.
    SecureBits: u32 {
        NOROOT = 1 << 0,
        NO_SETUID_FIXUP = 1 << 2,
        KEEP_CAPS = 1 << 4,
        KEEP_CAPS_LOCKED = 1 << 5,
        NO_CAP_AMBIENT_RAISE = 1 << 6,
    }
}

impl OpenFlags {
    /// The two bits of the access mode.
    pub const ACCESS_MODE: Self = Self::WRONLY.union(Self::RDWR);

    /// Whether a descriptor opened with these flags can write. Access mode 3 can neither read nor write.
    pub fn writes(self) -> bool {
        self.contains(Self::WRONLY) != self.contains(Self::RDWR)
    }
}

impl CloneFlags {
    /// The flags of an `unshare` that succeeded. It gives meanings of its own to bits that only `clone` needs.
    pub fn of_unshare(flags: u64) -> Self {
        const UNSHARE_EMPTY_MNTNS: u64 = 1 << 20;
        const WITHOUT_EFFECT: u64 = (linux::CLONE_SYSVSEM | linux::CLONE_NEWTIME) as u64;
        let mut known = Self::from_bits_truncate(flags);
        known.set(Self::EMPTY_MNTNS, flags & UNSHARE_EMPTY_MNTNS != 0);
        if flags & !(known.bits() | UNSHARE_EMPTY_MNTNS | WITHOUT_EFFECT) != 0 {
            known |= Self::NEWER;
        }
        known
    }
}

impl Capabilities {
    /// Every capability that exists.
    pub const VALID: Self = Self((1 << (linux::CAP_LAST_CAP + 1)) - 1);

    /// Those that follow the filesystem user id (`CAP_FS_SET`).
    pub(crate) const FILESYSTEM: Self = Self::CHOWN
        .union(Self::MKNOD)
        .union(Self::DAC_OVERRIDE)
        .union(Self::DAC_READ_SEARCH)
        .union(Self::FOWNER)
        .union(Self::FSETID)
        .union(Self::LINUX_IMMUTABLE)
        .union(Self::MAC_OVERRIDE);
}
