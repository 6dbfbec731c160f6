//! Tells whether something other than its own thread can change a call's buffers.

use core::ffi::c_void;

use aya_ebpf::helpers::generated as helper;
use monitor_common::wire::{Extent, sharing};

use crate::draft::Draft;
use crate::kernel::{Pointer, Turn, Typed, current, opaque, read_user, repeat};
use crate::settings::{layout, plan};

/// include/linux/mm.h
const VM_MAYSHARE: u64 = 0x80;
const ENOENT: i64 = 2;
/// `UIO_MAXIOV`.
const MOST_VECTORS: u64 = 1024;

checked_once! {
    /// Sets `draft.sharing` by the mappings in which the buffers of a call with this plan begin.
    pub fn classify_buffers(draft, index: u32) -> bool {
        let step = &plan(index as usize).payload;
        let (address, count) = (draft.register(step.address), draft.register(step.count));
        draft.sharing = 0;
        if step.extent != Extent::Vectors {
            return classify_address(draft, address);
        }
        repeat(count.min(MOST_VECTORS) as u32, &mut Vectors { draft, address, word_size: step.size.into() });
        true
    }
}

struct Vectors<'a> {
    draft: &'a mut Draft,
    address: u64,
    word_size: u64,
}

impl Turn for Vectors<'_> {
    #[inline(always)]
    fn turn(&mut self, index: u32) -> bool {
        let at = self.address + 2 * self.word_size * u64::from(index);
        let buffer = if self.word_size == 4 { read_user::<u32>(at).map(u64::from) } else { read_user(at) };
        buffer.is_some_and(|buffer| classify_address(self.draft, buffer))
    }
}

checked_once! {
    fn classify_address(draft, address: u64) -> bool {
        extern "C" fn callback(_task: u64, mapping: u64, found: &mut u64) -> u64 {
            let (at, mapping) = (layout(), Typed(mapping));
            let file = mapping.follow(at.vma_file).untyped();
            if mapping.read::<u64>(at.vma_flags) & VM_MAYSHARE != 0 {
                *found = sharing::MAY_CHANGE | sharing::BETWEEN_PROCESSES;
            } else if file.0 != 0 && file != current().follow(at.task_mm).follow(at.mm_exe_file).untyped() {
                // A private mapping shows the changes to its file until it is written. No one can write a running program.
                *found = sharing::MAY_CHANGE;
            }
            0
        }
        let mut found = opaque(0);
        // SAFETY: the helper passes `found` to the callback and keeps neither.
        let result = unsafe {
            helper::bpf_find_vma(current().0 as *mut _, address, callback as *mut c_void, (&raw mut found).cast(), 0)
        };
        // The helper does not wait for the lock on the mappings.
        draft.sharing |= if result == 0 || result == -ENOENT { found } else { sharing::MAY_CHANGE };
        true
    }
}
