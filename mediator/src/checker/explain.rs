//! A violation, with the guard and the state behind it.

use std::fmt::Write;

use bstr::ByteSlice;
use model::{
    Capabilities, Cell, Check, Descriptor, Entry, Errno, Event, File, Kind, Known, Machine, Name, Origin,
    Outcome, Proc, Truth,
};
use trace::text::CallText;
use trace::{Operation, Seq, Syscall};

use super::symptom::Shown;
use super::{KnownFault, blame, differences, held};
use crate::{Judgement, Step};

/// Something that the kernel should not have done.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Violation {
    /// The call at fault; 0 if no call is.
    pub seq: Seq,
    /// Its syscall's name.
    pub op: &'static str,
    /// Its event.
    pub event: &'static str,
    /// The guard. It is `unexpected_errno` if the call failed for a reason that has nothing to do with any guard.
    pub guard: &'static str,
    /// The same, or for a failure the guard with the most atoms among those that give its errno.
    pub nearest_guard: &'static str,
    /// What the guard says.
    pub meaning: &'static str,
    /// What went wrong, in one line.
    pub headline: String,
    /// The same in words that other violations of the same fault share.
    pub symptom: String,
    /// What the call did, in a word or two that are the same in every run: `EPERM`, `succeeds`, `mode 0777`.
    pub result: String,
    /// The fault of stock kernels that it comes from. Only a [`Checker`](crate::Checker) can tell.
    pub known: Option<&'static KnownFault>,
    /// The errno that the guard gives. A check on a result has none.
    pub expected: Option<Errno>,
    /// What the call that showed the fault returned.
    pub outcome: Outcome,
    /// The guard's atomic conditions and their values.
    pub atoms: Vec<(&'static str, Truth)>,
    /// How the fault came to light.
    pub blame: Blame,
    /// The call that showed the fault. There is none if the closing scan showed it.
    pub operation: Option<Operation>,
    /// The type of the filesystem that it happened on, if that is known.
    pub filesystem: Option<String>,
    /// The state that the guard read.
    pub state: Vec<StateLine>,
    /// The escaped paths in that state. The last is that of the file which it is about.
    pub paths: Vec<String>,
}

/// How a fault came to light.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Blame {
    /// In the result of the call itself.
    Own,
    /// A later call reported state that differs from what this call should have left.
    LaterCall,
    /// The closing scan found state that differs from the model's.
    ClosingScan,
    /// The sandbox met it between calls, or in a trial of a feature.
    Sandbox,
}

/// A piece of the state behind a guard. Its texts are escaped.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct StateLine {
    /// What it is to the call: `caller`, `parent`, `file`, `descriptor`, `expected`, `reported`.
    pub role: &'static str,
    /// Its path or number, or nothing.
    pub what: String,
    /// What the model knows of it.
    pub state: String,
    /// Since when: `#17 chmod`, or `the start`.
    pub since: Option<String>,
}

fn call_name(origin: Origin) -> &'static str {
    Syscall(origin.call).row().filter(|_| origin.seq != 0).map_or("closing_scan", |row| row.name)
}

pub(super) fn since(origin: Origin) -> Option<String> {
    Some(if origin.seq == 0 {
        "the start".to_owned()
    } else {
        format!("#{} {}", origin.seq, call_name(origin))
    })
}

fn shown<T>(value: Known<T>, show: impl FnOnce(T) -> String) -> String {
    value.map_or_else(|_| "?".to_owned(), show)
}

fn mode_text(kind: Option<Kind>, mode: Option<model::Mode>) -> String {
    let kind = kind.map_or("unknown", |kind| match kind {
        Kind::Regular => "file",
        Kind::Directory => "directory",
        Kind::Symlink => "symlink",
        Kind::Fifo => "FIFO",
        Kind::Socket => "socket",
        Kind::CharacterDevice => "character device",
        Kind::BlockDevice => "block device",
    });
    mode.map_or_else(|| format!("{kind} ?"), |mode| format!("{kind} {mode:?}"))
}

/// A call with its number, process and result.
pub fn call_in_words(operation: &Operation) -> String {
    format!("#{} pid {}  {}", operation.seq.0, operation.call.pid.0, CallText::of(operation))
}

