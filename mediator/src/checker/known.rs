//! Recognises the faults that stock kernels are known to have. docs/reference/deviations.md describes each.
//!
//! A violation is put down to one only if the very call that sets it off was made, on that filesystem and in a release that
//! has it, and if the violation is in that call or in what it left of that file.

use std::collections::VecDeque;
use std::ops::Range;

use linux_raw_sys::general::{AT_FDCWD, RWF_APPEND, XATTR_CREATE, XATTR_REPLACE};
use model::events::RWF_NOAPPEND;
use model::{Cell, Errno, Event, File, InodeFlags, Mode, OpenFlags, Outcome, XattrSpace};
use trace::op::{DataOp, OpenRequest, Target, XattrOp};
use trace::{Arg, Op};

use super::Violation;
use crate::{Judgement, Step};

/// A fault of a stock kernel.
#[derive(Debug, PartialEq, Eq)]
pub struct KnownFault {
    /// Its name, as in docs/deviations.
    pub name: &'static str,
    /// Its heading in the manual.
    pub title: &'static str,
    /// The releases that may have it.
    releases: Range<Release>,
    /// The guards that the call itself may break. `*` is any.
    at_once: &'static [&'static str],
    /// Those that a later look at its file may.
    later: &'static [&'static str],
}

impl KnownFault {
    /// Where the manual describes it.
    pub fn page(&self) -> String {
        let kept = self.title.chars().filter(|&letter| letter.is_alphanumeric() || " _-".contains(letter));
        format!("docs/reference/deviations.md#{}", kept.collect::<String>().to_lowercase().replace(' ', "-"))
    }
}

type Release = (u32, u32);
const FIRST: Release = (0, 0);
const LAST: Release = (u32::MAX, 0);

const CONTENTS: &[&str] = &["file_size", "bytes_read", "final_bytes", "appends_at_end", "position_follows"];

macro_rules! faults {
    ($($constant:ident $name:literal $title:literal, $releases:expr, $at_once:expr, $later:expr;)*) => {
        $(static $constant: KnownFault =
            KnownFault { name: $name, title: $title, releases: $releases, at_once: $at_once, later: $later };)*

        /// All that are recognised.
        pub static KNOWN_FAULTS: &[&KnownFault] = &[$(&$constant),*];
    };
}

faults! {
    SECURITY_ATTRIBUTES "security-attributes" "Anyone changes `security.*` attributes",
        FIRST..(6, 12), &["namespace_is_open"], &[];
    REFUSED_ACL "refused-acl" "overlayfs clears the setgid bit for an ACL that it refuses",
        FIRST..(6, 12), &[], &["file_mode"];
    APPEND_FLAG "append-flag" "overlayfs ignores `RWF_APPEND`", FIRST..(6, 12), CONTENTS, CONTENTS;
    NO_APPEND_FLAG "no-append-flag" "overlayfs ignores `RWF_NOAPPEND`", (6, 9)..LAST, CONTENTS, CONTENTS;
    REMOVED_FIFO "removed-fifo" "overlayfs refuses to change a removed FIFO", FIRST..LAST, &["unexpected_errno"], &[];
    REFUSED_FLAGS "refused-flags" "overlayfs sets flags that it refuses", FIRST..LAST, &[], &["*"];
    TRUSTED_NAMES "trusted-names" "btrfs lists `trusted.*` names",
        FIRST..LAST, &["attribute_names", "list_length", "list_fits_buffer"], &[];
    DIRECT_ATIME "direct-atime" "btrfs leaves the atime at a direct read", FIRST..LAST, &[], &["access_time"];
    AT_FDCWD_TAKEN "at-fdcwd" "`fsetxattr` and `fgetxattr` take `AT_FDCWD`", (6, 13)..LAST, &["*"], &[];
    CREATE_AND_REPLACE "create-and-replace" "xfs ignores `XATTR_REPLACE` beside `XATTR_CREATE`",
        (6, 2)..LAST, &["attribute_exists"], &[];
    EMPTY_TRUNCATE "empty-truncate" "xfs keeps set-id bits when an empty file is truncated",
        FIRST..LAST, &[], &["file_mode"];
    FUSE_SETGID "fuse-setgid" "FUSE keeps the setgid bit of a file that its group cannot execute",
        FIRST..LAST, &["file_mode", "owns_file"], &["file_mode"];
    SECOND_BIND "second-bind" "A second `bind` leaves its file in an append-only directory", FIRST..LAST, &[], &["*"];
    PRIVATE_OPEN_FLAG "private-open-flag" "`openat2` takes a flag that is private to the kernel",
        FIRST..(7, 0), &["*"], &[];
}

