//! Interning: each text becomes one of the model's `Name`s, and each path a list of them.

use std::borrow::Cow;
use std::hash::BuildHasher;
use std::ops::{Range, RangeInclusive};
use std::sync::Arc;

use hashbrown::HashTable;
use linux_raw_sys::general::{NAME_MAX, PATH_MAX};
use model::{Link, Name, NameLimit, Path, PathArgument, Xattr, XattrSpace};
use rustc_hash::FxBuildHasher;
use trace::Arg;

/// The texts of the model's own names, in the order of their indices.
const RESERVED: [&[u8]; 11] =
    [b"", b".", b"..", b"self", b"thread-self", b"fd", b"cwd", b"root", b"exe", b"task", b"map_files"];

/// The texts of all names, in one buffer.
#[derive(Debug, Default)]
struct Texts {
    bytes: Vec<u8>,
    /// By the name's index.
    spans: Vec<Range<usize>>,
}

impl Texts {
    #[inline]
    fn of(&self, name: Name) -> &[u8] {
        let span = name.index().ok().and_then(|index| self.spans.get(index));
        span.map_or(&[], |span| &self.bytes[span.clone()])
    }
}

#[derive(Debug)]
pub(crate) struct Names {
    /// A cache of the last path's directory part, as text and as names. The next path is often in the same
    /// directory.
    last_directory: (Vec<u8>, Vec<Name>),
    by_text: HashTable<Name>,
    texts: Texts,
    free: Vec<usize>,
    /// The lengths that names are measured against, ascending. See [`NameLimit`].
    limits: Vec<u32>,
    /// Some file has, or has been given, an attribute of a security module.
    pub(crate) has_seen_label: bool,
}

impl Default for Names {
    fn default() -> Self {
        let mut names = Self {
            last_directory: Default::default(),
            by_text: HashTable::new(),
            texts: Texts::default(),
            free: Vec::new(),
            limits: Vec::new(),
            has_seen_label: false,
        };
        RESERVED.iter().for_each(|text| _ = names.name(text));
        names
    }
}

/// The number that a text is the plain decimal form of.
fn number(text: &[u8]) -> Option<u32> {
    let plain = matches!(text, [b'0'] | [b'1'..=b'9', ..]) && text.len() < 10;
    plain.then(|| text.iter().try_fold(0, |sum, &byte| Some(sum * 10 + char::from(byte).to_digit(10)?)))?
}

/// Whether libfuse or the NFS client could have made up this name for a file that is removed but open.
fn is_hidden(text: &[u8]) -> bool {
    let has_digits = |prefix: &[u8], count| {
        text.strip_prefix(prefix)
            .is_some_and(|rest| rest.len() == count && rest.iter().all(u8::is_ascii_hexdigit))
    };
    has_digits(b".fuse_hidden", 16) || has_digits(b".nfs", 24)
}

#[inline]
pub(crate) fn components(path: &[u8]) -> impl DoubleEndedIterator<Item = &[u8]> {
    path.split(|&byte| byte == b'/').filter(|component| !component.is_empty())
}

impl Names {
    /// The name of a text, if it has one yet.
    #[inline]
    pub(crate) fn find(&self, text: &[u8]) -> Option<Name> {
        number(text).and_then(Name::of_number).or_else(|| {
            self.by_text.find(FxBuildHasher.hash_one(text), |&name| self.texts.of(name) == text).copied()
        })
    }

    #[inline]
    pub(crate) fn name(&mut self, text: &[u8]) -> Name {
        self.find(text).unwrap_or_else(|| self.add(text))
    }

    fn add(&mut self, text: &[u8]) -> Name {
        let Texts { bytes, spans } = &mut self.texts;
        let index = self.free.pop().unwrap_or_else(|| {
            spans.push(0..0);
            spans.len() - 1
        });
        spans[index] = bytes.len()..bytes.len() + text.len();
        bytes.extend_from_slice(text);
        let exceeded = self.limits.partition_point(|&limit| (limit as usize) < text.len());
        let name = Name::new(index, text.len()).exceeding(exceeded);
        let name = if is_hidden(text) { name.hidden() } else { name };
        let hash = |&name: &Name| FxBuildHasher.hash_one(self.texts.of(name));
        self.by_text.insert_unique(hash(&name), name, hash);
        name
    }

    /// Takes the system's limits on names, before any name is made that could exceed one.
    pub(crate) fn measure_against(&mut self, limits: impl Iterator<Item = u32>) {
        self.limits = limits.collect();
        self.limits.sort_unstable();
        self.limits.dedup();
        self.limits.truncate(Name::MOST_LIMITS);
    }

    /// The model's form of a filesystem's limit on names, given the range in which that limit lies.
    pub(crate) fn limit(&self, lengths: &RangeInclusive<u32>) -> NameLimit {
        if *lengths == (NAME_MAX..=NAME_MAX) {
            return NameLimit::Usual;
        }
        NameLimit::Other {
            fits_below: self.limits.partition_point(|limit| limit <= lengths.start()) as u8,
            fails_above: self.limits.partition_point(|limit| limit < lengths.end()) as u8,
        }
    }

