//! Frees kverdict from a FUSE daemon that has stopped answering.
//!
//! No signal ends the wait for a request that the daemon has read (`request_wait_answer` in fs/fuse/dev.c). kverdict
//! could then neither write its report nor exit. The only way out is to abort the connection, after which each call on
//! that filesystem fails as if the daemon had died.

use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::sync::mpsc::{self, RecvTimeoutError, Sender};
use std::time::{Duration, Instant};
use std::{fs, io, thread};

use monitor_common::calls::{Classes, Syscall as S};
use rustix::fs::{AtFlags, CWD, Mode, OFlags, StatxFlags, openat, statx};
use rustix::mount::{FsMountFlags, FsOpenFlags, MountAttrFlags, fsconfig_create, fsmount, fsopen};

const PERIOD: Duration = Duration::from_millis(500);

/// The calls on a descriptor that kverdict makes only on files, and never on a pipe or a terminal that may keep it waiting.
const ON_FILES: [S; 11] = [
    S::GETDENTS64,
    S::CLOSE,
    S::FSTAT,
    S::FSTATFS,
    S::PREAD64,
    S::PWRITE64,
    S::FCHMOD,
    S::FCHOWN,
    S::FGETXATTR,
    S::FLISTXATTR,
    S::FREMOVEXATTR,
];

/// Watches kverdict's threads and the server until it is dropped.
pub(super) struct Rescue {
    _alive: Sender<()>,
}

impl Rescue {
    /// Aborts the FUSE connection of `directory` once one of them has slept in one call on a file for as long as `limit`.
    pub fn watch(directory: &Path, server: u32, limit: Duration) -> io::Result<Self> {
        let status = statx(CWD, directory, AtFlags::STATX_DONT_SYNC, StatxFlags::empty())?;
        let connection = status.stx_dev_major << 20 | status.stx_dev_minor;
        let (alive, ended) = mpsc::channel();
        thread::Builder::new().spawn(move || {
            let mut sleepers = HashMap::new();
            while ended.recv_timeout(PERIOD) == Err(RecvTimeoutError::Timeout) {
                let threads = fs::read_dir("/proc/self/task").into_iter().flatten().flatten();
                let tasks = threads.map(|entry| entry.path()).chain([format!("/proc/{server}").into()]);
                let since = |sleep| (sleepers.get(&sleep).copied().unwrap_or_else(Instant::now), sleep);
                sleepers =
                    tasks.filter_map(sleep_of).map(since).map(|(since, sleep)| (sleep, since)).collect();
                if sleepers.values().any(|since| since.elapsed() >= limit) {
                    return match abort(connection) {
                        Ok(()) => {
                            log::error!("the FUSE daemon does not answer, so its connection is aborted")
                        }
                        Err(_) => log::error!("the filesystem does not answer; kverdict waits for it"),
                    };
                }
            }
        })?;
        Ok(Self { _alive: alive })
    }
}

/// If a task sleeps in a call on a file, something that stays the same until it wakes: the task, and its times on a
/// processor.
fn sleep_of(task: PathBuf) -> Option<(PathBuf, String)> {
    let call = S(fs::read_to_string(task.join("syscall")).ok()?.split(' ').next()?.parse().ok()?);
    let is_on_file = ON_FILES.contains(&call) || call.row()?.classes.contains(Classes::FILE);
    let status = is_on_file.then(|| fs::read_to_string(task.join("status")).ok())??;
    Some((task, status.lines().filter(|line| line.contains("ctxt_switches")).collect()))
}

/// It goes through a mount of fusectl that is attached nowhere.
fn abort(connection: u32) -> rustix::io::Result<()> {
    let context = fsopen("fusectl", FsOpenFlags::FSOPEN_CLOEXEC)?;
    fsconfig_create(&context)?;
    let control = fsmount(&context, FsMountFlags::FSMOUNT_CLOEXEC, MountAttrFlags::empty())?;
    let file =
        openat(control, format!("{connection}/abort"), OFlags::WRONLY | OFlags::CLOEXEC, Mode::empty())?;
    rustix::io::write(file, b"1").map(drop)
}
