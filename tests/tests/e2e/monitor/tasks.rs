//! New tasks, execs, namespaces, and the order of overlapping calls.

use std::collections::HashMap;
use std::process::Command;

use kverdict_tests::{Run, Scratch, USER, binary};
use trace::{Arg, Call, Output, Record, Return, Syscall, Tid};

use super::stream::{Stream, text};

#[test]
fn a_spawn_precedes_the_first_call_of_the_child_and_the_return_of_its_parent() {
    let stream = Stream::of("monitor_new_tasks");
    let ways = [
        ("fork", 0),
        ("vfork", 0x4100),
        ("clone", 0x1400),
        ("clone3", 0x2000_1000),
        ("thread", 0x3d_0f00),
        ("orphan", 0x120_0000),
    ];
    assert_eq!(stream.spawns().count(), ways.len());
    let main = &stream.operations().next().unwrap().call;
    for (spawn, (way, flags)) in stream.spawns().zip(ways) {
        assert_eq!((spawn.parent, spawn.flags), (main.tid, flags), "{way}");
        assert_eq!(spawn.pid == main.pid, way == "thread");
        let at = stream.0.iter().position(|record| *record == Record::Spawn(*spawn)).unwrap();
        let later = Stream(stream.0[at..].to_vec());
        assert_eq!(
            later.on(way).iter().map(|call| (call.call.pid, call.call.tid)).collect::<Vec<_>>(),
            [(spawn.pid, spawn.tid)]
        );
        let made = later.operations().find(|operation| operation.call.tid == main.tid).unwrap();
        assert_eq!((made.ret, made.call.entered), (Return::Value(spawn.tid.0.into()), spawn.entered));
        assert_eq!(matches!(made.output, Output::Descriptors(_)), way.starts_with("clone"), "{way}");
        let last = later.operations().filter(|operation| operation.call.tid == spawn.tid).last().unwrap();
        assert_eq!(last.ret, Return::Never);
        assert!(later.0.iter().any(|record| matches!(record, Record::Exit { tid, .. } if *tid == spawn.tid)));
    }
    assert!(stream.operations().all(|operation| !matches!(operation.ret, Return::Intercepted(_))));
}

#[test]
fn an_exec_carries_the_id_that_its_thread_had_at_entry() {
    let stream = Stream::of("monitor_exec_from_thread");
    let thread = stream.spawns().next().unwrap();
    let exec = stream.calls(Syscall::EXECVE)[1];
    assert_eq!((exec.call.tid, exec.ret), (thread.tid, Return::Value(0)));
    assert_eq!(stream.only(Syscall::OPEN).ret, Return::Value(-512));
    assert_eq!(stream.only(Syscall::ACCESS).call.tid, Tid(thread.pid.0));
}

#[test]
fn calls_that_follow_each_other_on_different_processors_stay_in_order() {
    let stream = Stream::of("monitor_relay");
    let is_numbered = |arg: &Arg| matches!(arg, Arg::Bytes(name) if name.iter().all(u8::is_ascii_digit));
    let names = stream.calls(Syscall::ACCESS).into_iter().map(|operation| operation.call.args[0].clone());
    let expected = (0..3000).map(|number| Arg::Bytes(number.to_string().into()));
    assert_eq!(Vec::from_iter(names.filter(is_numbered)), Vec::from_iter(expected));
}

/// The directory exists or not, so successes alternate. One may be reported ahead of the other that
/// allowed it, but then that other has been announced.
#[test]
fn a_call_whose_effect_was_seen_has_been_announced() {
    let stream = Stream::of("monitor_race");
    let mut in_flight = HashMap::<Tid, Syscall>::new();
    let mut spellings = HashMap::<Tid, Arg>::new();
    let mut spelled =
        |call: &Call| assert_eq!(*spellings.entry(call.tid).or_insert(call.args[0].clone()), call.args[0]);
    let (mut made, mut calls) = (0, 0);
    let change =
        |syscall| [(Syscall::MKDIR, 1), (Syscall::RMDIR, -1)].into_iter().find(|pair| pair.0 == syscall);
    for record in &stream.0 {
        match record {
            Record::InFlight(call) if change(call.syscall).is_some() => {
                spelled(call);
                in_flight.insert(call.tid, call.syscall);
            }
            Record::Operation(operation) if let Some((_, step)) = change(operation.call.syscall) => {
                spelled(&operation.call);
                in_flight.remove(&operation.call.tid);
                calls += 1;
                made += if operation.ret == Return::Value(0) { step } else { 0 };
                let pending = |syscall| in_flight.values().filter(|&&other| other == syscall).count() as i32;
                assert!(
                    made - pending(Syscall::RMDIR) <= 1 && made + pending(Syscall::MKDIR) >= 0,
                    "{operation:?}"
                );
            }
            _ => {}
        }
    }
    assert_eq!(calls, 18_000);
}

