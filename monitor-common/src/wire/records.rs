//! The records in the rings.
//!
//! Each starts with a [`Head`], and its length is a multiple of 8. A call is two records. The first is
//! in a ring before the kernel starts on the call, so it precedes every record of a call that saw
//! the effect.

use zerocopy::{FromBytes, Immutable, IntoBytes};

/// The start of every record.
#[repr(C)]
#[derive(Clone, Copy, Debug, Default, FromBytes, IntoBytes, Immutable)]
pub struct Head {
    /// One of [`kind`].
    pub kind: u16,
    /// The index of the call's plan, in the records of a call.
    pub plan: u16,
    /// The task.
    pub tid: u32,
    /// `CLOCK_MONOTONIC`, in nanoseconds.
    pub time: u64,
}

/// The values of [`Head::kind`].
pub mod kind {
    /// An [`Entry`](super::Entry), sent as the call entered.
    pub const ENTRY: u16 = 1;
    /// An `Entry`, sent at the exit of a call that seccomp or a tracer answered.
    pub const INTERCEPTED: u16 = 2;
    /// An `Entry`, sent at the exit of a call that began before its task was traced.
    pub const UNDER_WAY: u16 = 3;
    /// An [`Exit`](super::Exit).
    pub const EXIT: u16 = 4;
    /// A `Head`, then pieces: what a successful exec was given, if the copy from entry is in doubt.
    pub const EXEC: u16 = 5;
    /// A [`Fork`](super::Fork).
    pub const FORK: u16 = 6;
    /// A [`Gone`](super::Gone).
    pub const GONE: u16 = 7;
    /// A [`Loss`](super::Loss).
    pub const LOSS: u16 = 8;
    /// A [`Chunk`](super::Chunk) of a call's payload, sent ahead of its exit.
    pub const PAYLOAD: u16 = 9;
    /// A `Chunk` of the payload as it was at entry, sent if another thread could change it meanwhile.
    pub const EARLY_PAYLOAD: u16 = 10;
}

/// A call entered. The plan's number of registers follows, then pieces.
#[repr(C)]
#[derive(Clone, Copy, Debug, FromBytes, IntoBytes, Immutable)]
pub struct Entry {
    /// Who and when.
    pub head: Head,
    /// The task's process.
    pub pid: u32,
    /// The call's number in its own ABI.
    pub number: u32,
}

/// The task's call returned. Pieces follow.
#[repr(C)]
#[derive(Clone, Copy, Debug, FromBytes, IntoBytes, Immutable)]
pub struct Exit {
    /// Who and when.
    pub head: Head,
    /// What it returned.
    pub value: i64,
}

/// A part of the bytes that a call read or wrote. Those bytes follow, and perhaps padding.
#[repr(C)]
#[derive(Clone, Copy, Debug, FromBytes, IntoBytes, Immutable)]
pub struct Chunk {
    /// [`kind::PAYLOAD`] or [`kind::EARLY_PAYLOAD`].
    pub kind: u16,
    /// Unused.
    pub padding: u16,
    /// The task.
    pub tid: u32,
    /// How many of the call's bytes come before these.
    pub offset: u32,
    /// How many these are.
    pub length: u32,
}

/// The task made another.
#[repr(C)]
#[derive(Clone, Copy, Debug, FromBytes, IntoBytes, Immutable)]
pub struct Fork {
    /// The parent, and when.
    pub head: Head,
    /// The child's process.
    pub pid: u32,
    /// The child.
    pub tid: u32,
    /// The `CLONE_*` flags that a comparison of the two tasks shows.
    pub flags: u64,
}

/// The task ended.
#[repr(C)]
#[derive(Clone, Copy, Debug, FromBytes, IntoBytes, Immutable)]
pub struct Gone {
    /// Who and when.
    pub head: Head,
    /// 1 if it was inside the call that it last entered.
    pub in_call: u32,
    /// 1 if it may have written a core file.
    pub dumped_core: u32,
}

/// Something is missing before this record.
#[repr(C)]
#[derive(Clone, Copy, Debug, FromBytes, IntoBytes, Immutable)]
pub struct Loss {
    /// Only its kind is set.
    pub head: Head,
    /// [`Tally::gaps`] so far.
    pub gaps: u64,
    /// [`Tally::lost`] so far.
    pub lost: u64,
}

/// Counters that all processors share.
#[repr(C)]
#[derive(Clone, Copy, Debug, Default, FromBytes, IntoBytes, Immutable)]
pub struct Tally {
    /// Records that were not sent.
    pub gaps: u64,
    /// Events that were lost. A call counts once, though both its records are missing.
    pub lost: u64,
    /// Traced tasks that have not ended.
    pub tasks: u64,
    /// The next number to order a record by, under [`Rings::counts`](super::Rings::counts).
    pub numbers: u64,
}

