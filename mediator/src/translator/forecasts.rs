//! Making the [`Forecast`] of a call. It changes nothing, and makes no look.

use model::{Cell, Descriptor, Entry, Fd, File, Footprint, Goal, Kind, Proc, Reason, Walk};
use trace::op::{self, DataOp, OpenRequest};
use trace::{Environment, Op, Operation, Return};

use super::{PathAt, TraceTranslator};
use crate::ModelTraceConsumer;
use crate::forecast::{Forecast, SlotChange};
use crate::writes::{Kinds, WriteSet};

impl<C: ModelTraceConsumer, E: Environment> TraceTranslator<C, E> {
    /// Fills in the forecast of a call that makes these `writes`. `None` if the call is of a rare kind, or rests on
    /// something that is unknown or in doubt. `spare` lends its allocations.
    pub(crate) fn forecast(
        &mut self,
        operation: &Operation,
        writes: WriteSet,
        spare: &mut Footprint,
        forecast: &mut Forecast,
    ) -> Option<()> {
        let Return::Value(value) = operation.ret else { return None };
        let proc = self.entities.proc(operation.call.tid)?;
        forecast.begin(writes.kinds);
        self.emitter.machine.watch(std::mem::take(spare));
        let change = self.find_objects(operation, proc, Fd(value as i32), forecast);
        *spare = self.emitter.machine.take_footprint();

        let (machine, doubts) = (self.machine(), &self.ledger.cells);
        let change = change?.filter(|_| writes.descriptors != 0);
        forecast.change = change.map(|(fd, change)| ((machine.task(proc).table, fd), change));
        for &cell in &spare.reads {
            match cell {
                Cell::Entry(directory, _) if machine.inode(directory).folds_case => return None,
                Cell::Entry(directory, name) => forecast.entries.push((directory, name)),
                // `..` leads elsewhere once the directory has been moved.
                Cell::Parent(directory) => forecast.searched.push(directory),
                // Whether a link may be followed can depend on its owner.
                Cell::Attributes(file) if machine.inode(file).kind == Ok(Kind::Symlink) => {
                    forecast.searched.push(file)
                }
                Cell::Descriptor(table, fd) => forecast.slots.push((table, fd)),
                _ => {}
            }
        }
        forecast.searched.extend_from_slice(&spare.searched);
        let changed = forecast.change.map(|((table, fd), _)| Cell::Descriptor(table, fd));
        let is_in_doubt = || spare.reads.iter().chain(&changed).any(|&cell| doubts.get(cell).is_some());
        let mut objects = forecast.files.iter().chain(forecast.last_entries.iter().map(|entry| &entry.0));
        let is_unlocated = writes.has(Kinds::TREE) && objects.any(|&file| self.may_have_aliases(file));
        (!is_unlocated && (doubts.is_empty() || !is_in_doubt())).then_some(())
    }

    /// Adds the files and entries that a call works on, and returns what it does to a descriptor if it succeeds.
    fn find_objects(
        &mut self,
        operation: &Operation,
        proc: Proc,
        returned: Fd,
        forecast: &mut Forecast,
    ) -> Option<Option<(Fd, SlotChange)>> {
        let (taken, on) = (Some((returned, SlotChange::Takes)), op::Target::Descriptor);
        let (target, change) = match operation.call.op() {
            Op::Open { path, how: OpenRequest::Plain { .. } } => (op::Target::Path(path, 0), taken),
            Op::Dup { old, .. } => (on(old), taken),
            Op::Close { fd } => (on(fd), Some((Fd(fd), SlotChange::Closes))),
            Op::SetFlags { fd, .. } | Op::ReadDirectory { fd, .. } => {
                (on(fd), Some((Fd(fd), SlotChange::Alters)))
            }
            Op::GetFlags { fd, .. } => (on(fd), None),
            Op::Data(DataOp::Read(_) | DataOp::Write(_) | DataOp::Seek { .. } | DataOp::Sync { .. }) => {
                (on(operation.call.watched.first()?.at.fd), None)
            }
            Op::Mkdir { path, .. }
            | Op::Mknod { path, .. }
            | Op::Symlink { path, .. }
            | Op::Remove { path, .. }
            | Op::Access { path, .. }
            | Op::Readlink { path, .. } => (op::Target::Path(path, 0), None),
            Op::Chmod { target, .. }
            | Op::Chown { target, .. }
            | Op::Truncate { target, .. }
            | Op::Utimes { target, .. }
            | Op::Xattr { target, .. }
            | Op::Stat { target, .. } => (target, None),
            Op::Link { old, new, .. } | Op::Rename { old, new, .. } => {
                self.foresee_walk(proc, old.into(), forecast)?;
                self.foresee_walk(proc, new.into(), forecast)?;
                // Whether a directory may move depends on all the directories above both places.
                let is_directory = |&file: &File| self.machine().inode(file).kind == Ok(Kind::Directory);
                return (old.is_beside(new) || !forecast.files.iter().any(is_directory)).then_some(None);
            }
            _ => return None,
        };
        match target {
            op::Target::Path(path, _) => self.foresee_walk(proc, path.into(), forecast)?,
            op::Target::Descriptor(fd) => {
                matches!(self.machine().descriptor(proc, Fd(fd)), Descriptor::Open { .. }).then_some(())?;
                // A pipe or a socket is no file of the model, and no call on the tree changes it.
                match self.machine().open_file(proc, Fd(fd)).place.file.known() {
                    Ok(file) => forecast.files.push(file),
                    Err(Reason::PseudoFilesystem) if !forecast.kinds.intersects(Kinds::TREE) => {}
                    Err(_) if matches!(change, Some((_, SlotChange::Closes))) => {}
                    Err(_) => return None,
                }
            }
        }
        Some(change)
    }

    /// Adds where a path ends. If that is a link or a mount point, adds what lies beyond it too, whether or not the call
    /// goes there.
    fn foresee_walk(&mut self, proc: Proc, at: PathAt<'_>, forecast: &mut Forecast) -> Option<()> {
        let path = self.entities.names.path_argument(at.path);
        let mut walk =
            Walk { proc, start: at.start, path, goal: Goal::Entry, empty_allowed: true, ..Walk::default() };
        let (machine, guards) = (&self.emitter.machine, &mut self.emitter.guards);
        if let model::Start::Descriptor(fd) = at.start {
            matches!(machine.descriptor(proc, fd), Descriptor::Open { .. }).then_some(())?;
        }
        loop {
            guards.clear();
            guards.skips_true = true;
            self.lacks.clear();
            let reached = walk.run(machine, &|_, _| None, guards, &mut self.lacks);
            if !self.lacks.is_empty() || guards.walk_lost().is_some() || reached.magic {
                return None;
            }
            if guards.walk_failed() {
                // An open may make the file that a link lacks.
                return (walk.goal == Goal::Entry || !forecast.kinds.contains(Kinds::FOLLOWS)).then_some(());
            }
            let (directory, name) = (reached.parent.file, reached.name);
            let is_plain = name.is_normal() && {
                forecast.last_entries.push((directory, name));
                match machine.entry(directory, name) {
                    Entry::File(file) => {
                        let inode = machine.inode(file);
                        inode.kind != Ok(Kind::Symlink) && !inode.mountpoint
                    }
                    _ => true,
                }
            };
            forecast.files.extend(reached.target.map(|place| place.file));
            if is_plain || walk.goal != Goal::Entry {
                return Some(());
            }
            walk.goal = Goal::Target;
        }
    }
}
