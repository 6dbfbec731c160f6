//! A running trace.

use std::sync::Arc;
use std::sync::mpsc::{self, Receiver, RecvTimeoutError};
use std::thread::JoinHandle;
use std::time::Duration;
use std::{mem, panic, vec};

use tokio::sync::Notify;
use trace::Record;

use crate::backlog::{Backlog, Waiting};
use crate::decode::{Decoder, Payload};
use crate::drain::{Drain, Message, Shared, TraceEnd};
use crate::error::{Action, Error};

/// The longest wait for a batch.
const IDLE: Duration = Duration::from_millis(200);

/// A running trace. It ends when every traced task has, on SIGINT, SIGTERM or SIGHUP, or when it is
/// stopped or dropped. Tasks that still run then go on untraced.
///
/// Its records keep these promises:
///
/// - Operations are numbered from 1 in the order of the merged rings.
/// - A call that is in the kernel when an `Operation`, `Spawn` or `Exit` happens has been announced
///   as `InFlight`, and its task's next `Operation` completes it, unless a `Lost` comes between.
/// - A `Spawn` precedes the child's first call and the operation that made it.
/// - A `Lost` stands where records are missing. A call is counted at the gap where it entered.
pub struct Session {
    decoder: Decoder,
    batches: Receiver<Message>,
    /// The rest of the last message.
    waiting: vec::IntoIter<Waiting>,
    shared: Arc<Shared>,
    drain: Option<JoinHandle<Result<TraceEnd, Error>>>,
    left_running: bool,
}

/// Some records, and the payloads of their operations.
pub type Batch<'a> = (vec::Drain<'a, Record>, vec::Drain<'a, Payload>);

/// The same for all that was left to give.
pub type Rest = (Vec<Record>, Vec<Payload>);

/// Ends a [`Session`] from any thread.
#[derive(Clone, Debug)]
pub struct Stopper(Arc<Shared>);

impl Stopper {
    /// Stops tracing. The session still gives what was recorded, and then its end.
    pub fn stop(&self) {
        self.0.stop.notify_one();
    }
}

impl Session {
    pub(crate) fn start(drain: Drain, decoder: Decoder) -> Result<Self, Error> {
        let (sender, batches) = mpsc::channel();
        let shared = Arc::new(Shared {
            backlog: Backlog::new(drain.bounds),
            stop: Notify::new(),
            catch_up: Notify::new(),
        });
        let drain = Some(drain.start(shared.clone(), sender)?);
        Ok(Self { decoder, batches, waiting: Default::default(), shared, drain, left_running: false })
    }

    /// Waits up to 200 ms for more records, so a batch may be empty. The last record is
    /// [`Record::End`], and after it comes `None`.
    ///
    /// The bytes in them are parts of one buffer of 68 KiB: copy those that you keep for long.
    pub fn next_batch(&mut self) -> Result<Option<vec::Drain<'_, Record>>, Error> {
        Ok(self.next_with_payloads()?.map(|(records, _)| records))
    }

    /// Like [`next_batch`](Self::next_batch), with the bytes that those operations read and wrote.
    pub fn next_with_payloads(&mut self) -> Result<Option<Batch<'_>>, Error> {
        if self.waiting.len() == 0 {
            match self.batches.recv_timeout(IDLE) {
                Ok(Message::Batches(batches)) => self.waiting = batches.into_iter(),
                Ok(Message::CaughtUp(_)) | Err(RecvTimeoutError::Timeout) => {}
                Err(RecvTimeoutError::Disconnected) => {
                    let Some(drain) = self.drain.take() else { return Ok(None) };
                    let ending = drain.join().unwrap_or_else(|payload| panic::resume_unwind(payload))?;
                    self.left_running = !ending.all_ended;
                    self.decoder.finish(ending.tally, ending.time, ending.status);
                }
            }
        }
        self.decode_next()?;
        Ok(Some((self.decoder.records.drain(..), self.decoder.payloads.drain(..))))
    }

    /// Returns all the records and payloads that have not been given yet. The caller must know that no traced task is
    /// making calls now. `None` if the session has ended.
    pub fn catch_up(&mut self) -> Result<Option<Rest>, Error> {
        self.shared.catch_up.notify_one();
        loop {
            while self.decode_next()? {}
            match self.batches.recv() {
                Ok(Message::Batches(batches)) => self.waiting = batches.into_iter(),
                Ok(Message::CaughtUp(tally)) => {
                    self.decoder.loss(tally.gaps, tally.lost);
                    self.decoder.begin_part();
                    return Ok(Some((
                        mem::take(&mut self.decoder.records),
                        mem::take(&mut self.decoder.payloads),
                    )));
                }
                Err(_) => return self.next_batch().map(|_| None),
            }
        }
    }

    /// Decodes the oldest batch, and says whether there was one.
    fn decode_next(&mut self) -> Result<bool, Error> {
        let Some(waiting) = self.waiting.next() else { return Ok(false) };
        self.decoder.decode(&self.shared.backlog.take(waiting).to("read a temporary file")?);
        Ok(true)
    }

    /// Whether tracing has stopped, though records may be left to give.
    pub fn has_stopped(&self) -> bool {
        self.drain.as_ref().is_none_or(JoinHandle::is_finished)
    }

    /// After the end: whether tracing was stopped, and so some tasks may still run.
    pub fn left_running(&self) -> bool {
        self.left_running
    }

    /// A handle that ends this session.
    pub fn stopper(&self) -> Stopper {
        Stopper(self.shared.clone())
    }
}

impl Drop for Session {
    fn drop(&mut self) {
        if let Some(drain) = self.drain.take() {
            self.stopper().stop();
            let _ = drain.join();
        }
    }
}
