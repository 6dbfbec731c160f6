//! A right kernel raises no alarm, however its threads interleave. Like Linux, this one finds a file in
//! one step and uses it in another.

use std::collections::{BTreeSet, HashMap};

use fastrand::Rng;
use linux_raw_sys::errno::{EACCES, EBADF, EEXIST, ENOENT};
use linux_raw_sys::general::{O_CREAT, O_EXCL, O_WRONLY, S_IFREG, STATX_BASIC_STATS};
use trace::{Arg, Attributes, Call, InodeId, Output, Record, Return, Stat, Syscall, Witness};

use crate::world::{DEVICE, USER, call, check, check_edited, operation, start, text};

const SEEDS: u64 = 400;
/// In these, a wrong guess about which file a name leads to shows only many calls later.
const HARD_SEEDS: [u64; 4] = [806, 5517, 7116, 26580];

#[derive(Default)]
struct Kernel {
    names: HashMap<Vec<u8>, usize>,
    inodes: Vec<Attributes>,
    descriptors: BTreeSet<i64>,
}

/// A call under way.
struct Running {
    call: Call,
    step: u8,
    announced: bool,
    found: Option<usize>,
    created: bool,
    ret: i64,
    output: Output,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Links {
    Made,
    None,
}

fn identity(inode: usize) -> InodeId {
    InodeId { dev: DEVICE, ino: inode as u64 + 2 }
}

impl Kernel {
    fn unlink(&mut self, name: &[u8]) -> Option<usize> {
        self.names.remove(name).inspect(|&inode| self.inodes[inode].nlink -= 1)
    }

