//! Reads the facts of one file.

use std::ffi::CStr;
use std::os::fd::{AsRawFd, BorrowedFd};

use bytes::Bytes;
use rustix::fs::{self, FileType, StatxAttributes};
use rustix::io::{Errno, Result};
use rustix::path::Arg;
use trace::{AclEntry, FileCapabilities, FileFacts};

use super::inode_rules::{encryption, folds_case, is_immutable};
use super::link::read_target;
use super::paths::through_proc;
use super::root::Root;
use super::status::Status;

/// The most bytes in an attribute's value, and in a list of names (include/uapi/linux/limits.h).
const XATTR_MAX: usize = 65536;

/// The facts of `name` in `directory`, or of `directory` itself if the name is empty.
///
/// The status is read after the extended attributes and a link's target, so an old ctime proves that those are old
/// too.
pub(super) fn read_file(root: &Root, directory: BorrowedFd<'_>, name: &[u8]) -> Result<(FileFacts, Status)> {
    let mut facts = FileFacts::default();
    match (Xattrs { directory, name }).fill(&mut facts) {
        Err(Errno::NOENT) => return Err(Errno::NOENT),
        Err(_) => facts = FileFacts::default(),
        Ok(()) => {}
    }
    let mut status = Status::synced(directory, name)?;
    if status.kind() == FileType::Symlink {
        facts.target = read_target(root, directory, name, &status.0);
        status = Status::at(directory, name)?;
    }
    facts.encryption = encryption(directory, name, &status);
    // Only directories in a scope need this, and a scan reads each of those once with an empty name.
    facts.folds_case = name.is_empty() && folds_case(directory, &status);
    facts.inode = status.inode();
    facts.attributes = status.attributes();
    facts.rdev = rustix::fs::makedev(status.0.stx_rdev_major, status.0.stx_rdev_minor);
    facts.immutable = is_immutable(directory, name, &status);
    facts.append_only = status.0.stx_attributes.contains(StatxAttributes::APPEND);
    Ok((facts, status))
}

/// The extended attributes of a name in a directory, or of the directory itself if the name is empty. The descriptor may be
/// one with `O_PATH`, so they are read by a path through /proc.
struct Xattrs<'a> {
    directory: BorrowedFd<'a>,
    name: &'a [u8],
}

impl Xattrs<'_> {
    fn path(&self) -> Vec<u8> {
        let link = through_proc(self.directory).into_bytes();
        if self.name.is_empty() { link } else { trace::join_path(&link, self.name) }
    }

    fn fill(&self, facts: &mut FileFacts) -> Result<()> {
        let list = match sized(|room| self.list(room)) {
            Err(Errno::OPNOTSUPP) => Vec::new(),
            list => list?,
        };
        let names: Vec<_> = list
            .split(|&byte| byte == 0)
            .filter(|name| !name.is_empty())
            .map(Bytes::copy_from_slice)
            .collect();
        for (name, acl) in [
            ("system.posix_acl_access", &mut facts.acl),
            ("system.posix_acl_default", &mut facts.default_acl),
        ] {
            if names.iter().any(|listed| listed == name) {
                *acl = AclEntry::parse_all(&sized(|room| self.get(name, room))?).ok_or(Errno::INVAL)?;
            }
        }
        if names.iter().any(|listed| listed == FileCapabilities::ATTRIBUTE) {
            // The kernel shows no value that is malformed.
            let value = sized(|room| self.get(FileCapabilities::ATTRIBUTE, room));
            facts.capabilities = value.ok().and_then(|value| FileCapabilities::parse(&value));
        }
        facts.xattrs = Some(names);
        Ok(())
    }

    fn list(&self, room: &mut [u8]) -> Result<usize> {
        if self.name.is_empty() {
            return fs::listxattr(self.path(), room);
        }
        // A scan does this for each file, and the way through /proc takes three times as long as all the rest. A kernel
        // before 6.13 lacks the call, and a seccomp filter may refuse it as unknown.
        match self.name.into_with_c_str(|name| list_at(self.directory, name, room)) {
            Err(Errno::NOSYS | Errno::PERM) => fs::llistxattr(self.path(), room),
            listed => listed,
        }
    }

    fn get(&self, name: &str, room: &mut [u8]) -> Result<usize> {
        if self.name.is_empty() {
            fs::getxattr(self.path(), name, room)
        } else {
            fs::lgetxattr(self.path(), name, room)
        }
    }
}

#[expect(unsafe_code, reason = "no library wraps listxattrat")]
fn list_at(directory: BorrowedFd<'_>, name: &CStr, room: &mut [u8]) -> Result<usize> {
    let (number, fd) = (linux_raw_sys::general::__NR_listxattrat.into(), directory.as_raw_fd());
    // SAFETY: the kernel reads the name, and writes at most the given length to `room`.
    let length = unsafe {
        libc::syscall(number, fd, name.as_ptr(), libc::AT_SYMLINK_NOFOLLOW, room.as_mut_ptr(), room.len())
    };
    usize::try_from(length)
        .map_err(|_| Errno::from_io_error(&std::io::Error::last_os_error()).unwrap_or(Errno::IO))
}

/// Reads a value of unknown size. The kernel allocates a buffer as large as ours, so a small one is tried first.
fn sized(read: impl Fn(&mut [u8]) -> Result<usize>) -> Result<Vec<u8>> {
    let into = |room: &mut [u8]| read(room).map(|length| room[..length].to_vec());
    match into(&mut [0; 256]) {
        Err(Errno::RANGE) => into(&mut vec![0; XATTR_MAX]),
        result => result,
    }
}
