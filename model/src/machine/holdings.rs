//! What the files of a scope hold: their sizes, times, locks and mappings. Their bytes are in `pieces`.

use std::ops::Range;
use std::sync::Arc;

use super::{Cell, FileTimes, Locks, Machine, Origin, Source};
use crate::{Contents, File, Kind, Known, Reason};

/// The end of a range that has none.
pub const ENDLESS: u64 = u64::MAX;

/// With more mappings than this, a file counts as mapped throughout.
const MOST_MAPPINGS: usize = 64;

/// What a file holds. The model follows that only for the files of a scope.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Holdings {
    /// Its size, if it is a regular file.
    pub size: Known<u64>,
    /// Where the size comes from.
    pub size_origin: Origin,
    /// The size that the opening scan found, until the file gets pieces. It stands for one piece of zeros from there on.
    pub(super) zeros_from: Option<u64>,
    /// When the last call that changed the size returned.
    pub(crate) resized_until: u64,
    /// When the last call that changed any bytes returned.
    pub written_until: u64,
    /// Nothing that is known of the size and the bytes is older than this call.
    pub data_since: u64,
    /// Its times, if they are followed.
    pub times: Option<FileTimes>,
    pub(crate) locks: Locks,
    /// The shared mappings through which it may change at any time.
    pub mappings: Vec<Mapping>,
    /// The last call that moved a position in it through a descriptor that the model does not know.
    pub moved_unseen: u64,
}

/// A shared mapping that can be written.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Mapping {
    /// The part of the file that it shows.
    pub range: Range<u64>,
    /// Where it is in memory, if that is known.
    pub address: Option<u64>,
    /// When the call that made it returned.
    pub made: u64,
}

impl Machine {
    /// What a file holds, or why that cannot be followed.
    #[inline]
    pub fn holdings(&self, file: File) -> Known<&Holdings> {
        let inode = &self.files[file];
        file.known()?;
        match &inode.holdings {
            _ if inode.changes_unseen => Err(Reason::UntracedWrites),
            Some(holdings) => Ok(holdings),
            None => Err(Reason::UnknownState),
        }
    }

    /// The holdings of a regular file whose size and bytes are followed.
    #[inline]
    pub(crate) fn data(&self, file: File) -> Known<&Holdings> {
        let holdings = self.holdings(file)?;
        if self.files[file].kind != Ok(Kind::Regular) {
            return Err(Reason::Driver);
        }
        if self.may_be_cached_by_name(file) {
            return Err(Reason::FilesystemFeature);
        }
        self.read(Cell::Data(file));
        Ok(holdings)
    }

    /// Whether the kernel may have a separate inode, with its own cache and locks, for each of a file's names, as it
    /// does under libfuse.
    pub(crate) fn may_be_cached_by_name(&self, file: File) -> bool {
        let (inode, superblock) = (&self.files[file], self.superblock_of(file));
        superblock.contents == Contents::Foreign
            && inode.kind != Ok(Kind::Directory)
            && inode.most_links != Some(1)
            && superblock.timekeeping.is_none_or(|kept| kept.caches_by_name)
    }

    /// The last call that may have moved a position in a file through a descriptor that the model does not know.
    #[inline]
    pub(crate) fn moved_unseen(&self, file: File) -> Known<u64> {
        Ok(self.holdings(file)?.moved_unseen)
    }

    /// A regular file's size.
    #[inline]
    pub fn size_of(&self, file: File) -> Known<u64> {
        self.data(file)?.size
    }

    #[inline]
    pub(crate) fn change_holdings(&mut self, file: File, change: impl FnOnce(&mut Holdings)) {
        if self.files[file].holdings.is_some()
            && let Some(holdings) = &mut self.files.change(file).holdings
        {
            change(Arc::make_mut(holdings));
        }
    }

    /// Starts to follow what a file holds. Nothing of it is known yet.
    pub(crate) fn follow_holdings(&mut self, file: File) {
        let holdings = Holdings {
            size: Err(Reason::UnknownState),
            size_origin: Origin::default(),
            zeros_from: None,
            resized_until: 0,
            written_until: 0,
            data_since: self.now.seq,
            times: None,
            locks: Locks::default(),
            mappings: Vec::new(),
            moved_unseen: 0,
        };
        self.change_file(file, |inode| _ = inode.holdings.get_or_insert_with(|| Arc::new(holdings)));
    }

    /// Follows a file that the present call has made in a scope.
    pub(crate) fn begin_holdings(&mut self, file: File) {
        self.follow_holdings(file);
        self.begin_times(file);
        self.resize(file, 0);
    }