/// The start of a piece. `length` bytes follow, then padding to a multiple of 8.
#[repr(C)]
#[derive(Clone, Copy, Debug, FromBytes, IntoBytes, Immutable)]
pub struct Piece {
    /// The register that pointed to this input, or one of [`tag`].
    pub tag: u32,
    /// How many bytes it has.
    pub length: u32,
}

/// The values of [`Piece::tag`] that are not registers.
pub mod tag {
    /// One string of an argument vector. An empty piece under its register says that none is missing.
    pub const WORD: u32 = 8;
    /// What the plan's output step copied.
    pub const OUTPUT: u32 = 9;
    /// A descriptor's position, an `i64`.
    pub const POSITION: u32 = 10;
    /// An [`Inode`](super::Inode).
    pub const INODE: u32 = 11;
    /// [`Cred`](super::Cred).
    pub const CRED: u32 = 12;
    /// The supplementary groups, `u32`s.
    pub const GROUPS: u32 = 13;
    /// The kernel's copy of an exec's path.
    pub const PROGRAM: u32 = 14;
    /// The same after `/dev/fd/N`, for a path relative to a descriptor.
    pub const PROGRAM_AT: u32 = 15;
    /// The new program's arguments, each ended by a NUL.
    pub const ARGUMENTS: u32 = 16;
    /// An [`OpenFile`](super::OpenFile).
    pub const OPEN_FILE: u32 = 17;
    /// Some of [`sharing`](super::sharing), a `u64`. It is left out if there are none.
    pub const SHARING: u32 = 18;
}

/// The bits that say who else can change the buffers of a call with a payload.
pub mod sharing {
    /// Another thread or process can, or a write to a file. The payload of a write is then sent at its entry too.
    pub const MAY_CHANGE: u64 = 1;
    /// They lie in a shared mapping.
    pub const BETWEEN_PROCESSES: u64 = 2;
}

/// An open file's inode.
#[repr(C)]
#[derive(Clone, Copy, Debug, FromBytes, IntoBytes, Immutable)]
pub struct Inode {
    /// `st_ino`.
    pub ino: u64,
    /// `st_dev`, in the kernel's own encoding: 12 bits of major above 20 of minor.
    pub dev: u32,
    /// `i_generation`.
    pub generation: u32,
    /// `i_uid`.
    pub uid: u32,
    /// `i_gid`.
    pub gid: u32,
    /// `i_nlink`.
    pub nlink: u32,
    /// `i_mode`.
    pub mode: u16,
    /// Some of [`inode_flag`].
    pub flags: u16,
}

/// The bits of [`Inode::flags`].
pub mod inode_flag {
    /// The open file has `FMODE_CREATED`.
    pub const CREATED: u16 = 1;
    /// The open file is *watched*: it is a regular file in a scope, so the calls on what it holds are recorded.
    pub const WATCHED: u16 = 2;
    /// `S_APPEND`.
    pub const APPEND_ONLY: u16 = 4;
    /// `S_IMMUTABLE`.
    pub const IMMUTABLE: u16 = 8;
}

/// A watched open file. At exit only the fields up to `fd` are filled in.
#[repr(C)]
#[derive(Clone, Copy, Debug, Default, FromBytes, IntoBytes, Immutable)]
pub struct OpenFile {
    /// The address of its `struct file`. It must not reach a trace.
    pub address: u64,
    /// `f_pos`.
    pub position: u64,
    /// `i_size`.
    pub size: u64,
    /// `f_flags`.
    pub flags: u32,
    /// The descriptor.
    pub fd: u32,
    /// As in [`Inode`], or 0 if the probes cannot tell.
    pub ino: u64,
    /// As in [`Inode`].
    pub dev: u32,
    /// `i_mmap_writable`, or [`UNTOLD`] if mappings go to a layer that the probes cannot read.
    pub mappings: u32,
    /// `i_flags`.
    pub inode_flags: u32,
    /// `mnt_flags`.
    pub mount_flags: u32,
    /// `s_flags`.
    pub superblock_flags: u64,
}

/// In [`OpenFile::mappings`]: not known.
pub const UNTOLD: u32 = 1 << 31;

/// A task's credentials.
#[repr(C)]
#[derive(Clone, Copy, Debug, FromBytes, IntoBytes, Immutable)]
pub struct Cred {
    /// The real, effective, saved and filesystem user ids.
    pub uids: [u32; 4],
    /// The same for groups.
    pub gids: [u32; 4],
    /// The inheritable, permitted, effective, bounding and ambient capabilities.
    pub capabilities: [u64; 5],
    /// The `SECBIT_*` flags.
    pub securebits: u32,
    /// 1 under `PR_SET_NO_NEW_PRIVS`.
    pub no_new_privs: u16,
    /// How deep the user namespace is; 0 for the initial one.
    pub namespace_level: u16,
}
