//! The counters that all processors share.

use core::arch::asm;

use monitor_common::wire::Tally;

#[unsafe(no_mangle)]
#[unsafe(link_section = ".data.tally")]
static mut TALLY: Tally = Tally { gaps: 0, lost: 0, tasks: 0, numbers: 0 };

/// Counts a lost event.
#[inline(always)]
pub fn count_loss() {
    // SAFETY: this only takes an address.
    add(unsafe { &raw mut TALLY.lost }, 1);
    count_gap();
}

/// Marks the place of a missing record whose event has been counted.
#[inline(always)]
pub fn count_gap() {
    // SAFETY: this only takes an address.
    add(unsafe { &raw mut TALLY.gaps }, 1);
}

/// Changes the number of traced tasks, and returns what it was.
#[inline(always)]
pub fn count_tasks(change: i64) -> u64 {
    // SAFETY: this only takes an address.
    add(unsafe { &raw mut TALLY.tasks }, change)
}

/// A number that is higher than any drawn before.
#[inline(always)]
pub fn draw_number() -> u64 {
    // SAFETY: this only takes an address.
    add(unsafe { &raw mut TALLY.numbers }, 1)
}

#[inline(always)]
pub fn gaps() -> u64 {
    // SAFETY: aligned loads are atomic.
    unsafe { (&raw const TALLY.gaps).read_volatile() }
}

/// It is raised before `gaps`, and must be read after it.
#[inline(always)]
pub fn lost() -> u64 {
    // SAFETY: aligned loads are atomic.
    unsafe { (&raw const TALLY.lost).read_volatile() }
}

/// Returns the value before. `core` has no atomic addition for this target.
#[inline(always)]
fn add(counter: *mut u64, mut amount: i64) -> u64 {
    // SAFETY: the callers pass fields of `TALLY`, which change only through this instruction.
    unsafe {
        asm!("{1} = atomic_fetch_add((u64 *)({0} + 0), {1})", in(reg) counter, inout(reg) amount, options(nostack));
    }
    amount as u64
}
