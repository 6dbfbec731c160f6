//! Producing the records of a live trace: the system's description, the calls as they happen, and the closing
//! scan.

use std::ffi::{OsStr, OsString};
use std::os::unix::ffi::OsStrExt;
use std::path::PathBuf;
use std::time::Duration;

use monitor_user::adoption::{Adoption, Proc};
use monitor_user::environment::{
    Traced, View, Viewer, closing_scan, descendants, opening_scan, prepare_holdings, read_child,
    read_credentials, read_initial, running_processes,
};
use monitor_user::{Monitor, Options, Payload, Session, Target as Tasks, User};
use trace::{Initial, Pid, Record};

use crate::{Error, Remount};

/// What is traced.
#[derive(Clone, Debug)]
pub enum Target {
    /// A command to start, with all its descendants.
    Command {
        /// The program and its arguments.
        words: Vec<OsString>,
        /// Whom it runs as, if not as kverdict does.
        user: Option<User>,
    },
    /// Tasks that already run, and those that they make.
    Running {
        /// Which ones.
        tasks: Tasks,
        /// For how long, if not until they end or a signal comes.
        duration: Option<Duration>,
    },
}

impl Target {
    /// The view in which paths are read. For a container's tasks, it is the one that those tasks have.
    pub(crate) fn view(&self) -> Result<View, Error> {
        Ok(match self {
            Self::Command { .. } | Self::Running { tasks: Tasks::All, .. } => View::own()?,
            Self::Running { tasks, .. } => View::shared_by(&processes(tasks))?,
        })
    }
}

fn processes(tasks: &Tasks) -> Vec<Pid> {
    match tasks {
        Tasks::Process(pid) => vec![*pid],
        Tasks::Family(pid) => [vec![*pid], descendants(*pid)].concat(),
        Tasks::Cgroup(path) => running_processes(Some(path)),
        Tasks::All => running_processes(None),
    }
}

/// Which files are read before and after the calls.
#[derive(Clone, Copy, Debug)]
pub(crate) enum Scan<'a> {
    /// None: the calls will not be judged.
    Nothing,
    /// These scopes, and the places where the command will probably work.
    /// The remount comes before the closing scan.
    Scopes(&'a [PathBuf], Option<&'a Remount>, &'a [trace::Offer]),
}

/// Takes the records of a live trace, from `Initial` to `End`.
pub trait Observer {
    /// The next record.
    fn record(&mut self, record: Record) -> Result<(), Error>;

    /// The bytes that the next operation read or wrote, in a run with a scope.
    fn payload(&mut self, _payload: Payload) {}

    /// The tasks belong to one user, who may not see every file. This is called before the first record.
    fn limit_to(&mut self, _viewer: &Viewer) {}

    /// The target has started. Until this is called, a failure must leave every output file as it was.
    fn started(&mut self) -> Result<(), Error>;

    /// There are no more records for now. This is called several times a second.
    fn pause(&mut self) -> Result<(), Error>;
}

/// Traces `target` to its end, and reads no files. An error stops the tracing and leaves the target running.
pub fn follow(target: &Target, options: &Options, observer: &mut impl Observer) -> Result<(), Error> {
    follow_in(&target.view()?, target, options, Scan::Nothing, observer)
}

pub(crate) fn follow_in(
    view: &View,
    target: &Target,
    options: &Options,
    scan: Scan<'_>,
    observer: &mut impl Observer,
) -> Result<(), Error> {
    let mut adoption = Adoption::new(Proc(view.clone()));
    let (initial, mut session) = start(view, target, options, scan, &mut adoption, observer)?;
    observer.started()?;
    let (mut ahead, mut end) = (Vec::new(), None);
    while let Some((batch, mut payloads)) = session.next_with_payloads()? {
        for record in batch {
            if matches!((&record, payloads.as_slice()), (Record::Operation(own), [next, ..]) if next.seq == own.seq)
            {
                payloads.next().into_iter().for_each(|payload| observer.payload(payload));
            }
            adoption.observe(&record, &mut ahead);
            if !ahead.is_empty() {
                ahead.drain(..).try_for_each(|state| observer.record(state))?;
            }
            match record {
                Record::End { .. } => end = Some(record),
                _ => observer.record(record)?,
            }
        }
        observer.pause()?;
    }
    // Tasks that still run go on changing the scopes.
    if !session.left_running() {
        close(view, &initial, scan, observer)?;
    }
    end.map_or(Ok(()), |end| observer.record(end))
}

