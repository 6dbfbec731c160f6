//! Starts a trace.

use std::ffi::OsString;
use std::os::fd::OwnedFd;
use std::thread::{self, JoinHandle};
use std::time::Duration;

use monitor_common::wire::{Mark, Phase, reach};
use trace::Pid;

use crate::child::{Child, Gate};
use crate::decode::Decoder;
use crate::drain::{Drain, Subject};
use crate::environment::{now, sample_file_clock};
use crate::error::{Action, Error};
use crate::loader::Linked;
use crate::options::{Options, Selection, User};
use crate::probes::{Channel, Probes};
use crate::readers;
use crate::session::Session;
use crate::target::{Target, mark_descendants};

/// Probes that are loaded, and trace nothing yet.
pub struct Monitor {
    probes: Probes,
    channel: Channel,
    linked: Linked,
    options: Options,
}

/// A command that is held just before its `execve`, with its final ids, directory and descriptors.
/// If this is dropped, the command never runs.
pub struct Held {
    drain: Drain,
    gate: Gate,
    /// The kernel verifies the programs while the caller reads the system.
    programs: JoinHandle<Result<Vec<OwnedFd>, Error>>,
    pid: Pid,
    options: Options,
}

impl Monitor {
    /// Loads the probes, for a command that [`launch`](Self::launch) will start.
    pub fn load(options: &Options) -> Result<Self, Error> {
        let (probes, channel, linked) = Probes::load(options, reach::MARKED)?;
        Ok(Self { probes, channel, linked, options: options.clone() })
    }

    /// Starts a process for `command`, whose first word is looked up in `PATH`.
    pub fn launch(self, command: &[OsString], user: Option<User>) -> Result<Held, Error> {
        let Self { mut probes, channel, linked, options } = self;
        let (child, gate) = Child::hold(command, user)?;
        // Not before the fork, or the child might inherit a descriptor that it does not know to close.
        let programs = thread::Builder::new().spawn(|| linked.verify()).to("start a thread")?;
        probes.count_first_task()?;
        probes.mark(child.pidfd(), Mark::new(child.pid(), child.pid(), Phase::Held))?;
        let pid = Pid(child.pid());
        Ok(Held {
            drain: Drain {
                probes,
                channel,
                bounds: options.backlog_bounds(),
                has_payload: options.has_payload(),
                subject: Subject::Command(child),
                duration: None,
            },
            gate,
            programs,
            pid,
            options,
        })
    }

    /// Traces tasks that already run, and their later descendants, for at most `duration`.
    ///
    /// Every call that enters after this returns is recorded. One that is under way gives its operation
    /// when it returns, and is not announced before.
    pub fn attach(options: &Options, target: Target, duration: Option<Duration>) -> Result<Session, Error> {
        let opened = target.open()?;
        let (mut probes, channel, linked) = Probes::load(options, opened.reach())?;
        let programs = linked.verify()?;
        // If the reads and writes of the processes that carry kverdict's output were shown, each line would
        // cause another. `Relevant` leaves those calls out anyway, but other selections must mute them.
        let readers =
            if options.selection == Selection::Relevant { Vec::new() } else { readers::of_own_output() };
        let mut subject = opened.apply(&mut probes, &readers)?;
        sample_file_clock();
        let decoder = Decoder::new(options, now());
        probes.start(programs)?;
        if let (Target::Family(root), Subject::Processes(pidfds)) = (target, &mut subject) {
            pidfds.extend(mark_descendants(root, &mut probes)?);
        }
        Session::start(
            Drain {
                probes,
                channel,
                bounds: options.backlog_bounds(),
                has_payload: options.has_payload(),
                subject,
                duration,
            },
            decoder,
        )
    }
}

impl Held {
    /// The command's process.
    pub fn pid(&self) -> Pid {
        self.pid
    }

    /// Runs the command, and traces it and its descendants from its `execve` on.
    pub fn release(mut self) -> Result<Session, Error> {
        self.drain.probes.start(self.programs.join().expect("verifying does not panic")?)?;
        sample_file_clock();
        let session = Session::start(self.drain, Decoder::new(&self.options, now()))?;
        self.gate.open()?;
        Ok(session)
    }
}
