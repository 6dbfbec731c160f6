//! A small system to start from: one tmpfs, whose empty root is a scope, and one task.

use kverdict_mediator::{Checker, Mediator};
use trace::{
    Answer, Arg, Attributes, Bytes, Call, Credentials, Environment, FileFacts, Initial, InodeId, Listing,
    MountId, MountInfo, Operation, Output, Pid, Question, Record, Return, Seq, Spawn, Subject, Syscall,
    TaskState, Tid, Time,
};

pub const USER: u32 = 1000;
pub const DEVICE: u64 = 9;

/// The records up to where threads 1 to `threads` of process 1 exist.
pub fn start(threads: u32) -> Vec<Record> {
    let attributes = Attributes { mode: 0o040_777, uid: 0, gid: 0, nlink: 2 };
    let inode = InodeId { dev: DEVICE, ino: 1 };
    let directory = FileFacts { inode, attributes, xattrs: Some(Vec::new()), ..FileFacts::default() };
    let root = Listing { path: "/".into(), directory, complete: true, ..Listing::default() };
    [Record::Scanned(Box::new(root))].into_iter().chain(tasks(threads, "/")).collect()
}

/// The records that make threads 1 to `threads` of process 1.
pub fn tasks(threads: u32, cwd: &'static str) -> impl Iterator<Item = Record> {
    let task = TaskState {
        pid: Pid(1),
        tid: Tid(1),
        credentials: Credentials {
            uids: [USER; 4],
            gids: [USER; 4],
            groups: Some(Vec::new()),
            ..Credentials::default()
        },
        root: "/".into(),
        cwd: Some(cwd.into()),
        descriptor_limit: 1024,
        ..TaskState::default()
    };
    let flags = (model::CloneFlags::THREAD | model::CloneFlags::FS | model::CloneFlags::FILES).bits();
    let spawn = move |tid| Spawn {
        entered: Time(1),
        time: Time(1),
        parent: Tid(1),
        pid: Pid(1),
        tid: Tid(tid),
        flags,
    };
    [Record::Task(Box::new(task))].into_iter().chain((2..=threads).map(spawn).map(Record::Spawn))
}

pub fn text(text: &str) -> Arg {
    Arg::Bytes(Bytes::copy_from_slice(text.as_bytes()))
}

pub fn call(tid: u32, syscall: Syscall, entered: u64, args: impl IntoIterator<Item = Arg>) -> Call {
    Call {
        watched: Box::default(),
        pid: Pid(1),
        tid: Tid(tid),
        syscall,
        abi: Default::default(),
        entered: Time(entered),
        args: args.into_iter().collect(),
    }
}

pub fn operation(seq: u64, call: Call, exited: u64, ret: i64) -> Operation {
    let (exited, ret) = (Time(exited), Return::Value(ret));
    Operation {
        seq: Seq(seq),
        call,
        exited,
        ret,
        output: Output::None,
        witness: None,
        credentials: None,
        after: Box::default(),
    }
}

/// A system that changes too fast for any look. Calls from `edited` on have no facts, as in an edited trace.
struct Busy {
    edited: Seq,
}

impl Environment for Busy {
    fn ask(&mut self, question: &Question<'_>) -> Option<Answer> {
        use Subject::{EntryAgain, FileAgain, NamesAgain, Unreachable};
        let again = matches!(question.subject, EntryAgain | FileAgain | NamesAgain | Unreachable);
        (again && question.seq < self.edited).then_some(Answer::Unsure)
    }

    fn retire(&mut self, _: Seq) {}
}

/// Checks records, and fails if an invariant of the machine breaks.
#[track_caller]
pub fn check(records: Vec<Record>, seed: u64) -> Checker {
    check_scope("/", records, seed, Seq(u64::MAX))
}

/// The same with another scope than the root.
#[track_caller]
pub fn check_scope(scope: &'static str, records: Vec<Record>, seed: u64, edited: Seq) -> Checker {
    check_on(&system(scope), records, seed, edited)
}

/// The same on any system.
#[track_caller]
pub fn check_on(initial: &Initial, records: Vec<Record>, seed: u64, edited: Seq) -> Checker {
    let mut mediator = mediator(initial, edited);
    records.iter().for_each(|record| mediator.push(record));
    mediator.flush();
    assert_eq!(mediator.broken_invariant(), None, "seed {seed}");
    mediator.finish().0
}

pub fn system(scope: &'static str) -> Initial {
    let (root, point, filesystem) = ("/".into(), "/".into(), "tmpfs".to_owned());
    let mount = MountInfo { id: MountId(1), dev: DEVICE, root, point, filesystem, ..MountInfo::default() };
    Initial { mounts: vec![mount], scopes: vec![scope.into()], ..Initial::default() }
}

pub fn mediator(initial: &Initial, edited: Seq) -> Mediator<Checker, impl Environment + use<>> {
    let mut mediator = Mediator::new(Checker::default(), Busy { edited }, initial);
    mediator.check_invariants();
    mediator
}