/// `FMODE_NONOTIFY`, as 6.1 and 6.12 number it.
const PRIVATE_OPEN_FLAGS: i64 = 0x400_0000 | 0x200_0000;

/// The most calls that are remembered for their later effects.
const MOST_MARKS: usize = 4096;

/// Watches the calls of one trace.
#[derive(Debug, Default)]
pub(super) struct Recogniser {
    release: Option<Release>,
    /// What each call that may have set off a fault has touched, with the call that made its file.
    marks: VecDeque<(Cell, u64, &'static KnownFault)>,
}

impl Recogniser {
    pub fn begin(&mut self, kernel: &str) {
        let mut numbers = kernel.split(|letter: char| !letter.is_ascii_digit()).map(|part| part.parse().ok());
        self.release = numbers.next().flatten().zip(numbers.next().flatten());
        self.marks.clear();
    }

    /// Takes each judged call.
    #[inline]
    pub fn watch(&mut self, step: &Step<'_>, judgement: &Judgement<'_>) {
        if matches!(judgement.event, Event::OpenExists(_) | Event::Stat(_) | Event::Close(_))
            && !truncates(judgement.event)
        {
            return;
        }
        if let Some((fault, cell)) =
            self.set_off(step, judgement).filter(|(fault, _)| !fault.later.is_empty())
        {
            self.mark(cell, born(step, cell), fault);
        }
    }

    pub fn note_refused_flags(&mut self, file: File, born: u64) {
        self.mark(Cell::Attributes(file), born, &REFUSED_FLAGS);
    }

    fn mark(&mut self, cell: Cell, born: u64, fault: &'static KnownFault) {
        self.marks.drain(..self.marks.len().saturating_sub(MOST_MARKS));
        self.marks.push_back((cell, born, fault));
    }

    /// The fault that a violation comes from, if it is a known one.
    pub fn recognise(
        &self,
        step: &Step<'_>,
        judgement: &Judgement<'_>,
        violation: &Violation,
    ) -> Option<&'static KnownFault> {
        let subject = match judgement.event {
            Event::Read(read) => read.channel.file,
            Event::Write(write) => write.channel.file,
            _ => judgement.guards.broken(judgement.outcome).map_or_else(File::default, |check| check.subject),
        };
        let fits = |fault: &KnownFault, guards: &[&str]| {
            guards.iter().any(|&guard| guard == "*" || guard == violation.guard)
                && (violation.guard != "owns_file"
                    || *fault != FUSE_SETGID
                    || needs_no_owner(step, judgement))
                && (violation.guard != "file_mode" || has_its_mode(fault, step, judgement, subject))
        };
        let own =
            self.set_off(step, judgement).map(|(fault, _)| fault).filter(|fault| fits(fault, fault.at_once));
        let reads = step.machine.with_footprint(|footprint| footprint.reads.clone()).unwrap_or_default();
        let is_met = |cell: Cell| match cell {
            Cell::Attributes(file) => file == subject,
            Cell::Entry(directory, _) => {
                reads.contains(&cell)
                    || reads.contains(&Cell::Listing(directory))
                    || (subject == directory && super::held::time_of(violation.guard).is_some())
            }
            _ => false,
        };
        let marked = self.marks.iter().rfind(|&&(cell, birth, fault)| {
            let is_shown = if *fault == REFUSED_FLAGS {
                reads.contains(&cell) && is_about_flags(violation)
            } else {
                is_met(cell)
            };
            is_shown && born(step, cell) == birth && fits(fault, fault.later)
        });
        own.or(marked.map(|&(.., fault)| fault))
    }

