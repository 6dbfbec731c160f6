//! The probes on the entry and exit of every system call.

use aya_ebpf::helpers::{bpf_get_current_comm, bpf_get_current_uid_gid};
use aya_ebpf::macros::{btf_tracepoint, map};
use aya_ebpf::maps::HashMap;
use aya_ebpf::programs::BtfTracePointContext;
use monitor_common::wire::{
    ANY_UID, Choice, Convention, Entry, Exit, Extent, Head, I386_PLANS, Inspect, JUST_LISTED, Mark,
    NO_REGISTER, Phase, Plan, REQUEST_PLANS, Role, SOCKETCALL_PLANS, UNKNOWN_PLAN, kind, listed_key, sharing,
    tag,
};

use crate::draft::{Author, Draft};
use crate::kernel::{Pointer, Typed, current, now, opaque, read_user_words, shares_memory};
use crate::settings::{layout, plan, settings};
use crate::sharing::classify_buffers;
use crate::{capture, credentials, files, marks, payload, tally, watch};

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
static LISTED: HashMap<u64, u16> = HashMap::with_max_entries(512, 0);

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
    let plan = find_plan(task, number);
    if mark.phase != Phase::Outside {
        match mark.phase {
            Phase::Ignored => return,
            Phase::Held if plan.role != Role::Exec => return,
            // The kernel skipped the probe on the previous call's exit.
            Phase::Sent => tally::count_loss(),
            _ => {}
        }
    }
    mark.phase = Phase::Skipped;
    let Some((draft, plan)) = select(mark, Author::Entry, regs, plan) else { return };
    // The time comes first, so that what is read of the call's files lies within the call.
    let time = if has_watched_files(plan) && draft.read_at != 0 { draft.read_at } else { now() };
    if settings().failed_only != 0 {
        (mark.phase, mark.entered) = (Phase::Deferred, time);
    } else {
        send_entry(mark, task, draft, plan, Moment { kind: kind::ENTRY, number, time });
    }
}

#[inline(always)]
fn exit(mark: &mut Mark, task: Typed, regs: Typed, value: i64) {
    let failed = value as u64 >= MAX_ERRNO.wrapping_neg();
    if mark.phase != Phase::Sent && mark.phase != Phase::Skipped {
        match mark.phase {
            Phase::Ignored | Phase::Noted | Phase::Held => return,
            Phase::Dropped => tally::count_gap(),
            _ if settings().failed_only != 0 && !failed => {}
            _ => enter_late(mark, task, regs),
        }
    }
    if mark.phase == Phase::Sent {
        send_exit(mark, regs, value, failed);
    }
    // A thread that execs takes over its leader's id.
    if mark.replaced {
        (mark.tid, mark.replaced) = (mark.pid, false);
    }
    mark.phase = Phase::Outside;
}

#[inline(always)]
fn find_plan(task: Typed, number: u32) -> &'static Plan {
    let (first, count) = match task.read::<u32>(layout().task_status) & TS_COMPAT {
        0 => (0, I386_PLANS),
        _ => (I386_PLANS, SOCKETCALL_PLANS - I386_PLANS),
    };
    plan(if (number as usize) < count { first + number as usize } else { UNKNOWN_PLAN })
}

/// If the call is to be recorded, notes its plan in the mark and returns a draft with its registers.
#[inline(always)]
fn select<'a>(
    mark: &mut Mark,
    author: Author,
    regs: Typed,
    mut call: &'a Plan,
) -> Option<(&'static mut Draft, &'a Plan)> {
    if call.choice == Choice::Never || !passes_filters() {
        return None;
    }
    if call.role == Role::Socketcall {
        let operation = regs.read::<u64>(I386_REGISTERS[0]) as u32 as usize;
        call = plan((REQUEST_PLANS - 1).min(SOCKETCALL_PLANS + operation));
    }
    let draft = Draft::of(author)?;
    load_registers(draft, regs, call);
    if call.choice == Choice::IfListed || call.choice == Choice::UnlessListed {
        let key = listed_key(call.index.into(), draft.register(call.tested) as u32);
        // SAFETY: the loader fills the map before the probes are attached, and never changes it.
        match LISTED.get_ptr(key).map(|value| unsafe { value.read() }) {
            None if call.choice == Choice::IfListed => return None,
            Some(JUST_LISTED) if call.choice == Choice::UnlessListed => return None,
            None | Some(JUST_LISTED) => {}
            Some(index) => call = plan(index.into()),
        }
    }
    mark.plan = call.index.into();
    let is_watched = has_watched_files(call) && watch::read_at_entry(draft, call);
    let chosen = call.choice != Choice::Never && (call.choice != Choice::IfWatched || is_watched);
    (chosen && !(mark.muted && call.routine)).then_some((draft, call))
}

/// The setting is a constant to the verifier, which so skips all the code for watched files in a run without a scope.
#[inline(always)]
fn has_watched_files(plan: &Plan) -> bool {
    settings().root_count != 0 && plan.watched[0] != NO_REGISTER
}

#[inline(always)]
fn has_payload(plan: &Plan) -> bool {
    settings().rings.payload_limit != 0 && plan.payload.extent != Extent::Nothing
}

#[inline(always)]
fn passes_filters() -> bool {
    let wanted = settings();
    (wanted.uid == ANY_UID || bpf_get_current_uid_gid() as u32 == wanted.uid)
        && (wanted.comm[0] == 0 || has_wanted_name())
}

#[inline(never)]
fn has_wanted_name() -> bool {
    bpf_get_current_comm().is_ok_and(|comm| {
        let name = u128::from_le_bytes(comm);
        name as u64 == settings().comm[0] && (name >> 64) as u64 == settings().comm[1]
    })
}

