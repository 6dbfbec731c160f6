//! Judges a saved trace by the facts in it.

use trace::{Fact, Facts, Record, Seq};

use crate::cases::Cases;
use crate::{Consumer, Error, Invariants, Run, SavedTrace};

/// Passes the model trace of a saved trace to a consumer. A file may hold several, one after the other.
pub fn judge_saved(
    mut trace: SavedTrace,
    consumer: &mut impl Consumer,
    invariants: Invariants,
) -> Result<Run, Error> {
    let (mut run, mut next) = (Run::default(), trace.read()?.cloned());
    while let Some(first) = next.take() {
        let Record::Initial(initial) = first else { return Err(Error::NoInitial(trace.path().into())) };
        consumer.started()?;
        let mut mediator = run.begin(&initial, &mut *consumer, Facts::default(), invariants);
        let (mut cases, mut last) = (Cases::default(), None);
        while let Some(record) = trace.read()? {
            match record {
                Record::Fact(fact) => mediator.environment().learn(Fact::clone(fact)),
                Record::Initial(_) => {
                    next = Some(record.clone());
                    break;
                }
                _ if mediator.consumer().has_given_up() => return Ok(run),
                _ => {
                    if let Some(loss) = loss_before(record, &mut last) {
                        cases.push(&mut run, &mut mediator, &loss);
                    }
                    cases.push(&mut run, &mut mediator, record);
                }
            }
        }
        run.end(mediator);
    }
    Ok(Run { is_cut: trace.is_cut(), ..run })
}

/// A `Lost` record for the operations missing between the `last` one and this record, as when someone has
/// edited the trace. A trace need not start at 1.
#[inline]
fn loss_before(record: &Record, last: &mut Option<Seq>) -> Option<Record> {
    let Record::Operation(operation) = record else { return None };
    let step = operation.seq.0.checked_sub(last.replace(operation.seq)?.0)?;
    (step > 1).then(|| Record::Lost { count: step - 1 })
}
