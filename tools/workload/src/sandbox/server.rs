//! The process that forks each case and watches over it.

use std::os::unix::net::UnixStream;
use std::time::{Duration, Instant};
use std::{env, io, process};

use rustix::event::{PollFd, PollFlags, Timespec, poll};
use rustix::io::Errno;
use rustix::process::{Pid, Signal, WaitOptions, WaitStatus, kill_process, wait};
use rustix::rand::{GetRandomFlags, getrandom};

use super::executor::{Executor, Functions};
use super::isolation;
use super::limits::last_wait;
use super::policy::Policy;
use super::protocol::{Batch, Execution, Exit, Setup, SetupFailure, receive, send};
use super::raw::{self, now};
use crate::Executable;

/// If this process was started as a sandbox's server, serves and exits. Call it first in `main`.
pub fn serve_if_asked() {
    // The server kills every process that it can see, so it must be the first of a pid namespace.
    if process::id() == 1 && env::args_os().next().is_some_and(|name| name == isolation::SERVER_NAME) {
        // The server ends when its channel closes, and then has nowhere to report an error.
        process::exit(serve().is_err().into());
    }
}

fn serve() -> io::Result<()> {
    // The first reading of the clock looks for the vDSO through /proc, so it must come before the sandbox
    // hides /proc.
    now();
    let channel = isolation::detach()?;
    let executor = set_up(&receive(&channel)?);
    send(&channel, &executor.as_ref().map(drop))?;
    let Ok(executor) = executor else { return Ok(()) };
    loop {
        send(&channel, &run_batch(&executor, &receive(&channel)?, &channel))?;
    }
}

fn set_up(setup: &Setup) -> Result<Executor, SetupFailure> {
    let functions = Functions::load(&setup.libraries)?;
    let shut_in = || {
        let mut key = [0; 8];
        getrandom(&mut key, GetRandomFlags::INSECURE)?;
        let policy = Policy::new(u64::from_le_bytes(key));
        isolation::enter(setup.root.as_deref())?;
        isolation::restrict(&policy, setup.largest_file)?;
        raw::block_child_signal();
        Executor::new(policy, functions, setup.largest_file)
    };
    shut_in()
        .map_err(|cause| SetupFailure { library: None, message: super::Error::Launch(cause).to_string() })
}

fn run_batch(executor: &Executor, batch: &Batch<'_>, channel: &UnixStream) -> Result<Vec<Execution>, i32> {
    let mut executions = Vec::new();
    for (index, program) in batch.programs.iter().enumerate() {
        match run_case(executor, program, format!("/{index}"), batch.patience) {
            Ok(execution) => executions.push(execution),
            // An earlier case may have filled the filesystem, or left its directory and damaged the root.
            Err(_) if index > 0 => break,
            Err(cause) => return Err(cause.raw_os_error()),
        }
        // A hang takes long, so check afterwards that kverdict is still there.
        let is_closed =
            || poll(&mut [PollFd::new(channel, PollFlags::IN)], Some(&Timespec::default())) == Ok(1);
        match executions[index].exit {
            Exit::Stuck => break,
            Exit::Hung if batch.stops_at_hang || is_closed() => break,
            _ => {}
        }
    }
    Ok(executions)
}

/// Fails if the case cannot be started.
fn run_case(
    executor: &Executor,
    program: &Executable,
    directory: String,
    patience: Duration,
) -> Result<Execution, Errno> {
    let (results, started) = (&executor.results, now());
    let case = executor.start(program, &directory)?;
    let status =
        watch(case, || Duration::from_nanos(now().saturating_sub(results.last_progress())), patience);
    let has_ended = kill_the_rest(last_wait(patience));
    results.failed_start().filter(|_| has_ended).map_or(Ok(()), Err)?;
    let exit = match status.map(|status| (status.terminating_signal(), status.exit_status())) {
        _ if !has_ended => Exit::Stuck,
        None => Exit::Hung,
        Some((Some(signal), _)) => Exit::Signal(signal as u8),
        Some(_) if results.is_complete() => Exit::Completed,
        Some((None, status)) => Exit::Status(status.unwrap_or_default() as u8),
    };
    Ok(Execution { directory, started, calls: results.attempts(program.calls.len()), exit })
}

/// Reaps a child if one has ended, or tells of one that has stopped. It fails if there are no children left.
fn reap() -> Result<Option<(Pid, WaitStatus)>, Errno> {
    wait(WaitOptions::NOHANG | WaitOptions::UNTRACED | WaitOptions::from_bits_retain(libc::__WALL as u32))
}

/// Waits for the case's process to end. `None` if it makes no progress for as long as `patience`.
fn watch(case: i32, idle: impl Fn() -> Duration, patience: Duration) -> Option<WaitStatus> {
    loop {
        match reap().ok()? {
            Some((pid, _)) if pid.as_raw_pid() != case => {}
            // The case has made a child whose exit signal is SIGSTOP.
            Some((pid, status)) if status.stopped() => _ = kill_process(pid, Signal::CONT),
            Some((_, status)) => return Some(status),
            None => raw::await_child_signal(patience.checked_sub(idle())?),
        }
    }
}

/// Says whether all have ended within `limit`.
fn kill_the_rest(limit: Duration) -> bool {
    let began = Instant::now();
    while let Ok(ended) = reap() {
        if ended.is_none() {
            raw::kill_all();
            let Some(left) = limit.checked_sub(began.elapsed()) else { return false };
            raw::await_child_signal(left);
        }
    }
    true
}