/// The kernel leaves a call's registers as they were, so this works at exit too.
#[inline(always)]
fn load_registers(draft: &mut Draft, regs: Typed, plan: &Plan) {
    if plan.convention != Convention::X86_64 {
        return load_i386_registers(draft, regs, plan);
    }
    for (register, offset) in draft.registers.iter_mut().zip(X86_64_REGISTERS) {
        *register = regs.read(offset);
    }
}

#[inline(never)]
fn load_i386_registers(draft: &mut Draft, regs: Typed, plan: &Plan) {
    for (register, offset) in draft.registers.iter_mut().zip(I386_REGISTERS) {
        *register = opaque(regs.read::<u64>(offset)) & u64::from(u32::MAX);
    }
    if plan.convention == Convention::Socketcall {
        let arguments = read_user_words(draft.registers[1], plan.registers);
        for (register, argument) in draft.registers.iter_mut().zip(arguments) {
            *register = argument.into();
        }
    }
}

/// How and when a call was seen to enter.
struct Moment {
    kind: u16,
    number: u32,
    time: u64,
}

#[inline(always)]
fn send_entry(mark: &mut Mark, task: Typed, draft: &mut Draft, plan: &Plan, moment: Moment) {
    let Moment { kind, number, time } = moment;
    let head = Head { kind, plan: plan.index, tid: mark.tid, time };
    if !draft.open_within(settings().rings.entry_limit) {
        mark.phase = Phase::Dropped;
        return;
    }
    draft.begin_with_registers(Entry { head, pid: mark.pid, number }, plan.registers);
    // At exit the kernel has faulted in what it read, and a second copy shows whether another thread
    // changed the input meanwhile. That thread may have ended by then.
    mark.reread = plan.input_count != 0
        && (!capture::inputs(draft, plan.index.into()) || plan.rewrites_input || shares_memory(task));
    if plan.inspect == Inspect::Position && kind == kind::ENTRY {
        files::position(draft, draft.registers[0] as u32);
    }
    if has_watched_files(plan) {
        watch::put_at_entry(draft);
    }
    let is_shared = has_payload(plan) && put_sharing(task, draft, plan);
    draft.send(time);
    mark.phase = Phase::Sent;
    if is_shared && plan.takes_payload {
        payload::send_payload(
            draft,
            plan.index.into(),
            kind::EARLY_PAYLOAD.into(),
            mark.tid,
            u32::MAX.into(),
        );
    }
}

/// Adds who else can change the call's buffers, and says whether anyone can.
#[inline(always)]
fn put_sharing(task: Typed, draft: &mut Draft, plan: &Plan) -> bool {
    classify_buffers(draft, plan.index.into());
    let found = draft.sharing | if shares_memory(task) { sharing::MAY_CHANGE } else { 0 };
    if found != 0 {
        draft.put(tag::SHARING, found);
    }
    found != 0
}

/// Sends the entry of a call that is already returning.
#[inline(never)]
fn enter_late(mark: &mut Mark, task: Typed, regs: Typed) {
    let number = regs.read::<u64>(NUMBER_REGISTER) as u32;
    let (call, kind, time) = match mark.phase {
        // `rt_sigreturn` replaces its own number.
        Phase::Deferred => (plan(mark.plan as usize), kind::ENTRY, mark.entered),
        Phase::Adopted => (find_plan(task, number), kind::UNDER_WAY, now()),
        _ => (find_plan(task, number), kind::INTERCEPTED, now()),
    };
    if let Some((draft, call)) = select(mark, Author::Exit, regs, call) {
        send_entry(mark, task, draft, call, Moment { kind, number, time });
    }
}

#[inline(always)]
fn send_exit(mark: &Mark, regs: Typed, value: i64, failed: bool) {
    let Some(draft) = Draft::of(Author::Exit) else { return };
    let plan = plan(mark.plan as usize);
    if mark.reread || plan.exit_uses_registers {
        load_registers(draft, regs, plan);
    }
    if has_payload(plan) && (!failed || plan.role == Role::Marker) {
        let limit = if plan.payload.extent == Extent::Counted { u32::MAX.into() } else { value as u64 };
        payload::send_payload(draft, plan.index.into(), kind::PAYLOAD.into(), mark.tid, limit);
    }
    if !draft.open() {
        return;
    }
    draft.begin(Exit { head: Head { kind: kind::EXIT, plan: plan.index, tid: mark.tid, time: 0 }, value });
    if mark.reread && !mark.replaced {
        capture::inputs(draft, plan.index.into());
    }
    if plan.inspect != Inspect::Nothing {
        inspect(mark, draft, plan.inspect, (!failed).then_some(value));
    }
    if has_watched_files(plan) {
        watch::put_at_exit(draft, plan.watched[0]);
        watch::put_at_exit(draft, plan.watched[1]);
    }
    // This may fill the record, so it is the last piece.
    if plan.exit_uses_registers && !failed {
        capture::output(draft, &plan.output, value as u64);
    }
    // The time comes last, so that what was inspected lies within the call.
    let time = now();
    draft.stamp(time);
    draft.send(time);
}

#[inline(always)]
fn inspect(mark: &Mark, draft: &mut Draft, what: Inspect, success: Option<i64>) {
    match (what, success) {
        (Inspect::Credentials | Inspect::Program, _) => {
            credentials::put(draft);
            if mark.replaced {
                files::program(draft);
            }
        }
        (Inspect::ReturnedFile | Inspect::FirstFile, Some(_)) | (Inspect::FirstFileAlways, _) => {
            let returned = success.filter(|_| what == Inspect::ReturnedFile);
            let fd = returned.map_or(draft.registers[0], |value| value as u64);
            files::descriptor(draft, fd as u32);
        }
        (Inspect::Position, Some(_)) => files::position(draft, draft.registers[0] as u32),
        _ => {}
    }
}
