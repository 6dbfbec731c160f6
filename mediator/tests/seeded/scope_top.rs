//! When names in a scope race, the model keeps the path to the scope's top, so the closing scan is still compared.

use fastrand::Rng;
use kverdict_mediator::Blame;
use linux_raw_sys::errno::{EEXIST, ENOENT, ENOTEMPTY};
use linux_raw_sys::general::{S_IFDIR, S_IFREG};
use trace::{Arg, Attributes, FileFacts, InodeId, Listing, Record, Seq, Syscall, Tid, Time};

use crate::history::{History, Step, THREADS, access, mkdir, mknod, rename, rmdir, symlink, unlink};
use crate::shortcuts::while_blocked;
use crate::world::{DEVICE, USER, check_scope, start, tasks, text};

const SCOPE: &str = "/name0/name1";
const KEPT: u64 = 1_000_003;

fn facts(ino: u64, mode: u32, nlink: u32) -> FileFacts {
    let attributes = Attributes { mode, uid: USER, gid: USER, nlink };
    FileFacts {
        inode: InodeId { dev: DEVICE, ino },
        attributes,
        xattrs: Some(Vec::new()),
        ..FileFacts::default()
    }
}

fn listing(path: &'static str, directory: FileFacts, name: &'static str, entry: FileFacts) -> Listing {
    Listing { path: path.into(), directory, entries: vec![(name.into(), Some(entry))], ..Listing::default() }
}

/// The scope's top, with the file of this number.
fn scope(ino: u64) -> Listing {
    listing(SCOPE, facts(1_000_002, S_IFDIR | 0o777, 2), "kept", facts(ino, S_IFREG | 0o600, 1))
}

/// The opening scan: the way to the scope, and the scope.
fn scans() -> [Record; 3] {
    let above = facts(1_000_001, S_IFDIR | 0o777, 3);
    [
        listing("/", facts(1, S_IFDIR | 0o777, 3), "name0", above.clone()),
        listing("/name0", above, "name1", scope(KEPT).directory),
        Listing { complete: true, ..scope(KEPT) },
    ]
    .map(|scan| Record::Scanned(Box::new(scan)))
}

/// The guards that the closing scan breaks at a file that no call names, if it finds the file of this number there.
/// The `race` starts with the records of [`start`]. There are none to give if the report says that it made no scan.
fn closing_violations(race: &[Record], seed: u64, ino: u64) -> Option<Vec<&'static str>> {
    let threads = race.iter().filter(|record| matches!(record, Record::Task(_) | Record::Spawn(_))).count();
    let exit = |tid| Record::Exit { tid: Tid(tid), time: Time(u32::MAX.into()), dumped_core: false };

    let mut records = Vec::from(scans());
    records.extend(race.iter().filter(|record| !matches!(record, Record::Scanned(_))).cloned());
    records.extend((1..=threads as u32).map(exit));
    records.push(Record::Closing(Box::new(scope(ino))));

    let checker = check_scope(SCOPE, records, seed, Seq(u64::MAX));
    // The scan's link count of the top is that from before the race.
    let at_end = checker
        .violations()
        .iter()
        .filter(|found| found.blame == Blame::ClosingScan || found.operation.is_none());
    let guards = at_end.map(|found| found.guard).filter(|&guard| guard != "link_count");
    (!checker.summary().skipped_closing_scan).then(|| guards.collect())
}

#[track_caller]
fn assert_scan_is_compared(race: &[Record], seed: u64) {
    let found = [KEPT, KEPT + 1].map(|ino| closing_violations(race, seed, ino));
    assert_eq!(found, [Some(vec![]), Some(vec!["same_file"])], "seed {seed}");
}

/// A call in the scope with any result, so that the model often has to forget what it knew. No path leads out.
fn any_step(random: &mut Rng) -> Step {
    let mut path = || {
        let start = format!("{SCOPE}/n{}", random.u8(..2));
        if random.bool() { start } else { format!("{start}/n{}", random.u8(..2)) }
    };
    let (one, other) = (path(), path());
    let (step, errno) = match random.u8(..8) {
        0 | 1 => (mkdir(&one), EEXIST),
        2 => (mknod(&one), EEXIST),
        3 => (symlink("n1", &one), EEXIST),
        4 => (rename(&one, &other), ENOENT),
        5 => (rmdir(&one), ENOTEMPTY),
        6 => (unlink(&one), ENOENT),
        _ => (access(&one), ENOENT),
    };
    if random.u8(..3) == 0 { step.fails(errno) } else { step }
}

#[test]
fn the_closing_scan_finds_a_replaced_file_after_a_race_on_directories_and_links() {
    for seed in 0..100 {
        let mut random = Rng::with_seed(seed);
        let mut steps = |count| Vec::from_iter((0..count).map(|_| any_step(&mut random)));
        let history =
            (0..10).fold(History::default(), |history, round| history.during(steps(3), steps(round % 4)));
        assert_scan_is_compared(&[start(THREADS), history.records].concat(), seed);
    }
}

#[test]
fn a_call_that_waited_among_many_may_have_passed_above_the_scope_before_that_was_closed() {
    let (access, chmod) = ([text(SCOPE), Arg::Int(0)], [text("/name0"), Arg::Int(0)]);
    for count in [2, 20, 200] {
        let calls = while_blocked(count, (Syscall::ACCESS, &access), &[(Syscall::CHMOD, &chmod, 0)], |_| 0);
        let records = scans().into_iter().chain(tasks(count + 1, "/")).chain(calls).collect();
        assert_eq!(check_scope(SCOPE, records, 0, Seq(u64::MAX)).violations(), [], "{count} threads");
    }
}
