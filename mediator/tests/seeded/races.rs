//! A right kernel raises no alarm, however its threads interleave.

use std::collections::BTreeSet;
use std::env;
use std::ops::Range;

use kverdict_mediator::Checker;
use linux_raw_sys::errno::{EBADF, ENOENT};
use linux_raw_sys::general::{O_CREAT, O_WRONLY};
use trace::{Arg, Record, Return, Seq, Syscall};

use crate::kernel::{Race, SCOPE, Work};
use crate::world::{call, check, check_scope, operation, start, text};

/// `KVERDICT_SEEDS=N` tries N times as many seeds.
pub fn seeds(count: u64) -> Range<u64> {
    0..count * env::var("KVERDICT_SEEDS").map_or(1, |factor| factor.parse().expect("KVERDICT_SEEDS is a number"))
}

/// Fails on a violation, and on anything else that would keep a run from passing.
#[track_caller]
fn assert_no_alarm(race: Race) -> Checker {
    let checker = check_scope(SCOPE, race.simulate(), race.seed, Seq(u64::MAX));
    let summary = checker.summary();
    let weighing = summary.suspects.iter().find(|suspects| suspects.0.weighs);
    assert_eq!((checker.violations().first(), weighing, summary.skipped_closing_scan), (None, None, false), "{race:?}");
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

#[test]
#[ignore]
fn hunt() {
    let var = |name| env::var(name).unwrap();
    let work = match &*var("W") { "f" => Work::Files, "l" => Work::Links, _ => Work::Tree };
    let (calls, slowness): (u64, u32) = (var("C").parse().unwrap(), env::var("SL").map_or(1, |s| s.parse().unwrap()));
    let one = env::var("S").ok().map(|s| s.parse::<u64>().unwrap());
    let (mut v, mut w, mut k, mut all, mut judged) = (vec![], vec![], vec![], 0, 0);
    for seed in one.map_or_else(|| { let o: u64 = env::var("O").map_or(0, |s| s.parse().unwrap()); o..o + var("N").parse::<u64>().unwrap() }, |s| s..s + 1) {
        let records = Race { seed, work, calls, slowness }.simulate();
        let Ok(checker) = std::panic::catch_unwind(|| check_scope(SCOPE, records.clone(), seed, Seq(u64::MAX))) else { k.push(seed + 1_000_000_000); continue };
        let summary = checker.summary();
        all += summary.all.calls; judged += summary.all.judged;
        let weighing = summary.suspects.iter().find(|suspects| suspects.0.weighs);
        if let Some(x) = checker.violations().first() { v.push((seed, x.guard, x.seq.0)); }
        else if let Some(x) = weighing { w.push((seed, x.0.reason, x.0.event)); }
        else if summary.skipped_closing_scan { k.push(seed) }
        if one.is_some() {
            for record in &records { match record {
                Record::Operation(o) => {
                    let args: Vec<_> = o.call.args.iter().filter_map(|a| match a { Arg::Bytes(b) => Some(b.escape_ascii().to_string().replace("/n0/n1/", "/")), Arg::Int(-100) => None, Arg::Int(i) => Some(format!("{i:o}")), _ => None }).collect();
                    let out = match (&o.output, o.witness) { (trace::Output::Stat(s), _) => format!("ino{} {:o} n{}", s.inode.ino, s.attributes.mode, s.attributes.nlink), (_, Some(s)) => format!("ino{} {:o} n{} {}", s.inode.ino, s.attributes.mode, s.attributes.nlink, s.created), (trace::Output::None, _) => String::new(), (x, _) => format!("{x:?}") };
                    let Return::Value(r) = o.ret else { continue };
                    println!("{} t{} [{},{}] {}({}) = {r} {out}", o.seq.0, o.call.tid.0, o.call.entered.0, o.exited.0, o.call.syscall.row().unwrap().name, args.join(","));
                }
                Record::Closing(l) => println!("{:?} {:?}", l.path, l.entries.iter().map(|e| { let f = e.1.as_ref().unwrap(); format!("{} ino{} {:o} n{}", e.0.escape_ascii(), f.inode.ino, f.attributes.mode, f.attributes.nlink) }).collect::<Vec<_>>()),
                _ => {}
            } }
            if let Some(x) = checker.violations().first() { println!("{}", format!("{x:?}").split("operation:").map(|s| &s[..s.len().min(300)]).collect::<String>()); }
            println!("{:?}", summary.suspects);
        }
    }
    println!("{work:?} {calls}: judged {:.2}% violations {} {:?}\n weighing {} {:?}\n skipped {} {:?}", judged as f64 * 100.0 / all as f64, v.len(), &v[..v.len().min(12)], w.len(), &w[..w.len().min(8)], k.len(), &k[..k.len().min(5)]);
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
            let judged = |end: usize| check_scope(SCOPE, records[..end].to_vec(), seed, Seq(u64::MAX)).summary().all.judged;
            if judged(at + 1) > judged(at) {
                let lie =
                    Record::Operation(trace::Operation { ret: Return::Value(ret), ..operation.clone() });
                let checker = check_scope(SCOPE, [&records[..at], &[lie]].concat(), seed, operation.seq);
                assert_eq!(checker.violations().len(), 1, "seed {seed}, {operation:?}");
                planted += 1;
            }
        }
    }
    assert!(planted > 100, "only {planted} calls overlap nothing");
}
