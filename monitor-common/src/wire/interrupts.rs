//! What the probes on interrupt handlers send, and what they must be told.

use zerocopy::{FromBytes, Immutable, IntoBytes};

/// The entry or exit of a handler.
#[repr(C)]
#[derive(Clone, Copy, Debug, Default, FromBytes, IntoBytes, Immutable)]
pub struct HandlerEvent {
    /// `CLOCK_MONOTONIC`, in nanoseconds.
    pub time: u64,
    /// The interrupt's number, or the timer's address.
    pub subject: u64,
    /// At the entry of a timer, the address of its function.
    pub function: u64,
    /// The events that this processor has dropped so far.
    pub dropped: u64,
    /// The processor.
    pub cpu: u32,
    /// One of [`handler`].
    pub handler: u16,
    /// 0 at the entry, and 1 at the exit.
    pub is_exit: u16,
    /// At the entry of a device's handler, its name, ended by a zero.
    pub name: [u8; 32],
}

/// The values of [`HandlerEvent::handler`].
pub mod handler {
    /// A device's interrupt.
    pub const IRQ: u16 = 0;
    /// One of the processor's own vectors.
    pub const VECTOR: u16 = 1;
    /// A software interrupt.
    pub const SOFTIRQ: u16 = 2;
    /// A high-resolution timer.
    pub const HRTIMER: u16 = 3;
    /// A timer on the wheel.
    pub const TIMER: u16 = 4;
}

/// Offsets in the kernel's structures.
#[repr(C)]
#[derive(Clone, Copy, Debug, FromBytes, IntoBytes, Immutable)]
pub struct HandlerLayout {
    /// `irqaction.name`.
    pub action_name: u64,
    /// `hrtimer.function`.
    pub hrtimer_function: u64,
    /// `timer_list.function`.
    pub timer_function: u64,
}
