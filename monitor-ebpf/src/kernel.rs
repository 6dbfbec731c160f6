//! Reads kernel memory, and the few other primitives that need `unsafe`.

use core::arch::asm;
use core::ffi::c_void;

use aya_ebpf::helpers::generated as helper;

use monitor_common::wire::CAST_PLACEHOLDER;

use crate::settings::layout;

/// Hides a value's origin from the compiler, so that it keeps the bounds checks that the verifier needs.
#[inline(always)]
pub fn opaque(mut value: u64) -> u64 {
    // SAFETY: it changes nothing. An empty block would leave a line record that the kernel rejects.
    unsafe { asm!("{0} = {0}", inout(reg) value, options(nomem, nostack)) };
    value
}

/// Nanoseconds of `CLOCK_MONOTONIC`.
#[inline(always)]
pub fn now() -> u64 {
    // SAFETY: the helper takes nothing.
    unsafe { helper::bpf_ktime_get_ns() }
}

/// An integer, for which any bits are valid.
pub trait Word: Copy + Default {}
impl Word for u16 {}
impl Word for u32 {}
impl Word for u64 {}

/// The address of a kernel structure. A read that faults gives 0.
pub trait Pointer: Copy {
    /// The integer at `offset`.
    fn read<T: Word>(self, offset: u32) -> T;

    /// The structure that the member at `offset` points to.
    fn follow(self, offset: u32) -> Self;

    /// The address, as a number to compute with.
    fn untyped(self) -> Untyped;
}

/// A pointer whose type the verifier has followed from a tracepoint's argument. Reading through it is
/// one instruction, but the offset must be a constant and name a member.
#[derive(Clone, Copy)]
pub struct Typed(pub u64);

impl Pointer for Typed {
    #[inline(always)]
    fn read<T: Word>(self, offset: u32) -> T {
        // SAFETY: the verifier checks the member against BTF, and the kernel handles a fault.
        unsafe { ((self.0 + u64::from(offset)) as *const T).read_volatile() }
    }

    #[inline(always)]
    fn follow(self, offset: u32) -> Self {
        Self(self.read(offset))
    }

    #[inline(always)]
    fn untyped(self) -> Untyped {
        // A byte swap makes the verifier forget the type; it allows no other way to subtract freely.
        Untyped(opaque(self.0.swap_bytes()).swap_bytes())
    }
}

/// Any address. Each read is a helper call.
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Untyped(pub u64);

impl Untyped {
    /// Has the verifier take this for a pointer to the structure with this BTF id. It costs nothing.
    #[inline(always)]
    pub fn cast(self, type_id: u32) -> Typed {
        let typed;
        // SAFETY: the loader makes this a call of `bpf_rdonly_cast`, which follows the calling convention
        // and allows only reads.
        unsafe {
            asm!(".quad {call}", call = const CAST_PLACEHOLDER,
                inout("r1") self.0 => _, inout("r2") u64::from(type_id) => _, out("r0") typed,
                out("r3") _, out("r4") _, out("r5") _, options(nostack));
        }
        Typed(typed)
    }
}

impl Pointer for Untyped {
    #[inline(always)]
    fn read<T: Word>(self, offset: u32) -> T {
        let mut value = T::default();
        let source = self.0.wrapping_add(offset.into()) as *const c_void;
        // SAFETY: the helper writes only `value`, and survives any source.
        unsafe { helper::bpf_probe_read_kernel((&raw mut value).cast(), size_of::<T>() as u32, source) };
        value
    }

    #[inline(always)]
    fn follow(self, offset: u32) -> Self {
        Self(self.read(offset))
    }

    #[inline(always)]
    fn untyped(self) -> Untyped {
        self
    }
}

/// The integer at an address of the current task, if its page is present.
#[inline(always)]
pub fn read_user<T: Word>(address: u64) -> Option<T> {
    let mut value = T::default();
    // SAFETY: the helper writes only `value`, and survives any source.
    let result = unsafe {
        helper::bpf_probe_read_user((&raw mut value).cast(), size_of::<T>() as u32, address as *const c_void)
    };
    (result == 0).then_some(value)
}

/// The first `count` of six 32-bit words at an address of the current task. The rest are 0, and so are
/// all if they cannot be read.
#[inline(always)]
pub fn read_user_words(address: u64, count: u8) -> [u32; 6] {
    let mut words = [0; 6];
    let length = opaque(u64::from(count) * 4);
    if length <= size_of_val(&words) as u64 {
        // SAFETY: the helper writes only `words`, and survives any source.
        unsafe {
            helper::bpf_probe_read_user(words.as_mut_ptr().cast(), length as u32, address as *const c_void)
        };
    }
    words
}

/// The current task.
#[inline(always)]
pub fn current() -> Typed {
    // SAFETY: the helper takes nothing.
    Typed(unsafe { helper::bpf_get_current_task_btf() } as u64)
}

/// Whether another task can write to this one's memory through the same address space.
#[inline(always)]
pub fn shares_memory(task: Typed) -> bool {
    task.follow(layout().task_mm).read::<u32>(layout().mm_users) > 1
}

/// The body of a loop that the verifier checks once, not once for each turn.
pub trait Turn {
    /// Runs turn `index`, and says whether to go on.
    fn turn(&mut self, index: u32) -> bool;
}

/// Runs at most `turns` turns.
#[inline(always)]
pub fn repeat<T: Turn>(turns: u32, body: &mut T) {
    extern "C" fn callback<T: Turn>(index: u64, body: &mut T) -> u64 {
        if body.turn(index as u32) { 0 } else { opaque(1) }
    }
    // SAFETY: the helper passes `body` to the callback and keeps neither.
    unsafe { helper::bpf_loop(turns, callback::<T> as *mut c_void, core::ptr::from_mut(body).cast(), 0) };
}
