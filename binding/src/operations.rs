//! The ordered, resolved operations of a trace as JSON Lines, for a user's own mediator.

use std::io::{self, Write};

use mediator::{Step, StepEvent};
use model::{CloneFlags, Event, EventKind, File, Known, Machine, Outcome, Proc, Verdict};
use serde_json::{Map, Value, json};
use support::escape::Escaped;
use support::json::write_json_line;
use trace::Initial;

use crate::call::{Call, Datum};
use crate::identities::{Identities, Turnover, file_number, numbered_descriptor};
use crate::vocabulary::{self, Entity, Sort};

/// Writes a line for each trace and each call.
#[derive(Default)]
pub struct Operations {
    identities: Identities,
}

impl Operations {
    /// A trace begins, or the next part of one. The names of files and processes start anew.
    pub fn enter_part(&mut self, out: &mut impl Write, initial: &Initial) -> io::Result<()> {
        self.identities = Identities::default();
        write_json_line(out, &json!({ "initial": initial }))
    }

    /// Takes a step, with the state before it.
    pub fn write(&mut self, out: &mut impl Write, step: &Step<'_>) -> io::Result<()> {
        let judgement = match step.event {
            StepEvent::Judged(judgement) => judgement,
            StepEvent::Setup(setup) => {
                return match self.identities.follow(setup, step.machine) {
                    Some(Turnover::Forked { parent, child, flags }) => {
                        let line =
                            self.line(step, EventKind::Fork, &Call::fork(parent, flags, &self.identities));
                        self.identities.add(child, self.identities.next_process());
                        write_json_line(out, &line)
                    }
                    Some(Turnover::Ends(thread)) => {
                        let line = self.line(step, EventKind::Exit, &Call::by(thread, &self.identities));
                        self.identities.remove(thread);
                        write_json_line(out, &line)
                    }
                    Some(Turnover::Found(_)) | None => Ok(()),
                };
            }
        };
        let is_turnover = match judgement.event {
            Event::Fork(fork) => {
                judgement.outcome.errno().is_none()
                    || fork.flags.is_some_and(|it| it.contains(CloneFlags::THREAD))
            }
            other => other.kind() == EventKind::Exit,
        };
        let Some((_, thread)) = judgement.call.filter(|_| !is_turnover) else { return Ok(()) };
        let call = Call::new(thread, judgement.event, step.machine, &self.identities);
        write_json_line(out, &self.line(step, judgement.event.kind(), &call))
    }

    fn line(&self, step: &Step<'_>, kind: EventKind, call: &Call) -> Value {
        let (mut arguments, mut unknown) = (Map::new(), Vec::new());
        for parameter in vocabulary::parameters(kind) {
            let datum = call.datum(parameter, step, &self.identities);
            unknown.extend(matches!(datum, Some(Err(_))).then_some(parameter.name()));
            arguments.insert(
                parameter.name().into(),
                datum.and_then(Result::ok).map_or(Value::Null, |it| self.json(&it, parameter.sort())),
            );
        }
        let judgement = step.judgement();
        let operation = judgement.and_then(|judgement| Some(judgement.call?.0));
        let retval = match (operation.map(|operation| operation.ret), judgement.map(|it| it.outcome)) {
            (_, Some(Outcome::Unseen(_))) => None,
            (Some(trace::Return::Value(value)), _) => Some(value),
            _ => Some(0),
        };
        let doubt = judgement.and_then(|judgement| match judgement.verdict {
            Verdict::Undetermined(reason) => Some(reason),
            _ => judgement.has_rivals.then_some(model::Reason::Race),
        });
        let files = call.files().filter_map(|file| {
            Some((format!("file{}", file_number(step.machine, file).ok()?), file_state(step, file)))
        });
        json!({
            "seq": operation.map(|operation| operation.seq.0),
            "operation": kind.name(),
            "call": operation.and_then(|operation| operation.call.syscall.row()).map(|row| row.name),
            "arguments": arguments,
            "unknown": unknown,
            "retval": retval,
            "errno": step.errno().map(|errno| errno.to_string()),
            "walk_failed": judgement.is_some_and(|judgement| judgement.guards.walk_failed()),
            "doubt": doubt.map(model::Reason::name),
            "caller": caller_state(step.machine, call.thread),
            "files": Map::from_iter(files),
        })
    }

    fn json(&self, datum: &Datum, sort: Sort) -> Value {
        let one = |number: i64| match sort {
            Sort::One(entity) | Sort::Many(entity) => match entity {
                Entity::Process => json!(format!("proc{number}")),
                Entity::File => json!(format!("file{number}")),
                Entity::Text => json!(Escaped(&*self.identities.text(number)).to_string()),
                Entity::User | Entity::Group => json!(number),
                Entity::Descriptor => {
                    let (process, fd) = numbered_descriptor(number);
                    json!(format!("proc{process}/{}", fd.0))
                }
            },
            Sort::Boolean => json!(number != 0),
            Sort::Bits(_) | Sort::Number => json!(number),
        };
        match datum {
            &Datum::One(number) => one(number),
            Datum::Many(numbers) => numbers.iter().copied().map(one).collect(),
        }
    }
}

fn known<T, U>(value: Known<T>, read: impl FnOnce(T) -> U) -> Option<U> {
    value.ok().map(read)
}

fn caller_state(machine: &Machine, thread: Proc) -> Value {
    let own = machine.credentials(thread);
    json!({
        "user": known(own, |it| it.users.filesystem.0),
        "group": known(own, |it| it.groups.filesystem.0),
        "groups": known(own, |it| it.supplementary.as_ref().map(|all| Vec::from_iter(all.iter().map(|group| group.0)))),
        "capabilities": known(own, |it| it.effective.bits()),
        "umask": known(machine.context(thread).umask, |umask| umask.bits()),
    })
}

fn file_state(step: &Step<'_>, file: File) -> Value {
    use model::Kind;
    let inode = step.machine.inode(file);
    json!({
        "path": step.entities.path(step.machine, file).map(|path| Escaped(path).to_string()),
        "type": known(inode.kind, |kind| match kind {
            Kind::Regular => "file",
            Kind::Directory => "directory",
            Kind::Symlink => "symlink",
            Kind::Fifo | Kind::Socket | Kind::CharacterDevice | Kind::BlockDevice => "special",
        }),
        "owner": known(inode.attributes.owner, |id| id.0),
        "group": known(inode.attributes.group, |id| id.0),
        "mode": known(inode.attributes.mode, |mode| mode.bits()),
    })
}
