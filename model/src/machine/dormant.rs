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