    /// The fault that a call sets off in a kernel that has it, and what that touches.
    fn set_off(&self, step: &Step<'_>, judgement: &Judgement<'_>) -> Option<(&'static KnownFault, Cell)> {
        let (machine, (operation, proc)) = (step.machine, judgement.call?);
        let file = match judgement.event {
            Event::SetXattr(set) => set.object.place(machine, proc).file,
            Event::RemoveXattr(remove) => remove.object.place(machine, proc).file,
            Event::GetXattr(get) => get.object.place(machine, proc).file,
            Event::ListXattr(list) => list.object.place(machine, proc).file,
            Event::Chmod(chmod) => chmod.object.place(machine, proc).file,
            Event::Chown(chown) => chown.object.place(machine, proc).file,
            Event::Ftruncate(truncate) => machine.open_file(proc, truncate.fd).place.file,
            Event::Read(read) => read.channel.file,
            Event::Write(write) => write.channel.file,
            Event::Allocate(allocate) => allocate.channel.file,
            Event::CopyRange(copy) => copy.to.channel.file,
            Event::Truncate(_)
            | Event::Bind(_)
            | Event::OpenExists(_)
            | Event::OpenCreate(_)
            | Event::OpenTemporary(_) => judgement.guards.reached(),
            _ => return None,
        };
        let (inode, outcome) = (machine.inode(file), judgement.outcome);
        let is_on = |name| step.entities.filesystem_type(machine, file) == Some(name);
        let has_setgid = inode.attributes.mode.is_ok_and(|mode| mode.contains(Mode::SETGID));
        let has_idle_setgid =
            has_setgid && inode.attributes.mode.is_ok_and(|mode| !mode.contains(Mode::GROUP_EXECUTE));
        let is_change = !matches!(operation.call.op(), Op::Open { .. }) || truncates(judgement.event);
        let starts = |name: &Arg, prefix: &str| matches!(name, Arg::Bytes(name) if name.starts_with(prefix.as_bytes()));
        let fault = match operation.call.op() {
            Op::Xattr {
                target: Target::Descriptor(AT_FDCWD),
                request: XattrOp::Set { .. } | XattrOp::Get { .. },
                ..
            } => &AT_FDCWD_TAKEN,
            Op::Xattr { request: XattrOp::Set { flags, .. }, .. }
                if flags == XATTR_CREATE | XATTR_REPLACE && is_on("xfs") =>
            {
                &CREATE_AND_REPLACE
            }
            Op::Xattr { request: XattrOp::Set { name, .. } | XattrOp::Remove { name }, .. }
                if starts(name, "security.") =>
            {
                &SECURITY_ATTRIBUTES
            }
            Op::Xattr { request: XattrOp::Set { name, .. }, .. }
                if starts(name, "system.posix_acl_access")
                    && outcome != Outcome::Succeeded
                    && has_setgid
                    && is_on("overlay") =>
            {
                &REFUSED_ACL
            }
            Op::Xattr { request: XattrOp::List { .. }, .. }
                if inode.attributes.xattrs.iter().flatten().any(|one| one.space == XattrSpace::Trusted)
                    && is_on("btrfs") =>
            {
                &TRUSTED_NAMES
            }
            Op::Data(DataOp::Write(write)) if write.flags & RWF_APPEND != 0 && is_on("overlay") => {
                &APPEND_FLAG
            }
            Op::Data(DataOp::Write(write)) if write.flags & RWF_NOAPPEND != 0 && is_on("overlay") => {
                &NO_APPEND_FLAG
            }
            Op::Data(DataOp::Read(read))
                if machine
                    .open_file(proc, model::Fd(read.fd))
                    .flags
                    .is_ok_and(|flags| flags.contains(OpenFlags::DIRECT))
                    && is_on("btrfs") =>
            {
                &DIRECT_ATIME
            }
            Op::Truncate { target: Target::Path(..), length: 0 }
                if machine.size_of(file) == Ok(0) && is_on("xfs") =>
            {
                &EMPTY_TRUNCATE
            }
            Op::Chown { .. }
            | Op::Truncate { .. }
            | Op::Open { .. }
            | Op::Data(DataOp::Write(_) | DataOp::Allocate { .. } | DataOp::Copy { .. })
                if has_idle_setgid
                    && is_change
                    && step.entities.filesystem_type(machine, file).is_some_and(trace::is_fuse) =>
            {
                &FUSE_SETGID
            }
            Op::Chmod { target: Target::Descriptor(_), .. }
                if outcome == Outcome::Failed(Errno::EEXIST)
                    && inode.kind == Ok(model::Kind::Fifo)
                    && is_on("overlay") =>
            {
                &REMOVED_FIFO
            }
            Op::Bind { .. }
                if outcome == Outcome::Failed(Errno::EINVAL)
                    && inode.attributes.flags.is_ok_and(|flags| flags.contains(InodeFlags::APPEND_ONLY)) =>
            {
                &SECOND_BIND
            }
            Op::Open { how: OpenRequest::Structure { fields: Some(&[flags, ..]), .. }, .. }
                if flags & PRIVATE_OPEN_FLAGS != 0 =>
            {
                &PRIVATE_OPEN_FLAG
            }
            _ => return None,
        };
        let cell = match judgement.event {
            Event::Bind(bind) => Cell::Entry(bind.at.parent.file, bind.at.name),
            _ => Cell::Attributes(file),
        };
        fault.releases.contains(&self.release?).then_some((fault, cell))
    }
}

