//! Decides which tasks are traced, and keeps a mark with each.

use core::ptr;

use aya_ebpf::bindings::bpf_map_type::BPF_MAP_TYPE_TASK_STORAGE;
use aya_ebpf::bindings::{BPF_F_NO_PREALLOC, BPF_LOCAL_STORAGE_GET_F_CREATE};
use aya_ebpf::helpers::generated as helper;
use aya_ebpf::macros::{btf_map, map};
use aya_ebpf::maps::CgroupArray;
use monitor_common::wire::{Mark, Phase, reach};

use crate::kernel::{Pointer, Turn, Typed, Untyped, repeat};
use crate::settings::{is_on, layout, settings};
use crate::tally;

/// `MAX_PID_NS_LEVEL`, and the initial namespace.
const PID_LEVELS: u32 = 33;
/// `struct upid` is an `int` and then a pointer to its namespace.
const UPID_SIZE: u64 = 16;
const UPID_NAMESPACE: u32 = 8;
/// `PF_KTHREAD | PF_IO_WORKER`: tasks that make no system calls.
const KERNEL_WORKER: u32 = 0x0020_0000 | 0x10;

/// Task-local storage, in the form in which BTF describes a map. aya has no type for it.
#[repr(C)]
pub struct TaskStorage {
    r#type: *const [i32; BPF_MAP_TYPE_TASK_STORAGE as usize],
    key: *const i32,
    value: *const [u64; size_of::<Mark>() / 8],
    max_entries: *const [i32; 0],
    map_flags: *const [i32; BPF_F_NO_PREALLOC as usize],
}

// SAFETY: the fields only carry types, and are never read.
unsafe impl Sync for TaskStorage {}

#[btf_map]
static MARKS: TaskStorage = TaskStorage {
    r#type: ptr::null(),
    key: ptr::null(),
    value: ptr::null(),
    max_entries: ptr::null(),
    map_flags: ptr::null(),
};

#[map]
static CGROUP: CgroupArray = CgroupArray::with_max_entries(1, 0);

#[inline(always)]
fn storage(task: Typed, initial: *mut Mark, flags: u64) -> Option<&'static mut Mark> {
    let map = (&raw const MARKS).cast_mut().cast();
    // SAFETY: the value is a `Mark`, and outlives the probe. Only its own task changes it once it runs.
    unsafe {
        helper::bpf_task_storage_get(map, task.0 as *mut _, initial.cast(), flags).cast::<Mark>().as_mut()
    }
}

#[inline(always)]
fn find(task: Typed) -> Option<&'static mut Mark> {
    // Most tasks have no storage at all, and every call on the machine comes here twice.
    if task.read::<u64>(layout().task_storage) == 0 {
        return None;
    }
    storage(task, ptr::null_mut(), 0)
}

/// The mark of the current task, if it is within reach. A task that already ran gets one now.
#[inline(always)]
pub fn of_current(task: Typed) -> Option<&'static mut Mark> {
    let (found, reach) = (find(task), settings().reach);
    if reach == reach::MARKED || found.as_ref().is_some_and(|mark| mark.phase != Phase::Noted) {
        return found.filter(|_| is_on());
    }
    let wanted = match reach {
        reach::THREADS => find(task.follow(layout().task_leader)).is_some(),
        reach::CGROUP => in_cgroup(),
        _ => true,
    };
    if wanted && is_on() && adopt(task) { find(task) } else { None }
}

#[inline(always)]
fn in_cgroup() -> bool {
    // SAFETY: the map is a cgroup array.
    unsafe { helper::bpf_current_task_under_cgroup((&raw const CGROUP).cast_mut().cast(), 0) == 1 }
}

#[inline(never)]
fn adopt(task: Typed) -> bool {
    if let Some(noted) = find(task) {
        noted.phase = Phase::Adopted;
        tally::count_tasks(1);
        return true;
    }
    task.read::<u32>(layout().task_flags) & KERNEL_WORKER == 0 && create(task, Phase::Adopted).is_some()
}

/// Marks a task. A thread takes after its leader, if that is ignored or muted.
#[inline(always)]
pub fn create(task: Typed, phase: Phase) -> Option<&'static mut Mark> {
    let leader = task.follow(layout().task_leader);
    let mut mark = match ids(task, leader) {
        Some((pid, tid)) => Mark::new(pid, tid, phase),
        None => Mark::new(0, 0, Phase::Ignored),
    };
    if let Some(leader) = find(leader) {
        mark.muted = leader.muted;
        if leader.phase == Phase::Ignored && leader.pid == 0 {
            mark = Mark::new(0, 0, Phase::Ignored);
        }
    }
    let created = storage(task, &raw mut mark, BPF_LOCAL_STORAGE_GET_F_CREATE.into());
    match &created {
        Some(mark) if mark.phase == Phase::Ignored => {}
        Some(_) => _ = tally::count_tasks(1),
        None => tally::count_loss(),
    }
    created
}

/// The task's process and thread ids in kverdict's pid namespace, if it has any (`pid_nr_ns`).
#[inline(always)]
fn ids(task: Typed, leader: Typed) -> Option<(u32, u32)> {
    let numbers = |task: Typed| task.follow(layout().task_pid).untyped().0 + u64::from(layout().pid_numbers);
    let deepest = task.follow(layout().task_pid).read::<u32>(layout().pid_level);
    let mut search = Search { thread: numbers(task), leader: numbers(leader), pid: 0, tid: 0 };
    repeat(PID_LEVELS.min(deepest + 1), &mut search);
    (search.tid != 0).then_some((search.pid, search.tid))
}

struct Search {
    thread: u64,
    leader: u64,
    pid: u32,
    tid: u32,
}

impl Turn for Search {
    #[inline(always)]
    fn turn(&mut self, level: u32) -> bool {
        let offset = u64::from(level) * UPID_SIZE;
        let upid = Untyped(self.thread + offset);
        if upid.follow(UPID_NAMESPACE).read::<u32>(layout().pid_namespace_inum) != settings().pid_namespace {
            return true;
        }
        (self.pid, self.tid) = (Untyped(self.leader + offset).read(0), upid.read(0));
        false
    }
}
