//! Lets several runners share one consumer.

use std::sync::{Mutex, MutexGuard, PoisonError};

use mediator::{ModelTraceConsumer, Notice, Step};
use pipeline::Consumer;

/// A handle that locks the shared consumer at its first use, and holds the lock until it is dropped. The
/// steps of a batch thus stay together, and a runner takes no lock while its programs are still running.
pub(crate) struct Turn<'a, C> {
    shared: &'a Mutex<C>,
    taken: Option<MutexGuard<'a, C>>,
}

impl<'a, C> Turn<'a, C> {
    pub fn at(shared: &'a Mutex<C>) -> Self {
        Self { shared, taken: None }
    }

    fn consumer(&mut self) -> &mut C {
        self.taken.get_or_insert_with(|| lock(self.shared))
    }
}

impl<C: Consumer> ModelTraceConsumer for Turn<'_, C> {
    fn consume(&mut self, step: &Step<'_>) {
        self.consumer().consume(step);
    }

    fn applied(&mut self, step: &Step<'_>) {
        self.consumer().applied(step);
    }

    fn lost(&mut self, count: u64) {
        self.consumer().lost(count);
    }

    fn notice(&mut self, notice: Notice<'_>) {
        self.consumer().notice(notice);
    }
}

impl<C: Consumer> Consumer for Turn<'_, C> {
    fn enter_part(&mut self, initial: &trace::Initial) {
        self.consumer().enter_part(initial);
    }

    fn enter_case(&mut self, case: Option<&trace::Case>) {
        self.consumer().enter_case(case);
    }

    fn incident(&mut self, violation: &mediator::Violation) {
        self.consumer().incident(violation);
    }

    fn take_ruling(&mut self) -> Option<pipeline::Ruling> {
        self.consumer().take_ruling()
    }

    fn take_alarm(&mut self) -> bool {
        self.consumer().take_alarm()
    }
}

/// Locks a mutex even if it is poisoned. The panic that poisoned it is passed on when its thread is joined.
pub(crate) fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
