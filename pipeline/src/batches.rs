//! Judging the sandbox's server, a child process that runs cases in batches. Each batch becomes one part of
//! the trace.

use mediator::Violation;
use monitor_user::environment::{
    LiveEnvironment, Traced, View, closing_scan, now, opening_scan, prepare_holdings, read_child,
    read_initial, sample_file_clock,
};
use monitor_user::{Monitor, Options, Payload, Session, Target, Watched};
use trace::{Answer, Case, Environment, Incident, Initial, Offer, Pid, Question, Record, Seq, Subject, Tid};

use crate::bytes::WithBytes;
use crate::cases::{Cases, tell_of};
use crate::journal::Journal;
use crate::{Consumer, Error, Invariants, Run, Store};

/// The probes on the server, whose whole root directory is a scope. The server and its descendants make calls
/// only during batches, and nothing else changes that root during one.
pub struct Batches {
    server: Pid,
    session: Session,
    monitor: Options,
    /// What the filesystem under test offers.
    features: Vec<Offer>,
    /// What the calls of the last batch read and wrote.
    payloads: Vec<Payload>,
    /// The description of the system. It is read before the first batch and after a remount, since else only its clocks
    /// change.
    system: Option<(View, Initial)>,
    has_started: bool,
    store: Option<Box<dyn Store>>,
    /// The last part in the store has no `End` record yet. That record is written when the next batch or the
    /// end of the run comes, so that a run which stops early, for any reason, leaves a trace that is cut.
    is_part_open: bool,
    invariants: Invariants,
    run: Run,
}

/// The state of the system and the server before a batch.
pub struct Opening {
    view: View,
    initial: Initial,
    records: Vec<Record>,
}

/// What [`Batches::pause`] has taken away.
pub struct Paused {
    store: Option<Box<dyn Store>>,
    run: Run,
    is_part_open: bool,
}

/// What is done between a batch's last call and its end.
pub enum Closing<F> {
    /// The closing scan.
    Scan,
    /// This is called, while nothing here holds the server's root, and then comes the scan.
    Remount(F),
    /// Nothing, since a case is stuck and may hold locks that a scan would wait for.
    Nothing,
}

impl Batches {
    /// Loads the probes, which record reads and writes if `contents` is set. From now on SIGINT, SIGTERM and SIGHUP only [stop](Self::has_stopped) the tracing.
    pub fn attach(
        server: Pid,
        contents: bool,
        store: Option<Box<dyn Store>>,
        invariants: Invariants,
    ) -> Result<Self, Error> {
        let monitor = Options { watched: Watched::Everything, contents, ..Options::default() };
        let session = Monitor::attach(&monitor, Target::Process(server), None)?;
        Ok(Self {
            server,
            session,
            monitor,
            features: Vec::new(),
            payloads: Vec::new(),
            system: None,
            has_started: false,
            store,
            is_part_open: false,
            invariants,
            run: Run::default(),
        })
    }

    /// Whether a signal or the server's end has stopped the tracing.
    pub fn has_stopped(&self) -> bool {
        self.session.has_stopped()
    }

    /// Traces another server from now on.
    pub fn follow(&mut self, server: Pid) -> Result<(), Error> {
        self.session = Monitor::attach(&self.monitor, Target::Process(server), None)?;
        (self.server, self.system) = (server, None);
        Ok(())
    }

    /// The server has been given another root.
    pub fn forget_system(&mut self) {
        self.system = None;
    }

    /// Has later batches judged by what the filesystem under test offers.
    pub fn set_features(&mut self, features: Vec<Offer>) {
        self.features = features;
    }

    /// What the filesystem under test offers.
    pub fn features(&self) -> &[Offer] {
        &self.features
    }

    /// Adds the summary of batches that ran elsewhere.
    pub fn absorb(&mut self, other: Run) {
        if other.cases > 0 {
            self.run = std::mem::take(&mut self.run).joined(other);
        }
    }

    /// Takes the store and the summary away, so that the next batches are in neither.
    pub fn pause(&mut self) -> Paused {
        Paused {
            store: self.store.take(),
            run: std::mem::take(&mut self.run),
            is_part_open: self.is_part_open,
        }
    }

    /// Puts them back.
    pub fn resume(&mut self, paused: Paused) {
        Paused { store: self.store, run: self.run, is_part_open: self.is_part_open } = paused;
    }

    /// Adds an incident to the last batch, and gives the violation that it is.
    pub fn report(
        &mut self,
        incident: Incident,
        case: &Case,
        consumer: &mut impl Consumer,
    ) -> Result<Violation, Error> {
        let violation = tell_of(&incident, Some(case), consumer);
        let record = Record::Incident(Box::new(incident));
        self.run.note(&record);
        self.store.iter_mut().try_for_each(|store| store.write(&record))?;
        Ok(violation)
    }

