//! Loss, signals and a killed kverdict.

use std::fs;
use std::io::{BufRead, BufReader};
use std::path::Path;
use std::process::{Child, Stdio};

use kverdict_tests::{Scratch, Target, binary, program};
use rustix::process::{Pid, Signal, kill_process};
use trace::{Arg, CommandStatus, Record, Return, Syscall};

use super::stream::{Stream, await_that};

/// Starts `kverdict record`, and returns once the command has printed a line.
fn start(target: &Target<'_>, trace: &Path) -> (Child, String) {
    let mut kverdict = target.kverdict([Path::new("record"), Path::new("-o"), trace]);
    let mut kverdict = kverdict.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
    let mut line = String::new();
    BufReader::new(kverdict.stdout.as_mut().unwrap()).read_line(&mut line).unwrap();
    (kverdict, line.trim().into())
}

fn state(pid: &str) -> Option<char> {
    fs::read_to_string(format!("/proc/{pid}/stat")).ok()?.rsplit(") ").next()?.chars().next()
}

#[test]
fn every_lost_call_is_counted_where_it_was_lost() {
    let scratch = Scratch::new();
    let trace = scratch.aside("trace");
    let (mut kverdict, pid) =
        start(&scratch.command(program("monitor_overload")).options(["--buffer", "128K"]), &trace);
    await_that("the command has ended", || state(&pid) == Some('Z'));
    kill_process(Pid::from_child(&kverdict), Signal::CONT).unwrap();
    kverdict.wait().unwrap();

    let stream = Stream::read(&trace);
    let (mut made, mut runs_of_loss, mut losing) = (0, 0, false);
    for record in &stream.0 {
        match record {
            Record::Operation(operation) if operation.call.syscall == Syscall::ACCESS => {
                assert_eq!(operation.call.args[0], Arg::Bytes(made.to_string().into()));
                (made, losing) = (made + 1, false);
            }
            Record::Lost { count } => {
                runs_of_loss += u32::from(!losing);
                (made, losing) = (made + count, true);
            }
            _ => {}
        }
    }
    // After the last access come the fstat of printf, and the exit.
    assert_eq!((made, runs_of_loss), (10 + 5000 + 100 + 5000 + 2, 2));
    assert!(stream.lost() > 6000);
    assert!(stream.0.iter().any(|record| matches!(record, Record::Exit { .. })));
}

#[test]
fn an_interrupt_reaches_the_command_and_leaves_a_whole_trace() {
    let scratch = Scratch::new();
    let trace = scratch.aside("trace");
    let (mut kverdict, _) = start(&scratch.shell("mkdir made; echo; exec sleep 1000"), &trace);
    kill_process(Pid::from_child(&kverdict), Signal::INT).unwrap();
    kverdict.wait().unwrap();
    let stream = Stream::read(&trace);
    assert_eq!(stream.only(Syscall::MKDIR).ret, Return::Value(0));
    assert_eq!(stream.0.last(), Some(&Record::End { status: Some(CommandStatus::Killed(2)) }));
}

#[test]
fn a_call_in_flight_at_the_end_never_returns() {
    let scratch = Scratch::new();
    let trace = scratch.aside("trace");
    let (mut kverdict, pid) = start(&scratch.shell("trap '' TERM; mkfifo fifo; echo $$; : < fifo"), &trace);
    await_that("the command sleeps", || state(&pid) == Some('S'));
    kill_process(Pid::from_child(&kverdict), Signal::TERM).unwrap();
    kverdict.wait().unwrap();
    fs::write(scratch.join("fifo"), "").unwrap();
    let stream = Stream::read(&trace);
    assert_eq!(stream.on("fifo").last().unwrap().ret, Return::Never);
    assert_eq!(stream.0.last(), Some(&Record::End { status: None }));
}

#[test]
fn a_killed_kverdict_leaves_nothing_attached_and_the_command_unharmed() {
    let scratch = Scratch::new();
    let (mut kverdict, _) = start(&scratch.shell("echo; read line; mkdir survived"), &scratch.aside("trace"));
    let descriptors = fs::read_dir(format!("/proc/{}/fdinfo", kverdict.id())).unwrap();
    let infos: Vec<_> = descriptors.filter_map(|entry| fs::read_to_string(entry.ok()?.path()).ok()).collect();
    let links = infos.iter().filter(|info| info.contains("link_type:"));
    let ids = links
        .filter_map(|info| info.lines().find_map(|line| line.strip_prefix("prog_id:")?.trim().parse().ok()));
    let ids: Vec<u32> = ids.collect();
    assert_eq!(ids.len(), 5);
    let loaded =
        || aya::programs::loaded_programs().flatten().filter(|program| ids.contains(&program.id())).count();
    assert_eq!(loaded(), 5);

    let mut input = kverdict.stdin.take().unwrap();
    kverdict.kill().unwrap();
    kverdict.wait().unwrap();
    await_that("the probes are gone", || loaded() == 0);
    std::io::Write::write_all(&mut input, b"\n").unwrap();
    await_that("the command has gone on", || scratch.join("survived").exists());
}

#[test]
fn a_hangup_ends_nothing_under_nohup() {
    let scratch = Scratch::new();
    let script = format!(
        "nohup {} record -o {} -- sh -c 'kill -HUP $PPID; sleep 2; mkdir later'",
        binary().display(),
        scratch.aside("trace").display()
    );
    scratch.prepare(&script);
    assert_eq!(Stream::read(&scratch.aside("trace")).only(Syscall::MKDIR).ret, Return::Value(0));
}
