//! Sums up what a run has done to each path.
//!
//! This is no second model: it predicts nothing, and works on the text of paths. It only tells whether two
//! runs did the same to a file before a call, so that the call's results can be compared.

use std::collections::BTreeMap;
use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher, Hash};

use bstr::ByteSlice;
use trace::op::{FileChange, MountOp};
use trace::{Arg, Operation};

/// A digest that is the same in every process.
pub(super) fn digest(value: impl Hash) -> u64 {
    BuildHasherDefault::<DefaultHasher>::default().hash_one(value)
}

/// A *deed*: what a successful call did to the last path that it names.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Deed {
    Makes,
    /// Makes the last path another name of the first.
    Links,
    Removes,
    /// Moves the first path to the last.
    Moves,
    Exchanges,
    Alters,
}

impl Deed {
    pub fn of(operation: &Operation) -> Option<Self> {
        Some(match operation.call.op().changes().files? {
            FileChange::MayCreate(_) if !operation.witness?.created => return None,
            FileChange::MayCreate(_) | FileChange::Create(_) | FileChange::Symlink(_) => Self::Makes,
            FileChange::Link(_) => Self::Links,
            FileChange::Remove(_) => Self::Removes,
            FileChange::Rename { exchange: true, .. } => Self::Exchanges,
            FileChange::Rename { exchange: false, .. } => Self::Moves,
            // These change no file that they name.
            FileChange::Mounts(
                MountOp::OpenTree { attributes: Arg::Null, .. }
                | MountOp::PivotRoot { .. }
                | MountOp::Reconfigure,
            )
            | FileChange::Anything => return None,
            FileChange::Attributes(_) | FileChange::Contents | FileChange::Mounts(_) => Self::Alters,
        })
    }
}

/// What the run has done to one path so far.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Mark {
    /// A digest of the calls that made the file what it is, or 0 if there were none.
    pub deeds: u64,
    /// A digest of the names that were made and removed in this directory, whatever their order.
    pub names: u64,
    pub changed_by: Option<&'static str>,
    /// The path did not exist before the run.
    pub is_new: bool,
}

#[derive(Debug, Default)]
pub(super) struct History(BTreeMap<Vec<u8>, Mark>);

impl History {
    pub fn mark(&self, path: &[u8]) -> Mark {
        self.0.get(path).copied().unwrap_or_default()
    }

    /// A digest of the deeds on a path and on each directory above it.
    pub fn leading_to(&self, path: &[u8]) -> u64 {
        let ends = (0..=path.len()).filter(|&end| path.get(end).is_none_or(|&byte| byte == b'/'));
        let add = |(all, _), own| (if own == 0 { all } else { digest((all, own)) }, own);
        let (all, own) = ends.map(|end| self.mark(&path[..end]).deeds).fold((0, 0), add);
        all ^ own
    }

    /// Notes a call, whose digest is `call`. `spell` gives the digest of a name.
    pub fn note(
        &mut self,
        deed: Deed,
        op: &'static str,
        call: u64,
        paths: &[Vec<u8>],
        spell: impl Fn(&[u8]) -> u64,
    ) {
        let (Some(first), Some(last)) = (paths.first(), paths.last()) else { return };
        let (source, target) = (self.mark(first), self.mark(last));
        let after = |mark: Mark| Mark { deeds: digest((mark.deeds, call)), changed_by: Some(op), ..mark };
        let is_new = target.is_new || target.deeds == 0;
        match deed {
            Deed::Alters => _ = self.0.insert(last.clone(), after(target)),
            Deed::Makes => self.enter(last, Mark { is_new, ..after(Mark::default()) }, &spell),
            Deed::Links => {
                self.0.insert(first.clone(), after(source));
                self.enter(last, Mark { is_new, ..after(source) }, &spell);
            }
            Deed::Removes => self.remove(last, &spell),
            Deed::Moves | Deed::Exchanges => {
                let (moved, displaced) = (self.take_below(first), self.take_below(last));
                if deed == Deed::Exchanges {
                    self.0.insert(first.clone(), Mark { is_new: source.is_new, ..after(target) });
                    self.put_below(first, displaced);
                } else {
                    self.remove(first, &spell);
                }
                if target.is_new {
                    self.remove(last, &spell);
                }
                self.enter(last, Mark { is_new, ..after(source) }, &spell);
                self.put_below(last, moved);
            }
        }
    }

    fn enter(&mut self, path: &[u8], mark: Mark, spell: &impl Fn(&[u8]) -> u64) {
        self.0.insert(path.into(), mark);
        self.count(path, |names, name| names.wrapping_add(spell(name)));
    }

    /// A name that the run both made and removed leaves no mark, so it does not matter how often a lock file
    /// was taken.
    fn remove(&mut self, path: &[u8], spell: &impl Fn(&[u8]) -> u64) {
        if !self.0.remove(path).is_some_and(|mark| mark.is_new) {
            self.0.insert(path.into(), Mark { deeds: digest("removed"), ..Mark::default() });
        }
        self.count(path, |names, name| names.wrapping_sub(spell(name)));
    }

    fn count(&mut self, path: &[u8], change: impl FnOnce(u64, &[u8]) -> u64) {
        if let Some((directory, name)) = path.rsplit_once_str("/") {
            let names = &mut self.0.entry(directory.into()).or_default().names;
            *names = change(*names, name);
        }
    }

    fn take_below(&mut self, path: &[u8]) -> Vec<(Vec<u8>, Mark)> {
        // '0' follows '/' in ASCII, so this range holds exactly the paths below `path`.
        let below = self.0.extract_if([path, b"/"].concat()..[path, b"0"].concat(), |_, _| true);
        below.map(|(below, mark)| (below[path.len()..].into(), mark)).collect()
    }

    fn put_below(&mut self, path: &[u8], marks: Vec<(Vec<u8>, Mark)>) {
        self.0.extend(marks.into_iter().map(|(rest, mark)| ([path, &rest].concat(), mark)));
    }
}
