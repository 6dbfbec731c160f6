//! Starts a trace.

use std::ffi::OsString;

use aya::maps::{MapData, RingBuf};
use monitor_common::wire::{Mark, Phase, reach};
use trace::Pid;

use crate::child::{Child, Gate};
use crate::decode::Decoder;
use crate::drain::{Drain, now};
use crate::error::Error;
use crate::options::{Options, Selection, User};
use crate::probes::Probes;
use crate::session::Session;

/// Probes that are loaded, and trace nothing yet.
pub struct Monitor {
    probes: Probes,
    ring: RingBuf<MapData>,
    selection: Selection,
}

/// A command that is held just before its `execve`, with its final ids, directory and descriptors.
/// If this is dropped, the command never runs.
pub struct Held {
    drain: Drain,
    gate: Gate,
    selection: Selection,
}

impl Monitor {
    /// Loads the probes, for a command that [`launch`](Self::launch) will start.
    pub fn load(options: &Options) -> Result<Self, Error> {
        let (probes, ring) = Probes::load(options, reach::MARKED)?;
        Ok(Self { probes, ring, selection: options.selection.clone() })
    }

    /// Starts a process for `command`, whose first word is looked up in `PATH`.
    pub fn launch(self, command: &[OsString], user: Option<User>) -> Result<Held, Error> {
        let Self { mut probes, ring, selection } = self;
        let (child, gate) = Child::hold(command, user)?;
        probes.count_first_task()?;
        probes.attach()?;
        probes.mark(child.pidfd(), Mark::new(child.pid(), child.pid(), Phase::Held))?;
        Ok(Held { drain: Drain { probes, ring, child }, gate, selection })
    }
}

impl Held {
    /// The command's process.
    pub fn pid(&self) -> Pid {
        Pid(self.drain.child.pid())
    }

    /// Runs the command, and traces it and its descendants from its `execve` on.
    pub fn release(self) -> Result<Session, Error> {
        let session = Session::start(self.drain, Decoder::new(&self.selection, now()))?;
        self.gate.open()?;
        Ok(session)
    }
}
