//! Finds members of the kernel's structures in BTF (Documentation/bpf/btf.rst).
//!
//! The libraries cost too much at start-up: btf-rs 2.0 indexes every name, which takes 61 ms for the 6 MB of Linux 7.3 on an
//! AMD EPYC, and aya's parser does not show a structure's members.
//!
//! This module notes only where each type starts, and decodes the few that are asked for.

use std::io;

const MAGIC: u32 = 0xeb9f;
const STRUCT: u32 = 4;
const UNION: u32 = 5;
const ENUM: u32 = 6;
const TYPEDEF: u32 = 8;
const FUNCTION: u32 = 12;
/// A typedef, `volatile`, `const`, `restrict` and a type tag.
const ALIASES: [u32; 5] = [TYPEDEF, 9, 10, 11, 18];

/// The kinds that are looked up by name.
const NAMED: [u32; 4] = [STRUCT, TYPEDEF, FUNCTION, ENUM];

/// The types of the kernel, or of a module on top of the kernel's.
pub(crate) struct Types<'a> {
    base: Option<&'a Types<'a>>,
    strings: &'a [u8],
    words: &'a [[u8; 4]],
    /// Where each type's record starts among those, by id. Memory is slow to touch for the first time, so these are small.
    starts: Vec<u32>,
    /// The index in `starts` of each structure, typedef, function and enumeration, with the offset of its name.
    named: [Vec<(u32, u32)>; NAMED.len()],
}

/// A `struct btf_type` and what follows it, as words.
#[derive(Clone, Copy)]
struct Record<'a>(&'a [[u8; 4]]);

impl<'a> Record<'a> {
    fn word(self, index: usize) -> u32 {
        u32::from_le_bytes(self.0[index])
    }

    fn kind(self) -> u32 {
        self.word(1) >> 24 & 0x1f
    }

    /// The first record in `words`.
    fn first(words: &'a [[u8; 4]]) -> Option<Self> {
        let head = Self(words.get(..3)?);
        let count = head.word(1) as usize & 0xffff;
        let trailing = match head.kind() {
            2 | 7..=12 | 16 | 18 => 0,
            1 | 14 | 17 => 1,
            3 => 3,
            ENUM | 13 => 2 * count,
            STRUCT | UNION | 15 | 19 => 3 * count,
            _ => return None,
        };
        words.get(..3 + trailing).map(Self)
    }
}

impl<'a> Types<'a> {
    /// Indexes the content of a file in /sys/kernel/btf.
    pub(crate) fn parse(file: &'a [u8], base: Option<&'a Self>) -> io::Result<Self> {
        Self::index(file, base).ok_or_else(|| io::Error::new(io::ErrorKind::InvalidData, "malformed BTF"))
    }

    fn index(file: &'a [u8], base: Option<&'a Self>) -> Option<Self> {
        let header = Record(file.as_chunks().0.get(..6)?);
        if header.word(0) & 0xffff != MAGIC {
            return None;
        }
        let body = file.get(header.word(1) as usize..)?;
        let section = |at: usize| body.get(header.word(at) as usize..)?.get(..header.word(at + 1) as usize);
        let words = section(2)?.as_chunks().0;
        // No record is shorter than three words.
        let starts = Vec::with_capacity(words.len() / 3);
        let mut types = Self { base, strings: section(4)?, words, starts, named: Default::default() };
        let mut start = 0;
        while start < words.len() {
            let record = Record::first(&words[start..])?;
            if let Some(kind) = NAMED.iter().position(|&kind| kind == record.kind()) {
                types.named[kind].push((types.starts.len() as u32, record.word(0)));
            }
            types.starts.push(start as u32);
            start += record.0.len();
        }
        Some(types)
    }

    fn record(&self, index: usize) -> Option<Record<'a>> {
        Record::first(&self.words[*self.starts.get(index)? as usize..])
    }

    fn of_kind(&self, kind: u32) -> impl Iterator<Item = (u32, u32)> {
        NAMED.iter().zip(&self.named).filter(move |named| *named.0 == kind).flat_map(|named| named.1).copied()
    }

    /// The offset in bytes of `structure.member.member...`.
    pub(crate) fn offset(&self, path: &str) -> Option<u32> {
        let mut names = path.split('.');
        let (mut record, mut bits) = (self.record(self.id(STRUCT, names.next()?)? as usize - 1)?, 0);
        for name in names {
            let (inner, offset) = self.member(record, name.as_bytes())?;
            (record, bits) = (inner, bits + offset);
        }
        Some(bits / 8)
    }

    /// The id of one of the kernel's own structures.
    pub(crate) fn structure_id(&self, name: &str) -> Option<u32> {
        self.id(STRUCT, name)
    }

    /// The id of one of the kernel's own functions.
    pub(crate) fn function_id(&self, name: &str) -> Option<u32> {
        self.id(FUNCTION, name)
    }

    /// The id of one of the kernel's own typedefs.
    pub(crate) fn typedef_id(&self, name: &str) -> Option<u32> {
        self.id(TYPEDEF, name)
    }

    /// Whether the name at an offset is this one. It spares seeking the end of each.
    #[inline]
    fn is_named(&self, offset: u32, name: &str) -> bool {
        let rest = self.strings_from(offset).unwrap_or_default();
        rest.get(name.len()) == Some(&0) && rest.starts_with(name.as_bytes())
    }

    fn id(&self, kind: u32, name: &str) -> Option<u32> {
        self.of_kind(kind).find(|&(_, own)| self.is_named(own, name)).map(|(index, _)| index + 1)
    }

    /// Whether some enumeration has a value with this name.
    pub(crate) fn has_constant(&self, name: &str) -> bool {
        let enums = self.of_kind(ENUM).filter_map(|(index, _)| self.record(index as usize));
        let mut names = enums.flat_map(|record| record.0[3..].iter().step_by(2));
        names.any(|&at| self.is_named(u32::from_le_bytes(at), name))
    }

    /// A member's type and offset in bits. It may lie in a member without a name.
    fn member(&self, record: Record<'a>, wanted: &[u8]) -> Option<(Record<'a>, u32)> {
        if ![STRUCT, UNION].contains(&record.kind()) {
            return None;
        }
        record.0[3..].chunks_exact(3).map(Record).find_map(|member| {
            // The top byte may hold a bit field's width.
            let bits = member.word(2) & 0xff_ffff;
            match self.name(member.word(0))? {
                b"" => {
                    self.member(self.resolve(member.word(1))?, wanted).map(|(inner, at)| (inner, bits + at))
                }
                name if name == wanted => Some((self.resolve(member.word(1))?, bits)),
                _ => None,
            }
        })
    }

    fn resolve(&self, id: u32) -> Option<Record<'a>> {
        let inherited = self.base.map_or(0, |base| base.starts.len());
        let record = match (id.checked_sub(1)? as usize).checked_sub(inherited) {
            Some(index) => self.record(index)?,
            None => return self.base?.resolve(id),
        };
        if ALIASES.contains(&record.kind()) { self.resolve(record.word(2)) } else { Some(record) }
    }

    fn name(&self, offset: u32) -> Option<&'a [u8]> {
        self.strings_from(offset)?.split(|&byte| byte == 0).next()
    }

    #[inline]
    fn strings_from(&self, offset: u32) -> Option<&'a [u8]> {
        let inherited = self.base.map_or(&[][..], |base| base.strings);
        match (offset as usize).checked_sub(inherited.len()) {
            Some(at) => self.strings.get(at..),
            None => inherited.get(offset as usize..),
        }
    }
}
