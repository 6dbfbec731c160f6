//! Tells temporary names from lasting ones. A name that only one of the two runs uses is taken to be
//! temporary.

use std::hash::BuildHasher;

use bstr::ByteSlice;
use rustc_hash::{FxBuildHasher, FxHashSet};
use trace::{Arg, Output, Record};

/// What stands for a temporary name.
pub(super) const TEMPORARY: &[u8] = b"(temporary)";

/// The names and pids that a trace uses. Both traces' vocabularies are needed before either is observed.
#[derive(Debug, Default)]
pub struct Vocabulary {
    /// A hash of each.
    names: FxHashSet<u64>,
    pids: FxHashSet<u32>,
    /// The first task's bounding set.
    pub(super) capabilities: Option<u64>,
}

impl Vocabulary {
    /// Takes in the next record.
    pub fn learn(&mut self, record: &Record) {
        match record {
            Record::Operation(operation) => {
                for arg in &operation.call.args {
                    if let Arg::Bytes(path) = arg {
                        self.add(path);
                    }
                }
                match &operation.output {
                    Output::Bytes(target) => self.add(target),
                    Output::Entries(listed) => listed.entries.iter().for_each(|entry| self.add(&entry.name)),
                    _ => {}
                }
            }
            Record::Closing(listing) => listing.entries.iter().for_each(|(name, _)| self.add(name)),
            // A name in the command line is not temporary, even if only one run gets as far as using it.
            Record::Initial(initial) => {
                let is_separator = |byte: &u8| byte.is_ascii_whitespace() || b";&|()`'\"<>=".contains(byte);
                initial
                    .command
                    .iter()
                    .flat_map(|word| word.split(is_separator))
                    .for_each(|word| self.add(word));
            }
            Record::Spawn(spawn) => _ = self.pids.insert(spawn.tid.0),
            Record::Task(task) => {
                self.pids.insert(task.tid.0);
                self.capabilities.get_or_insert(task.credentials.bounding);
            }
            _ => {}
        }
    }

    fn add(&mut self, path: &[u8]) {
        self.names.extend(path.split(|&byte| byte == b'/').map(|name| FxBuildHasher.hash_one(name)));
    }
}

/// Rewrites the paths of one run so that they equal those of the other: a base becomes `$0`, `$1` and so on,
/// and a temporary name becomes [`TEMPORARY`].
pub(super) struct Speller<'a> {
    pub vocabularies: [&'a Vocabulary; 2],
    /// The first working directory and the scopes, which may be elsewhere in the other run.
    pub bases: Vec<Vec<u8>>,
}

impl Speller<'_> {
    /// Which base is the deepest to hold this path, and the rest of the path.
    pub fn split<'p>(&self, path: &'p [u8]) -> Option<(usize, &'p [u8])> {
        let below = |base: &[u8]| path.strip_prefix(base).filter(|rest| matches!(rest, [] | [b'/', ..]));
        let found = self.bases.iter().enumerate().filter_map(|(index, base)| Some((index, below(base)?)));
        found.min_by_key(|(_, rest)| rest.len())
    }

    pub fn path(&self, path: &[u8]) -> Vec<u8> {
        let (mut spelt, rest) =
            self.split(path).map_or((Vec::new(), path), |(base, rest)| (format!("${base}").into(), rest));
        for name in rest.split(|&byte| byte == b'/') {
            spelt.extend_from_slice(self.name(name));
            spelt.push(b'/');
        }
        spelt.pop();
        spelt
    }

    pub fn name<'n>(&self, name: &'n [u8]) -> &'n [u8] {
        // Two guests hand out much the same pids, so a name with one may be in both runs by chance.
        let is_pid = |digits: &[u8]| {
            let number = digits.to_str().ok().and_then(|digits| digits.parse().ok());
            number.is_some_and(|number| self.vocabularies.iter().any(|known| known.pids.contains(&number)))
        };
        let mut pieces = name.chunk_by(|left, right| left.is_ascii_digit() == right.is_ascii_digit());
        if self.is_temporary(name) || pieces.any(is_pid) { TEMPORARY } else { name }
    }

    pub fn is_temporary(&self, name: &[u8]) -> bool {
        let [own, other] =
            self.vocabularies.map(|vocabulary| vocabulary.names.contains(&FxBuildHasher.hash_one(name)));
        own && !other && !matches!(name, b"" | b"." | b"..")
    }
}
