//! The messages between kverdict and the sandbox's server. Each is a 64-bit length, and then that many bytes
//! of postcard.

use std::borrow::Cow;
use std::ffi::OsString;
use std::io::{self, Read, Write};
use std::time::Duration;

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use crate::Executable;

/// A library, with the functions that must be found in it.
pub(crate) type Wanted = (OsString, Vec<(String, super::Refusal)>);

/// The first request. The answer is a `Result<(), SetupFailure>`.
#[derive(Serialize, Deserialize)]
pub(super) struct Setup {
    /// What becomes the root, unless a new tmpfs does.
    pub root: Option<OsString>,
    pub libraries: Vec<Wanted>,
    /// The limit on the size of a file.
    pub largest_file: u64,
}

/// Why the server could not carry out a [`Setup`].
#[derive(Serialize, Deserialize)]
pub(crate) struct SetupFailure {
    /// The index of the library that it is about, if any.
    pub library: Option<usize>,
    pub message: String,
}

/// Every later request. The answer is a `Result<Vec<Execution>, i32>`, with the errno that kept the first case from
/// starting.
#[derive(Serialize, Deserialize)]
pub(super) struct Batch<'a> {
    pub patience: Duration,
    /// No case runs after one that has hung.
    pub stops_at_hang: bool,
    pub programs: Vec<Cow<'a, Executable>>,
}

/// What came of one program.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Execution {
    /// The directory that was its root.
    pub directory: String,
    /// When its process was about to be made, in nanoseconds of `CLOCK_MONOTONIC`.
    pub started: u64,
    /// One for each of its calls.
    pub calls: Vec<Attempt>,
    /// How its process ended.
    pub exit: Exit,
}

/// What came of one call.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct Attempt {
    /// How far it got.
    pub progress: Progress,
    /// When the case's first thread turned to it. What that thread does until it turns to the next call, such as
    /// starting a task, is done for this one. It is `u64::MAX` if the case ended first.
    pub launched: u64,
    /// A time before it entered the kernel.
    pub before: u64,
    /// A time after it returned, or else after the case ended.
    pub after: u64,
}

/// How far a call got.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Progress {
    /// The case ended before it.
    NotReached,
    /// The case ended during it.
    Unfinished,
    /// The sandbox does not allow it.
    Refused,
    /// It succeeded.
    Returned(i64),
    /// It failed with this errno.
    Failed(u32),
}

/// How the process of a case ended.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Exit {
    /// After its last call.
    Completed,
    /// Earlier, with this status.
    Status(u8),
    /// By this signal.
    Signal(u8),
    /// By the watchdog.
    Hung,
    /// It has not: it was killed, and is still in the kernel. The sandbox can run no more.
    Stuck,
}

pub(super) fn send(mut channel: impl Write, message: &impl Serialize) -> io::Result<()> {
    let bytes = postcard::to_stdvec(message).map_err(io::Error::other)?;
    channel.write_all(&(bytes.len() as u64).to_le_bytes())?;
    channel.write_all(&bytes)
}

pub(super) fn receive<T: DeserializeOwned>(mut channel: impl Read) -> io::Result<T> {
    let (mut length, mut bytes) = ([0; 8], Vec::new());
    channel.read_exact(&mut length)?;
    channel.take(u64::from_le_bytes(length)).read_to_end(&mut bytes)?;
    postcard::from_bytes(&bytes).map_err(io::Error::other)
}
