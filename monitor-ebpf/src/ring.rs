//! Takes a ring for a record, and gives it back with the record in it. `monitor_common::wire` describes the rings.

use core::arch::asm;

use aya_ebpf::bindings::{BPF_F_MMAPABLE, BPF_RB_FORCE_WAKEUP};
use aya_ebpf::helpers::generated as helper;
use aya_ebpf::macros::map;
use aya_ebpf::maps::{Array, RingBuf};
use monitor_common::wire::{Frame, HELD, Head, LONGEST_RECORD, Loss, RingHead, kind};

use crate::draft::Draft;
use crate::kernel::{Turn, now, opaque, repeat};
use crate::settings::settings;
use crate::tally;

/// The loader sets the number and the size of the values.
#[map]
static RINGS: Array<RingHead> = Array::with_max_entries(0, BPF_F_MMAPABLE);

/// Its records say nothing. They only wake the reader.
#[map]
static BELL: RingBuf = RingBuf::with_byte_size(4096, 0);

/// How many rings a probe tries while one that has room is held. A holder takes microseconds at most, unless it has lost
/// its processor, and then there are other rings.
const MOST_TRIES: u32 = 1024;

/// The ring that a draft holds.
#[repr(C)]
pub struct Hold {
    index: u32,
    /// How many rings in a row have been found full.
    full: u32,
    /// The ring's `written` when it was taken, or `u64::MAX` while none is held.
    written: u64,
}

#[derive(PartialEq, Eq)]
enum Found {
    Taken,
    Held,
    Full,
}

/// Takes a ring that holds at most `limit` bytes, and says whether there was one. [`send`] or [`release`] must follow.
#[inline(always)]
pub fn take(draft: &mut Draft, limit: u64) -> bool {
    // SAFETY: the helper takes nothing.
    draft.hold.index = unsafe { helper::bpf_get_smp_processor_id() } & (settings().rings.count - 1);
    draft.hold.try_ring(limit) == Found::Taken || take_another(draft, limit)
}

checked_once! {
    fn take_another(draft, limit: u64) -> bool {
        (draft.hold.full, draft.hold.written) = (0, u64::MAX);
        repeat(MOST_TRIES, &mut Others { hold: &mut draft.hold, limit });
        // SAFETY: it is a field of the draft. The compiler must not assume that the loop has left it alone.
        unsafe { (&raw const draft.hold.written).read_volatile() != u64::MAX }
    }
}

struct Others<'a> {
    hold: &'a mut Hold,
    limit: u64,
}

impl Turn for Others<'_> {
    #[inline(always)]
    fn turn(&mut self, _: u32) -> bool {
        let (hold, count) = (&mut *self.hold, settings().rings.count);
        hold.index = (hold.index + 1) & (count - 1);
        let found = hold.try_ring(self.limit);
        hold.full = if found == Found::Full { hold.full + 1 } else { 0 };
        found != Found::Taken && hold.full < count
    }
}

impl Hold {
    #[inline(always)]
    fn head(&self) -> Option<*mut RingHead> {
        RINGS.get_ptr_mut(self.index)
    }

    #[inline(always)]
    fn try_ring(&mut self, limit: u64) -> Found {
        let Some(head) = self.head() else { return Found::Full };
        // SAFETY: aligned loads are atomic. `read` comes first, so that it cannot be past `written`.
        let (read, written) = unsafe {
            ((&raw const (*head).read).read_volatile(), (&raw const (*head).written).read_volatile())
        };
        if written - read > limit {
            return Found::Full;
        }
        let free = written & !HELD;
        let mut found = free;
        // SAFETY: `written` is the first field.
        unsafe {
            asm!("r0 = cmpxchg_64({0} + 0, r0, {1})", in(reg) head, in(reg) free | HELD, inout("r0") found, options(nostack))
        };
        if found != free {
            return Found::Held;
        }
        self.written = free;
        Found::Taken
    }

    /// The frame in the ring, after which there is room for the longest record and a `Loss`.
    #[inline(always)]
    fn frame(&self, head: *mut RingHead) -> *mut Frame {
        head.wrapping_add(1).wrapping_byte_add((self.written & (settings().rings.size - 8)) as usize).cast()
    }

    /// Where the record starts. It is aligned, and has room for [`LONGEST_RECORD`] bytes.
    #[inline(always)]
    pub fn record(&self) -> Option<*mut u64> {
        Some(self.frame(self.head()?).wrapping_add(1).cast())
    }
}

/// Gives the ring back without a record.
#[inline(always)]
pub fn release(draft: &Draft) {
    let Some(head) = draft.hold.head() else { return };
    // SAFETY: the draft holds the ring.
    unsafe { (&raw mut (*head).written).write_volatile(draft.hold.written) };
}

/// Whether a record also tells of what any processor has dropped since its ring last did.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Gaps {
    Reported,
    /// The reader may drop this record.
    Left,
}

/// Gives the ring back with the draft's record. `time` is one at which the probe was already running.
#[inline(always)]
pub fn send(draft: &Draft, time: u64, gaps: Gaps) {
    let (Some(head), rings) = (draft.hold.head(), &settings().rings) else { return };
    let (frame, length) = (draft.hold.frame(head), draft.length().min(LONGEST_RECORD as u64));
    let (mut order, mut loss_length) = (time, 0);
    // SAFETY: the draft holds the ring, and `Hold::frame` leaves room. x86 keeps stores in order, and the compiler
    // moves none past the last, which is to `written`.
    unsafe {
        let dropped = tally::gaps();
        if gaps == Gaps::Reported && dropped != (*head).gaps {
            let none = opaque(0);
            let start = Head { kind: kind::LOSS, plan: 0, tid: 0, time: none };
            let loss = Loss { head: start, gaps: dropped, lost: tally::lost() };
            frame.add(1).byte_add(length as usize).cast::<Loss>().write(loss);
            // The report must not be merged in before the loss itself.
            ((*head).gaps, order, loss_length) = (dropped, now(), size_of::<Loss>() as u64);
        }
        order = if rings.counts == 0 { order.max((*head).latest) } else { tally::draw_number() };
        frame.write(Frame { order, length: length as u32, loss_length: loss_length as u32 });
        let written = draft.hold.written + size_of::<Frame>() as u64 + length + loss_length;
        // A wake-up costs an interrupt, so the reader polls, and is woken only when much is waiting.
        let is_due = opaque(written - (*head).announced) >= rings.wake_bytes;
        (*head).announced = if is_due { written } else { (*head).announced };
        (*head).latest = order;
        asm!("*(u64 *)({0} + 0) = {1}", in(reg) head, in(reg) written, options(nostack));
        if is_due {
            wake_reader();
        }
    }
}

#[inline(always)]
pub fn wake_reader() {
    let _ = BELL.output::<u64>(0, BPF_RB_FORCE_WAKEUP.into());
}
