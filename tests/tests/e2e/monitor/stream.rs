//! Reads a trace into typed records, and checks what the monitor promises of every one.

use std::collections::{HashMap, HashSet};
use std::fs::File;
use std::path::Path;
use std::thread::sleep;
use std::time::{Duration, Instant};

use kverdict_tests::{Run, Scratch, Target, program};
use trace::{Arg, Bytes, Call, Operation, Reader, Record, Return, Spawn, Syscall, Tid};

pub struct Stream(pub Vec<Record>);

impl Stream {
    /// Records one of the test programs in a new tmpfs.
    pub fn of(name: &str) -> Self {
        Self::record(&Scratch::new().command(program(name)))
    }

    pub fn record(target: &Target<'_>) -> Self {
        Self::read(&target.record().path)
    }

    pub fn read(path: &Path) -> Self {
        let stream = Self::unchecked(path);
        stream.check();
        stream
    }

    /// What `kverdict trace` lists. It leaves out the calls in flight, and may leave out operations.
    pub fn listed(scratch: &Scratch, target: &Target<'_>) -> Self {
        let path = scratch.aside("listing");
        target.kverdict([Path::new("trace"), Path::new("--json"), Path::new("-o"), &path]).succeeds();
        Self::unchecked(&path)
    }

    pub fn unchecked(path: &Path) -> Self {
        Self(Reader::new(File::open(path).unwrap()).unwrap().map(Result::unwrap).collect())
    }

    pub fn operations(&self) -> impl Iterator<Item = &Operation> {
        self.0.iter().filter_map(|record| {
            if let Record::Operation(operation) = record { Some(operation) } else { None }
        })
    }

    pub fn spawns(&self) -> impl Iterator<Item = &Spawn> {
        self.0.iter().filter_map(|record| if let Record::Spawn(spawn) = record { Some(spawn) } else { None })
    }

    pub fn calls(&self, syscall: Syscall) -> Vec<&Operation> {
        self.operations().filter(|operation| operation.call.syscall == syscall).collect()
    }

    #[track_caller]
    pub fn only(&self, syscall: Syscall) -> &Operation {
        let calls = self.calls(syscall);
        assert!(calls.len() == 1, "expected one {syscall:?}, found {calls:#?}");
        calls[0]
    }

    /// The operations with this path among their arguments.
    pub fn on(&self, path: &str) -> Vec<&Operation> {
        self.operations().filter(|operation| operation.call.args.contains(&text(path))).collect()
    }

    pub fn lost(&self) -> u64 {
        self.0.iter().map(|record| if let Record::Lost { count } = record { *count } else { 0 }).sum()
    }

    fn check(&self) {
        assert!(matches!(self.0.last(), Some(Record::End { .. })), "the trace is cut");
        assert!(self.operations().map(|operation| operation.seq.0).eq(1..=self.operations().count() as u64));
        if self.0.iter().any(|record| matches!(record, Record::Lost { .. })) {
            return;
        }
        let mut in_flight: HashMap<Tid, &Call> = HashMap::new();
        let mut ended = HashSet::new();
        for record in &self.0 {
            match record {
                Record::InFlight(call) => {
                    assert_eq!(in_flight.insert(call.tid, call), None, "announced twice")
                }
                Record::Operation(Operation { call, exited, ret, .. }) => {
                    assert!(call.entered <= *exited, "{record:?} ends before it begins");
                    assert!(!ended.contains(&call.tid), "{record:?} is of a task that ended");
                    if let Some(announced) = in_flight.remove(&call.tid) {
                        assert_eq!((announced.syscall, announced.entered), (call.syscall, call.entered));
                    }
                    if call.syscall == Syscall::EXECVE && *ret == Return::Value(0) {
                        ended.remove(&Tid(call.pid.0));
                    }
                }
                Record::Spawn(spawn) => _ = ended.remove(&spawn.tid),
                Record::Exit { tid, .. } => {
                    assert!(!in_flight.contains_key(tid), "{tid:?} ended with a call in flight");
                    assert!(ended.insert(*tid), "{tid:?} ended twice");
                }
                _ => {}
            }
        }
        assert!(in_flight.is_empty(), "never completed: {in_flight:#?}");
    }
}

pub fn text(text: impl AsRef<[u8]>) -> Arg {
    Arg::Bytes(Bytes::copy_from_slice(text.as_ref()))
}

pub fn words(words: &[&'static str]) -> Arg {
    Arg::Strings(words.iter().map(|&word| word.into()).collect())
}

pub fn numbers(numbers: &[i64]) -> Arg {
    Arg::Numbers(numbers.into())
}

pub fn failure(errno: rustix::io::Errno) -> Return {
    Return::Value((-errno.raw_os_error()).into())
}

/// Waits for something that another process is about to do. The limit only turns a hang into a failure.
#[track_caller]
pub fn await_that(what: &str, mut holds: impl FnMut() -> bool) {
    let start = Instant::now();
    while !holds() {
        assert!(start.elapsed() < Duration::from_secs(180), "still waiting until {what}");
        sleep(Duration::from_millis(10));
    }
}