/// Sends the closing scan. There is none if the remount fails, so the run is inconclusive at best.
fn close(view: &View, initial: &Initial, scan: Scan<'_>, observer: &mut impl Observer) -> Result<(), Error> {
    if let Scan::Scopes(_, Some(remount), _) = scan {
        let scopes: Vec<_> = initial.scopes.iter().map(|scope| OsStr::from_bytes(scope)).collect();
        if let Err(error) = remount.run(&scopes) {
            log::error!("{error}");
            return Ok(());
        }
        observer.record(Record::Remounted)?;
    }
    closing_scan(view, initial).try_for_each(|listing| observer.record(Record::Closing(listing.into())))
}

fn start(
    view: &View,
    target: &Target,
    options: &Options,
    scan: Scan<'_>,
    adoption: &mut Adoption,
    observer: &mut impl Observer,
) -> Result<(Initial, Session), Error> {
    match target {
        Target::Command { words, user } => {
            let held = Monitor::load(options)?.launch(words, *user)?;
            let task = read_child(view, held.pid())?;
            let viewer = Viewer::limited(&task.credentials);
            let traced = Traced { cwd: task.cwd.as_deref(), viewer: viewer.as_ref(), are_running: false };
            let initial = describe(view, words, options, scan, traced, observer)?;
            observer.record(Record::Task(task.into()))?;
            Ok((initial, held.release()?))
        }
        // The probes are attached first, so that they record every call that overlaps the reading of the
        // system.
        Target::Running { tasks, duration } => {
            // Only traced tasks may change a scope, so a process's existing children are traced too.
            let tasks = &match (tasks, scan) {
                (&Tasks::Process(pid), Scan::Scopes([_, ..], ..)) => Tasks::Family(pid),
                _ => tasks.clone(),
            };
            let session = Monitor::attach(options, tasks.clone(), *duration)?;
            let viewer = match tasks {
                Tasks::Process(pid) | Tasks::Family(pid) => {
                    read_credentials(*pid).as_ref().and_then(Viewer::limited)
                }
                Tasks::Cgroup(_) | Tasks::All => None,
            };
            let traced = Traced { cwd: None, viewer: viewer.as_ref(), are_running: true };
            let initial = describe(view, &[], options, scan, traced, observer)?;
            adoption.expect(processes(tasks).into_iter().filter(|&pid| pid != Pid(std::process::id())));
            log::warn!(
                "tracing; {}",
                if duration.is_some() { "wait, or press Ctrl-C" } else { "press Ctrl-C to stop" }
            );
            Ok((initial, session))
        }
    }
}

/// Sends the records that describe the system before the first call.
fn describe(
    view: &View,
    command: &[OsString],
    options: &Options,
    scan: Scan<'_>,
    traced: Traced<'_>,
    observer: &mut impl Observer,
) -> Result<Initial, Error> {
    let initial = match scan {
        Scan::Nothing => read_initial(view, command, &[])?,
        Scan::Scopes(scopes, _, features) => {
            let mut initial = Initial { features: features.into(), ..read_initial(view, command, scopes)? };
            prepare_holdings(view, &mut initial, options.scoped_calls(), traced.are_running);
            initial
        }
    };
    traced.viewer.inspect(|viewer| observer.limit_to(viewer));
    observer.record(Record::Initial(Box::new(initial.clone())))?;
    let mut count = 0;
    for listing in
        matches!(scan, Scan::Scopes(..)).then(|| opening_scan(view, &initial, traced)).into_iter().flatten()
    {
        observer.record(Record::Scanned(listing?.into()))?;
        count += 1;
    }
    log::debug!("{} mounts, {count} directories scanned", initial.mounts.len());
    Ok(initial)
}
