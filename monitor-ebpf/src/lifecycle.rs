//! The probes on the start, exec and end of tasks.

use aya_ebpf::macros::btf_tracepoint;
use aya_ebpf::programs::BtfTracePointContext;
use aya_log_ebpf::debug;
use monitor_common::wire::{Fork, Gone, Head, MAX_ARRAY, MAX_STRING, Mark, Phase, kind, tag};

use crate::draft::{Author, Draft, Space};
use crate::kernel::{Pointer, Typed, current, now};
use crate::settings::layout;
use crate::{marks, ring, tally};

const CLONE_VM: u64 = 0x100;
const CLONE_FS: u64 = 0x200;
const CLONE_FILES: u64 = 0x400;
const CLONE_THREAD: u64 = 0x1_0000;
const CLONE_NEWNS: u64 = 0x2_0000;
const CLONE_NEWUSER: u64 = 0x1000_0000;

const PF_DUMPCORE: u32 = 0x200;
/// The offset of the soft `RLIMIT_CORE` among a process's limits.
const CORE_LIMIT: u32 = 4 * 16;

/// Room for `/dev/fd/N/` before a path.
const PROGRAM_LIMIT: usize = MAX_STRING + 32;

#[inline(always)]
fn traced() -> Option<&'static mut Mark> {
    marks::of_current(current()).filter(|mark| mark.phase != Phase::Ignored)
}

/// Runs in the parent, before the child is first woken (`kernel_clone`).
#[btf_tracepoint(function = "sched_process_fork")]
fn task_fork(context: BtfTracePointContext) -> i32 {
    let Some(parent) = traced() else { return 0 };
    let task = Typed(context.arg(1));
    let Some(child) = marks::create(task, Phase::Skipped) else { return 0 };
    let flags = shared(current(), task);
    let Some(draft) = Draft::of(Author::Fork) else { return 0 };
    if !draft.open() {
        return 0;
    }
    let head = Head { kind: kind::FORK, plan: 0, tid: parent.tid, time: now() };
    draft.begin(Fork { head, pid: child.pid, tid: child.tid, flags });
    draft.send(head.time);
    debug!(&context, "task {} made task {}", parent.tid, child.tid);
    0
}

#[inline(always)]
fn shared(parent: Typed, child: Typed) -> u64 {
    let at = layout();
    // Without branches, which would multiply the verifier's work.
    let differ = |a: Typed, b: Typed| {
        let bits = crate::kernel::opaque(a.untyped().0 ^ b.untyped().0);
        crate::kernel::opaque(bits | bits.wrapping_neg()) >> 63
    };
    let same = |member: u32| 1 - differ(parent.follow(member), child.follow(member));
    let new = |outer: u32, inner: u32| {
        differ(parent.follow(outer).follow(inner), child.follow(outer).follow(inner))
    };
    same(at.task_mm) * CLONE_VM
        + same(at.task_fs) * CLONE_FS
        + same(at.task_files) * CLONE_FILES
        + same(at.task_leader) * CLONE_THREAD
        + new(at.task_nsproxy, at.nsproxy_mnt) * CLONE_NEWNS
        + new(at.task_cred, at.cred_user_ns) * CLONE_NEWUSER
}

/// Runs when an exec has succeeded, before its exit. The old memory is gone, so input that must be read
/// again comes from the kernel's own copies.
#[btf_tracepoint(function = "sched_process_exec")]
fn task_exec(context: BtfTracePointContext) -> i32 {
    let Some(mark) = traced() else { return 0 };
    mark.replaced = true;
    if mark.phase != Phase::Sent || !mark.reread {
        return 0;
    }
    let Some(draft) = Draft::of(Author::Exec) else { return 0 };
    if !draft.open() {
        return 0;
    }
    let (at, binprm) = (layout(), Typed(context.arg(2)).untyped());
    draft.begin(Head { kind: kind::EXEC, plan: 0, tid: mark.tid, time: 0 });
    let filename = binprm.read::<u64>(at.binprm_filename);
    let tag = if binprm.read::<u64>(at.binprm_fdpath) == 0 { tag::PROGRAM } else { tag::PROGRAM_AT };
    draft.copy_string::<PROGRAM_LIMIT>(tag, Space::Kernel, filename);
    // A script's interpreter gets other arguments than the caller gave.
    if binprm.read::<u64>(at.binprm_interp) == filename {
        let mm = current().follow(at.task_mm);
        let (start, end) = (mm.read::<u64>(at.mm_arg_start), mm.read::<u64>(at.mm_arg_end));
        draft.copy(tag::ARGUMENTS, Space::User, start, (end - start).min(MAX_ARRAY as u64));
    }
    draft.send(now());
    0
}

#[btf_tracepoint(function = "sched_process_exit")]
fn task_gone(context: BtfTracePointContext) -> i32 {
    let Some(mark) = traced() else { return 0 };
    let Some(draft) = Draft::of(Author::Gone) else { return 0 };
    let head = Head { kind: kind::GONE, plan: 0, tid: mark.tid, time: now() };
    let gone = Gone { head, in_call: (mark.phase == Phase::Sent).into(), dumped_core: dumped_core().into() };
    if draft.open() {
        draft.begin(gone);
        draft.send(head.time);
    }
    mark.phase = Phase::Ignored;
    // Only now, so that a reader who sees no task left finds every record in the rings.
    if tally::count_tasks(-1) == 1 {
        ring::wake_reader();
    }
    debug!(&context, "task {} ended", mark.tid);
    0
}

/// The flag marks every attempt, even one that the limit then forbids (`do_coredump`).
#[inline(always)]
fn dumped_core() -> bool {
    let (task, at) = (current(), layout());
    task.read::<u32>(at.task_flags) & PF_DUMPCORE != 0
        && task.follow(at.task_signal).untyped().read::<u64>(at.signal_limits + CORE_LIMIT) != 0
}
