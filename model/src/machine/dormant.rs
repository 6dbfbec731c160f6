//! Keeping the files of a large scope small until something reads them.
//!
//! Most files that a scan finds differ from their neighbours only in name, size and times. A *dormant* file is just those,
//! and a shared *pattern* for all the rest. Reading it wakes it, so nothing else in the model can tell the difference.

use std::cell::OnceCell;
use std::ops::{Deref, DerefMut};
use std::sync::Arc;

use super::{Inode, Machine, Span};
use crate::{File, Kind, Name};

/// This many patterns are kept for the next files.
const RECENT_PATTERNS: usize = 16;

/// A file as the machine stores it. It has one form or both, which then agree.
#[derive(Debug)]
pub(super) struct StoredFile {
    awake: OnceCell<Box<Inode>>,
    dormant: Option<Dormant>,
}

#[derive(Clone, Debug)]
struct Dormant {
    pattern: Arc<Inode>,
    own: Own,
}

/// What sets a dormant file apart.
#[derive(Clone, Copy, Debug, Default)]
struct Own {
    name: (File, Name),
    size: u64,
    times: [i64; 3],
}

impl Own {
    /// Those of a regular file whose size and times are known exactly, as after a scan.
    fn of(inode: &Inode) -> Option<Self> {
        let holdings = inode.holdings.as_ref().filter(|_| inode.kind == Ok(Kind::Regular))?;
        let size = holdings.size.ok().filter(|&size| holdings.zeros_from == Some(size))?;
        let exactly = |span: Span| i64::try_from(span.least).ok().filter(|_| span.least == span.most);
        let times = holdings.times.as_ref()?.stamps.map(|stamp| stamp.span.ok().and_then(exactly));
        Some(Self { name: inode.name?, size, times: [times[0]?, times[1]?, times[2]?] })
    }

    fn put_into(self, inode: &mut Inode) {
        inode.name = Some(self.name);
        if let Some(holdings) = inode.holdings.as_mut().map(Arc::make_mut) {
            (holdings.size, holdings.zeros_from) = (Ok(self.size), Some(self.size));
            for (stamp, time) in holdings.times.iter_mut().flat_map(|times| &mut times.stamps).zip(self.times)
            {
                stamp.span = Ok(Span::exactly(time.into()));
            }
        }
    }
}

impl StoredFile {
    /// The file in all but its name, size and times. This does not wake it.
    pub(super) fn outline(&self) -> &Inode {
        self.dormant.as_ref().map_or_else(|| &**self, |dormant| &dormant.pattern)
    }

    /// Its [name](Inode::name). This does not wake it either.
    pub(super) fn last_name(&self) -> Option<(File, Name)> {
        self.dormant.as_ref().map_or_else(|| self.name, |dormant| Some(dormant.own.name))
    }

    #[cold]
    fn wake(&self) -> &Inode {
        self.awake.get_or_init(|| {
            let Dormant { pattern, own } = self.dormant.as_ref().expect("a file has one form or the other");
            let mut inode = Box::new(Inode::clone(pattern));
            own.put_into(&mut inode);
            inode
        })
    }
}

impl From<Inode> for StoredFile {
    #[inline]
    fn from(inode: Inode) -> Self {
        Self { awake: Box::new(inode).into(), dormant: None }
    }
}

impl Clone for StoredFile {
    fn clone(&self) -> Self {
        let awake = if self.dormant.is_some() { OnceCell::new() } else { self.awake.clone() };
        Self { awake, dormant: self.dormant.clone() }
    }
}

impl Deref for StoredFile {
    type Target = Inode;

    #[inline(always)]
    fn deref(&self) -> &Inode {
        match self.awake.get() {
            Some(inode) => inode,
            None => self.wake(),
        }
    }
}

impl DerefMut for StoredFile {
    #[inline]
    fn deref_mut(&mut self) -> &mut Inode {
        if self.dormant.is_some() {
            self.wake();
            self.dormant = None;
        }
        self.awake.get_mut().expect("a file that is not dormant is awake")
    }
}

/// The patterns of the last files that became dormant, the latest first.
#[derive(Clone, Debug, Default)]
pub(super) struct Patterns(Vec<Arc<Inode>>);

