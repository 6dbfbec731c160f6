//! Finds the records of each case, and among them the operation of each of its calls.
//!
//! The executor notes the time before and after each call, on the same clock as the probes. Records are
//! matched to calls by those times, so the executor needs to put no marks in the trace, nor to know which
//! calls are traced.

use std::collections::BTreeMap;

use trace::text::SyscallName;
use trace::{Arg, CallResult, CaseCall, Ending, Operation, Record, Return, Seq, Syscall};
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
    let mut operations: BTreeMap<_, _> = records
        .iter()
        .filter_map(|record| {
            if let Record::Operation(operation) = record {
                Some(((operation.call.entered.0, operation.seq), operation))
            } else {
                None
            }
        })
        .collect();
    let mut slots = BTreeMap::new();
    let describe_call = |(call, attempt): (&Instruction, &Attempt)| {
        let callee = &call.callee;
        let registers = call.arguments.map(|operand| operand.value(|slot| slots.get(&slot.0).copied()));
        if let (Some(slot), Progress::Returned(value)) = (call.result, attempt.progress) {
            slots.insert(slot.0, value as u64);
        }
        let syscall = match *callee {
            Callee::Syscall(number) => Some(Syscall(number)),
            Callee::Pseudo(pseudo) => pseudo.traced_as(),
            Callee::Function(_) => None,
        };
        let operation = syscall
            .and_then(|syscall| take(&mut operations, syscall, registers, attempt))
            .map(|found| found.seq);
        CaseCall { name: name_of(callee), operation, result: result_of(attempt.progress) }
    };
    trace::Case {
        name: case.name.clone(),
        directory: execution.directory.clone(),
        calls: case.executable.calls.iter().zip(&execution.calls).map(describe_call).collect(),
        ending: match execution.exit {
            Exit::Completed => Ending::Completed,
            Exit::Status(status) => Ending::Exited(status),
            Exit::Signal(signal) => Ending::Killed(signal),
            Exit::Hung | Exit::Stuck => Ending::Hung,
        },
    }
}

/// Finds and removes the operation that an attempt made. If several concurrent calls of the same kind fit its
/// times, the one with the same result and the most equal numbers among its arguments is taken.
fn take<'a>(
    operations: &mut BTreeMap<(u64, Seq), &'a Operation>,
    syscall: Syscall,
    registers: [u64; 6],
    attempt: &Attempt,
) -> Option<&'a Operation> {
    let returned = match attempt.progress {
        Progress::NotReached | Progress::Refused => return None,
        Progress::Unfinished => None,
        Progress::Returned(value) => Some(Return::Value(value)),
        Progress::Failed(errno) => Some(Return::Value(-i64::from(errno))),
    };
    let candidates = operations
        .range((attempt.before, Seq(0))..)
        .take_while(|((entered, _), _)| *entered <= attempt.after)
        .filter(|(_, operation)| operation.call.syscall == syscall);
    let unlike = |operation: &Operation| {
        let args = operation.call.args.iter().zip(registers);
        args.filter(|(arg, register)| matches!(arg, Arg::Int(value) if *value as u32 != *register as u32))
            .count()
    };
    let best =
        *candidates.min_by_key(|(_, operation)| (Some(operation.ret) != returned, unlike(operation)))?.0;
    operations.remove(&best)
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
