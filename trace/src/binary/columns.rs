//! The content of a frame, in three columns.
//!
//! Timestamps are nearly random, and the other fields repeat nearly periodically. Storing them in separate
//! columns keeps the timestamps from cutting the compressor's matches short.

use bytes::Bytes;

use crate::{Pid, Tid};

/// The content of a frame is not what the format says.
#[derive(Debug)]
pub(super) struct Malformed;

/// The last value of each field that is stored as a difference.
#[derive(Debug, Default)]
pub(super) struct Previous {
    pub seq: u64,
    pub time: u64,
    pub task: (Pid, Tid),
    pub dev: u64,
    pub ino: u64,
}

/// A frame being filled.
#[derive(Debug, Default)]
pub(super) struct Sink {
    numbers: Vec<u8>,
    times: Vec<u8>,
    texts: Vec<u8>,
    pub previous: Previous,
    /// The items in its lists.
    pub items: u64,
}

impl Sink {
    pub fn len(&self) -> usize {
        self.numbers.len() + self.times.len() + self.texts.len()
    }

    #[inline]
    pub fn number(&mut self, value: u64) {
        put_varint(&mut self.numbers, value);
    }

    #[inline]
    pub fn signed(&mut self, value: i64) {
        self.number(zigzag(value));
    }

    #[inline]
    pub fn time(&mut self, time: u64) {
        put_varint(&mut self.times, zigzag(time.wrapping_sub(self.previous.time) as i64));
        self.previous.time = time;
    }

    #[inline]
    pub fn text(&mut self, text: &[u8]) {
        self.number(text.len() as u64);
        self.texts.extend_from_slice(text);
    }

    /// Replaces `content` with the frame's, and starts the next frame.
    pub fn drain_into(&mut self, content: &mut Vec<u8>) {
        content.clear();
        put_varint(content, self.numbers.len() as u64);
        put_varint(content, self.texts.len() as u64);
        content.append(&mut self.numbers);
        content.append(&mut self.texts);
        content.append(&mut self.times);
        (self.previous, self.items) = (Previous::default(), 0);
    }
}

/// A frame being read. Its texts are handed out as slices of it, not copied.
#[derive(Debug, Default)]
pub(super) struct Source {
    /// The version of the format that it was written in.
    pub version: u32,
    content: Bytes,
    numbers: Column,
    texts: Column,
    times: Column,
    pub previous: Previous,
    /// The items in the lists that have been begun.
    pub items: u64,
}

/// The unread part of a column.
#[derive(Debug, Default)]
struct Column {
    at: usize,
    end: usize,
}

impl Source {
    pub fn new(content: Bytes, version: u32) -> Result<Self, Malformed> {
        let mut rest = Column { at: 0, end: content.len() };
        let (numbers, texts) = (rest.varint(&content)?, rest.varint(&content)?);
        let (numbers, texts) = (rest.take(numbers)?, rest.take(texts)?);
        Ok(Self { version, content, numbers, texts, times: rest, previous: Previous::default(), items: 0 })
    }

    /// An upper bound on the numbers that are left.
    #[inline]
    pub fn remaining(&self) -> usize {
        self.numbers.end - self.numbers.at
    }

    /// The first byte of the next number, of which there must be one.
    #[inline]
    pub fn peek(&self) -> u8 {
        self.content[self.numbers.at]
    }

    #[inline]
    pub fn number(&mut self) -> Result<u64, Malformed> {
        self.numbers.varint(&self.content)
    }

    #[inline]
    pub fn signed(&mut self) -> Result<i64, Malformed> {
        self.number().map(unzigzag)
    }

    #[inline]
    pub fn time(&mut self) -> Result<u64, Malformed> {
        let step = unzigzag(self.times.varint(&self.content)?);
        self.previous.time = self.previous.time.wrapping_add(step as u64);
        Ok(self.previous.time)
    }

    #[inline]
    pub fn text(&mut self) -> Result<Bytes, Malformed> {
        let length = self.number()?;
        let text = self.texts.take(length)?;
        Ok(self.content.slice(text.at..text.end))
    }
}

impl Column {
    #[inline]
    fn take(&mut self, length: u64) -> Result<Self, Malformed> {
        let length = usize::try_from(length).ok().filter(|&length| length <= self.end - self.at);
        let taken = Self { at: self.at, end: self.at + length.ok_or(Malformed)? };
        self.at = taken.end;
        Ok(taken)
    }

    #[inline]
    fn varint(&mut self, content: &[u8]) -> Result<u64, Malformed> {
        match content[..self.end].get(self.at) {
            Some(&byte) if byte < 0x80 => {
                self.at += 1;
                Ok(byte.into())
            }
            _ => self.long_varint(content),
        }
    }

    fn long_varint(&mut self, content: &[u8]) -> Result<u64, Malformed> {
        let (mut value, mut shift, mut at) = (0, 0, self.at);
        while at < self.end && shift < u64::BITS {
            let byte = content[at];
            at += 1;
            value |= u64::from(byte & 0x7f) << shift;
            if byte < 0x80 {
                self.at = at;
                return Ok(value);
            }
            shift += 7;
        }
        Err(Malformed)
    }
}

/// LEB128.
#[inline]
fn put_varint(column: &mut Vec<u8>, mut value: u64) {
    while value >= 0x80 {
        column.push(value as u8 | 0x80);
        value >>= 7;
    }
    column.push(value as u8);
}

fn zigzag(value: i64) -> u64 {
    ((value << 1) ^ (value >> 63)) as u64
}

fn unzigzag(value: u64) -> i64 {
    (value >> 1) as i64 ^ -((value & 1) as i64)
}
