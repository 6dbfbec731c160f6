//! The environment of a saved trace.

use std::collections::BTreeMap;

use bytes::Bytes;

use crate::{Answer, Environment, Fact, Question, Seq, Subject};

/// Answers to questions, by operation, subject and path. A question that it was not told about has no
/// answer.
#[derive(Debug, Default)]
pub struct Facts {
    by_seq: BTreeMap<Seq, Vec<(Subject, Bytes, Answer)>>,
}

impl Facts {
    /// Keeps a fact until its operation is retired.
    pub fn learn(&mut self, fact: Fact) {
        self.by_seq.entry(fact.seq).or_default().push((fact.subject, fact.path, fact.answer));
    }
}

impl Environment for Facts {
    fn ask(&mut self, question: &Question<'_>) -> Option<Answer> {
        let facts = self.by_seq.get(&question.seq)?;
        let asked = (question.subject, question.place.path);
        facts.iter().find(|(subject, path, _)| (*subject, &path[..]) == asked).map(|fact| fact.2.clone())
    }

    fn has_answers(&self, seq: Seq) -> bool {
        self.by_seq.contains_key(&seq)
    }

    fn retire(&mut self, seq: Seq) {
        while let Some(oldest) = self.by_seq.first_entry().filter(|oldest| *oldest.key() < seq) {
            oldest.remove();
        }
    }
}