/// The call that was judged, or the file that the closing scan compared.
pub(super) fn subject_in_words(step: &Step<'_>, judgement: &Judgement<'_>) -> String {
    match (judgement.call, judgement.event) {
        (Some((operation, _)), _) => call_in_words(operation),
        (None, Event::Rescan(scan)) => {
            format!("the closing scan of {}", entry_path(step, scan.directory, scan.name))
        }
        (None, _) => "the closing scan".to_owned(),
    }
}

impl Violation {
    /// The violation that a step is, if it is one.
    pub fn of(step: &Step<'_>) -> Option<Self> {
        let judgement =
            step.judgement().filter(|judgement| judgement.verdict == model::Verdict::Violation)?;
        Some(Self::new(step, judgement))
    }

    pub(super) fn new(step: &Step<'_>, judgement: &Judgement<'_>) -> Self {
        let (machine, check) = (step.machine, blame::guard_to_name(judgement.guards, judgement.outcome));
        let name_of = |check: Option<&Check>| check.map_or("unexpected_errno", |check| check.guard.name);
        let guard = name_of(check);
        let earlier = check.and_then(|check| predicted_by(machine, judgement.event, check));
        let blame = match (judgement.call, earlier) {
            (None, _) => Blame::ClosingScan,
            (_, Some(_)) => Blame::LaterCall,
            (_, None) => Blame::Own,
        };
        let origin = earlier.unwrap_or(machine.now);
        let (op, expected) = (call_name(origin), check.and_then(|check| check.guard.errno));
        let headline = match (blame, judgement.outcome, expected) {
            (Blame::ClosingScan, ..) if origin.seq == 0 => {
                format!("the closing scan finds a change that no call made: guard `{guard}` is false")
            }
            (Blame::ClosingScan, ..) => {
                format!("{op} succeeded, but the closing scan shows that guard `{guard}` is false")
            }
            (Blame::LaterCall, ..) => format!(
                "{op} succeeded, but #{} {} shows that guard `{guard}` is false",
                machine.now.seq,
                call_name(machine.now)
            ),
            (_, Outcome::Failed(errno), None) if check.is_some() => {
                format!("{op} failed with {errno}, so guard `{guard}` is false")
            }
            (_, Outcome::Failed(errno), None) => {
                format!("{op} failed with {errno}, which no guard gives here")
            }
            (_, Outcome::Failed(errno), Some(due)) if check.is_some_and(|check| check.truth.is_false()) => {
                format!("{op} failed with {errno}, but guard `{guard}` is false (expected {due})")
            }
            (_, Outcome::Failed(errno), _) => {
                format!("{op} failed with {errno}, but guard `{guard}` is true, like all that give {errno}")
            }
            (.., Some(errno)) => format!("{op} succeeded, but guard `{guard}` is false (expected {errno})"),
            (.., None) => format!("{op} succeeded, but its result is wrong: guard `{guard}` is false"),
        };
        let (state, files) = state(step, judgement, check);
        let event = origin.predicted_by.map_or(judgement.name(), model::EventKind::name);
        let has_path = |line: &&StateLine| ["on the way", "parent", "file"].contains(&line.role);
        Self {
            seq: Seq(origin.seq),
            op,
            event,
            guard,
            nearest_guard: name_of(judgement.guards.broken(judgement.outcome)),
            symptom: Shown { step, judgement, check, event, files: &files }.symptom(),
            result: differences::result(judgement, check),
            known: None,
            paths: state.iter().filter(has_path).map(|line| line.what.clone()).collect(),
            meaning: check.map_or("A call fails only with the errno of a guard that is false.", |check| {
                check.guard.meaning
            }),
            headline,
            expected,
            outcome: judgement.outcome,
            atoms: check.map_or_else(Vec::new, |check| {
                check.guard.atoms.iter().copied().zip(check.atoms().iter().copied()).collect()
            }),
            blame,
            operation: judgement.call.map(|call| call.0.clone()),
            filesystem: files
                .last()
                .and_then(|&file| step.entities.filesystem_type(machine, file))
                .map(str::to_owned),
            state,
        }
    }
}

