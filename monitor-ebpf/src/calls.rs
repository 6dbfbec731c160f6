//! The probes on the entry and exit of every system call.

use aya_ebpf::helpers::{bpf_get_current_comm, bpf_get_current_uid_gid};
use aya_ebpf::macros::{btf_tracepoint, map};
use aya_ebpf::maps::HashMap;
use aya_ebpf::programs::BtfTracePointContext;
use monitor_common::wire::{
    ANY_UID, Choice, Entry, Exit, Head, I386_PLANS, Inspect, Mark, Phase, Plan, Role, SOCKETCALL_PLANS,
    UNKNOWN_PLAN, kind, listed_key,
};

use crate::kernel::{Pointer, Typed, current, now, opaque, read_user_words, shares_memory};
use crate::ring::{self, Author, Draft};
use crate::settings::{layout, plan, settings};
use crate::{capture, credentials, files, marks};

/// Offsets in `struct pt_regs`, which are part of the ptrace ABI: rdi, rsi, rdx, r10, r8, r9.
const X86_64_REGISTERS: [u32; 6] = [112, 104, 96, 56, 72, 64];
/// rbx, rcx, rdx, rsi, rdi, rbp.
const I386_REGISTERS: [u32; 6] = [40, 88, 96, 104, 112, 32];
/// `orig_ax`.
const NUMBER_REGISTER: u32 = 120;
/// In `thread_info.status` during a 32-bit call, even one from a 64-bit program.
const TS_COMPAT: u32 = 2;
const MAX_ERRNO: u64 = 4095;

#[map]
static LISTED: HashMap<u64, u8> = HashMap::with_max_entries(512, 0);

#[btf_tracepoint(function = "sys_enter")]
fn call_entry(context: BtfTracePointContext) -> i32 {
    let task = current();
    if let Some(mark) = marks::of_current(task) {
        enter(mark, task, Typed(context.arg(0)), context.arg::<u64>(1) as u32);
    }
    0
}

#[btf_tracepoint(function = "sys_exit")]
fn call_exit(context: BtfTracePointContext) -> i32 {
    let task = current();
    if let Some(mark) = marks::of_current(task) {
        exit(mark, task, Typed(context.arg(0)), context.arg(1));
    }
    0
}

#[inline(always)]
fn enter(mark: &mut Mark, task: Typed, regs: Typed, number: u32) {
    let index = plan_index(task, number);
    match mark.phase {
        Phase::Ignored => return,
        Phase::Held if plan(index).role != Role::Exec => return,
        // The kernel skipped the probe on the previous call's exit.
        Phase::Sent => ring::count_loss(),
        _ => {}
    }
    mark.phase = Phase::Skipped;
    let Some(draft) = select(mark, Author::Entry, regs, index) else { return };
    if settings().failed_only != 0 {
        (mark.phase, mark.entered) = (Phase::Deferred, now());
    } else {
        send_entry(mark, draft, kind::ENTRY, number, now());
    }
}

#[inline(always)]
fn exit(mark: &mut Mark, task: Typed, regs: Typed, value: i64) {
    let failed = value as u64 >= MAX_ERRNO.wrapping_neg();
    let draft = match mark.phase {
        Phase::Skipped => None,
        Phase::Sent => resume(mark, regs),
        Phase::Ignored | Phase::Noted | Phase::Held => return,
        Phase::Dropped => {
            ring::count_gap();
            None
        }
        _ if settings().failed_only != 0 && !failed => None,
        Phase::Outside | Phase::Adopted | Phase::Deferred => enter_late(mark, task, regs),
    };
    if let Some(draft) = draft {
        send_exit(mark, draft, value, failed);
    }
    // A thread that execs takes over its leader's id.
    if mark.replaced {
        (mark.tid, mark.replaced) = (mark.pid, false);
    }
    mark.phase = Phase::Outside;
}

#[inline(always)]
fn plan_index(task: Typed, number: u32) -> usize {
    let first = if task.read::<u32>(layout().task_status) & TS_COMPAT == 0 { 0 } else { I386_PLANS };
    let index = first + number as usize;
    if (number as usize) < I386_PLANS && index < SOCKETCALL_PLANS { index } else { UNKNOWN_PLAN }
}

/// If the call is to be recorded, notes its plan in the mark and returns a draft with its registers.
#[inline(always)]
fn select(mark: &mut Mark, author: Author, regs: Typed, mut index: usize) -> Option<&'static mut Draft> {
    if plan(index).choice == Choice::Never || !passes_filters() {
        return None;
    }
    if plan(index).role == Role::Socketcall {
        let operation = regs.read::<u64>(I386_REGISTERS[0]) as u32 as usize;
        index = (UNKNOWN_PLAN - 1).min(SOCKETCALL_PLANS + operation);
    }
    mark.plan = index as u32;
    let draft = Draft::of(author)?;
    load_registers(draft, regs, mark);
    let (index, plan) = current_plan(mark);
    let listed = || LISTED.get_ptr(listed_key(index, draft.register(plan.tested) as u32)).is_some();
    let chosen = match plan.choice {
        Choice::Always => true,
        Choice::Never => false,
        choice => listed() == (choice == Choice::IfListed),
    };
    (chosen && !(mark.muted && plan.routine)).then_some(draft)
}

