//! The model's verdicts on a trace, kept until the trace is read again.

use std::borrow::Borrow;
use std::hash::Hash;
use std::sync::Arc;

use rustc_hash::{FxHashMap, FxHashSet};
use trace::Seq;

use crate::run::Judgement;

/// Keeps one copy of each value. A suite repeats the same few calls and results.
#[derive(Debug)]
pub(super) struct Interner<T: ?Sized>(FxHashSet<Arc<T>>);

impl<T: ?Sized> Default for Interner<T> {
    fn default() -> Self {
        Self(FxHashSet::default())
    }
}

impl<T: ?Sized + Eq + Hash> Interner<T> {
    pub fn get(&mut self, value: impl Borrow<T> + Into<Arc<T>>) -> Arc<T> {
        self.0.get(value.borrow()).cloned().unwrap_or_else(|| {
            let value = value.into();
            self.0.insert(value.clone());
            value
        })
    }
}

/// The calls are kept in pages of this many, by their numbers.
const PAGE: u64 = 64;

/// The verdicts on one trace.
#[derive(Debug, Default)]
pub struct Verdicts {
    /// One for each part of the trace.
    pub(super) parts: Vec<Part>,
    /// Each different judgement, and the index of each.
    judgements: Vec<Arc<Judgement>>,
    indices: FxHashMap<Arc<Judgement>, u32>,
}

#[derive(Debug, Default)]
pub(super) struct Part {
    /// The index of each call's judgement, or `u32::MAX`.
    pages: FxHashMap<u64, Box<[u32; PAGE as usize]>>,
    /// The violations that the closing scan showed, each with its case's directory and the file's own name.
    pub files: Vec<(String, Vec<u8>, Arc<Judgement>)>,
}

impl Verdicts {
    /// The next part of the trace begins.
    pub fn begin_part(&mut self) {
        self.parts.push(Part::default());
    }

    /// The verdict on a call.
    pub fn add_call(&mut self, seq: Seq, judgement: Judgement) {
        let index = self.indices.get(&judgement).copied().unwrap_or_else(|| {
            let (judgement, index) = (Arc::new(judgement), self.judgements.len() as u32);
            self.judgements.push(judgement.clone());
            *self.indices.entry(judgement).or_insert(index)
        });
        if let Some(part) = self.parts.last_mut() {
            part.pages.entry(seq.0 / PAGE).or_insert_with(|| Box::new([u32::MAX; _]))
                [(seq.0 % PAGE) as usize] = index;
        }
    }

    /// The verdict on a call of a part.
    pub(super) fn of_call(&self, part: Option<&Part>, seq: Seq) -> Option<&Arc<Judgement>> {
        self.judgements.get(part?.pages.get(&(seq.0 / PAGE))?[(seq.0 % PAGE) as usize] as usize)
    }

    /// A violation that the closing scan showed in a file of this name, in the directory of a case or of none.
    pub fn add_file(&mut self, directory: &str, name: &[u8], judgement: Judgement) {
        if let Some(part) = self.parts.last_mut() {
            part.files.push((directory.into(), name.into(), Arc::new(judgement)));
        }
    }
}
