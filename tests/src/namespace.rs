//! Gives each test thread a mount namespace of its own, with an empty tmpfs over `/run`.
//!
//! Everything that a test makes lives there. The kernel frees it when the thread and its children are
//! gone, however they ended, and no test changes a directory that another test's verdict rests on.

use std::cell::OnceCell;
use std::fs;
use std::path::{Path, PathBuf};

use rustix::mount::{MountFlags, MountPropagationFlags, mount, mount_bind, mount_change};
use rustix::thread::{UnshareFlags, unshare_unsafe};

/// The directory that holds the compiled `tests/programs`.
pub const BUILT_PROGRAMS: &str = env!("BUILT_PROGRAMS");

const PRIVATE: &str = "/run";
pub(crate) const PROGRAMS: &str = "/run/programs";

/// The static executable built from `tests/programs/NAME.c`, at a path that every user can reach.
#[track_caller]
pub fn program(name: &str) -> PathBuf {
    private_directory();
    let path = Path::new(PROGRAMS).join(name);
    assert!(path.exists(), "there is no tests/programs/{name}.c");
    path
}

/// A directory that only this thread, and the threads and processes that it starts later, can see.
pub(crate) fn private_directory() -> &'static Path {
    thread_local!(static ENTERED: OnceCell<()> = const { OnceCell::new() });
    ENTERED.with(|entered| *entered.get_or_init(enter));
    Path::new(PRIVATE)
}

#[expect(unsafe_code, reason = "unshare is a call into the kernel")]
fn enter() {
    // SAFETY: only `FILES` is a hazard, since it parts the thread from the others' descriptors.
    unsafe { unshare_unsafe(UnshareFlags::NEWNS) }
        .expect("the end-to-end tests need root; run `cargo xtask test`");
    // `NEWNS` implies `FS`, so this umask is the thread's own.
    rustix::process::umask(0o022.into());
    mount_change("/", MountPropagationFlags::PRIVATE | MountPropagationFlags::REC).expect("make / private");
    mount("tmpfs", PRIVATE, "tmpfs", MountFlags::empty(), c"mode=755").expect("mount a tmpfs on /run");
    fs::create_dir(PROGRAMS).expect("make the programs' mount point");
    mount_bind(BUILT_PROGRAMS, PROGRAMS).expect("mount the test programs");
}
