//! The binary form.

use kverdict_trace::{ReadError, Record};
use proptest::prelude::*;
use proptest::sample::Index;

use crate::arbitrary::records;
use crate::{read, seeded, to_frames};

const HEADER: usize = 12;

proptest! {
    #![proptest_config(seeded())]

    #[test]
    fn records_come_back_unchanged(records in records()) {
        prop_assert_eq!(read(to_frames(records.chunks(5)).0)?, records);
    }

    #[test]
    fn traces_joined_end_to_end_read_as_one(first in records(), second in records()) {
        let joined = [to_frames([&first[..]]).0, to_frames([&second[..]]).0].concat();
        prop_assert_eq!(read(joined)?, [first, second].concat());
    }

    #[test]
    fn a_cut_file_reads_to_its_last_whole_frame(records in records(), cut: Index) {
        let (stored, ends) = to_frames(records.chunks(2));
        let cut = 1 + cut.index(stored.len() - 1);
        let whole = ends.iter().filter(|&&end| end <= cut).count();
        prop_assert_eq!(read(&stored[..cut])?, &records[..2 * whole]);
    }

    #[test]
    fn a_flipped_bit_never_yields_a_wrong_record(records in records(), at: Index, bit in 0..8u8) {
        let (mut stored, _) = to_frames(records.chunks(4));
        let at = HEADER + at.index(stored.len() - HEADER);
        stored[at] ^= 1 << bit;
        match read(stored) {
            Ok(found) => prop_assert!(records.starts_with(&found)),
            Err(error) => prop_assert!(matches!(error, ReadError::Damaged(start) if start as usize <= at)),
        }
    }

    #[test]
    fn a_frame_of_noise_is_refused_or_read_without_a_panic(mut content in proptest::collection::vec(0..12u8, 24..80)) {
        content[0] = content.len() as u8 / 2;
        let frame = zstd::bulk::compress(&content, 1)?;
        let stored = [&to_frames([]).0[..], &(frame.len() as u32).to_le_bytes(), &frame].concat();
        prop_assert!(matches!(read(stored), Ok(_) | Err(ReadError::Damaged(12))));
    }
}

#[test]
fn a_long_trace_reaches_the_file_without_a_flush() {
    let mut stored = Vec::new();
    let mut writer = kverdict_trace::BinaryWriter::new(&mut stored).unwrap();
    let records: Vec<_> = (0..200_000).map(|count| Record::Lost { count }).collect();
    records.iter().for_each(|record| writer.write(record).unwrap());
    drop(writer);
    let found = read(stored).unwrap();
    assert!(found.len() > records.len() / 2 && records.starts_with(&found));
}

#[test]
fn another_version_is_refused_by_its_number() {
    let (mut stored, _) = to_frames([]);
    stored[8] = 99;
    assert!(matches!(read(stored), Err(ReadError::Version(99))));
}

#[test]
fn other_files_are_refused() {
    assert!(matches!(read(""), Err(ReadError::Empty)));
    assert!(matches!(read("\n \n"), Err(ReadError::Empty)));
    assert!(matches!(read("\x7fELF\x02\x01\x01\0\0\0"), Err(ReadError::NotATrace)));
    assert!(matches!(read("openat(AT_FDCWD, \"a\", O_RDONLY) = 3\n"), Err(ReadError::NotATrace)));
}
