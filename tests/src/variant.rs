//! The verdict on each call of a recording, as it is or with other results and other answers to looks.

use std::fs::File;

use mediator::{Mediator, ModelTraceConsumer, Step};
use model::{Errno, Verdict};
use serde_json::{Value, json};
use trace::{Facts, Reader, Record, Syscall};

use crate::Recording;

/// A recording with changes. Each is to the last call of a syscall.
pub struct Variant<'a> {
    recording: &'a Recording,
    lines: Vec<Value>,
}

impl Recording {
    /// A copy to change and judge.
    pub fn variant(&self) -> Variant<'_> {
        Variant { recording: self, lines: self.lines.clone() }
    }
}

/// The verdicts on the calls of one syscall.
struct Verdicts(Syscall, Vec<String>);

impl ModelTraceConsumer for Verdicts {
    fn consume(&mut self, step: &Step<'_>) {
        let Some(judgement) = step.judgement() else { return };
        if judgement.call.is_some_and(|(operation, _)| operation.call.syscall == self.0) {
            let broken = judgement.guards.broken(judgement.outcome);
            self.1.push(match judgement.verdict {
                Verdict::Conforms => "conforms".into(),
                Verdict::Violation => {
                    format!("breaks {}", broken.map_or("unexpected_errno", |check| check.guard.name))
                }
                Verdict::Undetermined(reason) => reason.name().into(),
            });
        }
    }
}

impl Variant<'_> {
    #[track_caller]
    fn last(&self, op: &str) -> usize {
        let is_call = |line: &Value| line["op"] == op && line.get("seq").is_some();
        self.lines.iter().rposition(is_call).unwrap_or_else(|| panic!("the trace has no {op}"))
    }

    /// Changes the call's record.
    #[track_caller]
    pub fn changing(mut self, op: &str, change: impl FnOnce(&mut Value)) -> Self {
        let at = self.last(op);
        change(&mut self.lines[at]);
        self
    }

    /// Changes any records.
    pub fn rewriting(mut self, change: impl FnOnce(&mut Vec<Value>)) -> Self {
        change(&mut self.lines);
        self
    }

    /// Makes the call fail.
    #[track_caller]
    pub fn failing(self, op: &str, errno: Errno) -> Self {
        self.changing(op, |call| call["ret"] = (-i64::from(errno.0)).into())
    }

    /// Gives an answer to a question about the call that has no path.
    #[track_caller]
    pub fn answering(mut self, op: &str, subject: impl Into<Value>, answer: impl Into<Value>) -> Self {
        let at = self.last(op);
        let fact = json!({"seq": self.lines[at]["seq"], "subject": subject.into(), "path": "", "answer": answer.into()});
        self.lines.insert(at, json!({ "fact": fact }));
        self
    }

    /// The verdicts on a syscall's calls: `conforms`, `breaks GUARD`, or the reason why one is undetermined.
    #[track_caller]
    pub fn verdicts(&self, op: &str) -> Vec<String> {
        let path = self.recording.edited(|lines| lines.clone_from(&self.lines));
        let mut reader = Reader::new(File::open(path).expect("open the copy")).expect("a trace");
        let mut records = std::iter::from_fn(|| reader.read().expect("a record"));
        let Some(Record::Initial(initial)) = records.next() else { panic!("a trace starts with its system") };
        let verdicts = Verdicts(Syscall::named(op).expect("a syscall's name"), Vec::new());
        let mut mediator = Mediator::new(verdicts, Facts::default(), &initial);
        for record in records {
            match record {
                Record::Fact(fact) => mediator.environment().learn(*fact),
                other => mediator.push(&other),
            }
        }
        mediator.finish().0.1
    }

    /// The verdict on the last of them.
    #[track_caller]
    pub fn verdict(&self, op: &str) -> String {
        self.verdicts(op).pop().unwrap_or_else(|| panic!("no {op} was judged"))
    }
}
