//! Judges calls as they happen, and stores them with the facts that judging them needed.

use std::mem;
use std::path::PathBuf;

use mediator::Mediator;
use monitor_user::environment::{LiveEnvironment, View, Viewer, watched_trees};
use monitor_user::{Options, Payload};
use trace::{Initial, Record};

use crate::bytes::WithBytes;
use crate::handover::Handover;
use crate::joining::Joining;
use crate::journal::{Journal, Noted};
use crate::live::{Scan, follow_in};
use crate::{Consumer, Error, Invariants, Observer, Remount, Run, Store, Target};

/// What to trace, and where to keep it.
pub struct LiveRun<'a> {
    /// The tasks.
    pub target: &'a Target,
    /// How the probes work.
    pub monitor: Options,
    /// The trees that only traced tasks change.
    pub scopes: &'a [PathBuf],
    /// What their filesystems are said to offer.
    pub features: &'a [trace::Offer],
    /// What runs between the last call and the closing scan, which then compares contents too.
    pub remount: Option<&'a Remount>,
    /// Where the trace goes, if anywhere.
    pub store: Option<Box<dyn Store>>,
    /// Whether the run ends if the store fails. Otherwise the error is logged, and the rest is only judged.
    pub needs_store: bool,
    /// Whether the machine's invariants are checked.
    pub invariants: Invariants,
}

/// Traces a target to its end, and passes its model trace to a consumer.
pub fn judge_live(live: LiveRun<'_>, consumer: &mut impl Consumer) -> Result<Run, Error> {
    let LiveRun { target, monitor, scopes, features, remount, store, needs_store, invariants } = live;
    let (journal, run) = (Journal::default(), Run::default());
    let view = &target.view()?;
    let monitor = Options { watched: watched_trees(view, scopes)?, ..monitor };
    let mut judge = Judge {
        view,
        viewer: None,
        idle: Some(consumer),
        mediator: None,
        journal,
        handover: None,
        has_waited: false,
        store,
        needs_store,
        invariants,
        run,
    };
    if matches!(target, Target::Running { .. }) && !scopes.is_empty() {
        follow_in(
            view,
            target,
            &monitor,
            Scan::Scopes(scopes, remount, features),
            &mut Joining::new(view, &mut judge),
        )?;
    } else {
        follow_in(view, target, &monitor, Scan::Scopes(scopes, remount, features), &mut judge)?;
    }
    Ok(judge.run)
}

struct Judge<'a, C> {
    view: &'a View,
    /// What the traced user may see, unless that is everything.
    viewer: Option<Viewer>,
    /// The consumer, while no mediator has it.
    idle: Option<&'a mut C>,
    mediator: Option<Mediator<&'a mut C, Noted<WithBytes<LiveEnvironment>>>>,
    journal: Journal,
    /// Present only if the store splits the trace into parts.
    handover: Option<Handover>,
    /// The part was already full at the previous pause.
    has_waited: bool,
    store: Option<Box<dyn Store>>,
    needs_store: bool,
    invariants: Invariants,
    run: Run,
}

