//! Reads a task's state from /proc.

use std::fs;
use std::os::fd::AsFd;
use std::os::unix::ffi::OsStringExt;

use bstr::ByteSlice;
use bytes::Bytes;
use rustix::fs::CWD;
use trace::{Credentials, OpenDescriptor, Pid, TaskState, Tid};

use super::error::{EnvironmentError, in_proc, read_proc};
use super::file::Status;
use super::paths::reach;

/// `PROC_USER_INIT_INO`: the inode of the initial user namespace.
const INITIAL_USER_NAMESPACE: u64 = 0xefff_fffd;

/// kverdict's `SECBIT_*` flags, which a child inherits. /proc shows no task's.
pub fn own_securebits() -> u32 {
    rustix::thread::capabilities_secure_bits().map_or(0, |bits| bits.bits())
}

/// The state of a task, which is true only if the task made no call meanwhile.
pub fn read_task(tid: Tid, securebits: u32) -> Result<TaskState, EnvironmentError> {
    let entry = |name: &str| format!("/proc/{}/{name}", tid.0);
    let behind = |name| Status::behind(&entry(name)).map_err(in_proc(entry(name)));
    let (pid, umask, mut credentials) = read_proc(entry("status"), parse_status)?;
    credentials.securebits = securebits;
    // A kernel without user namespaces has no such link.
    credentials.namespaced = behind("ns/user").is_ok_and(|link| link.inode().ino != INITIAL_USER_NAMESPACE);
    Ok(TaskState {
        pid,
        tid,
        credentials,
        root: path_behind(&entry("root"), &behind("root")?).ok_or(EnvironmentError::ForeignRoot(tid.0))?,
        cwd: behind("cwd").ok().and_then(|status| path_behind(&entry("cwd"), &status)),
        umask,
        descriptor_limit: read_proc(entry("limits"), |text| numbers(text, "Max open files", 10).next())?,
        descriptors: read_descriptors(tid)?,
        more_descriptors: false,
    })
}

fn read_descriptors(tid: Tid) -> Result<Vec<OpenDescriptor>, EnvironmentError> {
    let directory = format!("/proc/{}/fd", tid.0);
    let mut descriptors = Vec::new();
    for entry in fs::read_dir(&directory).map_err(in_proc(&directory))? {
        let name = entry.map_err(in_proc(&directory))?.file_name();
        let Some(fd) = name.to_str().and_then(|digits| digits.parse().ok()) else { continue };
        let link = format!("{directory}/{fd}");
        let status = Status::behind(&link).map_err(in_proc(&link))?;
        descriptors.push(OpenDescriptor {
            fd,
            flags: read_proc(format!("{directory}info/{fd}"), |text| numbers(text, "flags:", 8).next())?
                as u32,
            path: path_behind(&link, &status),
            inode: status.inode(),
            attributes: status.attributes(),
        });
    }
    Ok(descriptors)
}

/// The text of a link in /proc, if that path leads to the same file on the same mount. It does not for
/// a file that is deleted, covered, or in another namespace.
fn path_behind(link: &str, status: &Status) -> Option<Bytes> {
    let path = fs::read_link(link).ok()?.into_os_string().into_vec();
    let found = path.starts_with(b"/").then(|| Status::of(reach(CWD, &path).ok()?.as_fd()).ok())??;
    (found.inode() == status.inode() && found.mount() == status.mount()).then(|| path.into())
}

fn parse_status(text: &[u8]) -> Option<(Pid, u32, Credentials)> {
    let ids = |key| numbers(text, key, 10).map(|id| id as u32).collect::<Vec<_>>();
    let first = |key, radix| numbers(text, key, radix).next();
    let credentials = Credentials {
        uids: ids("Uid:").try_into().ok()?,
        gids: ids("Gid:").try_into().ok()?,
        groups: Some(ids("Groups:")),
        inheritable: first("CapInh:", 16)?,
        permitted: first("CapPrm:", 16)?,
        effective: first("CapEff:", 16)?,
        bounding: first("CapBnd:", 16)?,
        ambient: first("CapAmb:", 16)?,
        no_new_privs: first("NoNewPrivs:", 10)? != 0,
        ..Credentials::default()
    };
    Some((Pid(first("Tgid:", 10)? as u32), first("Umask:", 8)? as u32, credentials))
}

/// The numbers that follow `key` on the line that it starts.
fn numbers<'a>(text: &'a [u8], key: &str, radix: u32) -> impl Iterator<Item = u64> + use<'a> {
    let line = text.lines().find_map(|line| line.strip_prefix(key.as_bytes())).unwrap_or_default();
    line.fields().map_while(move |word| u64::from_str_radix(word.to_str().ok()?, radix).ok())
}
