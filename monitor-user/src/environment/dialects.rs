//! Finds out how this kernel behaves where kernels differ, by making harmless calls. Each such difference is a
//! *dialect*. The only files involved are anonymous ones of kverdict's own.
#![expect(unsafe_code, reason = "no safe wrapper makes calls that are wrong on purpose")]

use std::ffi::{CStr, c_long};
use std::fs::File;
use std::io::{self, Write};
use std::mem::MaybeUninit;
use std::os::fd::{AsFd, AsRawFd, RawFd};
use std::os::unix::net::UnixDatagram;
use std::{ptr, thread};

use monitor_common::calls::ROWS;
use rustix::fs::{self, AtFlags, MemfdFlags, Mode, OFlags, XattrFlags};
use rustix::io::{Errno, Result};
use rustix::thread::{CapabilitySet, UnshareFlags, capabilities, set_capabilities, unshare_unsafe};
use trace::{Dialect, Effect, Syscall};

use super::paths::through_proc;

/// Tests for each dialect, and says whether the kernel has it. A dialect is left out if the result fits neither
/// behaviour.
pub(super) fn calibrate() -> Vec<(Dialect, bool)> {
    let scratch = scratch_file();
    let scratch = scratch.as_ref();
    let findings = [
        (Dialect::StatNullPath, scratch.and_then(|file| stat_takes_null(file.as_raw_fd()))),
        (Dialect::StatNullPathCwd, stat_takes_null(libc::AT_FDCWD)),
        (Dialect::TmpfsUserXattrs, scratch.and_then(tmpfs_stores_user_xattrs)),
        (Dialect::CreateDirectoryInvalid, create_directory_is_invalid()),
        (Dialect::ExecDeniesWrite, scratch.and_then(|file| with_own_directories(|| exec_denies_write(file)))),
        (Dialect::LinkOwnDescriptor, thread::spawn(links_own_descriptor).join().ok().flatten()),
        (Dialect::SocketUserXattrs, sockets_take_user_xattrs()),
        (Dialect::CloneChecksSignal, clone_checks_signal()),
        (Dialect::AclOfNoBytes, scratch.and_then(takes_acl_of_no_bytes)),
        (Dialect::OpenRegular, opens_only_regular()),
        (Dialect::OpenEmptyPath, opens_empty_path()),
        (Dialect::CloneNoNewPrivs, clone_takes_no_new_privs()),
        (Dialect::FailfsRoot, with_own_directories(enters_failfs)),
        (Dialect::FileCapabilities, std::fs::read("/sys/kernel/fscaps").ok().map(|text| text == b"1\n")),
    ];
    let judged = ROWS.iter().filter(|row| row.effect == Effect::Modelled);
    let mut recent: Vec<_> =
        judged.filter_map(|row| Some((Dialect::of_call(row.syscall)?, row.syscall))).collect();
    recent.dedup_by_key(|&mut (dialect, _)| dialect);
    let calls = recent.into_iter().map(|(dialect, syscall)| (dialect, exists(syscall)));
    calls.chain(findings).filter_map(|(dialect, spoken)| Some((dialect, spoken?))).collect()
}

/// An anonymous file whose content is no program, and does not make an exec ask for a binfmt module.
pub(super) fn scratch_file() -> Option<File> {
    let mut file = File::from(fs::memfd_create("kverdict", MemfdFlags::CLOEXEC).ok()?);
    file.write_all(b"text").ok().map(|()| file)
}

/// Runs a test on a thread that shares its directories with no other. An exec needs that too: while one is tried, the kernel
/// refuses a new thread to all that share them (`copy_fs`).
fn with_own_directories(test: impl FnOnce() -> Option<bool> + Send) -> Option<bool> {
    let apart = || {
        // SAFETY: the thread keeps its descriptors, and no other thread's directories change.
        unsafe { unshare_unsafe(UnshareFlags::FS) }.ok()?;
        test()
    };
    thread::scope(|scope| scope.spawn(apart).join().ok()?)
}

fn decide<T>(result: Result<T>, yes: Result<()>, no: Result<()>) -> Option<bool> {
    let result = result.map(drop);
    (result == yes || result == no).then_some(result == yes)
}

pub(super) fn outcome(value: c_long) -> Result<()> {
    if value >= 0 {
        Ok(())
    } else {
        Err(Errno::from_io_error(&io::Error::last_os_error()).unwrap_or(Errno::IO))
    }
}

/// With -1 for every argument, a call that exists finds a bad flag, descriptor, size or address.
fn exists(syscall: Syscall) -> Option<bool> {
    let bad: c_long = -1;
    // SAFETY: the only address that the call gets is the kernel's, so it reads and writes none of our memory.
    match outcome(unsafe { libc::syscall(syscall.0.into(), bad, bad, bad, bad, bad, bad) }) {
        Err(Errno::INVAL | Errno::BADF | Errno::TOOBIG | Errno::FAULT) => Some(true),
        Err(Errno::NOSYS) => Some(false),
        _ => None,
    }
}

fn stat_takes_null(fd: RawFd) -> Option<bool> {
    let (path, mut status) = (ptr::null::<u8>(), MaybeUninit::<fs::Statx>::uninit());
    let flags = libc::AT_EMPTY_PATH | libc::AT_STATX_DONT_SYNC;
    // SAFETY: the kernel writes one `struct statx`, and `status` is one.
    let value = unsafe { libc::syscall(libc::SYS_statx, fd, path, flags, 0, status.as_mut_ptr()) };
    decide(outcome(value), Ok(()), Err(Errno::FAULT))
}

