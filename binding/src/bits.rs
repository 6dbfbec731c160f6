//! Linux's names for bits, by which a constant of a model stands for one.

use linux_raw_sys::general as linux;

/// The bits of one argument.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Family {
    Mode,
    Open,
    At,
    Rename,
    Access,
    Clone,
    Xattr,
    Capability,
}

/// A name for what some bits of a number are.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Flag {
    pub name: &'static str,
    pub family: Family,
    mask: u64,
    bits: u64,
}

impl Flag {
    pub fn is_in(&self, number: u64) -> bool {
        number & self.mask == self.bits
    }
}

const fn flag(name: &'static str, family: Family, bits: u64) -> Flag {
    match family {
        Family::Capability => Flag { name, family, mask: 1 << bits, bits: 1 << bits },
        // The access modes are the values of two bits.
        Family::Open if bits <= linux::O_ACCMODE as u64 => {
            Flag { name, family, mask: linux::O_ACCMODE as u64, bits }
        }
        _ => Flag { name, family, mask: bits, bits },
    }
}

macro_rules! flags {
    ($($family:ident: $($name:ident)*;)*) => {
        &[
            $($(flag(stringify!($name), Family::$family, linux::$name as u64),)*)*
            flag("O_ASYNC", Family::Open, linux::FASYNC as u64),
        ]
    };
}

pub(crate) const FLAGS: &[Flag] = flags! {
    Mode: S_ISUID S_ISGID S_ISVTX S_IRUSR S_IWUSR S_IXUSR S_IRGRP S_IWGRP S_IXGRP S_IROTH S_IWOTH S_IXOTH;
    Open: O_RDONLY O_WRONLY O_RDWR O_CREAT O_EXCL O_NOCTTY O_TRUNC O_APPEND O_NONBLOCK O_NDELAY O_DSYNC O_DIRECT O_LARGEFILE
        O_DIRECTORY O_NOFOLLOW O_NOATIME O_CLOEXEC O_SYNC O_PATH O_TMPFILE;
    At: AT_SYMLINK_NOFOLLOW AT_REMOVEDIR AT_EACCESS AT_SYMLINK_FOLLOW AT_NO_AUTOMOUNT AT_EMPTY_PATH;
    Rename: RENAME_NOREPLACE RENAME_EXCHANGE RENAME_WHITEOUT;
    Access: R_OK W_OK X_OK;
    Clone: CLONE_VM CLONE_FS CLONE_FILES CLONE_SIGHAND CLONE_NEWNS CLONE_NEWCGROUP CLONE_NEWUTS CLONE_NEWIPC CLONE_NEWUSER
        CLONE_NEWPID CLONE_NEWNET;
    Xattr: XATTR_CREATE XATTR_REPLACE;
    Capability: CAP_CHOWN CAP_DAC_OVERRIDE CAP_DAC_READ_SEARCH CAP_FOWNER CAP_FSETID CAP_KILL CAP_SETGID CAP_SETUID
        CAP_SETPCAP CAP_LINUX_IMMUTABLE CAP_NET_BIND_SERVICE CAP_NET_BROADCAST CAP_NET_ADMIN CAP_NET_RAW CAP_IPC_LOCK
        CAP_IPC_OWNER CAP_SYS_MODULE CAP_SYS_RAWIO CAP_SYS_CHROOT CAP_SYS_PTRACE CAP_SYS_PACCT CAP_SYS_ADMIN CAP_SYS_BOOT
        CAP_SYS_NICE CAP_SYS_RESOURCE CAP_SYS_TIME CAP_SYS_TTY_CONFIG CAP_MKNOD CAP_LEASE CAP_AUDIT_WRITE CAP_AUDIT_CONTROL
        CAP_SETFCAP CAP_MAC_OVERRIDE CAP_MAC_ADMIN CAP_SYSLOG CAP_WAKE_ALARM CAP_BLOCK_SUSPEND CAP_AUDIT_READ CAP_PERFMON
        CAP_BPF CAP_CHECKPOINT_RESTORE;
};

pub(crate) fn named(name: &str) -> Option<&'static Flag> {
    FLAGS.iter().find(|flag| flag.name == name)
}

/// The number that a name has in Linux's headers.
pub(crate) fn value_of(name: &str) -> Option<i64> {
    named(name).map(|flag| {
        if flag.family == Family::Capability { flag.bits.ilog2().into() } else { flag.bits as i64 }
    })
}
