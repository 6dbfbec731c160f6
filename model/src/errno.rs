//! The errors that guards give.

use std::fmt;

/// An error number.
#[derive(Clone, Copy, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Errno(pub u16);

macro_rules! errnos {
    ($($name:ident)*) => {
        impl Errno {
            $(
                #[doc = concat!("`", stringify!($name), "`.")]
                pub const $name: Self = Self(linux_raw_sys::errno::$name as u16);
            )*

            fn name(self) -> Option<&'static str> {
                match self {
                    $(Self::$name => Some(stringify!($name)),)*
                    Self::EFTYPE => Some("EFTYPE"),
                    _ => None,
                }
            }
        }
    };
}

errnos! {
    EPERM ENOENT ESRCH EINTR EIO ENXIO E2BIG ENOEXEC EBADF EAGAIN ENOMEM EACCES EFAULT EBUSY EEXIST EXDEV
    ENODEV ENOTDIR EISDIR EINVAL ENFILE EMFILE ETXTBSY EFBIG ENOSPC EROFS EMLINK ERANGE ENAMETOOLONG ENOSYS
    ENOTTY ENOTEMPTY ELOOP ENODATA EOVERFLOW ELIBBAD ENOTSOCK EOPNOTSUPP EADDRINUSE ENOBUFS ENOTCONN ESTALE EUCLEAN
    EAFNOSUPPORT EDQUOT EBADMSG ECONNABORTED ENOKEY
}

impl Errno {
    /// `EFTYPE`, of Linux 7.2, which linux-raw-sys does not have yet.
    pub const EFTYPE: Self = Self(134);

    /// Whether any call may fail with it, for want of space, memory or time, or because a signal came. The numbers
    /// from 512 ask for a restart (include/linux/errno.h).
    pub fn is_resource_error(self) -> bool {
        matches!(
            self,
            Self::EINTR
                | Self::ENOMEM
                | Self::ENFILE
                | Self::ENOSPC
                | Self::EDQUOT
                | Self::ENOBUFS
                | Self(512..=516)
        )
    }

    /// Whether it says that a filesystem is broken: its disk, its structures, or its server or daemon.
    pub fn is_io_error(self) -> bool {
        matches!(
            self,
            Self::EIO | Self::EUCLEAN | Self::EBADMSG | Self::ESTALE | Self::ENOTCONN | Self::ECONNABORTED
        )
    }

    /// Whether a call that fails with it may have done part of its work.
    pub fn may_leave_work_done(self) -> bool {
        self.is_resource_error() || self.is_io_error()
    }
}

impl fmt::Display for Errno {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.name() {
            Some(name) => f.write_str(name),
            None => write!(f, "errno {}", self.0),
        }
    }
}

impl fmt::Debug for Errno {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}
