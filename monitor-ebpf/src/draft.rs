//! Builds a record in its place in a ring.

use core::ffi::c_void;

use aya_ebpf::helpers::generated as helper;
use aya_ebpf::macros::map;
use aya_ebpf::maps::Array;
use monitor_common::wire::{Head, LAST_PIECE, MAX_OUTPUT, OpenFile, Piece, SCRATCH_PER_CPU, tag};

use crate::kernel::opaque;
use crate::payload::Progress;
use crate::ring::{self, Gaps, Hold};
use crate::settings::settings;
use crate::tally;

#[map]
static SCRATCH: Array<Draft> = Array::with_max_entries(0, 0);

/// The probe that builds a record.
///
/// One probe may preempt another, but the kernel never runs the same one twice at once on a processor.
/// So each has a draft of its own on each processor.
#[derive(Clone, Copy)]
pub enum Author {
    Entry,
    Exit,
    Fork,
    Exec,
    Gone,
}

/// Memory that a piece is copied from.
#[derive(Clone, Copy)]
pub enum Space {
    User,
    Kernel,
}

/// A record being built.
#[repr(C)]
pub struct Draft {
    /// The registers of the current call. The last two only make every 3-bit index valid.
    pub registers: [u64; 8],
    /// The watched files of the current call. An address of 0 stands for none.
    pub open_files: [OpenFile; 2],
    /// A time just before the state of those files was read, or 0 if there are none.
    pub read_at: u64,
    pub payload: Progress,
    /// Who else can change the buffers of the current call: some of [`monitor_common::wire::sharing`].
    pub sharing: u64,
    pub hold: Hold,
    /// In memory, the verifier does not track it, and so need not tell the paths through a probe apart.
    length: u64,
    /// Keeps the drafts of two processors out of one cache line.
    padding: [u64; 8],
}

