//! The thread that empties the rings, and decides when tracing ends.

use std::mem;
use std::ops::ControlFlow;
use std::os::fd::OwnedFd;
use std::sync::Arc;
use std::sync::mpsc::{self, Sender};
use std::thread::{self, JoinHandle};
use std::time::Duration;

use bytes::{BufMut, BytesMut};
use monitor_common::wire::{Head, Tally, kind};
use rustix::event::{PollFd, PollFlags, Timespec, poll};
use rustix::process::Signal;
use tokio::io::Interest;
use tokio::io::unix::AsyncFd;
use tokio::sync::Notify;
use tokio::time::{Instant, sleep};
use trace::{CommandStatus, Time};
use zerocopy::FromBytes;

use crate::backlog::{BATCH_BYTES, Backlog, Bounds, Waiting};
use crate::child::Child;
use crate::decode::LENGTH_SIZE;
use crate::environment::{now, sample_file_clock};
use crate::error::{Action, Error};
use crate::probes::{Channel, Probes};
use crate::rings::MappedRings;
use crate::signals::Signals;

/// The part of the [backlog](crate::backlog::Bounds::most) that is kept for events.
const RESERVED_BYTES: usize = 16 << 20;
/// The most that is copied before it is passed on.
const MESSAGE_BYTES: usize = 2 << 20;
/// The longest that a record waits in a ring.
const POLL: Duration = Duration::from_millis(4);
/// How long a command gets to end after a signal to kverdict, which a terminal sends to both.
const GRACE: Duration = Duration::from_millis(250);
/// How long it gets after the signal has been passed on.
const LAST_GRACE: Duration = Duration::from_secs(1);
/// How long to wait, after detaching, for probes that are still running. It is far longer than any probe
/// takes.
const SETTLE: Duration = Duration::from_millis(2);

/// What the thread shares with the session.
#[derive(Debug)]
pub(crate) struct Shared {
    pub backlog: Backlog,
    pub stop: Notify,
    /// Asks for all that is in the rings, and then for a [`Message::CaughtUp`].
    pub catch_up: Notify,
}

/// What the thread sends to the session.
pub(crate) enum Message {
    /// Records, each after its length.
    Batches(Vec<Waiting>),
    /// The rings were empty, and the probes had counted this.
    CaughtUp(Tally),
}

/// How tracing ended.
pub(crate) struct TraceEnd {
    pub tally: Tally,
    pub time: Time,
    pub status: Option<CommandStatus>,
    pub all_ended: bool,
}

/// Everything that the thread owns. Dropping it detaches the probes.
pub(crate) struct Drain {
    pub probes: Probes,
    pub channel: Channel,
    pub bounds: Bounds,
    /// Busy programs can then fill the rings within one time slice, so the thread must not wait for its turn.
    pub has_payload: bool,
    pub subject: Subject,
    /// How long to trace at most.
    pub duration: Option<Duration>,
}

/// What is being traced. It decides when tracing ends by itself.
pub(crate) enum Subject {
    /// A launched command. It is one of the traced tasks, and gets the signals that kverdict gets.
    Command(Child),
    /// Running processes, by their pidfds. The probes count a thread only once it makes a call, so the count
    /// alone cannot show that they have ended.
    Processes(Vec<OwnedFd>),
    /// A cgroup or the whole machine. New tasks may appear at any time, so tracing never ends by itself.
    Open,
}

impl Subject {
    /// Whether every task that can still make calls is in the probes' count, so that a count of 0 means the
    /// end.
    fn is_counted(&self) -> Result<bool, Error> {
        match self {
            Self::Command(_) => Ok(true),
            Self::Processes(pidfds) => {
                let mut watched: Vec<_> =
                    pidfds.iter().map(|pidfd| PollFd::new(pidfd, PollFlags::IN)).collect();
                let ended = rustix::io::retry_on_intr(|| poll(&mut watched, Some(&Timespec::default())));
                Ok(ended.to("watch the process")? == pidfds.len())
            }
            Self::Open => Ok(false),
        }
    }
}

impl Drain {
    /// Starts the thread. SIGINT, SIGTERM and SIGHUP are caught from the time this returns.
    pub(crate) fn start(
        self,
        shared: Arc<Shared>,
        batches: Sender<Message>,
    ) -> Result<JoinHandle<Result<TraceEnd, Error>>, Error> {
        let (runtime, signals) = Signals::with_runtime()?;
        let batches = if self.bounds.spills_from.is_some() {
            start_spilling(shared.clone(), batches, self.has_payload)?
        } else {
            batches
        };
        let outlet = Outlet { shared, batches, buffer: BytesMut::new() };
        let run = move || {
            raise_priority(self.has_payload);
            runtime.block_on(self.run(signals, outlet))
        };
        thread::Builder::new().name("drain".into()).spawn(run).to("start a thread")
    }

