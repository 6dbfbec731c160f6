//! Runs programs where they can change nothing but a scratch directory.
//!
//! The sandbox is a second process of this executable, the *server*: the first of a pid namespace, with the
//! scratch directory as the root of its mount namespace, under a seccomp filter. It forks a process for each
//! case, and kills what is left of one before it starts the next.

mod executor;
mod isolation;
mod library;
mod limits;
mod policy;
mod protocol;
mod raw;
mod removal;
mod rescue;
mod scratch;
mod server;

use std::borrow::Cow;
use std::io;
use std::os::unix::net::UnixStream;
use std::path::{Path, PathBuf};
use std::process::Child;
use std::time::{Duration, Instant};

use rustix::event::{PollFd, PollFlags, Timespec, poll};
pub use rustix::io::Errno;
use support::diagnostic::Diagnostic;
use support::escape::Quoted;

pub use self::library::{Library, Refusal, can_load_libraries};
pub use self::limits::{MOST_CALLS, SHORTEST_LAST_WAIT};
pub use self::protocol::{Attempt, Execution, Exit, Progress};
use self::protocol::{Batch, Setup, SetupFailure};
pub use self::removal::Leftover;
use self::rescue::Rescue;
use self::scratch::Scratch;
pub use self::server::serve_if_asked;
use crate::Executable;

/// Why the sandbox cannot start or go on.
#[derive(Debug, thiserror::Error)]
pub enum Error {
    /// It could not be made.
    #[error("cannot make the sandbox: {0}; run kverdict as root, and outside any chroot or container")]
    Launch(io::Error),
    /// The scratch directory could not be made.
    #[error(
        "cannot make a scratch directory in {}: {cause}; give a directory of your own that root may \
         write, and mount FUSE with -o allow_other",
        Quoted(path)
    )]
    Directory {
        /// Where.
        path: PathBuf,
        /// What the system said.
        cause: io::Error,
    },
    /// The scratch directory is not there after a remount.
    #[error(
        "cannot enter {} after the remount: {cause}; the same filesystem must be mounted in the same place",
        Quoted(path)
    )]
    Lost {
        /// Where it was.
        path: PathBuf,
        /// What the system said.
        cause: io::Error,
    },
    /// The filesystem under test no longer takes a directory for a case.
    #[error("cannot start a case: {0}; check the filesystem under test")]
    Unusable(io::Error),
    /// A case cannot be killed.
    #[error("a case is stuck in the kernel, and cannot be killed; see the kernel's log")]
    Stuck,
    /// A library that a user's file names cannot be used.
    #[error(transparent)]
    Library(Diagnostic),
    /// The server gave up, and said why.
    #[error("{0}")]
    Server(String),
    /// The server has gone.
    #[error("the sandbox ended unexpectedly ({0}); see whether the kernel's log shows why")]
    Gone(io::Error),
    /// A program is too long.
    #[error("a program has {0} calls, and the sandbox runs at most {MOST_CALLS}; split it")]
    TooLong(usize),
}

/// A running sandbox. Dropping it kills its processes and removes its directory.
pub struct Sandbox {
    server: Child,
    channel: UnixStream,
    /// A case hangs if none of its calls returns for this long.
    patience: Duration,
    is_stuck: bool,
    admits_others: bool,
    // Fields are dropped in order, and removing the directory may need the rescue.
    scratch: Option<Scratch>,
    rescue: Option<Rescue>,
}

impl Sandbox {
    /// Starts the server, which waits for [`set_up`](Self::set_up). The dynamic linker loads `preload` first.
    /// A case hangs if none of its calls returns for as long as `patience`.
    ///
    /// The executable's `main` must begin with [`serve_if_asked`].
    pub fn launch(preload: Option<&Path>, patience: Duration) -> Result<Self, Error> {
        let (channel, theirs) = UnixStream::pair().map_err(Error::Launch)?;
        let server = isolation::spawn(theirs.into(), preload).map_err(Error::Launch)?;
        Ok(Self {
            server,
            channel,
            patience,
            is_stuck: false,
            admits_others: true,
            scratch: None,
            rescue: None,
        })
    }

    /// The server's process id, outside the sandbox.
    pub fn pid(&self) -> u32 {
        self.server.id()
    }

    /// Shuts the server in: in a new directory inside `directory`, or else on a tmpfs of its own.
    pub fn set_up(&mut self, directory: Option<&Path>, libraries: &[Library]) -> Result<(), Error> {
        if let Some(path) = directory {
            self.make_scratch(path).map_err(|cause| Error::Directory { path: path.into(), cause })?;
        }
        let keeps_holes = self.scratch.as_ref().is_none_or(Scratch::keeps_holes);
        let setup = Setup {
            largest_file: if keeps_holes { limits::LARGEST_SPARSE_FILE } else { limits::LARGEST_DENSE_FILE },
            root: self.scratch.as_ref().map(|scratch| scratch.root().into()),
            libraries: libraries.iter().map(|one| (one.path.clone().into(), one.functions.clone())).collect(),
        };
        protocol::send(&self.channel, &setup).map_err(Error::Gone)?;
        let answer: Result<(), SetupFailure> = protocol::receive(&self.channel).map_err(Error::Gone)?;
        answer.map_err(|SetupFailure { library, message }| {
            match library.and_then(|index| libraries[index].origin.clone()) {
                Some(origin) => Error::Library(origin.reworded(|_| message)),
                None => Error::Server(message),
            }
        })
    }