    /// What a name becomes when case is ignored. Beyond ASCII, that depends on the filesystem's tables.
    pub(crate) fn folded(&mut self, name: Name) -> Option<Name> {
        let text = self.text(name).to_ascii_lowercase();
        text.is_ascii().then(|| self.name(&text))
    }

    pub(crate) fn text(&self, name: Name) -> Cow<'_, [u8]> {
        match name.index() {
            Ok(_) => self.texts.of(name).into(),
            Err(number) => number.to_string().into_bytes().into(),
        }
    }

    #[inline]
    pub(crate) fn path(&mut self, text: &[u8]) -> Path {
        let mut path = Path { absolute: text.starts_with(b"/"), ..Path::default() };
        // Last names are short, so a plain loop finds the slash sooner than a vectorised search has started.
        let (directory, last) =
            text.split_at(text.iter().rposition(|&byte| byte == b'/').map_or(0, |slash| slash + 1));
        if !directory.is_empty() {
            if self.last_directory.0 != directory {
                let (mut kept, mut names) = std::mem::take(&mut self.last_directory);
                directory.clone_into(&mut kept);
                names.clear();
                names.extend(components(directory).map(|component| self.name(component)));
                self.last_directory = (kept, names);
            }
            path.names.extend_from_slice(&self.last_directory.1);
        }
        if !last.is_empty() {
            path.names.push(self.name(last));
        }
        path.trailing_slash = text.ends_with(b"/") && !path.names.is_empty();
        path
    }

    #[inline]
    pub(crate) fn path_argument(&mut self, argument: &Arg) -> PathArgument {
        match argument {
            Arg::Bytes(text) if text.len() >= PATH_MAX as usize => PathArgument::TooLong,
            Arg::Bytes(text) => PathArgument::Path(self.path(text)),
            Arg::Null => PathArgument::Null,
            _ => PathArgument::Unreadable,
        }
    }

    pub(crate) fn link(&mut self, text: &[u8]) -> Arc<Link> {
        Arc::new(Link { text: self.name(text), path: self.path(text) })
    }

    pub(crate) fn xattr(&mut self, text: &[u8]) -> Xattr {
        let under = |prefix: &[u8]| text.starts_with(prefix);
        let space = match text {
            b"system.posix_acl_access" => XattrSpace::AccessAcl,
            b"system.posix_acl_default" => XattrSpace::DefaultAcl,
            b"security.capability" => XattrSpace::Capability,
            b"security.selinux" | b"security.apparmor" | b"security.ima" | b"security.evm" => {
                XattrSpace::Label
            }
            _ if under(b"security.SMACK64") => XattrSpace::Label,
            // ntfs3 keeps a file's ids, mode and device number in these (`ntfs_save_wsl_perm`).
            b"$LXUID" | b"$LXGID" | b"$LXMOD" | b"$LXDEV" => XattrSpace::Special,
            // These two filesystems hide or act on attributes of their own.
            _ if under(b"trusted.overlay.") || under(b"user.overlay.") || under(b"trusted.SGI_") => {
                XattrSpace::Special
            }
            _ if under(b"user.") => XattrSpace::User,
            _ if under(b"trusted.") => XattrSpace::Trusted,
            _ if under(b"security.") => XattrSpace::Security,
            _ if under(b"system.") => XattrSpace::System,
            _ if under(b"btrfs.") || under(b"gnu.") => XattrSpace::Special,
            _ => XattrSpace::Unsupported,
        };
        self.has_seen_label |= space == XattrSpace::Label;
        Xattr { name: self.name(text), space }
    }

    pub(crate) fn len(&self) -> usize {
        self.by_text.len()
    }

    /// A flag for each index, set only for the model's own names.
    pub(super) fn flags(&self) -> Vec<bool> {
        (0..self.texts.spans.len()).map(|index| index < RESERVED.len()).collect()
    }

    pub(super) fn retain(&mut self, keep: &[bool]) {
        self.last_directory = Default::default();
        self.by_text.retain(|name| name.index().is_ok_and(|index| keep[index]));
        self.free = (0..keep.len()).rev().filter(|&index| !keep[index]).collect();
        let mut kept = Vec::with_capacity(self.texts.bytes.len());
        for (span, &stays) in self.texts.spans.iter_mut().zip(keep) {
            let start = kept.len();
            kept.extend_from_slice(if stays { &self.texts.bytes[span.clone()] } else { &[] });
            *span = start..kept.len();
        }
        self.texts.bytes = kept;
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_model_s_own_names_have_their_texts() {
        let expected = [
            Name::NONE,
            Name::DOT,
            Name::DOT_DOT,
            Name::SELF,
            Name::THREAD_SELF,
            Name::FD,
            Name::CWD,
            Name::ROOT,
            Name::EXE,
            Name::TASK,
            Name::MAP_FILES,
        ];
        assert_eq!(RESERVED.map(|text| Names::default().name(text)), expected);
    }

    #[test]
    fn different_texts_never_share_a_name() {
        let mut names = Names::default();
        let texts: [&[u8]; 8] = [b"7", b"07", b"+7", b"7 ", b"0", b"00", b"4294967303", b"\xff"];
        let all = texts.map(|text| names.name(text));
        assert_eq!(all.map(|name| names.text(name).into_owned()), texts);
    }
}
