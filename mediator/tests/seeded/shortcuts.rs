//! Overlapping calls that need no search are judged as strictly as any, and calls that wait cost no precision.

use linux_raw_sys::errno::{EACCES, EBADF, EEXIST, ENOENT};
use linux_raw_sys::general::{CAP_CHOWN, O_CREAT, O_EXCL, O_RDONLY};
use trace::{Arg, Operation, Pid, Record, Seq, Syscall, Tid};

use crate::history::{
    History, Step, THREADS, access, chdir, chmod, close, fchmod, fstat, lchown, mkdir, open, rename, stat,
    symlink, unlink,
};
use crate::world::{USER, call, check, check_on, operation, start, system, text};

const SECOND: u64 = 1_000_000_000;

fn create(path: &str, fd: i64, ino: u64) -> Step {
    open(path, O_CREAT | O_EXCL, fd, ino, 0o600)
}

/// The numbers of the calls that are violations, how many calls were judged, and how many kinds of suspect there are.
fn verdicts(threads: u32, records: Vec<Record>) -> (Vec<u64>, u64, usize) {
    let checker = check([start(threads), records].concat(), 0);
    let summary = checker.summary();
    (
        checker.violations().iter().map(|found| found.seq.0).collect(),
        summary.all.judged,
        summary.suspects.len(),
    )
}

#[test]
fn a_descriptor_that_is_taken_while_it_is_being_closed_is_not_in_doubt() {
    for steps in [[close(0), create("b", 0, 12)], [create("b", 0, 12), close(0)]] {
        let raced = History::default().then([create("a", 0, 11)]).together(steps);
        assert_eq!(verdicts(THREADS, raced.clone().then([fstat(12, 0o600, 1)]).records), (vec![], 4, 0));
        assert_eq!(verdicts(THREADS, raced.clone().then([fstat(11, 0o600, 1)]).records), (vec![4], 4, 0));
        assert_eq!(verdicts(THREADS, raced.then([close(0).fails(EBADF)]).records), (vec![4], 4, 0));
    }
}

#[test]
fn a_call_on_a_descriptor_may_come_before_the_close_that_ended_first() {
    let history = History::default().then([create("a", 0, 11)]).together([close(0), fstat(11, 0o600, 1)]);
    assert_eq!(verdicts(THREADS, history.records), (vec![], 3, 0));
}

#[test]
fn changes_to_other_names_of_a_directory_excuse_nothing() {
    let before = History::default().then([create("a", 0, 11), create("b", 1, 12)]);
    for other in [rename("b", "c"), unlink("b"), mkdir("d")] {
        for wrong in [stat("a", 11, 0o644), mkdir("e").fails(EEXIST)] {
            let (first, second) = ([wrong.clone(), other.clone()], [other.clone(), wrong]);
            assert_eq!(verdicts(THREADS, before.clone().together(first).records), (vec![3], 4, 0));
            assert_eq!(verdicts(THREADS, before.clone().together(second).records), (vec![4], 4, 0));
        }
    }
}

/// Makes thread 2, which makes the first of the calls that run together, a process of its own.
fn apart(mut record: Record) -> Record {
    match &mut record {
        Record::Spawn(spawn) if spawn.tid == Tid(2) => (spawn.pid, spawn.flags) = (Pid(2), 0),
        Record::InFlight(call) | Record::Operation(Operation { call, .. }) if call.tid == Tid(2) => {
            call.pid = Pid(2)
        }
        _ => {}
    }
    record
}

/// The `unlink` removes the old file before the `rename` puts a new one there, but only the call between them leads it there.
#[test]
fn a_call_may_meet_another_only_since_a_third_has_changed_its_path() {
    for (leads, removes) in [(symlink("s", "d"), unlink("d/y")), (chdir("s"), unlink("y"))] {
        let history = History::default()
            .then([mkdir("s"), create("s/y", 0, 11), create("z", 1, 12)])
            .together([rename("z", "s/y"), leads, removes])
            .then([stat("/s/y", 12, 0o600)]);
        let records = [start(THREADS), history.records].concat();
        for records in [records.clone(), records.into_iter().map(apart).collect()] {
            assert_eq!(check(records, 0).violations(), []);
        }
    }
}

/// The `fchmod` changes `b` before the `chmod` does, but only since its descriptor was closed and taken again.
#[test]
fn a_call_may_meet_another_only_since_its_descriptor_was_replaced() {
    let history = History::default()
        .then([create("b", 0, 12), close(0), create("a", 0, 11)])
        .together([chmod("b", 0o644), close(0), open("b", 0, 0, 12, 0o600), fchmod(0, 0o640)])
        .then([stat("b", 12, 0o644), stat("a", 11, 0o600)]);
    let records = [start(THREADS), history.records].concat();
    for records in [records.clone(), records.into_iter().map(apart).collect()] {
        assert_eq!(check(records, 0).violations(), []);
    }
}

#[test]
fn a_change_through_a_descriptor_is_certain_if_another_thread_took_its_number_only_later() {
    let raced = History::default()
        .then([create("a", 0, 11)])
        .during([create("b", 0, 12)], [fchmod(0, 0o640), close(0)]);
    let after = |a, b| raced.clone().then([stat("a", 11, a), stat("b", 12, b)]).records;
    assert_eq!(verdicts(THREADS, after(0o640, 0o600)), (vec![], 6, 0));
    // The mode of `a` is blamed on the `fchmod`.
    assert_eq!(verdicts(THREADS, after(0o600, 0o640)), (vec![2, 6], 6, 0));
}