    fn make_scratch(&mut self, directory: &Path) -> io::Result<()> {
        self.rescue = Some(Rescue::watch(directory, self.pid(), limits::last_wait(self.patience))?);
        self.admits_others = self.scratch.insert(Scratch::inside(directory)?).admit_others()?;
        Ok(())
    }

    /// Whether a case can use the filesystem under test after it has changed its user.
    pub fn admits_others(&self) -> bool {
        self.admits_others
    }

    /// Starts on some programs. If it `stops_at_hang`, none runs after one that has hung.
    pub fn submit<'a>(
        &mut self,
        programs: impl IntoIterator<Item = &'a Executable>,
        stops_at_hang: bool,
    ) -> Result<(), Error> {
        let programs: Vec<_> = programs.into_iter().map(Cow::Borrowed).collect();
        if let Some(long) = programs.iter().find(|program| program.calls.len() > MOST_CALLS) {
            return Err(Error::TooLong(long.calls.len()));
        }
        protocol::send(&self.channel, &Batch { patience: self.patience, stops_at_hang, programs })
            .map_err(Error::Gone)
    }

    /// Waits a tenth of a second at most for the programs to end. Their processes are gone by then, and
    /// their directories stay until [`clean`](Self::clean).
    ///
    /// Fewer programs may have run than were submitted, but at least one has. The rest can be submitted again
    /// after cleaning.
    pub fn collect(&mut self) -> Result<Option<Vec<Execution>>, Error> {
        let timeout = Timespec { tv_sec: 0, tv_nsec: 100_000_000 };
        match poll(&mut [PollFd::new(&self.channel, PollFlags::IN)], Some(&timeout)) {
            Ok(0) | Err(Errno::INTR) => Ok(None),
            _ => {
                let answer: Result<Vec<Execution>, _> =
                    protocol::receive(&self.channel).map_err(Error::Gone)?;
                let executions =
                    answer.map_err(|errno| Error::Unusable(io::Error::from_raw_os_error(errno)))?;
                self.is_stuck = executions.iter().any(|one| one.exit == Exit::Stuck);
                Ok(Some(executions))
            }
        }
    }

    /// Lets go of the filesystem under test while `act` runs, so that it can be unmounted and mounted again. No case
    /// may be running.
    pub fn aside<T>(&mut self, act: impl FnOnce() -> T) -> Result<T, Error> {
        let Some(root) = self.scratch.as_ref().map(Scratch::root) else { return Ok(act()) };
        isolation::replace_root(self.pid(), None).map_err(Error::Launch)?;
        let result = act();
        isolation::replace_root(self.pid(), Some(root.as_os_str()))
            .map_err(|cause| Error::Lost { path: root, cause })?;
        Ok(result)
    }

    /// Empties the sandbox's root, and gives a file for each entry that stays. This process does the work, not the
    /// server, so that the removals do not appear in the trace.
    pub fn clean(&mut self) -> Result<Vec<Leftover>, Error> {
        let root = format!("/proc/{}/root/.", self.pid());
        removal::empty(root.as_ref()).map_err(|cause| Error::Unusable(cause.into()))
    }

    /// Gives the server a new, empty root, in place of one that cannot be emptied.
    pub fn renew_root(&mut self) -> Result<(), Error> {
        self.scratch.iter_mut().try_for_each(Scratch::renew_root).map_err(Error::Unusable)?;
        let root = self.scratch.as_ref().map(Scratch::root);
        isolation::replace_root(self.pid(), root.as_ref().map(|root| root.as_os_str()))
            .map_err(Error::Unusable)
    }

    /// Whether a case could not be killed. The sandbox can run no more then, and its files are best not touched.
    pub fn is_stuck(&self) -> bool {
        self.is_stuck
    }
}

impl Drop for Sandbox {
    fn drop(&mut self) {
        // Killing the first process of a pid namespace kills all the others, and it ends only after them.
        let (_, killed) = (self.server.kill(), Instant::now());
        while matches!(self.server.try_wait(), Ok(None)) {
            if self.is_stuck || killed.elapsed() > limits::last_wait(self.patience) {
                log::error!("a process of the sandbox is stuck in the kernel");
                // Removing its files would be stuck as well.
                return self.scratch.take().into_iter().for_each(Scratch::abandon);
            }
            std::thread::sleep(Duration::from_millis(1));
        }
    }
}
