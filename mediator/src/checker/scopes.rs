//! Which scopes the calls have touched.

use std::collections::BTreeMap;
use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::path::Path;

use trace::Bytes;

use crate::{Judgement, Step};

#[derive(Debug, Default)]
pub(super) struct Scopes {
    /// Whether each scope of any trace so far was touched.
    touched: BTreeMap<Bytes, bool>,
    /// The scopes of the current trace that no call has touched yet.
    awaited: Vec<Bytes>,
    has_several: bool,
}

impl Scopes {
    /// A trace with these scopes begins.
    pub fn begin(&mut self, scopes: &[Bytes]) {
        self.has_several = scopes.len() > 1;
        self.awaited = scopes.to_vec();
        self.awaited.retain(|scope| !*self.touched.entry(scope.clone()).or_default());
    }

    /// Only the guards tell which of several scopes a call has touched.
    #[inline]
    pub fn reads_true_guards(&self) -> bool {
        self.has_several && !self.awaited.is_empty()
    }

    /// Takes a call that names a file in some scope.
    #[inline]
    pub fn touch(&mut self, step: &Step<'_>, judgement: &Judgement<'_>) {
        if !self.awaited.is_empty() {
            self.touch_awaited(step, judgement);
        }
    }

    /// Marks the scope that a call touched. If there are several, the paths of the files in its guards tell
    /// which.
    fn touch_awaited(&mut self, step: &Step<'_>, judgement: &Judgement<'_>) {
        let mut files: Vec<_> = judgement.guards.checks().iter().map(|check| check.subject).collect();
        files.dedup();
        let known = files.into_iter().filter(|file| file.known().is_ok());
        let paths: Vec<_> = known.filter_map(|file| step.entities.path(step.machine, file)).collect();
        let holds = |scope: &[u8], path: &[u8]| {
            Path::new(OsStr::from_bytes(path)).starts_with(OsStr::from_bytes(scope))
        };
        let is_touched = |scope: &mut Bytes| !self.has_several || paths.iter().any(|path| holds(scope, path));
        self.touched.extend(self.awaited.extract_if(.., is_touched).map(|scope| (scope, true)));
    }

    pub fn absorb(&mut self, other: Self) {
        other
            .touched
            .into_iter()
            .for_each(|(scope, touched)| *self.touched.entry(scope).or_default() |= touched);
    }

    pub fn idle(&self) -> Vec<Bytes> {
        self.touched.iter().filter(|&(_, touched)| !touched).map(|(scope, _)| scope.clone()).collect()
    }
}