    /// Gives a regular file a size, as the present call does. All that lies beyond it is zeros.
    pub(crate) fn resize(&mut self, file: File, size: u64) {
        if self.data(file).is_ok() {
            self.write_range(file, size..ENDLESS, Source::Zeros);
            self.set_size(file, Ok(size));
            let seq = self.now.seq;
            if size == 0 {
                self.change_holdings(file, |holdings| holdings.data_since = seq);
            }
        }
    }

    /// Notes the size that the present call has left.
    #[inline]
    pub(crate) fn set_size(&mut self, file: File, size: Known<u64>) {
        let (now, exited) = (self.now, self.clock.exited);
        self.change_holdings(file, |holdings| {
            if size.is_err() || holdings.size != size {
                holdings.resized_until = holdings.resized_until.max(exited);
            }
            (holdings.size, holdings.size_origin) = (size, now);
        });
    }

    /// Takes a size that the kernel reported in place of the model's.
    pub(crate) fn learn_size(&mut self, file: File, size: u64) {
        let Ok(known) = self.data(file).map(|holdings| holdings.size) else { return };
        if known != Ok(size) {
            self.note(|footprint| footprint.rewritten.push(file));
            if let Ok(known) = known {
                self.set_pieces(file, known..size, Source::Unknown(Reason::UnknownState));
            }
            self.end_in_zeros(file, size);
            // The present call may have given the file that size.
            let exited = self.clock.exited;
            self.change_holdings(file, |holdings| {
                holdings.resized_until = holdings.resized_until.max(exited)
            });
        }
        let origin = Origin { predicted_by: None, ..self.now };
        if self.holdings(file).is_ok_and(|own| own.size != Ok(size) || own.size_origin.predicted_by.is_some())
        {
            self.change_holdings(file, |holdings| (holdings.size, holdings.size_origin) = (Ok(size), origin));
        }
    }

    /// Forgets a file's size, and its bytes in a range.
    pub(crate) fn forget_data(&mut self, file: File, range: Range<u64>, reason: Reason) {
        if self.files[file].holdings.is_some() && self.files[file].kind == Ok(Kind::Regular) {
            let since = (range == (0..ENDLESS)).then_some(self.now.seq);
            self.set_pieces(file, range, Source::Unknown(reason));
            self.change_holdings(file, |holdings| {
                (holdings.size, holdings.data_since) = (Err(reason), since.unwrap_or(holdings.data_since));
            });
        }
    }

    pub(crate) fn add_mapping(&mut self, file: File, mapping: Mapping) {
        self.change_holdings(file, |holdings| {
            if holdings.mappings.len() == MOST_MAPPINGS {
                holdings.mappings = vec![Mapping { range: 0..ENDLESS, address: None, made: mapping.made }];
            } else {
                holdings.mappings.push(mapping);
            }
        });
        self.note_in_use(file);
    }

    /// Drops the mappings that `has_ended` picks. What they showed is learnt again from the next reads.
    pub(crate) fn end_mappings(&mut self, file: File, has_ended: impl Fn(&Mapping) -> bool) {
        let mut ended = Vec::new();
        self.change_holdings(file, |own| {
            ended.extend(own.mappings.extract_if(.., |mapping| has_ended(mapping)))
        });
        for Mapping { range, .. } in ended {
            // A store past the end of the file stays in the cache, and shows if the file grows. After a store at
            // the end of one page, the next page is still a hole.
            let end = self.size_of(file).map_or(ENDLESS, |size| size.next_multiple_of(PAGE));
            self.set_pieces(file, range.start..range.end.min(end), Source::Unknown(Reason::UnknownState));
            self.forget_times(file, Reason::UnknownState);
        }
    }

    /// Lets each mapping at this address, in any process, show all the rest of its file.
    pub(crate) fn widen_mappings(&mut self, address: u64) {
        let lies_at = |mapping: &Mapping| {
            let length = mapping.range.end - mapping.range.start;
            mapping.address.is_some_and(|start| (start..start.saturating_add(length)).contains(&address))
        };
        for file in self.files_in_use() {
            if self.holdings(file).is_ok_and(|holdings| holdings.mappings.iter().any(lies_at)) {
                self.change_holdings(file, |holdings| {
                    for mapping in holdings.mappings.iter_mut().filter(|mapping| lies_at(mapping)) {
                        (mapping.range, mapping.address) = (0..ENDLESS, None);
                    }
                });
            }
        }
    }

    /// Notes that a file has a mapping or a lock, so that it can be found without a search of all files.
    pub(super) fn note_in_use(&mut self, file: File) {
        if !self.in_use.contains_key(&file) {
            self.in_use.insert(file, ());
        }
    }

    pub(super) fn files_in_use(&self) -> Vec<File> {
        self.in_use.keys().copied().collect()
    }
}

/// The unit of mappings.
pub const PAGE: u64 = 4096;
