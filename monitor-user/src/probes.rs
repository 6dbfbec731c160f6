//! The loaded probes: attaching them, and the maps through which they are told what to trace.

use std::os::fd::{AsFd, AsRawFd, BorrowedFd, OwnedFd};
use std::{fs, io, iter};

use aya::maps::{Array, CgroupArray, HashMap, Map, MapData, MapError, RingBuf, SkStorage};
use aya_log::EbpfLogger;
use monitor_common::wire::{Mark, Tally};
use zerocopy::transmute;

use crate::bpf;
use crate::error::{Action, Error};
use crate::loader::{self, Linked, PROGRAMS};
use crate::options::Options;
use crate::rings::MappedRings;
use crate::shape::Plans;

/// The loaded probes. They are attached through descriptors alone, so they end with this process.
pub(crate) struct Probes {
    /// In the order of [`PROGRAMS`].
    programs: Vec<OwnedFd>,
    attachments: Vec<OwnedFd>,
    /// The marks of tasks, in BPF task storage. aya has no type for that, but socket storage has the same
    /// interface, with a pidfd as the key in place of a socket.
    marks: SkStorage<MapData, [u8; size_of::<Mark>()]>,
    /// The values by which calls are chosen. It must stay open until the programs are loaded.
    _listed: HashMap<MapData, u64, u16>,
    cgroup: CgroupArray<MapData>,
    tally: Array<MapData, [u8; size_of::<Tally>()]>,
    switch: Array<MapData, u32>,
    /// There is one only if its messages would be shown.
    logger: Option<EbpfLogger<&'static dyn log::Log>>,
}

/// What the probes send through.
pub(crate) struct Channel {
    pub rings: MappedRings,
    /// It becomes readable when much is waiting in the rings.
    pub bell: RingBuf<MapData>,
}

impl Probes {
    /// Makes all that the probes need, and gives their programs to be verified. `reach` is one of [`monitor_common::wire::reach`].
    pub(crate) fn load(options: &Options, reach: u32) -> Result<(Self, Channel, Linked), Error> {
        let (settings, plans) = (loader::settings(options, reach)?, Plans::new(options));
        let mut linked = loader::link(settings, &plans.plans[..])?;
        let rings = MappedRings::new(linked.maps["RINGS"].fd().as_fd(), settings.rings);
        let mut take = |name| linked.maps.remove(name).expect("the object defines this map");
        let mut listed: HashMap<_, u64, u16> =
            Map::HashMap(take("LISTED")).try_into().expect("it maps keys to plans");
        for (key, plan) in plans.listed {
            listed.insert(key, plan, 0).map_err(|error| refusal("the filter", &error))?;
        }
        let channel = Channel {
            rings: rings.map_err(|error| refusal("the rings", &error))?,
            bell: Map::RingBuf(take("BELL")).try_into().map_err(|error| refusal("the rings", &error))?,
        };
        let probes = Self {
            logger: None,
            programs: Vec::new(),
            _listed: listed,
            attachments: Vec::new(),
            marks: Map::SkStorage(take("MARKS")).try_into().expect("the object and the loader share `Mark`"),
            cgroup: Map::CgroupArray(take("CGROUP")).try_into().expect("it is an array of cgroups"),
            tally: Map::Array(take(".data.tally"))
                .try_into()
                .expect("the object and the loader share `Tally`"),
            switch: Map::Array(take(".data.switch")).try_into().expect("the switch is one word"),
        };
        Ok((probes, channel, linked))
    }

    /// Attaches the verified programs, and then turns them on.
    pub(crate) fn start(&mut self, programs: Vec<OwnedFd>) -> Result<(), Error> {
        self.programs = programs;
        if log::log_enabled!(log::Level::Debug) {
            // Finding the log by a program's id takes CAP_SYS_ADMIN, which tracing does not.
            let logger = EbpfLogger::init_from_id(fdinfo(&self.programs[0], "prog_id:")? as u32);
            self.logger = logger.inspect_err(|error| log::debug!("the probes' log: {error}")).ok();
        }
        for ((name, _), program) in PROGRAMS.into_iter().zip(&self.programs) {
            self.attachments.push(bpf::attach(program.as_fd()).map_err(|error| refusal(name, &error))?);
        }
        self.switch.set(0, 1, 0).map_err(|error| refusal("the switch", &error))
    }

