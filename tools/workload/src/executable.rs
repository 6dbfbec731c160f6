//! A program as the executor runs it: registers and bytes, with no types left.

use std::time::Duration;

use monitor_common::calls::Syscall;
use serde::{Deserialize, Serialize};

/// Where the data area is mapped. A program's `&(0x7f0000000000)` is this address.
pub const DATA_START: u64 = 0x2000_0000;

/// Its size. It starts as zeros, and the page on either side of it cannot be touched.
pub const DATA_LENGTH: u64 = 16 << 20;

/// The size of a page.
pub const PAGE: u64 = 0x1000;

/// A page of zeros that can be read and not written.
pub const READ_ONLY_PAGE: u64 = DATA_START + DATA_LENGTH + PAGE;

/// How long `syz_pause` sleeps: two ticks of the coarsest clock with which a kernel stamps files.
pub const PAUSE: Duration = Duration::from_millis(20);

/// The calls of a program, in order.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Executable {
    /// One for each call of the program.
    pub calls: Vec<Instruction>,
}

impl Executable {
    pub(crate) fn makes_any(&self, syscalls: &[Syscall]) -> bool {
        self.calls.iter().any(|call| syscalls.iter().any(|one| call.callee == Callee::Syscall(one.0)))
    }

    pub(crate) fn mounts_proc(&self) -> bool {
        self.calls.iter().any(|call| call.callee == Callee::Pseudo(Pseudo::Proc))
    }

    /// Whether it needs a mount namespace.
    pub(crate) fn changes_mounts(&self) -> bool {
        self.mounts_proc() || self.makes_any(&[Syscall::MOUNT, Syscall::UMOUNT2])
    }

    /// Whether it calls `chroot` or `pivot_root`. It could then escape from a plain `chroot`, so its
    /// directory must be the root of a mount namespace.
    pub(crate) fn changes_root(&self) -> bool {
        self.makes_any(&[Syscall::CHROOT, Syscall::PIVOT_ROOT])
    }
}

/// One call, with what is stored before it and fetched after it.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Instruction {
    /// What is called.
    pub callee: Callee,
    /// The six argument registers.
    pub arguments: [Operand; 6],
    /// Stored in this order before the call.
    pub copy_in: Vec<CopyIn>,
    /// Gets the return value, if the call succeeds.
    pub result: Option<Slot>,
    /// Fetched if the call succeeds.
    pub copy_out: Vec<CopyOut>,
    /// The next call starts without waiting for this one: `(async)`.
    pub is_async: bool,
}

impl Instruction {
    /// The interpreter argument of a `syz_script`. It must be the last thing that the instruction stores, and
    /// one word that fits in the 256 bytes which the kernel reads of a script (`load_script`). Otherwise this
    /// is `None`, and the call fails with `EINVAL`.
    pub fn interpreter(&self) -> Option<&[u8]> {
        let CopyIn::Bytes { offset, bytes } = self.copy_in.last()? else { return None };
        let word = &bytes[..bytes.iter().position(|&byte| byte == 0)?];
        let is_word = (1..=250).contains(&word.len()) && !word.iter().any(|byte| b" \t\n".contains(byte));
        (is_word && self.arguments[2] == Operand::Constant(DATA_START.wrapping_add(*offset))).then_some(word)
    }
}

/// What an instruction calls.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Callee {
    /// The system call with this x86-64 number.
    Syscall(u32),
    /// A service of the executor.
    Pseudo(Pseudo),
    /// The C function of this name, in a library that the sandbox has loaded.
    Function(String),
}

/// A service of the executor. Each returns a number or an errno, as a system call does.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Pseudo {
    /// `syz_program(path, mode)` creates a static executable that exits with status 0.
    Program,
    /// `syz_script(path, mode, interpreter)` creates a script that is only its `#!` line.
    Script,
    /// `syz_sleeper(path)` keeps a child running that executable until the case ends.
    Sleeper,
    /// `syz_proc(path)` creates a directory, and mounts there a /proc that shows only the sandbox's processes.
    Proc,
    /// `syz_mapped_read(fd, buf, count, offset)` reads through a shared mapping, and returns how many bytes.
    MappedRead,
    /// `syz_mapped_write(fd, buf, count, offset)` writes so. It never makes the file longer.
    MappedWrite,
    /// `syz_pause()` sleeps for [`PAUSE`], so that a time which is stamped afterwards differs from any before.
    Pause,
}

impl Pseudo {
    /// Its name in programs, without any `$variant`.
    pub fn name(self) -> &'static str {
        match self {
            Self::Program => "syz_program",
            Self::Script => "syz_script",
            Self::Sleeper => "syz_sleeper",
            Self::Proc => "syz_proc",
            Self::MappedRead => "syz_mapped_read",
            Self::MappedWrite => "syz_mapped_write",
            Self::Pause => "syz_pause",
        }
    }

    /// The row of the table of calls under which the trace has it, if any.
    pub fn traced_as(self) -> Option<Syscall> {
        match self {
            Self::MappedRead => Some(Syscall::MAPPED_READ),
            Self::MappedWrite => Some(Syscall::MAPPED_WRITE),
            Self::Program | Self::Script | Self::Sleeper | Self::Proc | Self::Pause => None,
        }
    }

    pub(crate) fn named(name: &str) -> Option<Self> {
        [
            Self::Program,
            Self::Script,
            Self::Sleeper,
            Self::Proc,
            Self::MappedRead,
            Self::MappedWrite,
            Self::Pause,
        ]
        .into_iter()
        .find(|one| one.name() == name)
    }
}

/// Holds a value from one call for later ones. Slots are numbered from 0.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Slot(pub u32);

/// A number, known before the run or only during it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Operand {
    /// This number. A pointer is [`DATA_START`] plus an offset.
    Constant(u64),
    /// The value of a slot, divided and then added to, as in `r0/0x2+0x1`.
    Result {
        /// Which slot.
        slot: Slot,
        /// The divisor, if it is not 0.
        divide: u64,
        /// The addend.
        add: u64,
        /// The whole operand while the slot is empty, because its call failed or has not returned.
        default: u64,
    },
}

/// Something to store in the data area. What does not fit inside the area is left out.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum CopyIn {
    /// Bytes.
    Bytes {
        /// From [`DATA_START`].
        offset: u64,
        /// What is stored.
        bytes: Vec<u8>,
    },
    /// The low bytes of an operand, least significant first.
    Operand {
        /// From [`DATA_START`].
        offset: u64,
        /// How many bytes, up to 8.
        size: u8,
        /// What is stored.
        operand: Operand,
    },
}

/// A number that the call left in the data area.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct CopyOut {
    /// From [`DATA_START`].
    pub offset: u64,
    /// How many bytes, up to 8.
    pub size: u8,
    /// Where it goes.
    pub slot: Slot,
}