    async fn run(self, mut signals: Signals, mut outlet: Outlet) -> Result<TraceEnd, Error> {
        let Self { mut probes, channel: Channel { mut rings, bell }, bounds, subject, duration, .. } = self;
        #[expect(unsafe_code, reason = "tokio cannot know that the bell keeps its descriptor")]
        // SAFETY: the bell owns its descriptor, and is never replaced.
        let mut bell =
            unsafe { AsyncFd::register_with_interest(bell, Interest::READABLE) }.to("watch the rings")?;
        let mut stop_at = duration.and_then(|duration| Instant::now().checked_add(duration));
        let mut to_pass_on: Option<(Instant, Signal, &Child)> = None;
        let all_ended = loop {
            outlet.copy(&mut rings, bounds.most);
            probes.flush_log();
            sample_file_clock();
            if subject.is_counted()? && probes.tally()?.tasks == 0 {
                break true;
            }
            let now = Instant::now();
            if stop_at.is_some_and(|due| due <= now) {
                break false;
            }
            if let Some((_, signal, child)) = to_pass_on.take_if(|(due, ..)| *due <= now) {
                child.signal(signal);
            }
            tokio::select! {
                ready = bell.readable_mut() => {
                    let mut ready = ready.to("watch the rings")?;
                    while ready.get_inner_mut().next().is_some() {}
                    ready.clear_ready();
                }
                () = sleep(POLL) => {}
                () = outlet.shared.stop.notified() => break false,
                () = outlet.shared.catch_up.notified() => {
                    outlet.copy(&mut rings, usize::MAX);
                    let _ = outlet.batches.send(Message::CaughtUp(probes.tally()?));
                }
                signal = signals.next() => match &subject {
                    Subject::Command(child) if stop_at.is_none() => {
                        to_pass_on = Some((Instant::now() + GRACE, signal, child));
                        stop_at = Some(Instant::now() + GRACE + LAST_GRACE);
                    }
                    Subject::Command(_) => {}
                    _ => break false,
                },
            }
        };
        let skipped = probes.stop()?;
        if !all_ended {
            sleep(SETTLE).await;
        }
        outlet.copy(&mut rings, usize::MAX);
        probes.flush_log();
        let status = match &subject {
            Subject::Command(child) if all_ended => child.wait()?,
            Subject::Command(child) => child.try_wait()?,
            _ => None,
        };
        let mut tally = probes.tally()?;
        tally.lost += skipped;
        Ok(TraceEnd { tally, time: now(), status, all_ended })
    }
}

/// Copying takes little time, but the rings overflow if it is delayed. Raising the priority needs CAP_SYS_NICE, which
/// tracing does not, so a failure is ignored.
fn raise_priority(has_payload: bool) {
    let _ = rustix::process::setpriority_process(Some(rustix::thread::gettid()), -20);
    if has_payload {
        #[expect(unsafe_code, reason = "rustix lacks this call")]
        // SAFETY: the call only reads the priority, which outlives it.
        let _ = unsafe { libc::syscall(libc::SYS_sched_setscheduler, 0, libc::SCHED_FIFO, &1_i32) };
    }
}

/// Starts the thread that moves a burst to the [backlog's file](crate::backlog) on its way to the session. It ends once the
/// returned sender is dropped.
fn start_spilling(
    shared: Arc<Shared>,
    session: Sender<Message>,
    has_payload: bool,
) -> Result<Sender<Message>, Error> {
    let (sender, messages) = mpsc::channel();
    let run = move || {
        raise_priority(has_payload);
        for mut message in messages {
            if let Message::Batches(batches) = &mut message {
                batches.iter_mut().for_each(|batch| shared.backlog.spill(batch));
            }
            let _ = session.send(message);
        }
    };
    thread::Builder::new().name("spill".into()).spawn(run).to("start a thread")?;
    Ok(sender)
}

/// Passes records on in batches.
struct Outlet {
    shared: Arc<Shared>,
    batches: Sender<Message>,
    buffer: BytesMut,
}

impl Outlet {
    /// Copies until the rings are empty, the backlog reaches `limit`, or a quarter of that has been copied.
    fn copy(&mut self, rings: &mut MappedRings, limit: usize) {
        for _ in 0..limit / 4 / MESSAGE_BYTES {
            if self.send_message(rings, limit) < MESSAGE_BYTES {
                break;
            }
        }
    }

    /// Returns how many bytes it has sent.
    fn send_message(&mut self, rings: &mut MappedRings, limit: usize) -> usize {
        let backlog = &self.shared.backlog;
        let (room, drops_payload) = (limit.saturating_sub(backlog.in_memory()), backlog.drops_payload());
        let (mut batches, mut copied) = (Vec::new(), 0);
        if room == 0 {
            return 0;
        }
        rings.drain(|record| {
            // Payload must not use up the backlog, or events would be lost behind it.
            let is_payload = || {
                Head::read_from_prefix(record)
                    .is_ok_and(|(head, _)| matches!(head.kind, kind::PAYLOAD | kind::EARLY_PAYLOAD))
            };
            if (drops_payload || room.saturating_sub(copied) < RESERVED_BYTES) && is_payload() {
                return ControlFlow::Continue(());
            }
            let size = LENGTH_SIZE + record.len();
            if self.buffer.capacity() - self.buffer.len() < size {
                let full = mem::replace(&mut self.buffer, BytesMut::with_capacity(BATCH_BYTES));
                batches.push(backlog.add(full.freeze()));
            }
            self.buffer.put_u32_le(record.len() as u32);
            self.buffer.extend_from_slice(record);
            copied += size;
            if copied < room.min(MESSAGE_BYTES) { ControlFlow::Continue(()) } else { ControlFlow::Break(()) }
        });
        if copied != 0 {
            batches.push(backlog.add(self.buffer.split().freeze()));
            // The batches go in one message, since each message may cost a thread switch. Sending cannot
            // fail, as the receiver outlives this thread.
            let _ = self.batches.send(Message::Batches(batches));
        }
        copied
    }
}