    /// Turns the probes off and detaches them. One that is running still finishes.
    ///
    /// Returns [how often the kernel skipped one](times_skipped).
    pub(crate) fn stop(&mut self) -> Result<u64, Error> {
        self.switch.set(0, 0, 0).map_err(|error| refusal("the switch", &error))?;
        let skipped = self.programs.iter().map(times_skipped).sum();
        self.attachments.clear();
        skipped
    }

    /// Names the cgroup for [`reach::CGROUP`](monitor_common::wire::reach::CGROUP).
    pub(crate) fn set_cgroup(&mut self, directory: BorrowedFd<'_>) -> Result<(), Error> {
        self.cgroup.set(0, directory, 0).map_err(|error| refusal("the cgroup", &error))
    }

    /// Marks the main thread of a process. Returns false if the process has ended or already has a mark.
    pub(crate) fn mark(&mut self, pidfd: BorrowedFd<'_>, mark: Mark) -> Result<bool, Error> {
        const BPF_NOEXIST: u64 = 1;
        let bytes: [u8; size_of::<Mark>()] = transmute!(mark);
        match self.marks.insert(&pidfd, bytes, BPF_NOEXIST) {
            Err(MapError::SyscallError(error))
                if matches!(
                    error.io_error.kind(),
                    io::ErrorKind::NotFound | io::ErrorKind::AlreadyExists
                ) =>
            {
                Ok(false)
            }
            marked => marked.map(|()| true).map_err(|error| refusal("a task's mark", &error)),
        }
    }

    /// Counts the one task that the loader marks for tracing. No task may be traced yet.
    pub(crate) fn count_first_task(&mut self) -> Result<(), Error> {
        let bytes: [u8; size_of::<Tally>()] = transmute!(Tally { tasks: 1, ..Tally::default() });
        self.tally.set(0, bytes, 0).map_err(|error| refusal("the counters", &error))
    }

    pub(crate) fn tally(&self) -> Result<Tally, Error> {
        self.tally.get(&0, 0).map(|bytes| transmute!(bytes)).map_err(|error| refusal("the counters", &error))
    }

    /// Passes the probes' own messages to the `log` crate.
    pub(crate) fn flush_log(&mut self) {
        self.logger.iter_mut().for_each(EbpfLogger::flush);
    }
}

/// How often the kernel skipped a probe because it was already running on the same processor
/// (`__bpf_trace_run`). The kernel does not say which tasks were affected.
pub(crate) fn times_skipped(program: impl AsFd) -> Result<u64, Error> {
    fdinfo(program, "recursion_misses:")
}

/// A number that the kernel shows about a program, or 0.
fn fdinfo(program: impl AsFd, label: &str) -> Result<u64, Error> {
    let path = format!("/proc/self/fdinfo/{}", program.as_fd().as_raw_fd());
    let info = fs::read_to_string(path).to("read a probe's counters")?;
    Ok(info.lines().find_map(|line| line.strip_prefix(label)?.trim().parse().ok()).unwrap_or(0))
}

/// Turns an error of the loader into a short one. The verifier's log can run to megabytes, so it is shown
/// only with `-v`.
pub(crate) fn refusal(what: &'static str, error: &(dyn std::error::Error + 'static)) -> Error {
    log::debug!("{what}: {error}");
    let cause = iter::successors(Some(error), |&error| error.source()).last().unwrap_or(error);
    match cause.downcast_ref::<io::Error>().and_then(io::Error::raw_os_error) {
        Some(libc::EPERM) => Error::NoPrivilege,
        Some(libc::ENOSYS) => Error::KernelTooOld("bpf"),
        _ => Error::Refused { what, reason: cause.to_string().lines().next().unwrap_or_default().into() },
    }
}
