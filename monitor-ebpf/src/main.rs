//! The probes: five programs on BTF tracepoints that send calls and task changes through the rings.
//!
//! The verifier checks every access before a probe can run. A safety note here says why it accepts the
//! access, and why Rust's own rules hold.
#![no_std]
#![no_main]
#![feature(asm_experimental_arch)]

/// Defines a function on a draft and numbers that the verifier checks once, for any arguments. It checks any other
/// function again for each path that leads to it, which on Linux 6.12 takes long or fails. Such a function must be
/// exported, and takes its pointer to be possibly null.
macro_rules! checked_once {
    ($(#[$doc:meta])* $access:vis fn $name:ident($draft:ident $(, $argument:ident: $kind:ty)*) -> bool $body:block) => {
        $(#[$doc])*
        #[inline(always)]
        $access fn $name($draft: &mut Draft $(, $argument: $kind)*) -> bool {
            #[inline(always)]
            fn body($draft: &mut Draft $(, $argument: $kind)*) -> bool $body

            #[unsafe(no_mangle)]
            #[inline(never)]
            unsafe extern "C" fn $name(draft: *mut Draft $(, $argument: $kind)*) -> u64 {
                // SAFETY: the caller lends its draft.
                unsafe { draft.as_mut() }.is_some_and(|draft| body(draft $(, $argument)*)).into()
            }
            // SAFETY: the pointer comes from a reference.
            unsafe { $name($draft $(, $argument)*) != 0 }
        }
    };
}

mod calls;
mod capture;
mod credentials;
mod draft;
mod files;
mod kernel;
mod lifecycle;
mod marks;
mod payload;
mod ring;
mod settings;
mod sharing;
mod tally;
mod watch;

#[unsafe(link_section = "license")]
#[unsafe(no_mangle)]
static LICENSE: [u8; 13] = *b"Dual MIT/GPL\0";

/// The verifier rejects the endless loop, so a probe that can panic never loads.
#[panic_handler]
fn panic(_: &core::panic::PanicInfo) -> ! {
    loop {}
}
