//! The probes drop what a filter rules out. The binary filters again, so these ask the monitor itself.

use kverdict_tests::{Scratch, USER};
use monitor_user::{Filter, Monitor, Options, Selection};
use rustix::io::Errno;
use trace::{Return, Syscall};

use super::stream::{Stream, failure};

/// The last component and result of each `mkdir` that passes `filter`.
fn passed(filter: Filter) -> Vec<(String, Return)> {
    let scratch = Scratch::new();
    let script = format!(
        "cd {}; cp /bin/mkdir a-name-that-the-kernel-cuts; mkdir root; mkdir root 2>/dev/null
         ./a-name-that-the-kernel-cuts named; setpriv --reuid {USER} mkdir user",
        scratch.path().display()
    );
    let options = Options { selection: Selection::Only(vec![Syscall::MKDIR]), filter, ..Options::default() };
    let held =
        Monitor::load(&options).unwrap().launch(&["sh".into(), "-c".into(), script.into()], None).unwrap();
    let (mut session, mut records) = (held.release().unwrap(), Vec::new());
    while let Some(batch) = session.next_batch().unwrap() {
        records.extend(batch);
    }
    let stream = Stream(records);
    assert!(stream.spawns().count() >= 4);
    let path = |arg: &trace::Arg| {
        if let trace::Arg::Bytes(path) = arg {
            String::from_utf8_lossy(path).into()
        } else {
            panic!("{arg:?}")
        }
    };
    stream.operations().map(|operation| (path(&operation.call.args[0]), operation.ret)).collect()
}

const MADE: Return = Return::Value(0);

#[test]
fn by_call() {
    let expected = [("root", MADE), ("root", failure(Errno::EXIST)), ("named", MADE), ("user", MADE)];
    assert_eq!(passed(Filter::default()), expected.map(|(path, ret)| (path.into(), ret)));
}

#[test]
fn by_failure() {
    assert_eq!(
        passed(Filter { failed_only: true, ..Filter::default() }),
        [("root".into(), failure(Errno::EXIST))]
    );
}

#[test]
fn by_user() {
    assert_eq!(passed(Filter { uid: Some(USER), ..Filter::default() }), [("user".into(), MADE)]);
}

#[test]
fn by_name() {
    let comm = Some(b"a-name-that-the-kernel-cuts".into());
    assert_eq!(passed(Filter { comm, ..Filter::default() }), [("named".into(), MADE)]);
}