impl<C: Consumer> Observer for Judge<'_, C> {
    #[inline]
    fn record(&mut self, mut record: Record) -> Result<(), Error> {
        self.run.note(&record);
        match record {
            Record::Initial(initial) => {
                let has_parts = self.store.as_ref().is_some_and(|store| store.has_parts());
                self.handover = has_parts.then(|| Handover::new((*initial).clone()));
                self.begin_part(*initial)
            }
            Record::End { .. } => self.end_part(record),
            _ => {
                let Some(handover) = &mut self.handover else { return self.push(record) };
                handover.follow(&mut record);
                let is_operation = matches!(record, Record::Operation(_));
                self.push(record)?;
                if is_operation && self.is_full() && self.is_quiet() { self.renew() } else { Ok(()) }
            }
        }
    }

    #[inline]
    fn payload(&mut self, payload: Payload) {
        if let Some(mediator) = &mut self.mediator {
            mediator.environment().inner.add(payload);
        }
    }

    fn limit_to(&mut self, viewer: &Viewer) {
        self.viewer = Some(viewer.clone());
    }

    fn started(&mut self) -> Result<(), Error> {
        self.mediator.iter_mut().try_for_each(|mediator| mediator.consumer().started())?;
        self.storing(|store, _| store.started().and_then(|()| store.opened()))
    }

    fn pause(&mut self) -> Result<(), Error> {
        let is_alarmed = self.mediator.as_mut().is_some_and(|mediator| mediator.consumer().take_alarm());
        self.storing(|store, _| {
            if is_alarmed {
                store.saw_violation();
            }
            store.pause()
        })?;
        // A part ends between calls if possible. A call may stay in flight for ever, so it waits only one
        // pause.
        let is_full = self.is_full();
        let has_waited = mem::replace(&mut self.has_waited, is_full);
        if is_full && (has_waited || self.is_quiet()) { self.renew() } else { Ok(()) }
    }
}

impl<C: Consumer> Judge<'_, C> {
    fn begin_part(&mut self, initial: Initial) -> Result<(), Error> {
        let looks = LiveEnvironment::new(self.view, &initial).limited_to(self.viewer.clone());
        let environment = self.journal.noting(WithBytes::new(looks, self.view.clone()));
        self.mediator =
            self.idle.take().map(|consumer| self.run.begin(&initial, consumer, environment, self.invariants));
        self.storing(|store, _| store.write(&Record::Initial(Box::new(initial))))
    }

    #[inline]
    fn push(&mut self, record: Record) -> Result<(), Error> {
        if let Some(mediator) = &mut self.mediator {
            mediator.environment().inner.looks.follow(&record);
            mediator.push(&record);
        }
        if self.store.is_some() {
            self.journal.hold(record);
        }
        self.storing(|store, journal| journal.release(store))
    }

    fn is_full(&self) -> bool {
        self.store.as_ref().is_some_and(|store| store.is_full())
    }

    fn is_quiet(&self) -> bool {
        !self.handover.as_ref().is_some_and(Handover::is_amid_calls)
    }

    /// Ends the part and starts a new one, if one can start here. The new part gets a new mediator, which
    /// knows only what that part's records say.
    fn renew(&mut self) -> Result<(), Error> {
        let (Some(handover), Some(mediator)) = (&mut self.handover, &mut self.mediator) else {
            return Ok(());
        };
        let Some((initial, opening)) = handover.next_part(self.view, mediator)? else { return Ok(()) };
        self.has_waited = false;
        self.end_part(Record::End { status: None })?;
        self.storing(|store, _| store.open_part())?;
        self.journal = Journal::default();
        self.begin_part(initial)?;
        opening.into_iter().try_for_each(|record| self.push(record))?;
        self.storing(|store, _| store.opened())
    }

    fn end_part(&mut self, end: Record) -> Result<(), Error> {
        self.idle = self.mediator.take().map(|mediator| self.run.end(mediator));
        let is_alarmed = self.idle.as_mut().is_some_and(|consumer| consumer.take_alarm());
        self.storing(|store, journal| {
            if is_alarmed {
                store.saw_violation();
            }
            journal.release_all(store)?;
            store.write(&end)?;
            store.close_part()
        })
    }

    #[inline]
    fn storing(
        &mut self,
        act: impl FnOnce(&mut dyn Store, &mut Journal) -> Result<(), Error>,
    ) -> Result<(), Error> {
        let Some(store) = &mut self.store else {
            self.journal.discard();
            return Ok(());
        };
        let Err(error) = act(store.as_mut(), &mut self.journal) else { return Ok(()) };
        if self.needs_store || error.is_closed_pipe() {
            return Err(error);
        }
        log::error!("{error}. What was stored so far can be read");
        (self.store, self.run.store_failed) = (None, true);
        Ok(())
    }
}
