//! Which typed method each system call goes to, and with which of its arguments.

use linux_raw_sys::general::{O_CREAT, O_TRUNC, O_WRONLY};
use model::events::{Arguments, IdChange, OpenHow, Times};
use model::{AtFlags, Group, OpenFlags, Truth, User, Verdict};
use trace::{Abi, Arg, Dialect, Effect, Environment, Syscall};

use super::attributes::times;
use super::open::open_how;
use super::{Args, Occasion, TraceTranslator};
use crate::{Judged, ModelTraceConsumer};

impl<C: ModelTraceConsumer, E: Environment> TraceTranslator<C, E> {
    /// Translates any operation. One that is not judged conforms.
    pub fn translate(&mut self, on: &Occasion<'_>) -> Judged {
        use Syscall as S;
        let call = &on.operation.call;
        let (a, none) = (Args(&call.args), AtFlags::empty());
        match call.effect() {
            Effect::Modelled => {}
            Effect::Harmless => return Ok(Verdict::Conforms),
            effect => return self.follow(on, effect),
        }
        if call.abi == Abi::I386 {
            // A size or an inode number may not fit in the old structures.
            self.emitter.guards.excuse(model::Errno::EOVERFLOW, model::Reason::Contents);
        }
        match call.syscall {
            S::OPEN => self.open(on, a.path(0), OpenHow::legacy(a.int(1) as u32, a.int(2) as u32)),
            S::CREAT => {
                self.open(on, a.path(0), OpenHow::legacy(O_CREAT | O_WRONLY | O_TRUNC, a.int(1) as u32))
            }
            S::OPENAT => self.open(on, a.at(0), OpenHow::legacy(a.int(2) as u32, a.int(3) as u32)),
            S::OPENAT2 => self.open(on, a.at(0), open_how(a.numbers(2), a.int(3) as u64)),

            S::CLOSE => self.close(on, a.fd(0)),
            S::CLOSE_RANGE => self.close_range(on, a.int(0) as u32, a.int(1) as u32, a.int(2) as u32),
            S::DUP => self.dup(on, a.fd(0), None, false),
            S::DUP2 => self.dup_onto(on, a.fd(0), a.fd(1), None),
            S::DUP3 => {
                self.dup_onto(on, a.fd(0), a.fd(1), Some(OpenFlags::from_bits_retain(a.int(2) as u64)))
            }
            S::FCNTL => self.fcntl(on, a.fd(0), a.int(1) as u32, a.int(2) as i32),

            S::MKDIR => self.mkdir(on, a.path(0), a.mode(1)),
            S::MKDIRAT => self.mkdir(on, a.at(0), a.mode(2)),
            S::MKNOD => self.mknod(on, a.path(0), a.int(1) as u32, a.int(2) as u32),
            S::MKNODAT => self.mknod(on, a.at(0), a.int(2) as u32, a.int(3) as u32),
            S::SYMLINK => self.symlink(on, a.get(0), a.path(1)),
            S::SYMLINKAT => self.symlink(on, a.get(0), a.at(1)),
            S::BIND => self.bind(on, a.fd(0), a.path(1)),
            S::LINK => self.link(on, a.path(0), a.path(1), none),
            S::LINKAT => self.link(on, a.at(0), a.at(2), a.flags(4)),
            S::UNLINK => self.remove(on, a.path(0), none),
            S::RMDIR => self.remove(on, a.path(0), AtFlags::REMOVEDIR),
            S::UNLINKAT => self.remove(on, a.at(0), a.flags(2)),
            S::RENAME => self.rename(on, a.path(0), a.path(1), 0),
            S::RENAMEAT => self.rename(on, a.at(0), a.at(2), 0),
            S::RENAMEAT2 => self.rename(on, a.at(0), a.at(2), a.int(4) as u32),

            S::CHMOD => self.chmod(on, a.followed(), a.mode(1), Truth::TRUE),
            S::FCHMOD => self.chmod(on, a.open(), a.mode(1), Truth::TRUE),
            S::FCHMODAT => self.chmod(on, a.flagged(none), a.mode(2), Truth::TRUE),
            S::FCHMODAT2 => {
                self.chmod(on, a.flagged(a.flags(3)), a.mode(2), self.dialects.speaks(Dialect::Fchmodat2))
            }
            S::CHOWN => self.chown(on, a.followed(), a.id(1, User), a.id(2, Group)),
            S::LCHOWN => self.chown(on, a.unfollowed(), a.id(1, User), a.id(2, Group)),
            S::FCHOWN => self.chown(on, a.open(), a.id(1, User), a.id(2, Group)),
            S::FCHOWNAT => self.chown(on, a.flagged(a.flags(4)), a.id(2, User), a.id(3, Group)),
            S::TRUNCATE => self.truncate(on, a.path(0), a.int(1)),
            S::FTRUNCATE => self.ftruncate(on, a.fd(0), a.int(1)),
            S::UTIME if a.numbers(1).is_some() => self.utimes(on, a.followed(), Times::Given, none),
            S::UTIME | S::UTIMES => self.utimes(on, a.followed(), times(a.get(1), 1_000_000), none),
            S::FUTIMESAT => self.utimes(on, a.flagged_or_open(none), times(a.get(2), 1_000_000), none),
            S::UTIMENSAT => {
                self.utimes(on, a.flagged_or_open(a.flags(3)), times(a.get(2), 1_000_000_000), a.flags(3))
            }

            S::STAT => self.stat(on, a.followed(), None, a.buffer(1)),
            S::LSTAT => self.stat(on, a.unfollowed(), None, a.buffer(1)),
            S::FSTAT => self.stat(on, a.open(), None, a.buffer(1)),
            S::NEWFSTATAT => self.stat(on, a.flagged(a.flags(3)), None, a.buffer(2)),
            S::STATX => self.stat(on, a.flagged(a.flags(2)), Some(a.int(3) as u32), a.buffer(4)),
            S::ACCESS => self.access(on, a.path(0), a.int(1) as u32, none),
            S::FACCESSAT => self.access(on, a.at(0), a.int(2) as u32, none),
            S::FACCESSAT2 => self.access(on, a.at(0), a.int(2) as u32, a.flags(3)),
            S::READLINK => self.readlink(on, a.path(0), a.buffer(1), a.int(2) as i32),
            S::READLINKAT => self.readlink(on, a.at(0), a.buffer(2), a.int(3) as i32),
            S::GETDENTS | S::GETDENTS64 => self.read_directory(on, a.fd(0), a.int(2) as u32),

            S::CHDIR => self.chdir(on, a.followed()),
            S::FCHDIR => self.chdir(on, a.open()),
            S::CHROOT => self.chroot(on, a.path(0)),
            S::UMASK => self.umask(on, a.mode(0)),
            S::FORK | S::VFORK => self.fork(on, Some(0), false),
            S::CLONE => self.fork(on, Some(a.int(0) as u32 as u64), false),
            S::CLONE3 => self.fork(on, a.first(0).map(|flags| flags as u64), true),
            S::EXECVE => self.exec(on, a.path(0), none),
            S::EXECVEAT => self.exec(on, a.at(0), a.flags(4)),
            S::EXIT | S::EXIT_GROUP => self.exit(on),

            S::SETUID => self.set_user(on, IdChange::All(a.id(0, User))),
            S::SETREUID => self.set_user(on, IdChange::Pair(a.id(0, User), a.id(1, User))),
            S::SETRESUID => self.set_user(on, IdChange::Triple(a.id(0, User), a.id(1, User), a.id(2, User))),
            S::SETFSUID => self.set_user(on, IdChange::Filesystem(a.id(0, User))),
            S::SETGID => self.set_group(on, IdChange::All(a.id(0, Group))),
            S::SETREGID => self.set_group(on, IdChange::Pair(a.id(0, Group), a.id(1, Group))),
            S::SETRESGID => {
                self.set_group(on, IdChange::Triple(a.id(0, Group), a.id(1, Group), a.id(2, Group)))
            }
            S::SETFSGID => self.set_group(on, IdChange::Filesystem(a.id(0, Group))),
            S::SETGROUPS => self.set_groups(on, a.int(0) as i32, a.numbers(1)),
            S::CAPSET => self.capset(on, a.numbers(0), a.numbers(1)),
            S::PRCTL => self.prctl(on, a.int(0) as u32, [1, 2, 3, 4].map(|index| a.int(index) as u64)),
            _ => self.translate_xattr(on),
        }
    }

