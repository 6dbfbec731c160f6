//! Copies what a call's pointers point to, as its plan says.

use monitor_common::wire::{
    Extent, MAX_ARRAY, MAX_INPUTS, MAX_OUTPUT, MAX_STRING, MAX_WORDS, Plan, Step, tag,
};

use crate::draft::{Draft, Space};
use crate::kernel::{Turn, opaque, read_user, repeat};

/// An argument vector ends early once the record is this long.
const WORDS_BUDGET: u64 = 24 << 10;

checked_once! {
    /// Adds the inputs of a call with this plan, and says whether all could be read. A probe cannot fault a page in.
    pub fn inputs(draft, index: u32) -> bool {
        let plan = crate::settings::plan(index as usize);
        // Nearly every call has just one path, and is spared the loop.
        if plan.input_count == 1 && plan.inputs[0].extent == Extent::String {
            let register = plan.inputs[0].address;
            let address = draft.register(register);
            return address == 0 || draft.copy_string::<MAX_STRING>(register.into(), Space::User, address);
        }
        let mut steps = Steps { draft, plan, whole: opaque(1) };
        repeat(plan.input_count.into(), &mut steps);
        steps.whole != 0
    }
}

struct Steps<'a> {
    draft: &'a mut Draft,
    plan: &'a Plan,
    whole: u64,
}

impl Turn for Steps<'_> {
    #[inline(always)]
    fn turn(&mut self, index: u32) -> bool {
        if !input(self.draft, &self.plan.inputs[opaque(index.into()) as usize % MAX_INPUTS]) {
            self.whole = 0;
        }
        true
    }
}

#[inline(always)]
fn input(draft: &mut Draft, step: &Step) -> bool {
    let (tag, address) = (step.address.into(), draft.register(step.address));
    if address == 0 {
        return true;
    }
    let length = match step.extent {
        Extent::String => return draft.copy_string::<MAX_STRING>(tag, Space::User, address),
        Extent::Words => {
            let mut words = Words { draft, next: address, step, whole: 1 };
            repeat(MAX_WORDS as u32, &mut words);
            if words.whole == 0 {
                return false;
            }
            0
        }
        Extent::Counted => u64::from(draft.register(step.count) as u32) * u64::from(step.size),
        _ => step.size.into(),
    };
    length <= MAX_ARRAY as u64 && draft.copy(tag, Space::User, address, length)
}

struct Words<'a> {
    draft: &'a mut Draft,
    next: u64,
    step: &'a Step,
    whole: u64,
}

impl Turn for Words<'_> {
    #[inline(always)]
    fn turn(&mut self, index: u32) -> bool {
        let at = self.next + u64::from(index) * u64::from(self.step.size);
        let word = if self.step.size == 4 { read_user::<u32>(at).map(u64::from) } else { read_user(at) };
        match word {
            Some(0) => false,
            Some(word) if self.draft.copy_string::<MAX_STRING>(tag::WORD, Space::User, word) => {
                self.draft.length() < WORDS_BUDGET
            }
            _ => {
                self.whole = 0;
                false
            }
        }
    }
}

/// Adds the output of a call that succeeded with `value`.
#[inline(always)]
pub fn output(draft: &mut Draft, step: &Step, value: u64) {
    let address = draft.register(step.address);
    let (address, length) = match step.extent {
        Extent::Fixed => (address, step.size.into()),
        // With a size of 0, the call only says how much room it would need.
        Extent::Returned if draft.register(step.count) != 0 => (address, value.min(MAX_OUTPUT as u64)),
        Extent::Pointee => (read_user(address + u64::from(step.size)).unwrap_or(0), 4),
        _ => return,
    };
    draft.copy(tag::OUTPUT, Space::User, address, length);
}