/// If the broken guard only compares reported state with the model's, the earlier call that should have left
/// that state.
fn predicted_by(machine: &Machine, event: &Event, check: &Check) -> Option<Origin> {
    let attributes = &machine.inode(check.subject).attributes;
    let origin = match (check.guard.name, event) {
        ("final_entries", Event::Rescan(rescan)) => {
            return Some(machine.inode(rescan.directory).entries_origin);
        }
        ("file_mode", Event::Chmod(_) | Event::Chown(_) | Event::SetXattr(_) | Event::Ftruncate(_)) => {
            return None;
        }
        ("file_mode", _) => attributes.mode_origin,
        ("file_owner" | "file_group", Event::Chown(_)) => return None,
        ("file_owner" | "file_group", _) => attributes.ids_origin,
        ("file_size", _) => machine.holdings(check.subject).ok()?.size_origin,
        (guard, _) if let Some(which) = held::time_of(guard) => {
            machine.times(check.subject)?.stamps[which as usize].origin
        }
        _ => return None,
    };
    origin.predicted_by.and(Some(origin))
}

/// The lines that explain a judgement, and the files among them.
fn state(step: &Step<'_>, judgement: &Judgement<'_>, check: Option<&Check>) -> (Vec<StateLine>, Vec<File>) {
    let machine = step.machine;
    let footprint = machine.with_footprint(model::Footprint::clone).unwrap_or_default();
    let mut lines: Vec<_> =
        judgement.call.map(|(_, proc)| caller(machine, proc, judgement.event)).into_iter().collect();
    let mut files = Vec::new();
    let mut add_file = |lines: &mut Vec<StateLine>, role, file: File| {
        if file.known().is_ok() && !files.contains(&file) {
            files.push(file);
            lines.push(file_line(step, role, file));
        }
    };
    if let Some(check) = check.filter(|check| check.in_walk) {
        add_file(&mut lines, "on the way", check.subject);
    }
    let mut cells = footprint.reads.clone();
    cells.retain(|cell| !footprint.passages.contains(cell));
    for (at, &cell) in cells.iter().enumerate() {
        match (cell, judgement.call) {
            _ if cells[..at].contains(&cell) => {}
            (Cell::Entry(directory, name), _) => {
                add_file(&mut lines, "parent", directory);
                match machine.entry(directory, name) {
                    Entry::File(file) => add_file(&mut lines, "file", file),
                    entry => lines.push(entry_line(step, directory, name, entry)),
                }
            }
            (Cell::Descriptor(_, fd), Some((_, proc))) => {
                let (what, open) = (fd.0.to_string(), machine.open_file(proc, fd));
                let state = match machine.descriptor(proc, fd) {
                    Descriptor::Free => "free".to_owned(),
                    Descriptor::Unknown(reason) => format!("unknown ({reason})"),
                    Descriptor::Open { .. } => {
                        format!("open {}", shown(open.flags, |flags| format!("{flags:?}")))
                    }
                };
                lines.push(StateLine { role: "descriptor", what, state, since: None });
                add_file(&mut lines, "file", open.place.file);
            }
            _ => {}
        }
    }
    add_file(&mut lines, "file", check.map_or_else(File::default, |check| check.subject));
    // A path such as `.` leads to a file through no entry.
    if !cells.iter().any(|cell| matches!(cell, Cell::Entry(..) | Cell::Descriptor(..)))
        && let Some(&Cell::Attributes(file)) = cells.iter().rfind(|cell| matches!(cell, Cell::Attributes(_)))
    {
        add_file(&mut lines, "file", file);
    }
    if let Some(seen) = judgement.event.seen().filter(|seen| seen.kind.is_some()) {
        let id = |id: Option<u32>| id.map_or_else(|| "?".to_owned(), |id| id.to_string());
        let mut state = format!(
            "{} {}:{}",
            mode_text(seen.kind, seen.mode),
            id(seen.owner.map(|user| user.0)),
            id(seen.group.map(|group| group.0))
        );
        if let Some(links) = seen.links {
            let _ = write!(state, ", link count {links}");
        }
        if seen.same == Some(false) {
            state.push_str(", another inode");
        }
        lines.push(StateLine { role: "reported", what: String::new(), state, since: None });
    }
    lines.extend(check.map(|check| held::lines(step, judgement.event, check)).unwrap_or_default());
    lines.extend(check.map(|check| differences::lines(step, judgement.event, check)).unwrap_or_default());
    (lines, files)
}

