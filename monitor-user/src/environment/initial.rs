//! Reads the system before the first call.

use std::ffi::OsString;
use std::fs;
use std::os::fd::AsFd;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use bstr::ByteSlice;
use bytes::Bytes;
use trace::{Architecture, Initial, Locality, MountInfo, Protections, ScopedCalls, TracedCalls};

use super::clock::{now, wall_clock};
use super::dialects::calibrate;
use super::error::{EnvironmentError, in_proc, read_proc};
use super::mounts::read_mounts;
use super::status::Status;
use super::view::View;
use super::{superblocks, timekeeping};

/// Fails unless /proc numbers tasks as kverdict does.
pub(super) fn require_own_proc() -> Result<(), EnvironmentError> {
    let own_entry = fs::read_link("/proc/self").map_err(in_proc("/proc/self"))?;
    (own_entry == Path::new(&std::process::id().to_string()))
        .then_some(())
        .ok_or(EnvironmentError::ForeignProc)
}

/// The system as it is now, for a trace of `command` with these scopes.
pub fn read_initial(
    view: &View,
    command: &[OsString],
    scopes: &[PathBuf],
) -> Result<Initial, EnvironmentError> {
    require_own_proc()?;
    let mut mounts = read_mounts(view)?;
    let scopes = resolve_scopes(view, scopes, &mounts)?;
    superblocks::complete(view, &mut mounts, &scopes);
    Ok(Initial {
        kernel: crate::kernel::release(),
        command: command.iter().map(|word| Bytes::copy_from_slice(word.as_bytes())).collect(),
        time: now(),
        wall_clock: wall_clock() as u64,
        scopes,
        mounts,
        protections: read_protections()?,
        dialects: calibrate(),
        architecture: Architecture::X86_64,
        traced: TracedCalls::relevant(ScopedCalls::None),
        follows: None,
        core_pattern: read_core_pattern(),
        features: Vec::new(),
    })
}

/// Adds what a trace needs in order to show what the files of its scopes hold. If the tasks `are_running`, no file is made
/// that they could see.
pub fn prepare_holdings(view: &View, initial: &mut Initial, scoped: ScopedCalls, are_running: bool) {
    initial.traced = TracedCalls::relevant(scoped);
    timekeeping::calibrate(view, &mut initial.mounts, &initial.scopes, are_running);
}

pub(super) fn resolve_scopes(
    view: &View,
    scopes: &[PathBuf],
    mounts: &[MountInfo],
) -> Result<Vec<Bytes>, EnvironmentError> {
    scopes.iter().map(|scope| resolve_scope(view, scope, mounts)).collect()
}

fn resolve_scope(view: &View, scope: &Path, mounts: &[MountInfo]) -> Result<Bytes, EnvironmentError> {
    let resolve = || {
        let path = view.resolve(scope.as_os_str().as_bytes())?;
        let status = Status::of(view.root().open_path(&path)?.as_fd())?;
        Ok((path, status.mount()))
    };
    let (path, id) = resolve().map_err(|cause| EnvironmentError::Scope { path: scope.into(), cause })?;
    if mounts.iter().any(|mount| mount.id == id && Locality::of(&mount.filesystem) == Locality::Pseudo) {
        return Err(EnvironmentError::PseudoScope(scope.into()));
    }
    Ok(path.into())
}

/// A kernel without core dumps has no such setting.
fn read_core_pattern() -> Option<Bytes> {
    let text = fs::read("/proc/sys/kernel/core_pattern").ok()?;
    let pattern = text.trim_end_with(|last| last == '\n');
    Some(Bytes::copy_from_slice(if pattern.starts_with(b"|") { b"|" } else { pattern }))
}

pub(super) fn read_protections() -> Result<Protections, EnvironmentError> {
    let setting = |name| {
        read_proc(format!("/proc/sys/fs/protected_{name}"), |text| text.trim().to_str().ok()?.parse().ok())
    };
    Ok(Protections {
        symlinks: setting("symlinks")?,
        hardlinks: setting("hardlinks")?,
        regular: setting("regular")?,
        fifos: setting("fifos")?,
    })
}
