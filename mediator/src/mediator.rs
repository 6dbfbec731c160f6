//! The [`Mediator`], which takes the records of a trace one at a time and drives the ordering and the
//! translation.

mod export;

pub use export::Bequest;

use model::events::HoldingsChange;
use model::{BrokenInvariant, Machine};
use trace::{Environment, Initial, Record, Seq};

use crate::order::{Queue, Rivals, Survey};
use crate::settle::{Settler, Usage};
use crate::{ModelTraceConsumer, TraceTranslator};

/// Unreachable state is dropped each time the state has grown to twice its size after the last collection,
/// plus this much.
const COLLECTION_SLACK: usize = 8192;

/// Orders the records of a trace, translates them, and passes the model trace to a consumer.
pub struct Mediator<C, E> {
    settler: Settler<C, E>,
    queue: Queue,
    survey: Survey<Usage>,
    /// The sequence number that follows that of the last operation pushed.
    next: Seq,
    collect_at: usize,
}

impl<C: ModelTraceConsumer, E: Environment> Mediator<C, E> {
    /// Starts on a trace with this first record.
    pub fn new(consumer: C, environment: E, initial: &Initial) -> Self {
        let translator = TraceTranslator::new(consumer, environment, initial, Machine::default());
        Self {
            settler: Settler::new(translator),
            queue: Queue::default(),
            survey: Survey::default(),
            next: Seq(1),
            collect_at: COLLECTION_SLACK,
        }
    }

    /// Turns on a check of the machine's invariants after each call. The check takes time in proportion to
    /// the size of the state.
    pub fn check_invariants(&mut self) {
        self.settler.translator.emitter.checks_invariants = true;
    }

    /// The first invariant that did not hold, and after which call.
    pub fn broken_invariant(&self) -> Option<(Seq, BrokenInvariant)> {
        self.settler.translator.emitter.broken
    }

    /// The consumer.
    pub fn consumer(&mut self) -> &mut C {
        &mut self.settler.translator.emitter.consumer
    }

    /// The environment.
    pub fn environment(&mut self) -> &mut E {
        &mut self.settler.translator.environment
    }

    /// Takes the next record. An operation is translated once the calls that overlap it have ended, and the
    /// environment is then told that it may drop the operation's facts. Records of facts are ignored here,
    /// since the environment keeps them.
    #[inline]
    pub fn push(&mut self, record: &Record) {
        match record {
            Record::Operation(operation) => {
                self.next = Seq(operation.seq.0.saturating_add(1));
                self.settler.translator.activities.land(operation);
                if !(self.queue.lets_pass(operation)
                    && self.settler.settle(operation, Rivals::default(), |_| None))
                {
                    self.queue.push_operation(Box::new(operation.clone()));
                    self.queue.advance(&mut self.settler, &mut self.survey, false);
                }
            }
            Record::InFlight(call) => {
                self.settler.translator.activities.announce(call);
                return self.queue.announce(call);
            }
            Record::Clock(reading) => {
                if self.settler.translator.clock.is_stepped_by(reading) {
                    self.flush();
                    self.settler.translator.change_holdings(HoldingsChange::ForgetTimes);
                }
                return self.settler.translator.clock.note(*reading);
            }
            Record::Spawn(spawn) => {
                self.queue.push_spawn(*spawn);
                self.queue.advance(&mut self.settler, &mut self.survey, false);
            }
            Record::Exit { tid, time, dumped_core } => {
                self.settler.translator.activities.end_task(*tid);
                self.queue.push_exit(*tid, *time, *dumped_core);
                self.queue.advance(&mut self.settler, &mut self.survey, false);
            }
            Record::Initial(_) | Record::Fact(_) => return,
            Record::Scanned(listing) => self.settler.translator.scanned(listing),
            Record::Carried(directory) => self.import(directory),
            Record::Task(task) => {
                self.flush();
                self.settler.translator.task(task);
            }
            Record::Lost { count } => {
                self.queue.suspect_loss();
                self.settler.translator.activities.suspect_loss();
                self.flush();
                self.settler.lose(*count);
            }
            Record::Remounted => {
                self.flush();
                self.settler.translator.note_remount(self.next);
            }
            Record::Closing(listing) => {
                self.flush();
                self.settler.close(listing);
            }
            Record::Case(_) => {
                self.flush();
                // Each case has a new root directory that it cannot leave, so its files inherit nothing from
                // earlier cases.
                self.settler.translator.ledger.regions.end_heirs(self.next.0.saturating_sub(1));
                // No untraced process can enter the sandbox.
                if self.settler.translator.activities.is_on {
                    self.settler.translator.change_holdings(HoldingsChange::UnseenReads(i128::MIN));
                }
            }
            Record::Incident(_) | Record::End { .. } => self.flush(),
        }
        self.tidy();
    }

    /// Translates everything that has been pushed, without waiting for the calls in flight.
    pub fn flush(&mut self) {
        self.queue.give_up();
        self.queue.advance(&mut self.settler, &mut self.survey, true);
        self.tidy();
    }

    /// Translates what is left, and gives back the consumer and the environment.
    pub fn finish(mut self) -> (C, E) {
        self.flush();
        self.settler.translator.into_parts()
    }

    /// Lets the environment drop the facts of settled calls, and collects unreachable state when that is due.
    #[inline]
    fn tidy(&mut self) {
        let translator = &mut self.settler.translator;
        let oldest = self.queue.oldest().unwrap_or(self.next);
        translator.environment.retire(oldest);
        if translator.activities.is_on {
            translator.activities.retire(oldest);
            if translator.machine().has_too_many_pieces() {
                translator.change_holdings(HoldingsChange::ForgetOldBytes);
            }
            if let Some(store) = translator.environment.byte_store().filter(|store| store.is_crowded()) {
                let live = translator.emitter.machine.calls_with_live_bytes();
                store.release(&live.into_iter().map(Seq).collect::<Vec<_>>());
            }
        }
        if translator.machine().size() + translator.entities.names.len() > self.collect_at {
            translator.entities.collect(&mut translator.emitter.machine, translator.ledger.names());
            translator.ledger.retain(&translator.emitter.machine);
            translator.route.clear();
            self.queue.forget_forecasts();
            self.collect_at =
                2 * (translator.machine().size() + translator.entities.names.len()) + COLLECTION_SLACK;
        }
    }
}
