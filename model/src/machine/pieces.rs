//! Where the bytes of each file come from. The model holds no bytes, only which call wrote each range.

use std::ops::Range;

use rustc_hash::FxHashSet;

use super::{ENDLESS, Machine};
use crate::{File, Reason};

/// What a range of a file holds.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Source {
    /// Zeros.
    Zeros,
    /// The bytes that a call wrote, or was the first to read.
    Call {
        /// The call's number.
        seq: u64,
        /// The offset in the file at which the call's first byte would lie, modulo 2⁶⁴.
        base: u64,
    },
    /// It is not known.
    Unknown(Reason),
}

/// A range of a file, which lasts until the next begins.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Piece {
    /// What it holds.
    pub source: Source,
    /// The number of the call that put that there, or showed it.
    pub seq: u64,
    /// Which call that was, as in [`Origin`](super::Origin).
    pub call: u32,
}

const UNKNOWN: Piece = Piece { source: Source::Unknown(Reason::UnknownState), seq: 0, call: 0 };
const SCANNED_ZEROS: Piece = Piece { source: Source::Zeros, ..UNKNOWN };

/// With more pieces than this, the bytes that were written longest ago are forgotten.
const MOST_PIECES: usize = 1 << 19;

impl Machine {
    /// The piece that an offset lies in.
    #[inline]
    pub fn piece_at(&self, file: File, offset: u64) -> Piece {
        self.pieces
            .range(..=(file, offset))
            .next_back()
            .filter(|(key, _)| key.0 == file)
            .map_or_else(|| self.first_piece_at(file, offset).1, |found| *found.1)
    }

    /// The piece at an offset before all that are stored, and where it begins.
    fn first_piece_at(&self, file: File, offset: u64) -> (u64, Piece) {
        self.zeros_from(file)
            .filter(|&start| start <= offset)
            .map_or((0, UNKNOWN), |start| (start, SCANNED_ZEROS))
    }

    #[inline]
    fn zeros_from(&self, file: File) -> Option<u64> {
        self.files[file].holdings.as_ref()?.zeros_from
    }

    /// Notes that a file has been seen to end here. For the files of a scan, which may be millions, that takes no piece.
    pub(super) fn end_in_zeros(&mut self, file: File, size: u64) {
        let has_pieces = || self.pieces.range((file, 0)..=(file, ENDLESS)).next().is_some();
        if (self.now.seq, self.now.call) == (0, 0) && self.zeros_from(file).is_none() && !has_pieces() {
            self.change_holdings(file, |holdings| holdings.zeros_from = Some(size));
        } else {
            self.set_pieces(file, size..ENDLESS, Source::Zeros);
        }
    }

    /// Gives the pieces of a range in descending order, cut to fit it.
    #[inline]
    pub(crate) fn pieces(&self, file: File, range: Range<u64>) -> impl Iterator<Item = (Range<u64>, Piece)> {
        let (mut end, mut stored) = (range.end, self.pieces.range(..(file, range.end)).rev());
        std::iter::from_fn(move || {
            (end > range.start).then(|| {
                let next = stored.next().filter(|(key, _)| key.0 == file);
                let (start, piece) =
                    next.map_or_else(|| self.first_piece_at(file, end - 1), |(key, &piece)| (key.1, piece));
                let start = start.max(range.start);
                (start..std::mem::replace(&mut end, start), piece)
            })
        })
    }

    /// Changes a range as the present call does.
    #[inline]
    pub(crate) fn write_range(&mut self, file: File, range: Range<u64>, source: Source) {
        self.note(|footprint| footprint.rewritten.push(file));
        let exited = self.clock.exited;
        self.change_holdings(file, |holdings| holdings.written_until = holdings.written_until.max(exited));
        self.set_pieces(file, range, source);
    }

    #[inline]
    pub(crate) fn set_pieces(&mut self, file: File, range: Range<u64>, source: Source) {
        if range.is_empty() {
            return;
        }
        if let Some(start) = self.zeros_from(file) {
            self.change_holdings(file, |holdings| holdings.zeros_from = None);
            self.pieces.insert((file, start), SCANNED_ZEROS);
        }
        // One search finds what follows the range, and whether any piece begins inside it.
        let mut earlier = self.pieces.range(..=(file, range.end)).rev().take_while(|(key, _)| key.0 == file);
        let last = earlier.next().map(|(key, &piece)| (key.1, piece));
        let is_cut = last.is_some_and(|last| last.0 == range.end);
        let inner = if is_cut { earlier.next().map(|(key, _)| key.1) } else { last.map(|last| last.0) };
        if !is_cut && range.end != ENDLESS {
            self.pieces.insert((file, range.end), last.map_or(UNKNOWN, |last| last.1));
        }
        if inner.is_some_and(|start| start > range.start) {
            self.pieces.remove_if((file, range.start + 1)..(file, range.end), |_, _| true);
        }
        self.pieces.insert((file, range.start), Piece { source, seq: self.now.seq, call: self.now.call });
    }

    /// Makes a range of one file hold what these pieces of another do, which began `shift` bytes earlier.
    pub(crate) fn write_pieces(&mut self, file: File, pieces: Vec<(Range<u64>, Source)>, shift: u64) {
        for (range, source) in pieces {
            let source = match source {
                Source::Call { seq, base } => Source::Call { seq, base: base.wrapping_add(shift) },
                other => other,
            };
            self.write_range(file, range.start.wrapping_add(shift)..range.end.wrapping_add(shift), source);
        }
    }

    /// Whether [`Setup`](crate::events::Setup) should forget old bytes, to bound the memory that pieces take.
    #[inline]
    pub fn has_too_many_pieces(&self) -> bool {
        self.pieces.len() > MOST_PIECES
    }

    /// Forgets the older half of the pieces. This cannot be undone.
    pub(crate) fn forget_old_pieces(&mut self) {
        let mut ages: Vec<_> = self.pieces.values().map(|piece| piece.seq).collect();
        let Some(middle) = ages.len().checked_sub(1).map(|last| last / 2) else { return };
        let (newest, lost) = (*ages.select_nth_unstable(middle).1, Source::Unknown(Reason::BytesNotKept));
        // Forgotten pieces merge only with their neighbours. If too few do, all must go.
        for newest in [newest, u64::MAX] {
            let mut previous = None;
            self.pieces.retain(|&(file, _), piece| {
                if piece.seq <= newest {
                    piece.source = lost;
                }
                previous.replace((file, piece.source)) != Some((file, lost)) || piece.source != lost
            });
            if self.pieces.len() <= MOST_PIECES / 8 * 7 {
                return;
            }
        }
        self.pieces.retain(|_, _| false);
    }

    /// The calls whose bytes some file or attribute still holds, in ascending order.
    pub fn calls_with_live_bytes(&self) -> Vec<u64> {
        let open: FxHashSet<_> = self.open_files().map(|open| open.place.file).collect();
        let is_live = |file: File| !self.files[file].removed.is_true() || open.contains(&file);
        let in_files = self.pieces.iter().filter_map(|(&(file, _), piece)| match piece.source {
            Source::Call { seq, .. } if is_live(file) => Some(seq),
            _ => None,
        });
        let values = self.files.iter().flat_map(|(_, file)| &file.outline().attributes.values);
        let mut calls: Vec<_> = in_files.chain(values.map(|value| value.seq)).collect();
        calls.sort_unstable();
        calls.dedup();
        calls
    }
}