impl Patterns {
    fn share(&mut self, pattern: &Inode) -> Arc<Inode> {
        let at = self.0.iter().position(|known| **known == *pattern).unwrap_or_else(|| {
            self.0.truncate(RECENT_PATTERNS - 1);
            self.0.push(Arc::new(pattern.clone()));
            self.0.len() - 1
        });
        self.0[..=at].rotate_right(1);
        self.0[0].clone()
    }
}

impl Machine {
    /// Has those files of a directory that are still as a scan found them take less memory. It changes nothing else.
    pub fn shrink_files_in(&mut self, directory: File) {
        for file in Vec::from_iter(self.entries(directory).filter_map(|(_, entry)| entry.file().known().ok()))
        {
            let stored = self.files.reshape(file);
            if stored.dormant.is_none()
                && let Some(own) = Own::of(stored)
            {
                Own::default().put_into(stored);
                stored.dormant = Some(Dormant { pattern: self.patterns.share(stored), own });
            }
            if stored.dormant.is_some() {
                stored.awake.take();
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;
    use crate::events::{Held, HoldingsChange, Setup};
    use crate::{Contents, ENDLESS, Entry, Mode, Reason, Source, Superblock, Timekeeping, Truth};

    /// A file's mode, size and times. Some times do not fit 64 bits.
    type Scanned = (u32, u64, [i128; 3]);

    fn scanned() -> impl Strategy<Value = Scanned> {
        let time = || prop_oneof![9 => any::<i64>().prop_map(i128::from), 1 => any::<i128>()];
        (0..2 * RECENT_PATTERNS as u32, 0..9_u64, [time(), time(), time()])
    }

    /// A machine with these files in its top directory, which comes with it.
    fn after_scan(files: &[Scanned]) -> (Machine, File) {
        let mut machine = Machine::default();
        let top = machine.next_file();
        let kept =
            Timekeeping { granularity: [1; 2], earliest: i64::MIN, latest: i64::MAX, caches_by_name: false };
        let unknown = Superblock::unknown(Reason::UnknownState);
        Setup::AddFilesystem(Superblock { contents: Contents::Local, timekeeping: Some(kept), ..unknown })
            .apply(&mut machine);
        for (index, &(mode, size, times)) in files.iter().enumerate() {
            let mut inode = Inode::unknown(machine.inode(top).filesystem, Reason::UnknownState);
            (inode.kind, inode.removed, inode.attributes.mode) =
                (Ok(Kind::Regular), Truth::FALSE, Ok(Mode::new(mode)));
            let file = machine.add_file(inode);
            machine.set_entry(top, Name::new(100 + index, 1), Entry::File(file));
            let held = Held { size: Some(size), times: times.map(Some), ..Held::default() };
            Setup::Holdings(HoldingsChange::Follow(file, Some(held)).into()).apply(&mut machine);
        }
        (machine, top)
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: proptest::test_runner::RngSeed::Fixed(1), ..ProptestConfig::default() })]

        #[test]
        fn a_dormant_file_is_read_changed_and_restored_as_any_other(
            files in prop::collection::vec(scanned(), 1..40),
            written in 0..12_u64,
        ) {
            let (plain, top) = after_scan(&files);
            let mut machine = plain.clone();
            machine.shrink_files_in(top);
            for (file, (_, size, times)) in plain.files().skip(1).zip(files) {
                let fits = times.iter().all(|&time| i64::try_from(time).is_ok());
                let (stored, before) = (&machine.files[file], plain.inode(file));
                prop_assert_eq!((stored.last_name(), &stored.outline().attributes), (before.name, &before.attributes));
                prop_assert_eq!(stored.awake.get().is_none(), fits);
                let zeros = |machine: &Machine| {
                    let pieces = machine.pieces(file, 0..ENDLESS).filter(|piece| piece.1.source == Source::Zeros);
                    Vec::from_iter(pieces.map(|piece| (piece.0.start, piece.0.end)))
                };
                machine.checkpoint();
                machine.write_range(file, 0..written, Source::Unknown(Reason::Race));
                prop_assert_eq!(zeros(&machine), [(size.max(written), ENDLESS)]);
                machine.abandon_trial();
                prop_assert_eq!((machine.inode(file), zeros(&machine)), (before, vec![(size, ENDLESS)]));
            }
        }
    }
}
