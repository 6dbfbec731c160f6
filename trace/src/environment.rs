//! What the mediator may ask about files that the trace has not shown it.

use bytes::Bytes;
use serde::{Deserialize, Serialize};

use crate::json::names;
use crate::{
    ByteSource, ExpectedBytes, FileFacts, FlagArgument, InodeId, Mark, MountId, Operation, Seq, Tid, Time,
};

/// Answers questions about the system as it was when a call entered.
///
/// Live, the answers come from a later look, and count only if ctimes show that nothing changed in
/// between. Offline, they come from the trace.
pub trait Environment {
    /// The answer, or `None` if there is none to be sure of. The same question about the same
    /// operation may be asked again, and then gets the same answer.
    fn ask(&mut self, question: &Question<'_>) -> Option<Answer>;

    /// Whether answers about this operation lie ready, as in a saved trace. A question that is not worth a look is then asked
    /// all the same, since the trace may have the answer only here, and later calls may need it.
    fn has_answers(&self, _seq: Seq) -> bool {
        false
    }

    /// No more will be asked about operations before `seq`.
    fn retire(&mut self, seq: Seq);

    /// Where the bytes that calls read and wrote are kept, if anywhere. A saved trace has none.
    fn byte_store(&mut self) -> Option<&mut dyn ByteStore> {
        None
    }
}

/// Keeps the bytes of calls, to answer [`Subject::Bytes`]. A call's bytes go when the call is retired, unless they
/// are kept. What it holds never changes a verdict but through its answers.
pub trait ByteStore {
    /// Later questions may expect the bytes of this call.
    fn keep(&mut self, seq: Seq);

    /// Whether it is time for [`release`](Self::release).
    fn is_crowded(&self) -> bool;

    /// Of the calls kept so far, later questions expect only these, which are in ascending order.
    fn release(&mut self, still_expected: &[Seq]);
}

/// A question on behalf of one operation.
#[derive(Clone, Copy, Debug)]
pub struct Question<'a> {
    /// The operation.
    pub seq: Seq,
    /// Its task.
    pub tid: Tid,
    /// When it entered: the instant that the question is about.
    pub entered: Time,
    /// What is asked.
    pub subject: Subject,
    /// What it is asked about.
    pub place: LookTarget<'a>,
    /// For a question about bytes, the parts of them that are foreseen, in ascending order.
    pub bytes: &'a [ExpectedBytes],
}

impl Question<'_> {
    /// A question on behalf of an operation that is not about a place.
    #[inline]
    pub fn without_place(operation: &Operation, subject: Subject) -> Self {
        let expected = Expected::Mount(MountId::default());
        let place = LookTarget { path: b"", in_task_root: false, expected, in_scope: false };
        Self {
            seq: operation.seq,
            tid: operation.call.tid,
            entered: operation.call.entered,
            subject,
            place,
            bytes: &[],
        }
    }
}

impl<'a> Question<'a> {
    /// A question of [`Subject::StoredBytes`].
    pub fn about_stored_bytes(seq: Seq, path: &'a [u8]) -> Self {
        let place = LookTarget {
            path,
            in_task_root: false,
            expected: Expected::Mount(MountId::default()),
            in_scope: true,
        };
        Self { seq, tid: Tid(0), entered: Time(0), subject: Subject::StoredBytes, place, bytes: &[] }
    }
}

/// Where to look.
#[derive(Clone, Copy, Debug)]
pub struct LookTarget<'a> {
    /// The path, which crosses no symbolic link.
    pub path: &'a [u8],
    /// The path starts at the asking task's root, not at kverdict's.
    pub in_task_root: bool,
    /// What must be found for the answer to count: at the path's directory for [`Subject::Entry`],
    /// and at the path itself otherwise.
    pub expected: Expected,
    /// The place is in a scope, so its filesystem need not be local.
    pub in_scope: bool,
}

/// What a look must find, as proof that the path still leads where it did at the time of the call.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Expected {
    /// This file.
    Inode(InodeId),
    /// Any file on this mount.
    Mount(MountId),
}