    /// The sixteen calls on extended attributes differ in how they name the file and where the rest begins.
    fn translate_xattr(&mut self, on: &Occasion<'_>) -> Judged {
        use Syscall as S;
        let (a, syscall) = (Args(&on.operation.call.args), on.operation.call.syscall);
        let at_form = matches!(syscall, S::SETXATTRAT | S::GETXATTRAT | S::LISTXATTRAT | S::REMOVEXATTRAT);
        let file = match syscall {
            S::SETXATTR | S::GETXATTR | S::LISTXATTR | S::REMOVEXATTR => (a.followed(), Arguments::default()),
            S::LSETXATTR | S::LGETXATTR | S::LLISTXATTR | S::LREMOVEXATTR => {
                (a.unfollowed(), Arguments::default())
            }
            _ if at_form => {
                let no_path = *a.get(1) == Arg::Null || a.bytes(1) == Some(b"");
                let target = match a.flags(2) {
                    flags if !flags.contains(AtFlags::EMPTY_PATH) || !no_path => a.flagged(flags),
                    _ if a.fd(0).0 >= 0 => a.open(),
                    // Two of the four take AT_FDCWD for a bad descriptor in some kernels.
                    flags => {
                        self.emitter.guards.may_be_overruled(model::Reason::UnknownState);
                        a.flagged(flags)
                    }
                };
                (target, Arguments { call_exists: self.dialects.speaks(Dialect::XattrAt), flags: a.flags(2) })
            }
            _ => (a.open(), Arguments::default()),
        };
        // `struct xattr_args` holds the size and the flags.
        let packed = |index: usize| a.numbers(4).and_then(|fields| fields.get(index)).copied().unwrap_or(0);
        if matches!(syscall, S::SETXATTRAT | S::GETXATTRAT)
            && (a.int(5) != 16 || a.numbers(4).is_none() || (syscall == S::GETXATTRAT && packed(1) != 0))
        {
            self.emitter.guards.may_be_overruled(model::Reason::CallerMemory);
        }
        let name = a.get(if at_form { 3 } else { 1 });
        match syscall {
            S::SETXATTR | S::LSETXATTR | S::FSETXATTR => {
                self.set_xattr(on, file, name, a.get(2), a.int(3) as u64, a.int(4) as u32)
            }
            S::SETXATTRAT => {
                self.set_xattr(on, file, name, &Arg::Omitted, packed(0) as u64, packed(1) as u32)
            }
            S::GETXATTR | S::LGETXATTR | S::FGETXATTR => self.get_xattr(on, file, name, a.int(3) as u64),
            S::GETXATTRAT => self.get_xattr(on, file, name, packed(0) as u64),
            S::LISTXATTR | S::LLISTXATTR | S::FLISTXATTR => self.list_xattr(on, file, a.int(2) as u64),
            S::LISTXATTRAT => self.list_xattr(on, file, a.int(4) as u64),
            S::REMOVEXATTR | S::LREMOVEXATTR | S::FREMOVEXATTR | S::REMOVEXATTRAT => {
                self.remove_xattr(on, file, name)
            }
            other => unreachable!("{other:?} is modelled, but has no translator"),
        }
    }
}
