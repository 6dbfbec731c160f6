//! Finds the records of each case, and among them the operation of each of its calls.
//!
//! The executor notes the time before and after each call, on the same clock as the probes. Records are
//! matched to calls by those times and by their tasks, so the executor needs to put no marks in the trace, nor
//! to know which calls are traced.

use std::collections::BTreeMap;

use itertools::izip;
use trace::text::SyscallName;
use trace::{CallResult, CaseCall, Ending, Operation, Record, Return, Seq, Syscall, Tid, Time};
use workload::executable::{Callee, Instruction};
use workload::sandbox::{Attempt, Execution, Exit, Progress};

use super::RunnableCase;

/// Inserts a `Record::Case` before the records of each case in a batch. Returns the records, and the cases as
/// they ran.
pub(super) fn mark(
    cases: &[RunnableCase],
    executions: &[Execution],
    records: Vec<Record>,
) -> (Vec<Record>, Vec<trace::Case>) {
    let (mut marked, mut ran) = (Vec::with_capacity(records.len() + cases.len()), Vec::new());
    let mut records = records.into_iter();
    for (index, (case, execution)) in cases.iter().zip(executions).enumerate() {
        let next = executions.get(index + 1).map_or(u64::MAX, |next| next.started);
        let count = records.as_slice().iter().take_while(|record| began(record) < next).count();
        let described = describe(case, execution, &records.as_slice()[..count]);
        marked.push(Record::Case(Box::new(described.clone())));
        marked.extend(records.by_ref().take(count));
        ran.push(described);
    }
    (marked, ran)
}

fn began(record: &Record) -> u64 {
    match record {
        Record::Operation(Operation { call, .. }) | Record::InFlight(call) => call.entered.0,
        Record::Spawn(spawn) => spawn.entered.0,
        _ => 0,
    }
}

fn describe(case: &RunnableCase, execution: &Execution, records: &[Record]) -> trace::Case {
    let operations = operations_by_call(&execution.calls, records);
    let describe_call = |(call, attempt, operations): (&Instruction, &Attempt, Vec<&Operation>)| {
        let callee = &call.callee;
        let syscall = match *callee {
            Callee::Syscall(number) => Some(Syscall(number)),
            Callee::Pseudo(pseudo) => pseudo.traced_as(),
            Callee::Function(_) => None,
        };
        let operation = syscall.and_then(|syscall| made_by(attempt, syscall, &operations));
        CaseCall { name: name_of(callee), operation, result: result_of(attempt.progress) }
    };
    trace::Case {
        name: case.name.clone(),
        directory: execution.directory.clone(),
        calls: izip!(&case.executable.calls, &execution.calls, operations).map(describe_call).collect(),
        ending: match execution.exit {
            Exit::Completed => Ending::Completed,
            Exit::Status(status) => Ending::Exited(status),
            Exit::Signal(signal) => Ending::Killed(signal),
            Exit::Hung | Exit::Stuck => Ending::Hung,
        },
    }
}

/// For each call, the operations of the tasks that were started for it, and those that the case's first thread
/// made in its turn. Times alone would not tell concurrent calls apart.
fn operations_by_call<'a>(attempts: &[Attempt], records: &'a [Record]) -> Vec<Vec<&'a Operation>> {
    let mut operations = vec![Vec::new(); attempts.len()];
    let mut started_for = BTreeMap::<Tid, usize>::new();
    for record in records {
        let call_of = |tid: Tid, time: Time| {
            let in_turn = || attempts.partition_point(|attempt| attempt.launched <= time.0).checked_sub(1);
            started_for.get(&tid).copied().or_else(in_turn)
        };
        match record {
            Record::Spawn(spawn) => {
                started_for.extend(call_of(spawn.parent, spawn.entered).map(|call| (spawn.tid, call)));
            }
            Record::Operation(operation) => {
                if let Some(call) = call_of(operation.call.tid, operation.call.entered) {
                    operations[call].push(operation);
                }
            }
            _ => {}
        }
    }
    operations
}

/// The operation that an attempt made, among those of its call. The others are the executor's own, or those of a
/// program that it executed.
fn made_by(attempt: &Attempt, syscall: Syscall, operations: &[&Operation]) -> Option<Seq> {
    let returned = match attempt.progress {
        Progress::NotReached | Progress::Refused => return None,
        Progress::Unfinished => None,
        Progress::Returned(value) => Some(Return::Value(value)),
        Progress::Failed(errno) => Some(Return::Value(-i64::from(errno))),
    };
    let candidates = operations.iter().filter(|Operation { call, .. }| {
        call.syscall == syscall && (attempt.before..=attempt.after).contains(&call.entered.0)
    });
    Some(candidates.min_by_key(|operation| (Some(operation.ret) != returned, operation.call.entered))?.seq)
}

fn name_of(callee: &Callee) -> String {
    match callee {
        Callee::Syscall(number) => SyscallName(Syscall(*number)).text().into(),
        Callee::Pseudo(pseudo) => pseudo.name().into(),
        Callee::Function(name) => name.clone(),
    }
}

fn result_of(progress: Progress) -> CallResult {
    match progress {
        Progress::NotReached => CallResult::NotReached,
        Progress::Unfinished => CallResult::Unfinished,
        Progress::Refused => CallResult::Refused,
        Progress::Returned(value) => CallResult::Returned(value),
        Progress::Failed(errno) => CallResult::Failed(errno),
    }
}

#[cfg(test)]
mod tests {
    use trace::Reader;

    use super::*;

    /// Two threads make the same call. The first is held up until the second is done.
    #[test]
    fn a_thread_that_is_held_up_does_not_take_the_operation_of_one_that_overtakes_it() {
        let lines = r#"
            {"spawn":{"entered":11,"time":12,"parent":1,"pid":1,"tid":2,"flags":4001536}}
            {"spawn":{"entered":21,"time":22,"parent":1,"pid":1,"tid":3,"flags":4001536}}
            {"seq":0,"pid":1,"tid":3,"op":"fsync","args":{"fd":3},"ret":0,"entered":26,"exited":27}
            {"seq":1,"pid":1,"tid":1,"op":"fsync","args":{"fd":3},"ret":0,"entered":36,"exited":37}
            {"seq":2,"pid":1,"tid":2,"op":"fsync","args":{"fd":3},"ret":0,"entered":46,"exited":47}
        "#;
        let records: Vec<_> = Reader::new(lines.trim().as_bytes()).unwrap().map(Result::unwrap).collect();
        let attempts = [(10, 15, 50), (20, 25, 28), (30, 35, 38)].map(|(launched, before, after)| Attempt {
            progress: Progress::Returned(0),
            launched,
            before,
            after,
        });
        let operations = operations_by_call(&attempts, &records);
        let made = [0, 1, 2].map(|call| made_by(&attempts[call], Syscall::FSYNC, &operations[call]));
        assert_eq!(made, [2, 0, 1].map(|seq| Some(Seq(seq))));
    }
}
