//! A right kernel raises no alarm, however its threads interleave.

use std::collections::BTreeSet;
use std::env;
use std::ops::Range;

use kverdict_mediator::Checker;
use linux_raw_sys::errno::{EBADF, ENOENT};
use linux_raw_sys::general::{O_CREAT, O_WRONLY};
use model::Reason;
use trace::{Arg, Operation, Record, Return, Seq, Syscall};

use crate::kernel::{KEPT, Race, SCOPE, Work};
use crate::world::{call, check, check_scope, mediator, operation, start, system, text};

/// `KVERDICT_SEEDS=N` tries N times as many seeds.
pub fn seeds(count: u64) -> Range<u64> {
    0..count
        * env::var("KVERDICT_SEEDS").map_or(1, |factor| factor.parse().expect("KVERDICT_SEEDS is a number"))
}

/// Fails on a violation, and on anything else that would keep a run from passing.
#[track_caller]
fn assert_no_alarm(race: Race) -> Checker {
    let checker = check_scope(SCOPE, race.simulate(), race.seed, Seq(u64::MAX));
    let summary = checker.summary();
    let weighing = summary.suspects.iter().find(|suspects| suspects.0.weighs);
    assert_eq!(
        (checker.violations().first(), weighing, summary.skipped_closing_scan),
        (None, None, false),
        "{race:?}"
    );
    checker
}

#[test]
fn a_right_kernel_raises_no_alarm_in_any_interleaving() {
    for work in [Work::Files, Work::Links] {
        let (mut calls, mut judged) = (0, 0);
        for seed in seeds(200) {
            let all = assert_no_alarm(Race { seed, work, calls: 200, slowness: 1 }).summary().all;
            (calls, judged) = (calls + all.calls, judged + all.judged);
        }
        assert!(judged * 10 >= calls * 9, "{judged} of {calls} judged in {work:?}");
    }
}

/// Calls on the files of one directory never leave the scope, so nothing but the race may be blamed.
#[test]
fn a_race_on_files_leaves_no_change_unlocated() {
    // In seed 1835, two opens that fit no order each make a file on trial.
    for seed in seeds(20).chain([1835]) {
        let all = assert_no_alarm(Race { seed, work: Work::Files, calls: 400, slowness: 20 }).summary().all;
        let is_of_race = |reason: &Reason| matches!(reason, Reason::Race | Reason::UnknownState);
        assert!(all.undetermined.keys().all(is_of_race), "seed {seed}: {all:?}");
    }
}

/// A short race leaves little in doubt, so that a doubt which is missing shows.
#[test]
fn a_right_kernel_raises_no_alarm_when_directories_and_links_race() {
    for seed in seeds(1000) {
        assert_no_alarm(Race { seed, work: Work::Tree, calls: 10 << (seed % 5), slowness: 1 });
    }
}

#[test]
fn a_right_kernel_raises_no_alarm_when_a_thread_stalls() {
    for seed in seeds(10) {
        for work in [Work::Links, Work::Tree] {
            assert_no_alarm(Race { seed, work, calls: 1500, slowness: 100 });
        }
    }
}

/// Each of these shows a doubt that few races need.
#[test]
fn a_right_kernel_raises_no_alarm_in_rare_interleavings() {
    let rare = [
        // A `chmod` comes between the making of a file and its witness.
        (Work::Files, 957, 20, 1),
        // A link count changes in another order than that of the exits.
        (Work::Links, 87, 20, 1),
        // A `link` that is under way makes a rename do nothing.
        (Work::Links, 1387, 40, 1),
        (Work::Links, 39_444, 50, 1),
        // A `link` finds a file that a rename then takes away.
        (Work::Links, 48_038, 15, 1),
        (Work::Links, 39_773, 50, 1),
        // A call that fits no order has a name of the path to the scope.
        (Work::Links, 3600, 15, 1),
        (Work::Tree, 118, 3000, 100),
        // A new directory races with the umask.
        (Work::Tree, 12_136, 15, 1),
        // An open makes the file that a link lacks, and the link goes.
        (Work::Tree, 64_877, 15, 1),
        (Work::Tree, 138_627, 15, 1),
        // ENOENT comes from a link that leads nowhere, or from a later name.
        (Work::Tree, 124_934, 15, 1),
        (Work::Tree, 249_023, 25, 1),
        // A descriptor is of another directory than the model's, which may be made by a call that returns later.
        (Work::Tree, 79_144, 15, 1),
        (Work::Tree, 114_965, 15, 1),
        (Work::Tree, 163_160, 15, 1),
        (Work::Tree, 176_271, 25, 1),
        // The closing scan finds another directory at a path.
        (Work::Tree, 13_859, 25, 1),
        // A listing shows a subdirectory that the model lacks.
        (Work::Tree, 19_951, 40, 1),
        // A directory's place is forgotten, and it is then changed or removed.
        (Work::Tree, 20_768, 80, 1),
        (Work::Tree, 370, 3000, 100),
        // An open that fits no order makes its file in another directory.
        (Work::Tree, 45_774, 160, 1),
        // A `chmod` reaches another file than the model's through a link that was made in a race.
        (Work::Links, 1526, 200, 1),
        // A call seems to fit no order, since one of its rivals has been applied for good.
        (Work::Links, 6_040_561, 200, 1),
        // A slow `stat` shows the type of a file that got its name later.
        (Work::Tree, 1031, 200, 31),
        // A call that strays removes another name of a file.
        (Work::Tree, 10_736, 300, 1),
        // A `chmod` of a name in doubt reaches an open file whose place is forgotten.
        (Work::Tree, 30_399, 160, 1),
        // A slow open seems to make its file before a rename onto that name, but makes it after the last removal.
        (Work::Files, 30_876, 400, 20),
        // An open makes the file that a link lacks, on the path of a slow call.
        (Work::Tree, 11_012, 40, 1),
        // A slow open that fails is applied early, and has reserved a descriptor while a later open is still in flight.
        (Work::Tree, 65, 1500, 100),
    ];
    for (work, seed, calls, slowness) in rare {
        assert_no_alarm(Race { seed, work, calls, slowness });
    }
}