/// Reading the index back from the mark spares the verifier one pass for each way to compute it.
#[inline(always)]
fn current_plan(mark: &Mark) -> (usize, &'static Plan) {
    // SAFETY: it is a field of `mark`.
    let index = unsafe { (&raw const mark.plan).read_volatile() } as usize;
    (index, plan(index))
}

#[inline(always)]
fn passes_filters() -> bool {
    let wanted = settings();
    if wanted.uid != ANY_UID && bpf_get_current_uid_gid() as u32 != wanted.uid {
        return false;
    }
    wanted.comm[0] == 0
        || bpf_get_current_comm().is_ok_and(|comm| {
            let name = u128::from_le_bytes(comm);
            name as u64 == wanted.comm[0] && (name >> 64) as u64 == wanted.comm[1]
        })
}

/// The kernel leaves a call's registers as they were, so this works at exit too.
#[inline(always)]
fn load_registers(draft: &mut Draft, regs: Typed, mark: &Mark) {
    let (index, plan) = current_plan(mark);
    if index < I386_PLANS || index == UNKNOWN_PLAN {
        for (register, offset) in draft.registers.iter_mut().zip(X86_64_REGISTERS) {
            *register = opaque(regs.read(offset));
        }
    } else if index < SOCKETCALL_PLANS {
        for (register, offset) in draft.registers.iter_mut().zip(I386_REGISTERS) {
            *register = opaque(regs.read::<u64>(offset)) & u64::from(u32::MAX);
        }
    } else {
        load_socketcall(draft, regs.read::<u64>(I386_REGISTERS[1]) & u64::from(u32::MAX), plan);
    }
}

#[inline(never)]
fn load_socketcall(draft: &mut Draft, address: u64, plan: &Plan) {
    let arguments = read_user_words(address, plan.registers);
    for (register, argument) in draft.registers.iter_mut().zip(arguments) {
        *register = argument.into();
    }
}

#[inline(always)]
fn send_entry(mark: &mut Mark, draft: &mut Draft, kind: u16, number: u32, time: u64) {
    mark.phase = Phase::Dropped;
    if !ring::has_room() {
        return ring::count_loss();
    }
    let (index, plan) = current_plan(mark);
    let head = Head { kind, plan: index as u16, tid: mark.tid, time };
    draft.begin_with_registers(Entry { head, pid: mark.pid, number }, plan.registers);
    // At exit the kernel has faulted in what it read, and a second copy shows whether another thread
    // changed the input meanwhile. That thread may have ended by then.
    mark.reread = plan.input_count != 0
        && (!capture::inputs(draft, plan) || plan.rewrites_input || shares_memory(current()));
    if plan.inspect == Inspect::Position && kind == kind::ENTRY {
        files::position(draft, draft.registers[0] as u32);
    }
    if draft.send() {
        mark.phase = Phase::Sent;
    }
}

#[inline(always)]
fn resume(mark: &Mark, regs: Typed) -> Option<&'static mut Draft> {
    let draft = Draft::of(Author::Exit)?;
    load_registers(draft, regs, mark);
    Some(draft)
}

/// Sends the entry of a call that is already returning.
#[inline(always)]
fn enter_late(mark: &mut Mark, task: Typed, regs: Typed) -> Option<&'static mut Draft> {
    let number = regs.read::<u64>(NUMBER_REGISTER) as u32;
    // `rt_sigreturn` replaces its own number.
    let index = if mark.phase == Phase::Deferred { current_plan(mark).0 } else { plan_index(task, number) };
    let draft = select(mark, Author::Exit, regs, index)?;
    let (kind, time) = match mark.phase {
        Phase::Deferred => (kind::ENTRY, mark.entered),
        Phase::Adopted => (kind::UNDER_WAY, now()),
        _ => (kind::INTERCEPTED, now()),
    };
    send_entry(mark, draft, kind, number, time);
    (mark.phase == Phase::Sent).then_some(draft)
}

#[inline(always)]
fn send_exit(mark: &Mark, draft: &mut Draft, value: i64, failed: bool) {
    let (index, plan) = current_plan(mark);
    draft.begin(Exit { head: Head { kind: kind::EXIT, plan: index as u16, tid: mark.tid, time: 0 }, value });
    if mark.reread && !mark.replaced {
        capture::inputs(draft, plan);
    }
    match plan.inspect {
        Inspect::Credentials | Inspect::Program => {
            credentials::put(draft);
            if mark.replaced {
                files::program(draft);
            }
        }
        _ if failed => {}
        Inspect::ReturnedFile | Inspect::FirstFile => {
            let fd = if plan.inspect == Inspect::ReturnedFile { value as u64 } else { draft.registers[0] };
            files::descriptor(draft, fd as u32);
        }
        Inspect::Position => files::position(draft, draft.registers[0] as u32),
        Inspect::Nothing => {}
    }
    if !failed {
        capture::output(draft, &plan.output, value as u64);
    }
    // The time comes last, so that what was inspected lies within the call.
    draft.stamp(now());
    draft.send();
}
