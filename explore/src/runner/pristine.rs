//! Which files are still as `syz_program` or `syz_script` wrote them.
//!
//! The model must know what is in a file to judge its execution. A look cannot tell, since the file is
//! always too new, but the trace shows every way to change it.

use std::ops::Range;

use linux_raw_sys::general::{O_ACCMODE, O_CREAT, O_TRUNC};
use trace::{Answer, Arg, Bytes, Expected, InodeId, Operation, Question, Record, Return, Subject, Syscall};
use workload::executable::{Callee, Pseudo};
use workload::sandbox::{Execution, Progress};

use super::Case;

/// Files, each with the times between which it was unchanged, and its interpreter if it is a script.
pub(super) struct Pristine(Vec<(InodeId, Range<u64>, Option<Bytes>)>);

impl Pristine {
    /// `records` have one for each case.
    pub fn among(records: &[Record], cases: &[Case], executions: &[Execution]) -> Self {
        let mut files = Vec::new();
        let by_case = records.split(|record| matches!(record, Record::Case(_))).skip(1);
        for (index, (records, (case, execution))) in by_case.zip(cases.iter().zip(executions)).enumerate() {
            let calls = || case.executable.calls.iter().zip(&execution.calls);
            let mut written = calls()
                .filter(|(call, _)| matches!(call.callee, Callee::Pseudo(Pseudo::Program | Pseudo::Script)))
                .filter(|(_, attempt)| attempt.progress == Progress::Returned(0))
                .peekable();
            let is_unclear = || {
                calls().any(|(call, _)| call.is_async)
                    || records.iter().any(|one| matches!(one, Record::Lost { .. }))
            };
            if written.peek().is_none() || is_unclear() {
                continue;
            }
            let operations = |from: u64| {
                records.iter().filter_map(move |record| match record {
                    Record::Operation(operation) if operation.call.entered.0 >= from => Some(operation),
                    _ => None,
                })
            };
            let end = executions.get(index + 1).map_or(u64::MAX, |next| next.started);
            files.extend(written.filter_map(|(call, attempt)| {
                let inode = operations(attempt.before).find_map(|operation| operation.witness)?.inode;
                let change = operations(attempt.after).find(|operation| may_change(operation, inode));
                let interpreter =
                    call.interpreter().filter(|_| call.callee == Callee::Pseudo(Pseudo::Script));
                let times = attempt.after..change.map_or(end, |operation| operation.call.entered.0);
                Some((inode, times, interpreter.map(Bytes::copy_from_slice)))
            }));
        }
        Self(files)
    }

    pub fn answer(&self, question: &Question<'_>) -> Option<Answer> {
        // In a scope this is asked only after a change that the model could not place. The batch has run by now.
        let is_second_look =
            matches!(question.subject, Subject::EntryAgain | Subject::FileAgain | Subject::NamesAgain);
        if is_second_look && question.place.in_scope {
            return Some(Answer::Unsure);
        }
        if question.subject != Subject::Interpreter {
            return None;
        }
        let pristine = self.0.iter().find(|(inode, times, _)| {
            question.place.expected == Expected::Inode(*inode) && times.contains(&question.entered.0)
        });
        match pristine {
            Some((.., path)) => Some(Answer::Interpreter { script: path.is_some(), path: path.clone() }),
            // A look at a file this new is trusted only if the case happened to stall, so runs would not repeat.
            None => question.place.in_scope.then_some(Answer::Unsure),
        }
    }
}

/// Whether the file may have other contents afterwards, or another file its number.
fn may_change(operation: &Operation, inode: InodeId) -> bool {
    let call = &operation.call;
    let flags = match (call.syscall, &call.args[..]) {
        _ if !matches!(operation.ret, Return::Value(0..)) => return false,
        // These have no witness.
        (Syscall::TRUNCATE | Syscall::MKNOD | Syscall::MKNODAT, _) => return true,
        (Syscall::OPEN, [_, Arg::Int(flags), ..]) | (Syscall::OPENAT, [_, _, Arg::Int(flags), ..]) => *flags,
        (Syscall::CREAT | Syscall::OPENAT2, _) => O_CREAT.into(),
        _ => return false,
    };
    flags as u32 & (O_ACCMODE | O_CREAT | O_TRUNC) != 0
        && operation.witness.is_none_or(|witness| witness.inode == inode)
}