#[test]
fn a_race_leaves_no_doubt_once_its_files_are_gone() {
    const LATER: usize = 100;
    for seed in seeds(150) {
        let work = [Work::Files, Work::Links, Work::Tree][seed as usize % 3];
        let records = Race { seed, work, calls: 200, slowness: 1 }.simulate_fresh_start(LATER as u64);
        let is_call = |record: &Record| matches!(record, Record::Operation(_));
        let later: Vec<_> =
            (0..records.len()).rev().filter(|&at| is_call(&records[at])).take(LATER).collect();
        let mut mediator = mediator(&system(SCOPE), Seq(u64::MAX));
        let [before, after] = [&records[..later[LATER - 1]], &records[later[LATER - 1]..]].map(|part| {
            part.iter().for_each(|record| mediator.push(record));
            mediator.flush();
            let all = mediator.consumer().summary().all;
            (all.undetermined, all.violations)
        });
        assert_eq!(after, (before.0, 0), "seed {seed}");

        for &at in &later {
            let Record::Operation(operation) = &records[at] else { continue };
            if [Syscall::UNLINK, Syscall::RMDIR].contains(&operation.call.syscall)
                && operation.ret == Return::Value(0)
            {
                let lie = Operation { ret: Return::Value(-i64::from(ENOENT)), ..operation.clone() };
                let summary = check_scope(
                    SCOPE,
                    [&records[..at], &[Record::Operation(lie)]].concat(),
                    seed,
                    Seq(u64::MAX),
                )
                .summary();
                // A change through a descriptor that was in doubt may have gone anywhere, and the scope's own path has these names.
                let weighing =
                    summary.suspects.iter().filter(|suspects| suspects.0.weighs && work == Work::Tree);
                assert_eq!(
                    summary.violations + weighing.map(|suspects| suspects.1.count).sum::<u64>(),
                    1,
                    "seed {seed}, {operation:?}"
                );
            }
        }
    }
}

#[test]
fn the_closing_scan_finds_a_replaced_file_that_no_racing_call_names() {
    for seed in seeds(300) {
        let work = [Work::Files, Work::Links, Work::Tree][seed as usize % 3];
        let mut records = Race { seed, work, calls: 200, slowness: 1 + seed as u32 % 2 * 30 }.simulate();
        let scans = records
            .iter_mut()
            .filter_map(|record| if let Record::Closing(scan) = record { Some(scan) } else { None });
        let kept = scans.flat_map(|scan| &mut scan.entries).find(|entry| entry.0 == KEPT);
        kept.and_then(|entry| entry.1.as_mut()).expect("the file is there").inode.ino += 1_000_000;

        let checker = check_scope(SCOPE, records, seed, Seq(u64::MAX));

        assert_eq!(
            Vec::from_iter(checker.violations().iter().map(|found| found.guard)),
            ["same_file"],
            "seed {seed}"
        );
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
    for seed in seeds(100) {
        // A racing `link` may bring a symbolic link, and then a name can exist and yet lead nowhere.
        let records = Race { seed, work: Work::Files, calls: 100, slowness: 1 }.simulate();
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
            let judged = |end: usize| {
                check_scope(SCOPE, records[..end].to_vec(), seed, Seq(u64::MAX)).summary().all.judged
            };
            if judged(at + 1) > judged(at) {
                let lie = Record::Operation(Operation { ret: Return::Value(ret), ..operation.clone() });
                let checker = check_scope(SCOPE, [&records[..at], &[lie]].concat(), seed, operation.seq);
                assert_eq!(checker.violations().len(), 1, "seed {seed}, {operation:?}");
                planted += 1;
            }
        }
    }
    assert!(planted > 100, "only {planted} calls overlap nothing");
}