#[test]
fn the_first_operation_is_the_exec_of_a_command_in_its_final_state() {
    let scratch = Scratch::new();
    let recording =
        scratch.command("ls").arg("/proc/self/fd").env("PATH", "/missing:/usr/bin:/bin").user(USER).record();
    assert_eq!(recording.outcome.stdout, scratch.prepare("exec ls /proc/self/fd"));
    let stream = Stream::read(&recording.path);
    let first = stream.operations().next().unwrap();
    assert_eq!((first.call.syscall, first.ret), (Syscall::EXECVE, Return::Value(0)));
    let credentials = first.credentials.as_ref().unwrap();
    assert_eq!(
        (credentials.uids, credentials.gids, &credentials.groups),
        ([USER; 4], [USER; 4], &Some(vec![]))
    );
    let Some(Record::Task(task)) = stream.0.iter().find(|record| matches!(record, Record::Task(_))) else {
        panic!("no task")
    };
    assert_eq!((task.tid, task.credentials.uids), (first.call.tid, [USER; 4]));
}

#[test]
fn the_command_inherits_no_change_to_signals() {
    let scratch = Scratch::new();
    // The C library keeps signals 32 and 33 for itself.
    let script = r"sed -En 's/^(SigIgn|SigBlk).*(.{7})$/\1 \2/p' /proc/self/status";
    assert_eq!(scratch.shell(script).record().outcome.stdout, scratch.prepare(script));
}

#[test]
fn ids_are_those_of_the_namespace_that_kverdict_is_in() {
    let scratch = Scratch::new();
    let trace = scratch.aside("trace");
    let mut inside = Command::new("unshare");
    inside.args(["--pid", "--fork", "--mount-proc"]).arg(binary()).args(["record", "-o"]).arg(&trace);
    inside.args(["--", "sh", "-c", "echo $$; unshare --pid --fork mkdir deeper"]).current_dir(scratch.path());
    let shell: u32 = inside.succeeds().stdout.trim().parse().unwrap();

    let stream = Stream::read(&trace);
    assert_eq!(stream.operations().next().unwrap().call.tid, Tid(shell));
    let deeper = stream.only(Syscall::MKDIR);
    assert_eq!(deeper.call.args[0], text("deeper"));
    assert!((shell + 1..shell + 20).contains(&deeper.call.pid.0));
    assert!(stream.operations().any(|fork| fork.ret == Return::Value(deeper.call.pid.0.into())));
}

#[test]
fn a_core_dump_is_recorded_and_its_file_raises_no_alarm() {
    let scratch = Scratch::new();
    let script =
        "for limit in 0 1000; do sh -c \"ulimit -c $limit; kill -ABRT \\$\\$\" || :; done; ls; rm -f core*";
    let recording = scratch.shell(script).scope(scratch.path()).record();
    let dumps = Stream::read(&recording.path).0.into_iter().filter_map(|record| match record {
        Record::Exit { dumped_core, .. } => Some(dumped_core),
        _ => None,
    });
    assert_eq!(dumps.collect::<Vec<_>>(), [false, true, false, false, false]);
    let report = recording.check();
    assert!(report.violations.is_empty(), "{report}");
    // `ls` finds that the directory has a new mtime, and a new entry.
    report.assert_suspects(&[("core dump", 2)]);
}

#[test]
fn tasks_that_have_ended_take_no_room_from_new_ones() {
    let stream = Stream::of("monitor_many_tasks");
    assert_eq!((stream.calls(Syscall::ACCESS).len(), stream.lost()), (11_000, 0));
}