    /// Reads the system and the idle server.
    pub fn open(&mut self) -> Result<Opening, Error> {
        let (view, mut initial) = match &self.system {
            Some(system) => system.clone(),
            None => {
                // Discard the calls with which the server set itself up. They belong to no batch.
                self.session.catch_up()?;
                let view = View::shared_by(&[self.server])?;
                let mut initial = read_initial(&view, &[], &["/".into()])?;
                prepare_holdings(&view, &mut initial, self.monitor.scoped_calls(), false);
                self.system.insert((view, initial)).clone()
            }
        };
        if let Some(store) = self.store.as_mut().filter(|_| !self.has_started) {
            store.started()?;
            self.has_started = true;
        }
        initial.features.clone_from(&self.features);
        sample_file_clock();
        let elapsed = now().0 - initial.time.0;
        (initial.time.0, initial.wall_clock) = (initial.time.0 + elapsed, initial.wall_clock + elapsed);
        let listings =
            opening_scan(&view, &initial, Traced::default()).map(|one| Ok(Record::Scanned(one?.into())));
        let mut records = listings.collect::<Result<Vec<_>, Error>>()?;
        records.push(Record::Task(read_child(&view, self.server)?.into()));
        Ok(Opening { view, initial, records })
    }

    /// What was recorded of a batch that has ended, or `None` if the tracing has stopped.
    pub fn records(&mut self) -> Result<Option<Vec<Record>>, Error> {
        let Some((records, payloads)) = self.session.catch_up()? else { return Ok(None) };
        self.payloads = payloads;
        Ok(Some(records))
    }

    /// Judges and stores a batch. `known` is asked each question first, and a look is made only if it has no answer.
    pub fn judge<E: From<Error>>(
        &mut self,
        opening: Opening,
        records: Vec<Record>,
        known: impl Fn(&Question<'_>) -> Option<Answer>,
        closing: Closing<impl FnOnce() -> Result<(), E>>,
        consumer: &mut impl Consumer,
    ) -> Result<(), E> {
        let Opening { mut view, initial, records: before } = opening;
        let (server, mut journal, mut cases) = (Tid(self.server.0), Journal::default(), Cases::default());
        let looks = Some(LiveEnvironment::new(&view, &initial));
        let mut looks = WithBytes::new(Afterwards { looks, server, known }, view.clone());
        self.payloads.drain(..).for_each(|payload| looks.add(payload));
        let mut mediator = self.run.begin(&initial, consumer, journal.noting(looks), self.invariants);
        self.end_part()?;
        self.store.iter_mut().try_for_each(|store| store.write(&Record::Initial(initial.clone().into())))?;
        let mut push = |mediator: &mut _, record: Record| {
            cases.push(&mut self.run, mediator, &record);
            let Some(store) = self.store.as_mut().filter(|_| !matches!(record, Record::End { .. })) else {
                return Ok(());
            };
            journal.hold(record);
            journal.release(store.as_mut())
        };
        // The server lives on, but makes no more calls in this part.
        let exit = Record::Exit { tid: server, time: now(), dumped_core: false };
        before.into_iter().chain(records).chain([exit]).try_for_each(|record| push(&mut mediator, record))?;
        let is_scanned = !matches!(closing, Closing::Nothing);
        if let Closing::Remount(remount) = closing {
            push(&mut mediator, Record::Remounted)?;
            let environment = &mut mediator.environment().inner;
            (environment.view, environment.looks.looks, self.system) = (None, None, None);
            drop(view);
            remount()?;
            view = View::shared_by(&[self.server]).map_err(Error::from)?;
            mediator.environment().inner.view = Some(view.clone());
        }
        let listings = is_scanned.then(|| closing_scan(&view, &initial));
        listings
            .into_iter()
            .flatten()
            .map(|listing| Record::Closing(listing.into()))
            .chain([Record::End { status: None }])
            .try_for_each(|record| push(&mut mediator, record))?;
        self.run.end(mediator);
        let Some(store) = &mut self.store else { return Ok(()) };
        journal.release_all(store.as_mut())?;
        self.is_part_open = true;
        Ok(store.close_part()?)
    }

    fn end_part(&mut self) -> Result<(), Error> {
        match &mut self.store {
            Some(store) if std::mem::take(&mut self.is_part_open) => {
                store.write(&Record::End { status: None })
            }
            _ => Ok(()),
        }
    }

    /// Detaches the probes. If the run `was_interrupted` or `stopped_by` something else, the stored trace gets no `End`
    /// record, to show that cases are missing.
    pub fn finish(mut self, was_interrupted: bool, stopped_by: Option<String>) -> Result<Run, Error> {
        if !was_interrupted && stopped_by.is_none() {
            self.end_part()?;
        }
        if self.has_started {
            self.store.iter_mut().try_for_each(|store| store.close_part())?;
        }
        Ok(Run { was_interrupted, stopped_by, ..self.run })
    }
}

/// The environment after a batch, when all its tasks but the server have ended.
struct Afterwards<F> {
    /// There are none after a remount.
    looks: Option<LiveEnvironment>,
    server: Tid,
    known: F,
}

impl<F: Fn(&Question<'_>) -> Option<Answer>> Environment for Afterwards<F> {
    fn ask(&mut self, question: &Question<'_>) -> Option<Answer> {
        match question.subject {
            // Cases inherit the server's security label, and a task that is gone has none to read.
            Subject::Confinement => self.looks.as_mut()?.ask(&Question { tid: self.server, ..*question }),
            _ => (self.known)(question).or_else(|| self.looks.as_mut()?.ask(question)),
        }
    }

    fn retire(&mut self, seq: Seq) {
        self.looks.iter_mut().for_each(|looks| looks.retire(seq));
    }
}