impl Draft {
    #[inline(always)]
    pub fn of(author: Author) -> Option<&'static mut Self> {
        // SAFETY: the helper takes nothing. No one else uses this element: see `Author`.
        unsafe {
            SCRATCH
                .get_ptr_mut(helper::bpf_get_smp_processor_id() * SCRATCH_PER_CPU + author as u32)?
                .as_mut()
        }
    }

    #[inline(always)]
    pub fn register(&self, index: u8) -> u64 {
        self.registers[opaque(index.into()) as usize % 8]
    }

    /// Takes a ring for a record that is not the entry of a call, or counts a lost event. [`send`](Self::send) must follow.
    #[inline(always)]
    pub fn open(&mut self) -> bool {
        self.open_within(settings().rings.limit)
    }

    /// The same, for a ring that holds at most `limit` bytes.
    #[inline(always)]
    pub fn open_within(&mut self, limit: u64) -> bool {
        let is_open = ring::take(self, limit);
        if !is_open {
            tally::count_loss();
        }
        is_open
    }

    /// Starts the record with `fixed`, whose size is a multiple of 8.
    #[inline(always)]
    pub fn begin<T>(&mut self, fixed: T) {
        let Some(record) = self.hold.record() else { return };
        // SAFETY: the place is aligned for every record and far larger.
        unsafe { record.cast::<T>().write(fixed) };
        self.set_length(size_of::<T>() as u64);
    }

    /// Starts the record with `fixed` and the first `count` registers.
    #[inline(always)]
    pub fn begin_with_registers<T>(&mut self, fixed: T, count: u8) {
        let Some(record) = self.hold.record() else { return };
        // SAFETY: as in `begin`.
        unsafe {
            record.cast::<T>().write(fixed);
            for index in 0..6 {
                record.add(size_of::<T>() / 8 + index).write(opaque(self.registers[index]));
            }
        }
        self.set_length(size_of::<T>() as u64 + 8 * u64::from(count));
    }

    /// Sets the time in the record's head.
    #[inline(always)]
    pub fn stamp(&mut self, time: u64) {
        let Some(record) = self.hold.record() else { return };
        // SAFETY: as in `begin`.
        unsafe { (*record.cast::<Head>()).time = time };
    }

    /// Adds `length` bytes from the caller's memory as they are, and not as a piece, if they can be read.
    #[inline(always)]
    pub fn copy_plain(&mut self, address: u64, length: u64) -> bool {
        let (Some(end), length) = (self.next_piece(), opaque(length)) else { return false };
        self.set_length(self.length() + ((length + 7) & !7));
        // SAFETY: `next_piece` leaves `MAX_OUTPUT` bytes, and the helper survives any source.
        length <= MAX_OUTPUT as u64
            && unsafe { helper::bpf_probe_read_user(end.cast(), length as u32, address as *const c_void) }
                == 0
    }

    /// Adds a piece that holds `value`.
    #[inline(always)]
    pub fn put<T>(&mut self, tag: u32, value: T) {
        let Some(piece) = self.next_piece() else { return };
        // SAFETY: `next_piece` leaves `MAX_OUTPUT` aligned bytes.
        unsafe { piece.add(1).cast::<T>().write(value) };
        self.close(piece, tag, size_of::<T>() as u64);
    }

    /// Adds a piece that holds one of `open_files`. It goes word by word, where the compiler would call a `memmove` that
    /// goes byte by byte.
    #[inline(always)]
    pub fn put_open_file(&mut self, index: usize) {
        let Some(piece) = self.next_piece() else { return };
        let from = (&raw const self.open_files[index]).cast::<u64>();
        for word in 0..size_of::<OpenFile>() / 8 {
            // SAFETY: an `OpenFile` is whole, aligned words, and `next_piece` leaves `MAX_OUTPUT` aligned bytes.
            unsafe { piece.add(1).cast::<u64>().add(word).write(from.add(word).read_volatile()) };
        }
        self.close(piece, tag::OPEN_FILE, size_of::<OpenFile>() as u64);
    }

    /// Adds a piece with the `length` bytes at `address`, if they can be read.
    #[inline(always)]
    pub fn copy(&mut self, tag: u32, space: Space, address: u64, length: u64) -> bool {
        let Some(piece) = self.next_piece() else { return false };
        let length = opaque(length);
        if length > MAX_OUTPUT as u64 {
            return false;
        }
        // SAFETY: `next_piece` leaves `MAX_OUTPUT` bytes, and the helpers survive any source.
        let result = unsafe {
            let (to, from) = (piece.add(1).cast(), address as *const c_void);
            match space {
                Space::User => helper::bpf_probe_read_user(to, length as u32, from),
                Space::Kernel => helper::bpf_probe_read_kernel(to, length as u32, from),
            }
        };
        if result == 0 {
            self.close(piece, tag, length);
        }
        result == 0
    }

    /// Adds a piece with the first `LIMIT` bytes of the string at `address`, if it can be read.
    #[inline(always)]
    pub fn copy_string<const LIMIT: usize>(&mut self, tag: u32, space: Space, address: u64) -> bool {
        const { assert!(LIMIT < MAX_OUTPUT) };
        let Some(piece) = self.next_piece() else { return false };
        // SAFETY: `next_piece` leaves `MAX_OUTPUT` bytes, and the helpers survive any source.
        let with_nul = unsafe {
            let (to, from) = (piece.add(1).cast(), address as *const c_void);
            match space {
                Space::User => helper::bpf_probe_read_user_str(to, LIMIT as u32 + 1, from),
                Space::Kernel => helper::bpf_probe_read_kernel_str(to, LIMIT as u32 + 1, from),
            }
        };
        // Linux 6.1 and 6.12 give 0, not 1, for an empty string (`strncpy_from_user_nofault`).
        if with_nul >= 0 {
            self.close(piece, tag, (with_nul as u64).saturating_sub(1));
        }
        with_nul >= 0
    }

    /// How long the record is so far.
    #[inline(always)]
    pub fn length(&self) -> u64 {
        // SAFETY: it is a field of `self`.
        unsafe { (&raw const self.length).read_volatile() }
    }

    #[inline(always)]
    fn set_length(&mut self, length: u64) {
        // SAFETY: it is a field of `self`.
        unsafe { (&raw mut self.length).write_volatile(length) }
    }

    #[inline(always)]
    fn next_piece(&mut self) -> Option<*mut Piece> {
        let (record, at) = (self.hold.record()?, self.length());
        (at <= LAST_PIECE as u64).then(|| record.wrapping_byte_add(at as usize).cast())
    }

    #[inline(always)]
    fn close(&mut self, piece: *mut Piece, tag: u32, length: u64) {
        // SAFETY: `piece` came from `next_piece`.
        unsafe { piece.write(Piece { tag, length: length as u32 }) };
        self.set_length(self.length() + size_of::<Piece>() as u64 + ((length + 7) & !7));
    }

    /// Sends the record. `time` is one at which the probe was already running.
    #[inline(always)]
    pub fn send(&mut self, time: u64) {
        ring::send(self, time, Gaps::Reported);
    }
}