#[test]
fn a_link_on_the_way_may_have_been_refused_before_its_owner_changed() {
    let mut protected = system("/");
    protected.protections.symlinks = 1;
    let violations = |history: History| {
        let mut records = [start(THREADS), history.records].concat();
        for record in &mut records {
            if let Record::Task(task) = record {
                task.credentials.effective = 1 << CAP_CHOWN;
            }
        }
        check_on(&protected, records, 0, Seq(u64::MAX)).violations().len()
    };
    let before = History::default().then([
        mkdir("t"),
        chmod("t", 0o1777),
        symlink("nowhere", "t/l"),
        symlink("t/l", "m"),
        lchown("t/l", USER + 1),
    ]);
    let steps = [lchown("t/l", USER), access("m").fails(EACCES)];
    assert_eq!(violations(before.clone().together(steps.clone())), 0);
    assert_eq!(violations(before.then(steps)), 1);
}

/// Each of `count` threads waits in the call for seconds, while the first thread makes these. Then they return in turn.
pub fn while_blocked(
    count: u32,
    blocked: (Syscall, &[Arg]),
    calls: &[(Syscall, &[Arg], i64)],
    results: impl Fn(u32) -> i64,
) -> Vec<Record> {
    let waiting = || (2..2 + count).map(|tid| call(tid, blocked.0, tid.into(), blocked.1.to_vec()));
    let mut records = Vec::from_iter(waiting().map(Record::InFlight));
    let own = calls
        .iter()
        .zip(1..)
        .map(|(&(syscall, args, ret), seq)| (call(1, syscall, seq * SECOND, args.to_vec()), ret));
    let all = own.chain(waiting().zip((0..).map(results))).zip(1..);
    records.extend(
        all.map(|((call, ret), seq)| Record::Operation(operation(seq, call, seq * SECOND + 10, ret))),
    );
    records
}

#[test]
fn calls_are_judged_alike_beside_few_and_many_threads_that_wait() {
    let accept = [Arg::Int(0), Arg::Null, Arg::Null];
    let directory = [text("d"), Arg::Int(0o700)];
    let root = [text("/"), Arg::Int(O_RDONLY.into()), Arg::Int(0)];
    // A waiting `accept` has reserved a descriptor, so the `open` need not get the lowest. The second `mkdir` is wrong.
    let calls =
        [(Syscall::MKDIR, &directory[..], 0), (Syscall::OPEN, &root, 500), (Syscall::MKDIR, &directory, 0)];
    for count in [2, 20, 200] {
        let records = while_blocked(count, (Syscall::ACCEPT, &accept), &calls, |index| (index + 1).into());
        assert_eq!(verdicts(count + 1, records), (vec![3], 3, 0), "{count} threads");
    }
}

#[test]
fn a_call_that_waited_among_many_may_have_found_a_name_that_has_gone_since() {
    let (directory, path) = ([text("d"), Arg::Int(0o700)], [text("d"), Arg::Int(0)]);
    let calls =
        [(Syscall::MKDIR, &directory[..], 0), (Syscall::ACCESS, &path, 0), (Syscall::RMDIR, &path[..1], 0)];
    for count in [2, 20, 200] {
        let records = while_blocked(count, (Syscall::ACCESS, &path), &calls, |_| 0);
        assert_eq!(verdicts(count + 1, records).0, [0; 0], "{count} threads");
    }
}

#[test]
fn a_call_that_waited_among_many_may_have_come_before_a_file_was_made_through_a_link() {
    let (link, create) = ([text("t"), text("l")], [text("l"), Arg::Int(O_CREAT.into()), Arg::Int(0o600)]);
    let calls = [(Syscall::SYMLINK, &link[..], 0), (Syscall::OPEN, &create, 0)];
    for count in [2, 20, 200] {
        let records = while_blocked(count, (Syscall::ACCESS, &[text("t"), Arg::Int(0)]), &calls, |_| {
            -i64::from(ENOENT)
        });
        assert_eq!(verdicts(count + 1, records).0, [0; 0], "{count} threads");
    }
}

/// The `rmdir` is applied to explain a call that ended before it, while it still waits for a call of its own.
#[test]
fn a_call_that_waited_among_many_may_have_come_before_a_change_that_was_applied_early() {
    for count in [2, 20, 200] {
        let look = |tid, path, entered| call(tid, Syscall::ACCESS, entered, [text(path), Arg::Int(0)]);
        let waiting = || (4..4 + count).map(|tid| look(tid, "d", 100 + u64::from(tid)));
        let (removal, last) =
            (call(2, Syscall::RMDIR, 2 * SECOND, [text("d")]), look(3, "/", 2 * SECOND + 5000));
        let mut seq = 0;
        let mut ends = |call, exited, ret| {
            seq += 1;
            Record::Operation(operation(seq, call, exited, ret))
        };
        let mut records = vec![ends(call(1, Syscall::MKDIR, 10, [text("d"), Arg::Int(0o700)]), 20, 0)];
        records.extend(waiting().map(Record::InFlight));
        records.extend([
            ends(look(1, "/", SECOND), SECOND + 10, 0),
            Record::InFlight(removal.clone()),
            ends(look(1, "d", 2 * SECOND + 10), 2 * SECOND + 20, -i64::from(ENOENT)),
        ]);
        // So many calls end in between that the `rmdir` is outside the batch that is searched.
        records.extend((10..300).map(|at| 2 * SECOND + 10 * at).map(|at| ends(look(1, "/", at), at + 5, 0)));
        records.extend([Record::InFlight(last.clone()), ends(removal, 2 * SECOND + 5010, 0)]);
        records.extend(waiting().zip(2 * SECOND + 5020..).map(|(call, exited)| ends(call, exited, 0)));
        records.push(ends(last, 2 * SECOND + 6000, 0));
        assert_eq!(verdicts(count + 3, records).0, [0; 0], "{count} threads");
    }
}