    fn step(&mut self, running: &mut Running) {
        let name = |index: usize| {
            if let Arg::Bytes(name) = &running.call.args[index] { name.to_vec() } else { Vec::new() }
        };
        let int = |index: usize| if let Arg::Int(value) = running.call.args[index] { value } else { 0 };
        let fail = |errno: u32| -i64::from(errno);
        match (running.call.syscall, running.step, running.found) {
            (Syscall::CLOSE, 0, _) => _ = self.descriptors.remove(&int(0)),
            (Syscall::OPEN, 0, _) => {
                running.ret = (0..).find(|fd| !self.descriptors.contains(fd)).unwrap_or_default();
                self.descriptors.insert(running.ret);
            }
            (Syscall::OPEN, 1, _) => {
                running.created = !self.names.contains_key(&name(0));
                running.found = Some(*self.names.entry(name(0)).or_insert_with(|| {
                    self.inodes.push(Attributes {
                        mode: S_IFREG | int(2) as u32,
                        uid: USER,
                        gid: USER,
                        nlink: 1,
                    });
                    self.inodes.len() - 1
                }));
            }
            (Syscall::OPEN, 2, Some(inode)) if !running.created => {
                let exclusive = int(1) & i64::from(O_EXCL) != 0;
                if exclusive || self.inodes[inode].mode & 0o200 == 0 {
                    self.descriptors.remove(&running.ret);
                    running.ret = fail(if exclusive { EEXIST } else { EACCES });
                }
            }
            (Syscall::UNLINK, 1, _) => running.ret = self.unlink(&name(0)).map_or(fail(ENOENT), |_| 0),
            (Syscall::RENAME, 1, _) => match self.names.get(&name(0)).copied() {
                None => running.ret = fail(ENOENT),
                Some(inode) if self.names.get(&name(1)) == Some(&inode) => {}
                Some(inode) => {
                    self.unlink(&name(1));
                    self.names.remove(&name(0));
                    self.names.insert(name(1), inode);
                }
            },
            (Syscall::CHMOD | Syscall::STAT | Syscall::LINK, 1, _) => {
                running.found = self.names.get(&name(0)).copied();
                running.ret = running.found.map_or(fail(ENOENT), |_| 0);
            }
            (Syscall::CHMOD, 2, Some(inode)) => self.inodes[inode].mode = S_IFREG | int(1) as u32,
            (Syscall::STAT, 2, Some(inode)) => {
                let stat = Stat {
                    inode: identity(inode),
                    attributes: self.inodes[inode],
                    size: 0,
                    mask: STATX_BASIC_STATS,
                };
                running.output = Output::Stat(stat);
            }
            (Syscall::LINK, 2, Some(_)) if self.names.contains_key(&name(1)) => running.ret = fail(EEXIST),
            (Syscall::LINK, 2, Some(inode)) if self.inodes[inode].nlink == 0 => running.ret = fail(ENOENT),
            (Syscall::LINK, 2, Some(inode)) => {
                self.names.insert(name(1), inode);
                self.inodes[inode].nlink += 1;
            }
            _ => {}
        }
        running.step += 1;
    }
}

fn any_call(random: &mut Rng, links: Links, names: u8, tid: u32, now: u64) -> Call {
    let mut name = || text(&format!("name{}", random.u8(..names)));
    let (one, other) = (name(), name());
    let (flags, mode) = (
        O_CREAT | O_WRONLY | if random.bool() { O_EXCL } else { 0 },
        Arg::Int(0o400 | random.i64(..0o400) & 0o277),
    );
    match random.u8(..8) {
        0 | 1 => call(tid, Syscall::OPEN, now, [one, Arg::Int(flags.into()), mode]),
        2 => call(tid, Syscall::RENAME, now, [one, other]),
        3 => call(tid, Syscall::CHMOD, now, [one, mode]),
        4 => call(tid, Syscall::UNLINK, now, [one]),
        5 if links == Links::Made => call(tid, Syscall::LINK, now, [one, other]),
        _ => call(tid, Syscall::STAT, now, [one, Arg::Omitted]),
    }
}

/// A trace of this many calls. A thread that is picked runs for some steps, and the others stand still. The
/// first thread is picked once in `slowness` of its turns.
pub fn simulate(seed: u64, calls: u64, links: Links, slowness: u32) -> Vec<Record> {
    let mut random = Rng::with_seed(seed);
    let (threads, names, longest_turn) = (random.usize(2..5), random.u8(1..5), random.u32(1..24));
    let (mut kernel, mut records) = (Kernel::default(), start(threads as u32));
    let mut running: Vec<Option<Running>> = (0..threads).map(|_| None).collect();
    let mut opened = vec![None; threads];
    let (mut seq, mut now) = (0, 1);
    while seq < calls || running.iter().any(Option::is_some) {
        let thread = random.usize(..threads);
        if thread == 0 && slowness > 1 && random.u32(..slowness) != 0 {
            continue;
        }
        for _ in 0..random.u32(1..=longest_turn) {
            let tid = thread as u32 + 1;
            now += 1;
            match running[thread].take() {
                None if seq >= calls => {}
                None => {
                    let close =
                        opened[thread].take().map(|fd| call(tid, Syscall::CLOSE, now, [Arg::Int(fd)]));
                    let call = close.unwrap_or_else(|| any_call(&mut random, links, names, tid, now));
                    let output = Output::None;
                    running[thread] = Some(Running {
                        call,
                        step: 0,
                        announced: false,
                        found: None,
                        created: false,
                        ret: 0,
                        output,
                    });
                }
                Some(mut own) if own.step < 3 => {
                    kernel.step(&mut own);
                    running[thread] = Some(own);
                }
                Some(own) => {
                    for other in running.iter_mut().flatten().filter(|other| !other.announced) {
                        other.announced = true;
                        records.push(Record::InFlight(other.call.clone()));
                    }
                    let file = own.found.filter(|_| own.call.syscall == Syscall::OPEN && own.ret >= 0);
                    opened[thread] = file.and(Some(own.ret));
                    let witness = file.map(|inode| Witness {
                        inode: identity(inode),
                        generation: 0,
                        attributes: kernel.inodes[inode],
                        created: own.created,
                    });
                    seq += 1;
                    records.push(Record::Operation(trace::Operation {
                        output: own.output,
                        witness,
                        ..operation(seq, own.call, now, own.ret)
                    }));
                }
            }
        }
    }
    records
}

#[test]
fn a_right_kernel_raises_no_alarm_in_any_interleaving() {
    let (mut calls, mut judged) = (0, 0);
    for seed in (0..SEEDS).chain(HARD_SEEDS) {
        let checker = check(simulate(seed, 200, Links::Made, 1), seed);
        assert_eq!(checker.violations().first(), None, "seed {seed}");
        calls += checker.summary().all.calls;
        judged += checker.summary().all.judged;
    }
    assert!(calls >= SEEDS * 200 && judged * 10 >= calls * 9, "{judged} of {calls} judged");
}

#[test]
fn a_right_kernel_raises_no_alarm_when_a_thread_stalls() {
    for seed in 0..20 {
        let checker = check(simulate(seed, 1500, Links::Made, 100), seed);
        assert_eq!(checker.violations().first(), None, "seed {seed}");
    }
}

#[test]
fn a_close_that_fails_beside_an_open_leaves_the_new_descriptor_open() {
    let flags = Arg::Int((O_CREAT | O_WRONLY).into());
    let open = call(1, Syscall::OPEN, 3, [text("a"), flags, Arg::Int(0o600)]);
    let mut records = start(2);
    records.push(Record::InFlight(open.clone()));
    let calls = [
        operation(1, call(2, Syscall::CLOSE, 2, [Arg::Int(0)]), 4, -i64::from(EBADF)),
        operation(2, open, 5, 0),
        operation(3, call(1, Syscall::CLOSE, 6, [Arg::Int(0)]), 7, 0),
    ];
    records.extend(calls.map(Record::Operation));
    let checker = check(records, 0);
    assert_eq!((checker.violations().first(), checker.summary().all.judged), (None, 3));
}

/// The rename of `a` to `b` takes effect early and returns late, and nothing in between shows when.
#[test]
fn a_name_that_a_stalled_rename_may_have_left_need_not_exist() {
    let make = |name| (Syscall::MKNOD, vec![text(name), Arg::Int(0o600), Arg::Int(0)]);
    let replace = |name| [make("new"), (Syscall::RENAME, vec![text("new"), text(name)])];
    let remove = |name| (Syscall::UNLINK, vec![text(name)]);
    let others =
        [make("a")].into_iter().chain(replace("a")).chain(replace("b")).chain(["a", "b"].map(remove));
    let others = others.chain((0..2000).flat_map(|_| [make("c"), remove("c")]));

    let stalled = call(1, Syscall::RENAME, 1, [text("a"), text("b")]);
    let mut records = start(2);
    records.push(Record::InFlight(stalled.clone()));
    let mut seq = 0;
    for (syscall, args) in others {
        seq += 1;
        records.push(Record::Operation(operation(seq, call(2, syscall, 2 * seq, args), 2 * seq + 1, 0)));
    }
    let end = 2 * seq + 2;
    records.push(Record::Operation(operation(seq + 1, stalled, end, 0)));
    let shown = call(2, Syscall::STAT, end + 1, [text("b"), Arg::Omitted]);
    records.push(Record::Operation(operation(seq + 2, shown, end + 2, -i64::from(ENOENT))));
    assert_eq!(check(records, 0).violations().first(), None);
}

#[test]
fn a_judged_call_that_overlaps_nothing_cannot_lie_about_whether_its_name_exists() {
    let mut planted = 0;
    for seed in 0..SEEDS / 4 {
        // A racing `link` may bring a symbolic link, and then a name can exist and yet lead nowhere.
        let records = simulate(seed, 100, Links::None, 1);
        let mut in_flight = BTreeSet::new();
        for (at, record) in records.iter().enumerate() {
            let operation = match record {
                Record::InFlight(call) if in_flight.insert(call.tid) => continue,
                Record::Operation(operation)
                    if !in_flight.remove(&operation.call.tid) && in_flight.is_empty() =>
                {
                    operation
                }
                _ => continue,
            };
            let ret = match (operation.call.syscall, operation.ret) {
                (Syscall::UNLINK | Syscall::CHMOD | Syscall::STAT, Return::Value(0)) => -i64::from(ENOENT),
                (Syscall::UNLINK | Syscall::CHMOD | Syscall::STAT, _) => 0,
                _ => continue,
            };
            let judged = |end: usize| check(records[..end].to_vec(), seed).summary().all.judged;
            if judged(at + 1) > judged(at) {
                let lie =
                    Record::Operation(trace::Operation { ret: Return::Value(ret), ..operation.clone() });
                let checker = check_edited([&records[..at], &[lie]].concat(), seed, operation.seq);
                assert_eq!(checker.violations().len(), 1, "seed {seed}, {operation:?}");
                planted += 1;
            }
        }
    }
    assert!(planted > 100, "only {planted} calls overlap nothing");
}