/// What a question asks.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Subject {
    /// What the path's last component names: `Absent`, `File` or `Changed`. There is no answer if a
    /// mount covers it.
    Entry,
    /// The file at the path: `File` or `Changed`.
    File,
    /// The names in the directory at the path: `Names`.
    Names,
    /// What runs the program at the path: `Interpreter`.
    Interpreter,
    /// Whether a security module confines the task: `Confined`, `ConfinedUnlessPrivileged`, `Unsure` if one
    /// may have, or no answer. The place is ignored.
    Confinement,
    /// The second look: whether the entry at the path is still as it was. See [`Answer::Unsure`].
    EntryAgain,
    /// The second look at the file at the path.
    FileAgain,
    /// The second look at the directory at the path.
    NamesAgain,
    /// A second look is due at something that has no path any more. Live, the answer is `Unsure`.
    Unreachable,
    /// Whether the file at the path is in a read-only btrfs subvolume: `Restricted`, `Unsure` or no answer.
    ReadOnlySubvolume,
    /// Whether the directory at the path takes only files of its own quota project: `Restricted`, `Unsure` or
    /// no answer.
    Project,
    /// Whether the `fs.protected_*` settings are no longer those of the header: `Unsure`, or no answer. The place is ignored.
    Protections,
    /// Which fanotify listeners may refuse access to the file at the path, or to any file if the path is
    /// empty: `Marks`, or no answer.
    Listener,
    /// Which rules of binfmt_misc may take the program at the path: `Handlers`, or no answer.
    Handlers,
    /// Which flags the kernel takes in this argument: `Flags`. The place is ignored.
    Flags(FlagArgument),
    /// Whether the operation read the bytes that are expected: `SameBytes`, `OtherBytes`, `ExpectedBytesLost`, or
    /// no answer if its own bytes did not reach kverdict. The place is ignored.
    Bytes,
    /// Whether the expected bytes are all 0, as the operation says by calling them a hole. The answers are the same.
    ZeroBytes,
    /// Whether the file at the path holds the expected bytes after a remount. The answers are the same. No operation
    /// asks this, so each such question has a number of its own, above those of the operations.
    StoredBytes,
}

/// What a look found.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Answer {
    /// The directory had no such entry.
    Absent,
    /// This file was there, with these attributes.
    File(Box<FileFacts>),
    /// This file was there, but its attributes have changed since.
    Changed {
        /// Its identity.
        #[serde(flatten)]
        inode: InodeId,
        /// Its type: the `S_IFMT` bits.
        kind: u32,
    },
    /// The directory's names, without `.` and `..`.
    #[serde(with = "names")]
    Names(Vec<Bytes>),
    /// How the program starts.
    Interpreter {
        /// It starts with `#!`; otherwise it is an ELF program for this machine.
        script: bool,
        /// Its interpreter: the word after `#!`, or `PT_INTERP`. `None` for a static program.
        #[serde(with = "names")]
        path: Option<Bytes>,
    },
    /// A security module confines the task.
    Confined,
    /// A second look could not be made, or found a change too recent to tell. Where a first look would give
    /// no answer, a second look gives this one. So if a trace has no fact for a second look, nothing was in
    /// doubt.
    Unsure,
    /// The filesystem has a rule of its own for this file, such as a read-only subvolume.
    Restricted,
    /// A second look found the entry covered by a mount.
    Covered {
        /// The topmost mount there.
        mount: MountId,
    },
    /// Smack confines the task, unless it has `CAP_MAC_OVERRIDE`.
    ConfinedUnlessPrivileged,
    /// The marks that cover the file and ask for permission.
    Marks(Vec<Mark>),
    /// The rules of binfmt_misc that are enabled.
    Handlers {
        /// Some rule matches the program by its contents.
        takes_contents: bool,
        /// Other rules match any program whose path has one of these extensions.
        #[serde(with = "names")]
        extensions: Vec<Bytes>,
    },
    /// The bits that the kernel does not refuse.
    Flags(u64),
    /// The operation read what was expected.
    SameBytes,
    /// It read something else.
    OtherBytes {
        /// How many of its bytes come before the first wrong one.
        at: u64,
        /// What the bytes from there on are equal to, if that is known.
        found: Option<ByteSource>,
    },
    /// Some of the expected bytes, or the last of the operation's own, were not kept. It read all the others.
    ExpectedBytesLost,
}

/// A question with its answer, as a trace stores it.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Fact {
    /// The operation that needed it.
    pub seq: Seq,
    /// What was asked.
    pub subject: Subject,
    /// About which path.
    #[serde(with = "names")]
    pub path: Bytes,
    /// What was found.
    pub answer: Answer,
}

/// The path of a name in a directory.
pub fn join_path(directory: &[u8], name: &[u8]) -> Vec<u8> {
    [directory.strip_suffix(b"/").unwrap_or(directory), b"/", name].concat()
}

/// A directory, read while no traced call changed it.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Listing {
    /// Its path.
    #[serde(with = "names")]
    pub path: Bytes,
    /// The directory itself.
    pub directory: FileFacts,
    /// Its entries. One that a mount covers has no facts, and nor has one that was only listed.
    #[serde(with = "names")]
    pub entries: Vec<(Bytes, Option<FileFacts>)>,
    /// These are all its entries.
    pub complete: bool,
    /// What is not known after all, if tasks were running while it was read.
    #[serde(default, skip_serializing_if = "crate::json::is_default")]
    pub unsettled: Unsettled,
}

/// What calls from before the trace may have changed in a [`Listing`].
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Unsettled {
    /// These names may or may not exist.
    #[serde(with = "names")]
    pub names: Vec<Bytes>,
    /// Those names may be symbolic links, or hard links to files that have other names.
    pub may_be_links: bool,
    /// The directory's own attributes.
    pub directory: bool,
    /// The attributes of the files in it that are not directories.
    pub files: bool,
    /// The link counts of those files.
    pub links: bool,
}
