//! Runs the user's own mediator: operations go to its standard input, and events come from its standard output.

use std::io::{self, BufWriter, ErrorKind, PipeReader, PipeWriter, Write};
use std::os::unix::process::CommandExt;
use std::process::{Child, Command, Stdio};
use std::sync::mpsc::{self, Receiver, RecvTimeoutError};
use std::thread;
use std::time::{Duration, Instant};

use anyhow::{Context, Result};
use binding::{Binding, Operations, Referee, Tallies};
use mediator::{Step, Violation};
use rustix::event::{PollFd, PollFlags, Timespec, poll};
use rustix::process::{Pid, Signal, WaitId, WaitIdOptions, kill_process_group, waitid};
use trace::Initial;

use super::judge_events;

/// How often a wait looks whether the mediator has ended.
const GLANCE: Duration = Duration::from_millis(20);

enum Message {
    Violation(Box<Violation>),
    /// The output has ended, or has a line that is wrong.
    End(Box<Tallies>, Result<()>),
}

/// The mediator's standard input. A write fails if the mediator has ended, or takes nothing for too long.
struct Input {
    pipe: PipeWriter,
    process: Pid,
    patience: Duration,
}

/// The process is left to be waited for, so that its number, which is that of its group, stays taken.
fn has_ended(process: Pid) -> bool {
    let options = WaitIdOptions::EXITED | WaitIdOptions::NOHANG | WaitIdOptions::NOWAIT;
    !matches!(waitid(WaitId::Pid(process), options), Ok(None))
}

impl Write for Input {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        let deadline = Instant::now() + self.patience;
        loop {
            match self.pipe.write(bytes) {
                Err(error) if error.kind() == ErrorKind::WouldBlock => {}
                result => return result,
            }
            if has_ended(self.process) {
                return Err(ErrorKind::BrokenPipe.into());
            } else if Instant::now() >= deadline {
                return Err(ErrorKind::TimedOut.into());
            }
            _ = poll(
                &mut [PollFd::new(&self.pipe, PollFlags::OUT)],
                Timespec::try_from(GLANCE).ok().as_ref(),
            );
        }
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

pub struct OwnMediator {
    child: Child,
    /// Or why no more can be written.
    input: Result<BufWriter<Input>, ErrorKind>,
    /// The other end of that, which shows what the mediator has left unread.
    unread: PipeReader,
    patience: Duration,
    operations: Operations,
    messages: Receiver<Message>,
    end: Option<(Box<Tallies>, Result<()>)>,
}

/// What has come of a mediator's work.
pub struct Mediated {
    pub violations: Vec<Violation>,
    pub tallies: Tallies,
    /// How it has failed, if it has.
    pub failure: Option<String>,
}

impl OwnMediator {
    pub fn start(
        command: &str,
        patience: Duration,
        binding: &'static Binding,
        counts_coverage: bool,
    ) -> Result<Self> {
        let (unread, pipe) = io::pipe()?;
        rustix::io::ioctl_fionbio(&pipe, true)?;
        let mut shell = Command::new("/bin/sh");
        shell.args(["-c", command]).stdin(unread.try_clone()?).stdout(Stdio::piped()).process_group(0);
        let mut child = shell.spawn().context("cannot start /bin/sh for the mediator")?;
        let mut output = child.stdout.take().context("the mediator has no output")?;
        let (sender, messages) = mpsc::channel();
        thread::spawn(move || {
            let mut referee = Referee::new(binding, counts_coverage);
            let send = |violation| _ = sender.send(Message::Violation(Box::new(violation)));
            let result = judge_events(&mut output, "(the mediator's output)".as_ref(), &mut referee, send);
            _ = sender.send(Message::End(referee.finish().into(), result));
            // The mediator is not to block, or to die of it, when one of its lines is wrong.
            _ = io::copy(&mut output, &mut io::sink());
        });
        let input = Ok(BufWriter::new(Input { pipe, process: Pid::from_child(&child), patience }));
        Ok(Self { child, input, unread, patience, operations: Operations::default(), messages, end: None })
    }

    fn send(&mut self, write: impl FnOnce(&mut Operations, &mut BufWriter<Input>) -> io::Result<()>) {
        if let Ok(input) = &mut self.input
            && let Err(error) = write(&mut self.operations, input)
        {
            self.close(error.kind());
        }
    }

    /// What is still buffered is dropped, since writing it could block again.
    fn close(&mut self, why: ErrorKind) {
        drop(std::mem::replace(&mut self.input, Err(why)).map(BufWriter::into_parts));
    }

    pub fn enter_part(&mut self, initial: &Initial) {
        self.send(|operations, out| operations.enter_part(out, initial));
    }

    pub fn consume(&mut self, step: &Step<'_>) {
        self.send(|operations, out| operations.write(out, step));
    }

    /// The violations that its events have shown since the last time.
    pub fn take_violations(&mut self) -> Vec<Violation> {
        let mut violations = Vec::new();
        for message in self.messages.try_iter() {
            match message {
                Message::Violation(violation) => violations.push(*violation),
                Message::End(tallies, result) => self.end = Some((tallies, result)),
            }
        }
        violations
    }

    /// Ends its input, and waits for the rest of its events. A wrong line of a mediator that has not failed is an error.
    pub fn finish(mut self) -> Result<Mediated> {
        self.send(|_, out| out.flush());
        let stall = self.input.as_ref().err().copied();
        self.close(ErrorKind::UnexpectedEof);
        let (process, mut violations) = (Pid::from_child(&self.child), Vec::new());
        let deadline =
            Instant::now() + if stall == Some(ErrorKind::TimedOut) { Duration::ZERO } else { self.patience };
        while !(self.end.is_some() && has_ended(process)) && Instant::now() < deadline {
            violations.extend(self.receive(GLANCE));
        }
        let is_hung = self.end.is_none() || !has_ended(process);
        _ = kill_process_group(process, Signal::KILL);
        let status = self.child.wait()?;
        let deadline = Instant::now() + self.patience;
        while self.end.is_none() && Instant::now() < deadline {
            violations.extend(self.receive(GLANCE));
        }
        let failure = if is_hung {
            Some(format!("hung for {} s; mend it, or raise --mediator-timeout", self.patience.as_secs_f64()))
        } else if !status.success() {
            Some(format!("ended early ({status}); mend it"))
        } else {
            let has_left_some = stall.is_some() || rustix::io::ioctl_fionread(&self.unread)? > 0;
            has_left_some.then(|| {
                "ended before it had read all operations; have it read to the end of its input".into()
            })
        };
        let (tallies, result) = self.end.take().unwrap_or_else(|| (Box::default(), Ok(())));
        // One that fails may leave half a line.
        match result {
            Err(error) if failure.is_some() => log::warn!("{error}"),
            other => other?,
        }
        Ok(Mediated { violations, tallies: *tallies, failure })
    }

    fn receive(&mut self, longest: Duration) -> Option<Violation> {
        match self.messages.recv_timeout(longest) {
            Ok(Message::Violation(violation)) => return Some(*violation),
            Ok(Message::End(tallies, result)) => self.end = Some((tallies, result)),
            Err(RecvTimeoutError::Timeout) => {}
            Err(RecvTimeoutError::Disconnected) => thread::sleep(longest / 10),
        }
        None
    }
}

impl Drop for OwnMediator {
    /// A run that ends in an error leaves no mediator behind.
    fn drop(&mut self) {
        self.close(ErrorKind::UnexpectedEof);
        if let Ok(None) = self.child.try_wait() {
            _ = kill_process_group(Pid::from_child(&self.child), Signal::KILL);
            _ = self.child.wait();
        }
    }
}
