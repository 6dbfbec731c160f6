//! The probes of `kverdict timing measure`, on the entry and exit of every kind of interrupt handler.
//!
//! They are an object of their own, so that tracing calls neither loads nor runs them.
#![no_std]
#![no_main]

use aya_ebpf::bindings::BPF_RB_NO_WAKEUP;
use aya_ebpf::helpers::generated as helper;
use aya_ebpf::macros::{map, raw_tracepoint};
use aya_ebpf::maps::{PerCpuArray, RingBuf};
use aya_ebpf::programs::RawTracePointContext;
use monitor_common::wire::{HandlerEvent, HandlerLayout, handler};

#[map]
static RING: RingBuf = RingBuf::with_byte_size(16 << 20, 0);

#[map]
static DROPPED: PerCpuArray<u64> = PerCpuArray::with_max_entries(1, 0);

#[unsafe(no_mangle)]
static LAYOUT: HandlerLayout = HandlerLayout { action_name: 0, hrtimer_function: 0, timer_function: 0 };

/// The pointer at a kernel address, or 0.
#[inline(always)]
fn pointer_at(address: u64) -> u64 {
    let mut value = 0u64;
    // SAFETY: the helper writes only `value`, and survives any source.
    unsafe { helper::bpf_probe_read_kernel((&raw mut value).cast(), 8, address as *const _) };
    value
}

#[inline(always)]
fn send(context: &RawTracePointContext, kind: u16, is_exit: bool) {
    // SAFETY: the helpers take nothing.
    let (time, cpu) = unsafe { (helper::bpf_ktime_get_ns(), helper::bpf_get_smp_processor_id()) };
    let subject = context.arg(0);
    let mut event =
        HandlerEvent { time, subject, cpu, handler: kind, is_exit: is_exit.into(), ..Default::default() };
    // SAFETY: the loader has put a valid layout in the place of the one that the compiler knows.
    let layout = unsafe { (&raw const LAYOUT).read_volatile() };
    match (kind, is_exit) {
        (handler::HRTIMER, false) => event.function = pointer_at(subject + layout.hrtimer_function),
        (handler::TIMER, false) => event.function = pointer_at(subject + layout.timer_function),
        (handler::IRQ, false) => {
            let name = pointer_at(context.arg::<u64>(1) + layout.action_name) as *const _;
            let room = size_of_val(&event.name) as u32;
            // SAFETY: the helper writes only the name, and survives any source.
            unsafe { helper::bpf_probe_read_kernel_str(event.name.as_mut_ptr().cast(), room, name) };
        }
        _ => {}
    }
    let Some(dropped) = DROPPED.get_ptr_mut(0) else { return };
    // SAFETY: the counter is this processor's. A probe that interrupts the increment may lose a count, but
    // the counter still changes.
    unsafe {
        event.dropped = *dropped;
        // To wake the reader would raise an interrupt, and so another event.
        if RING.output::<HandlerEvent>(&event, BPF_RB_NO_WAKEUP.into()).is_err() {
            *dropped += 1;
        }
    }
}

macro_rules! probes {
    ($($entry:ident, $exit:ident: $kind:expr;)*) => {$(
        #[raw_tracepoint]
        fn $entry(context: RawTracePointContext) -> u32 {
            send(&context, $kind, false);
            0
        }

        #[raw_tracepoint]
        fn $exit(context: RawTracePointContext) -> u32 {
            send(&context, $kind, true);
            0
        }
    )*};
}

probes! {
    irq_entry, irq_exit: handler::IRQ;
    vector_entry, vector_exit: handler::VECTOR;
    softirq_entry, softirq_exit: handler::SOFTIRQ;
    hrtimer_entry, hrtimer_exit: handler::HRTIMER;
    timer_entry, timer_exit: handler::TIMER;
}

#[unsafe(link_section = "license")]
#[unsafe(no_mangle)]
static LICENSE: [u8; 13] = *b"Dual MIT/GPL\0";

/// The verifier rejects the endless loop, so a probe that can panic never loads.
#[panic_handler]
fn panic(_: &core::panic::PanicInfo) -> ! {
    loop {}
}
