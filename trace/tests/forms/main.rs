//! The three forms of a trace.

mod arbitrary;
mod binary;
mod json;
mod text;

use std::io::Cursor;

use kverdict_trace::{BinaryWriter, ReadError, Reader, Record, write_json};
use proptest::test_runner::{Config, RngSeed};

fn seeded() -> Config {
    Config { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Config::with_cases(128) }
}

fn read(stored: impl Into<Vec<u8>>) -> Result<Vec<Record>, ReadError> {
    Reader::new(Cursor::new(stored.into()))?.collect()
}

/// A binary trace with one frame for each slice, and where each frame ends.
fn to_frames<'a>(frames: impl IntoIterator<Item = &'a [Record]>) -> (Vec<u8>, Vec<usize>) {
    let (mut writer, mut ends) = (BinaryWriter::new(Vec::new()).unwrap(), Vec::new());
    for frame in frames {
        frame.iter().for_each(|record| writer.write(record).unwrap());
        writer.flush().unwrap();
        ends.push(writer.written() as usize);
    }
    (writer.finish().unwrap(), ends)
}

fn to_json(records: &[Record]) -> String {
    let mut json = Vec::new();
    records.iter().for_each(|record| write_json(&mut json, record).unwrap());
    String::from_utf8(json).unwrap()
}
