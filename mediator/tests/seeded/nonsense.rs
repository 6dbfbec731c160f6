//! No trace, however wrong, makes the mediator panic, hang or break an invariant of the machine.

use fastrand::Rng;
use trace::{
    Arg, Attributes, DirEntry, Effect, Entries, InodeId, Output, Record, Return, Spawn, Stat, Syscall, Tid,
    Time, Witness,
};

use crate::world::{DEVICE, call, check, operation, start, text};

const PATHS: &[&str] =
    &["a", "b", "a/a", "a/b", "b/a", "a/b/a", "/", "", ".", "..", "a/..", "a/", "/a/.", "tmpfs", "user.a"];
const NUMBERS: &[i64] = &[
    0,
    0,
    0,
    1,
    2,
    3,
    4,
    -1,
    -100,
    -100,
    0o102,
    0o755,
    0x200,
    0x1000,
    0x2000,
    0x5000,
    0x20000,
    i64::MAX,
    i64::MIN,
];

fn pick<T: Copy>(random: &mut Rng, items: &[T]) -> T {
    items[random.usize(..items.len())]
}

fn argument(random: &mut Rng, is_number: bool) -> Arg {
    match random.u8(..24) {
        0 => Arg::Null,
        1 => Arg::Unreadable,
        2 => Arg::Numbers((0..random.u8(..5)).map(|_| pick(random, NUMBERS)).collect()),
        _ if is_number => Arg::Int(pick(random, NUMBERS)),
        _ => text(pick(random, PATHS)),
    }
}

fn any_record(random: &mut Rng, syscalls: &[Syscall], seq: u64) -> Record {
    let (tid, other) = (random.u32(1..4), Tid(random.u32(1..4)));
    let syscall = pick(random, syscalls);
    let params = syscall.row().map_or(&[][..], |row| row.params);
    let args: Vec<_> = params.iter().map(|param| argument(random, param.kind.number(0).is_some())).collect();
    let call = call(tid, syscall, seq, args);
    let inode = InodeId { dev: DEVICE, ino: random.u64(1..6) };
    let attributes = Attributes {
        mode: pick(random, &[0o100_644, 0o040_755, 0o120_777, 0]),
        uid: 0,
        gid: 0,
        nlink: random.u32(..4),
    };
    let entry = DirEntry { name: pick(random, PATHS).into(), kind: random.u8(..), ino: 0 };
    match random.u8(..100) {
        0 => Record::Lost { count: 1 },
        1 => Record::Exit { tid: other, time: Time(seq), dumped_core: false },
        2..5 => Record::Spawn(Spawn {
            entered: Time(seq),
            time: Time(seq),
            parent: Tid(tid),
            pid: call.pid,
            tid: other,
            flags: random.u64(..),
        }),
        5..10 => Record::InFlight(call),
        _ => Record::Operation(trace::Operation {
            ret: pick(
                random,
                &[
                    Return::Value(0),
                    Return::Value(0),
                    Return::Value(3),
                    Return::Value(-2),
                    Return::Value(i64::MAX),
                    Return::Never,
                ],
            ),
            output: match random.u8(..4) {
                0 => Output::Stat(Stat { inode, attributes, size: 0, mask: u32::MAX }),
                1 => Output::Bytes(entry.name),
                2 => Output::Entries(Box::new(Entries { entries: vec![entry], ..Entries::default() })),
                _ => Output::None,
            },
            witness: random.bool().then(|| Witness {
                inode,
                generation: 0,
                attributes,
                created: random.bool(),
            }),
            ..operation(seq, call, seq, 0)
        }),
    }
}

#[test]
fn any_calls_with_any_results_leave_the_machine_sound() {
    let known: Vec<_> = (0..512)
        .map(Syscall)
        .filter(|call| call.row().is_some_and(|row| row.effect != Effect::Harmless))
        .collect();
    let tree = [
        Syscall::MKDIR,
        Syscall::MKDIR,
        Syscall::RENAME,
        Syscall::RENAMEAT2,
        Syscall::OPEN,
        Syscall::SYMLINK,
        Syscall::MOUNT,
    ];
    // The last seed exchanges a directory with its ancestor.
    for seed in (0..600).chain([42706]) {
        let mut random = Rng::with_seed(seed);
        // A few calls at a time get further than all at once.
        let syscalls: Vec<_> = (0..8).map(|_| pick(&mut random, &known)).chain(tree).collect();
        let mut records = start(3);
        records.extend((1..=150).map(|seq| any_record(&mut random, &syscalls, seq)));
        let modelled = |record: &&Record| matches!(record, Record::Operation(operation) if operation.call.effect() == Effect::Modelled);
        let calls = records.iter().filter(modelled).count() as u64;

        assert_eq!(check(records, seed).summary().all.calls, calls, "seed {seed}");
    }
}
