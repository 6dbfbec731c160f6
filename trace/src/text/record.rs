//! Any record, in one line.

use std::fmt::{self, Display, Formatter};

use monitor_common::calls::Kind;
use support::escape::{Escaped, Quoted};

use super::number::write_number;
use super::structures::write_list;
use super::{CallText, ModeString, Palette, SignalName};
use crate::{
    Answer, Attributes, CallResult, CommandStatus, Ending, Errno, Fact, Listing, Record, Subject, TaskState,
};

/// A record in one line, without a newline. It leaves out details that JSON has.
#[derive(Clone, Copy, Debug)]
pub struct RecordText<'a>(pub &'a Record, pub Palette);

impl Display for RecordText<'_> {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        match self.0 {
            Record::Operation(operation) => {
                let call = CallText::of(operation).coloured(self.1);
                write!(f, "#{} [{}] {call}", operation.seq.0, operation.call.tid.0)?;
                let Some(witness) = operation.witness else { return Ok(()) };
                let created = if witness.created { "created " } else { "" };
                write!(f, "  /* {created}inode {} {} */", witness.inode.ino, witness.attributes)
            }
            Record::InFlight(call) => {
                write!(f, "[{}] {}", call.tid.0, CallText::unfinished(call).coloured(self.1))
            }
            Record::Initial(initial) => {
                write!(
                    f,
                    "--- Linux {}, {} mounts, command ",
                    Escaped(initial.kernel.as_bytes()),
                    initial.mounts.len()
                )?;
                write_list(f, initial.command.iter().map(Quoted))?;
                initial.scopes.iter().try_for_each(|scope| write!(f, ", scope {}", Quoted(scope)))
            }
            Record::Scanned(listing) => write!(f, "--- before: {listing}"),
            Record::Carried(carried) => {
                let more = if carried.complete { "" } else { " or more" };
                write!(f, "--- carried: {}, {} entries{more}", Quoted(&carried.path), carried.entries.len())
            }
            Record::Remounted => f.write_str("--- remounted"),
            Record::Closing(listing) => write!(f, "--- after: {listing}"),
            Record::Incident(incident) => {
                write!(f, "--- in {}: {incident}", Quoted(incident.directory.as_bytes()))
            }
            Record::Task(task) => write!(f, "--- {task}"),
            Record::Case(case) => {
                let [name, directory] = [&case.name, &case.directory].map(|text| Quoted(text.as_bytes()));
                write!(f, "--- case {name} in {directory}, which {}", case.ending)
            }
            Record::Clock(reading) => write!(f, "--- clock: {} ns since 1970", reading.wall),
            Record::Fact(fact) => write!(f, "--- {fact}"),
            Record::Spawn(spawn) => {
                let flags = fmt::from_fn(|f| write_number(f, Kind::CloneFlags, spawn.flags as i64));
                write!(f, "[{}] +++ made by {}, flags {flags} +++", spawn.tid.0, spawn.parent.0)
            }
            Record::Exit { tid, dumped_core: true, .. } => write!(f, "[{}] +++ dumped core +++", tid.0),
            Record::Exit { tid, .. } => write!(f, "[{}] +++ exited +++", tid.0),
            Record::Lost { count } => write!(f, "--- {count} events lost"),
            Record::End { status: None } => f.write_str("--- end"),
            Record::End { status: Some(status) } => write!(f, "--- end: the command {status}"),
        }
    }
}

impl Display for CommandStatus {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        match *self {
            Self::Exited(status) => write!(f, "exited with {status}"),
            Self::Killed(signal) => write!(f, "was killed by {}", SignalName(signal.into())),
        }
    }
}

impl Display for Ending {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        match *self {
            Self::Completed => f.write_str("completed"),
            Self::Exited(status) => CommandStatus::Exited(status).fmt(f),
            Self::Killed(signal) => CommandStatus::Killed(signal).fmt(f),
            Self::Hung => f.write_str("hung"),
        }
    }
}

impl Display for CallResult {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        match *self {
            Self::Returned(value) => value.fmt(f),
            Self::Failed(errno) => Errno(errno as _).fmt(f),
            Self::Refused => f.write_str("refused by the sandbox"),
            Self::Unfinished => f.write_str("unfinished"),
            Self::NotReached => f.write_str("not reached"),
        }
    }
}

impl Display for Attributes {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        write!(f, "{} {}:{}", ModeString(self.mode), self.uid, self.gid)
    }
}

impl Display for Listing {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        let (attributes, more) = (self.directory.attributes, if self.complete { "" } else { " or more" });
        write!(f, "{} {attributes}, {} entries{more}", Quoted(&self.path), self.entries.len())
    }
}

impl Display for TaskState {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        let (uid, gid) = (self.credentials.uids[1], self.credentials.gids[1]);
        write!(
            f,
            "task {} of process {}, user {uid}:{gid}, umask {:03o}",
            self.tid.0, self.pid.0, self.umask
        )?;
        self.cwd.iter().try_for_each(|cwd| write!(f, ", in {}", Quoted(cwd)))?;
        f.write_str(", descriptors ")?;
        write_list(f, self.descriptors.iter().map(|descriptor| descriptor.fd))
    }
}

impl Display for Fact {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        let look = match self.subject {
            Subject::EntryAgain | Subject::FileAgain | Subject::NamesAgain | Subject::Unreachable => {
                "second look"
            }
            _ => "look",
        };
        write!(f, "{look} for #{}: {} ", self.seq.0, Quoted(&self.path))?;
        match &self.answer {
            Answer::Absent => f.write_str("is absent"),
            Answer::File(file) => {
                write!(f, "is inode {} {}", file.inode.ino, file.attributes)?;
                file.target.iter().try_for_each(|target| write!(f, " -> {}", Quoted(target)))
            }
            Answer::Changed { inode, .. } => write!(f, "is inode {}, changed since", inode.ino),
            Answer::Names(names) => write!(f, "has {} entries", names.len()),
            Answer::Interpreter { path: Some(path), .. } => write!(f, "is run by {}", Quoted(path)),
            Answer::Interpreter { path: None, .. } => f.write_str("has no interpreter"),
            Answer::Restricted => f.write_str("(the filesystem restricts it)"),
            Answer::Confined => f.write_str("(a security module confines the task)"),
            Answer::Covered { mount } => write!(f, "is covered by mount {}", mount.0),
            Answer::ConfinedUnlessPrivileged => {
                f.write_str("(Smack confines the task, unless it is privileged)")
            }
            Answer::Unsure if self.subject == Subject::Confinement => {
                f.write_str("(a security module may have confined the task)")
            }
            Answer::Marks(_) => f.write_str("(a fanotify listener watches it)"),
            Answer::Handlers { .. } => f.write_str("(binfmt_misc has rules)"),
            Answer::Flags(accepted) => write!(f, "(the kernel takes the flags {accepted:#x})"),
            Answer::SameBytes => f.write_str("(the bytes are as expected)"),
            Answer::OtherBytes { at, .. } => write!(f, "(byte {at} is the first that is not as expected)"),
            Answer::ExpectedBytesLost => f.write_str("(the expected bytes were not kept)"),
            Answer::Unsure => f.write_str("may have changed"),
        }
    }
}