#[inline]
fn truncates(event: &Event) -> bool {
    matches!(event, Event::OpenExists(open) if open.how.flags.contains(OpenFlags::TRUNC))
}

/// Whether a violation is what a file's flags would cause, if they were not as the model has them.
fn is_about_flags(violation: &Violation) -> bool {
    match violation.outcome {
        Outcome::Failed(errno) => errno == Errno::EPERM,
        _ => {
            ["frozen", "immutable", "append"].iter().any(|word| violation.guard.contains(word))
                || violation.guard == "change_time"
                || violation.state.iter().any(|line| line.what == "flags")
        }
    }
}

/// What tells a file from a later one that is the same entity.
fn born(step: &Step<'_>, cell: Cell) -> u64 {
    crate::ledger::file_of(cell).map_or(0, |file| step.machine.inode(file).born)
}

/// Whether a call is a `chown` that takes ownership only because it clears the setgid bit.
fn needs_no_owner(step: &Step<'_>, judgement: &Judgement<'_>) -> bool {
    let (Event::Chown(chown), Some((_, proc))) = (judgement.event, judgement.call) else { return false };
    let mode = step.machine.inode(chown.object.place(step.machine, proc).file).attributes.mode;
    judgement.outcome == Outcome::Succeeded && mode.is_ok_and(|mode| !mode.contains(Mode::SETUID))
}

/// Whether a wrong mode differs from the model's just as the fault makes it.
fn has_its_mode(fault: &KnownFault, step: &Step<'_>, judgement: &Judgement<'_>, file: File) -> bool {
    let reported = judgement.event.seen().and_then(|seen| seen.mode);
    let Some((reported, own)) = reported.zip(step.machine.inode(file).attributes.mode.ok()) else {
        return false;
    };
    let set_id = Mode::SETUID | Mode::SETGID;
    match fault {
        _ if *fault == REFUSED_ACL => reported == own - Mode::SETGID,
        _ if *fault == FUSE_SETGID => {
            reported == (own - set_id) | Mode::SETGID && !own.contains(Mode::GROUP_EXECUTE)
        }
        _ => reported.contains(own) && reported - set_id == own - set_id,
    }
}
