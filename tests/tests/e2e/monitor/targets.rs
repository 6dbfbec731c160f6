//! Tasks that already run: a process, a cgroup, and in a guest the whole system.

use std::fs;
use std::io::{BufRead, BufReader};

use std::process::{Child, Command, Stdio};

use kverdict_tests::{Run, Scratch, binary, program, require_guest};
use monitor_user::{Monitor, Options, Session, Target};
use trace::{Pid, Record, Return, Syscall, Time};

use super::stream::{Stream, text};

/// Starts monitor_running after `prelude`, and returns once its threads sleep.
fn running(scratch: &Scratch, prelude: &str) -> Child {
    let script = format!("mkfifo go; {prelude}; exec {}", program("monitor_running").display());
    let mut child = Command::new("sh");
    let mut child =
        child.args(["-ec", &script]).current_dir(scratch.path()).stdout(Stdio::piped()).spawn().unwrap();
    let mut line = String::new();
    BufReader::new(child.stdout.as_mut().unwrap()).read_line(&mut line).unwrap();
    assert_eq!(line, "ready\n");
    child
}

/// Lets it run, beside a process that is no part of it, and waits for it and its child.
fn wake(scratch: &Scratch, mut child: Child) {
    scratch.prepare("mkdir bystander; : > go");
    std::io::copy(child.stdout.as_mut().unwrap(), &mut std::io::sink()).unwrap();
    assert!(child.wait().unwrap().success());
}

fn rest(mut session: Session) -> Stream {
    let mut records = Vec::new();
    while let Some(batch) = session.next_batch().unwrap() {
        records.extend(batch);
    }
    Stream(records)
}

#[track_caller]
fn assert_followed(stream: &Stream, pid: u32) {
    let under_way = stream.only(Syscall::OPEN);
    assert!(matches!(under_way.ret, Return::Value(3..)));
    assert_eq!((&under_way.call.args[0], under_way.call.entered), (&text("go"), Time(0)));
    let [main, thread, child] = ["main", "thread", "child"].map(|path| &stream.on(path)[0].call);
    assert_eq!((main.pid.0, main.tid.0, thread.pid.0), (pid, pid, pid));
    assert_ne!(thread.tid, main.tid);
    assert!(stream.spawns().any(|spawn| (spawn.parent, spawn.pid) == (main.tid, child.pid)));
    assert!(stream.0.iter().any(|record| matches!(record, Record::Exit { tid, .. } if *tid == thread.tid)));
    assert!(stream.operations().all(|operation| !matches!(operation.ret, Return::Intercepted(_))));
    assert_eq!(stream.lost(), 0);
}

#[test]
fn a_process_is_traced_with_its_threads_and_later_children_until_they_end() {
    let scratch = Scratch::new();
    let child = running(&scratch, ":");
    let pid = child.id();
    let session = Monitor::attach(&Options::default(), Target::Process(Pid(pid)), None).unwrap();
    wake(&scratch, child);
    let stream = rest(session);
    assert_followed(&stream, pid);
    assert!(stream.on("bystander").is_empty());
}

#[test]
fn a_duration_ends_the_trace_of_a_process_that_does_nothing() {
    let scratch = Scratch::new();
    let (child, trace) = (running(&scratch, ":"), scratch.aside("trace"));
    scratch
        .kverdict()
        .args(["record", "--duration", "1", "-p", &child.id().to_string(), "-o"])
        .arg(&trace)
        .succeeds();
    assert_eq!(Stream::read(&trace).operations().count(), 0);
    wake(&scratch, child);
}

#[test]
#[ignore = "runs in the guests"]
fn a_cgroup_is_traced_with_those_below_it() {
    require_guest();
    let scratch = Scratch::new();
    scratch.prepare("mkdir groups; mount -t cgroup2 none groups; mkdir -p groups/monitored/below");
    let child = running(&scratch, "echo $$ > groups/monitored/below/cgroup.procs");
    let pid = child.id();
    let session =
        Monitor::attach(&Options::default(), Target::Cgroup(scratch.join("groups/monitored")), None).unwrap();
    wake(&scratch, child);
    scratch.prepare("echo $$ > groups/monitored/cgroup.procs; mkdir joined");
    session.stopper().stop();
    let stream = rest(session);
    assert_followed(&stream, pid);
    assert_eq!((stream.on("joined").len(), stream.on("bystander").len()), (1, 0));
}

#[test]
#[ignore = "runs in the guests"]
fn the_whole_system_is_traced_but_not_the_tracer() {
    require_guest();
    let scratch = Scratch::new();
    let child = running(&scratch, ":");
    let pid = child.id();
    let session = Monitor::attach(&Options::default(), Target::All, None).unwrap();
    fs::create_dir(scratch.join("own")).unwrap();
    wake(&scratch, child);
    session.stopper().stop();
    let stream = rest(session);
    assert!(stream.on("bystander").iter().any(|call| call.call.syscall == Syscall::MKDIR));
    assert!(stream.operations().all(|operation| operation.call.pid.0 != std::process::id()));
    // Other tests run meanwhile.
    let family: Vec<_> =
        stream.spawns().filter(|spawn| spawn.parent.0 == pid).map(|spawn| spawn.pid.0).chain([pid]).collect();
    let foreign = |record: &Record| matches!(record, Record::Operation(operation) if !family.contains(&operation.call.pid.0));
    assert_followed(&Stream(stream.0.into_iter().filter(|record| !foreign(record)).collect()), pid);
}

/// In a pid namespace of their own, kverdict sees only the pipeline that it is part of.
#[test]
#[ignore = "runs in the guests"]
fn piped_output_causes_no_more_output() {
    require_guest();
    let scratch = Scratch::new();
    let script = format!(
        "(until [ -s log ]; do sleep 0.2; done; mkdir seen) &
         {} trace --all --json --duration 5 | cat | cat > log",
        binary().display()
    );
    let mut inside = Command::new("unshare");
    inside
        .args(["--pid", "--fork", "--mount-proc", "sh", "-c", &script])
        .current_dir(scratch.path())
        .succeeds();
    let stream = Stream::unchecked(&scratch.join("log"));
    assert_eq!(stream.on("seen").len(), 1);
    assert_eq!(stream.calls(Syscall::WRITE).len(), 0);
    assert!(stream.operations().all(|operation| operation.call.pid.0 < 200));
}