fn caller(machine: &Machine, proc: Proc, event: &Event) -> StateLine {
    let task = machine.task(proc);
    let mut state = shown(task.credentials.as_deref().map_err(|&reason| reason), |own| {
        let groups = own.supplementary.as_ref().map_or_else(
            || "?".to_owned(),
            |groups| format!("{:?}", groups.iter().map(|group| group.0).collect::<Vec<_>>()),
        );
        let named = own.effective & Capabilities::all();
        let capabilities = match () {
            () if named == Capabilities::all() => "all capabilities that the rules read".to_owned(),
            () if named.is_empty() => "no capabilities".to_owned(),
            () => named.iter_names().map(|(name, _)| format!("CAP_{name}")).collect::<Vec<_>>().join(" "),
        };
        let (users, ids) = (own.users, own.groups);
        let mut text = format!(
            "fsuid {}, fsgid {}, groups {groups}, {capabilities}",
            users.filesystem.0, ids.filesystem.0
        );
        if [users.real, users.effective, users.saved] != [users.filesystem; 3] {
            let _ = write!(text, ", uids {}/{}/{}", users.real.0, users.effective.0, users.saved.0);
        }
        if [ids.real, ids.effective, ids.saved] != [ids.filesystem; 3] {
            let _ = write!(text, ", gids {}/{}/{}", ids.real.0, ids.effective.0, ids.saved.0);
        }
        text
    });
    if matches!(
        event,
        Event::OpenCreate(_) | Event::OpenTemporary(_) | Event::Mkdir(_) | Event::Mknod(_) | Event::Umask(_)
    ) {
        let _ = write!(state, ", umask {}", shown(machine.context(proc).umask, |umask| format!("{umask:?}")));
    }
    StateLine { role: "caller", what: String::new(), state, since: since(task.credentials_origin) }
}

fn escaped(path: Option<Vec<u8>>) -> String {
    path.map_or_else(
        || "(no path)".to_owned(),
        |path| {
            let quoted = format!("{:?}", path.as_bstr());
            quoted[1..quoted.len() - 1].to_owned()
        },
    )
}

fn file_line(step: &Step<'_>, role: &'static str, file: File) -> StateLine {
    let inode = step.machine.inode(file);
    let attributes = &inode.attributes;
    let (owner, group) = (
        shown(attributes.owner, |user| user.0.to_string()),
        shown(attributes.group, |group| group.0.to_string()),
    );
    let mut state = format!("{} {owner}:{group}", mode_text(inode.kind.ok(), attributes.mode.ok()));
    if let Ok(links) = inode.links {
        let _ = write!(state, ", link count {links}");
    }
    let notes = [
        (matches!(attributes.acl, Ok(Some(_))), "ACL"),
        (matches!(attributes.default_acl, Ok(Some(_))), "default ACL"),
        (attributes.flags.is_ok_and(|flags| flags.contains(model::InodeFlags::IMMUTABLE)), "immutable"),
        (attributes.flags.is_ok_and(|flags| flags.contains(model::InodeFlags::APPEND_ONLY)), "append-only"),
        (inode.removed.is_true(), "removed"),
    ];
    notes.iter().filter(|note| note.0).for_each(|note| _ = write!(state, ", {}", note.1));
    let origin = if attributes.mode_origin.seq > attributes.ids_origin.seq {
        attributes.mode_origin
    } else {
        attributes.ids_origin
    };
    StateLine { role, what: escaped(step.entities.path(step.machine, file)), state, since: since(origin) }
}

fn entry_path(step: &Step<'_>, directory: File, name: Name) -> String {
    let mut path = step.entities.path(step.machine, directory).unwrap_or_else(|| b"...".to_vec());
    step.entities.append(&mut path, name);
    escaped(Some(path))
}

fn entry_line(step: &Step<'_>, directory: File, name: Name, entry: Entry) -> StateLine {
    let state = match entry {
        Entry::Unknown(reason) => format!("unknown ({reason})"),
        Entry::Absent => "does not exist".to_owned(),
        Entry::File(_) | Entry::Listed(_) => "exists".to_owned(),
    };
    StateLine { role: "file", what: entry_path(step, directory, name), state, since: None }
}