fn tmpfs_stores_user_xattrs(file: &File) -> Option<bool> {
    decide(fs::fsetxattr(file, "user.kverdict", b"", XattrFlags::empty()), Ok(()), Err(Errno::OPNOTSUPP))
}

fn takes_acl_of_no_bytes(file: &File) -> Option<bool> {
    decide(
        fs::fsetxattr(file, "system.posix_acl_access", b"", XattrFlags::empty()),
        Ok(()),
        Err(Errno::INVAL),
    )
}

/// `xattr_permission` refuses by the file's type, before it asks the filesystem.
fn sockets_take_user_xattrs() -> Option<bool> {
    let removed = fs::fremovexattr(UnixDatagram::unbound().ok()?, "user.kverdict");
    decide(
        removed.map_err(|errno| if errno == Errno::OPNOTSUPP { Errno::NODATA } else { errno }),
        Err(Errno::NODATA),
        Err(Errno::PERM),
    )
}

/// Under the old rule, opening an existing directory with `O_CREAT` got as far as `EISDIR`.
fn create_directory_is_invalid() -> Option<bool> {
    let opened = fs::open("/", OFlags::CREATE | OFlags::DIRECTORY | OFlags::CLOEXEC, Mode::empty());
    decide(opened, Err(Errno::INVAL), Err(Errno::ISDIR))
}

/// The flags are checked before the path, which is empty.
fn opens_only_regular() -> Option<bool> {
    const OPENAT2_REGULAR: u64 = 1 << 32;
    let how: [u64; 3] = [OPENAT2_REGULAR, 0, 0];
    // SAFETY: the path and the structure outlive the call, which only reads them and opens nothing.
    let opened = unsafe {
        libc::syscall(libc::SYS_openat2, libc::AT_FDCWD, c"".as_ptr(), how.as_ptr(), size_of_val(&how))
    };
    decide(outcome(opened), Err(Errno::NOENT), Err(Errno::INVAL))
}

/// A kernel that takes the empty path goes on to the descriptor, which is not open. That `openat2` does not refuse
/// the flag would show nothing, since Linux 6.1 had a private meaning for its bit.
fn opens_empty_path() -> Option<bool> {
    const O_EMPTYPATH: c_long = 1 << 26;
    let closed: c_long = -1;
    // SAFETY: the path outlives the call, which only reads it and opens nothing.
    let opened = unsafe { libc::syscall(libc::SYS_openat, closed, c"".as_ptr(), O_EMPTYPATH) };
    decide(outcome(opened), Err(Errno::BADF), Err(Errno::NOENT))
}

/// Whether a running program cannot be written. The same kernel rule refuses to run a file that is open for writing,
/// which is easier to test.
fn exec_denies_write(file: &File) -> Option<bool> {
    const NOTHING: &CStr = c"";
    let _writer = File::options().write(true).open(through_proc(file.as_fd())).ok()?;
    let (fd, words) = (file.as_raw_fd(), [NOTHING.as_ptr(), ptr::null()]);
    let (path, words) = (NOTHING.as_ptr(), words.as_ptr());
    // SAFETY: the strings and the vector are terminated. The file is no program, so the call returns.
    let value = unsafe { libc::syscall(libc::SYS_execveat, fd, path, words, words, libc::AT_EMPTY_PATH) };
    decide(outcome(value), Err(Errno::TXTBSY), Err(Errno::NOEXEC))
}

/// Gives up a capability, so it needs a thread of its own. The new name exists, so no link is made.
fn links_own_descriptor() -> Option<bool> {
    let mut sets = capabilities(None).ok()?;
    sets.effective.remove(CapabilitySet::DAC_READ_SEARCH);
    set_capabilities(None, sets).ok()?;
    let linked = fs::linkat(scratch_file()?, "", fs::CWD, "/", AtFlags::EMPTY_PATH);
    decide(linked, Err(Errno::EXIST), Err(Errno::NOENT))
}

/// `kernel_clone` checks the signal first. Otherwise `copy_process` fails to store the pidfd, before there is a task.
fn clone_checks_signal() -> Option<bool> {
    let (flags, nowhere, none): (c_long, c_long, c_long) =
        ((libc::CLONE_PIDFD | libc::CSIGNAL).into(), -8, 0);
    // SAFETY: the address is the kernel's, so nothing is written and the call cannot succeed.
    let value = unsafe { libc::syscall(libc::SYS_clone, flags, none, nowhere, none, none) };
    decide(outcome(value), Err(Errno::INVAL), Err(Errno::FAULT))
}

/// As in `clone_checks_signal`, a kernel that accepts the flag goes on until it fails to store the pidfd.
fn clone_takes_no_new_privs() -> Option<bool> {
    const CLONE_NNP: i64 = 1 << 35;
    // `struct clone_args` starts with the flags and the address for the pidfd.
    let arguments: [i64; 8] = [CLONE_NNP | i64::from(libc::CLONE_PIDFD), -8, 0, 0, 0, 0, 0, 0];
    // SAFETY: the structure is only read. The address is the kernel's, so the call cannot succeed.
    let value = unsafe { libc::syscall(libc::SYS_clone3, arguments.as_ptr(), size_of_val(&arguments)) };
    decide(outcome(value), Err(Errno::FAULT), Err(Errno::INVAL))
}

/// Changes the working directory.
fn enters_failfs() -> Option<bool> {
    const FD_FAILFS_ROOT: c_long = -10_004;
    // SAFETY: the call takes no address.
    decide(outcome(unsafe { libc::syscall(libc::SYS_fchdir, FD_FAILFS_ROOT) }), Ok(()), Err(Errno::BADF))
}
