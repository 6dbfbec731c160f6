//! Read-only data that the loader fills in.

use monitor_common::wire::{Layout, MOST_ROOTS, PLANS, Plan, Rings, Settings, WatchedRoot};

use crate::kernel::opaque;

#[unsafe(no_mangle)]
static LAYOUT: Layout = Layout::UNKNOWN;

#[unsafe(no_mangle)]
static SETTINGS: Settings = Settings {
    rings: Rings { count: 0, counts: 0, size: 0, limit: 0, entry_limit: 0, payload_limit: 0, wake_bytes: 0 },
    roots: [WatchedRoot { dev: 0, ino: 0 }; MOST_ROOTS],
    comm: [0; 2],
    uid: 0,
    pid_namespace: 0,
    reach: 0,
    failed_only: 0,
    files_type: 0,
    root_count: 0,
};

#[unsafe(no_mangle)]
static CALL_PLANS: [Plan; PLANS] = [Plan::SKIP; PLANS];

/// Unlike the rest, the loader changes this while the probes run.
#[unsafe(no_mangle)]
#[unsafe(link_section = ".data.switch")]
static mut SWITCH: u32 = 0;

/// Whether tracing is on. Five probes cannot be attached or detached at one instant, but this starts and
/// stops them all at once.
#[inline(always)]
pub fn is_on() -> bool {
    // SAFETY: aligned loads are atomic.
    unsafe { (&raw const SWITCH).read_volatile() != 0 }
}

/// The loaded value of a static, of which the compiler knows only the placeholder. The verifier does
/// know it, and treats its fields as constants.
#[inline(always)]
fn loaded<T>(placeholder: &'static T) -> &'static T {
    // SAFETY: the address is the static's own, and the loader has put a valid `T` there.
    unsafe { &*(opaque(core::ptr::from_ref(placeholder) as u64) as *const T) }
}

#[inline(always)]
pub fn layout() -> &'static Layout {
    loaded(&LAYOUT)
}

#[inline(always)]
pub fn settings() -> &'static Settings {
    loaded(&SETTINGS)
}

#[inline(always)]
pub fn plan(index: usize) -> &'static Plan {
    &loaded(&CALL_PLANS)[(opaque(index as u64) as usize).min(PLANS - 1)]
}
