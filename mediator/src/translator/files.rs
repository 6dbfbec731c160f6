//! Finding the file that a call names, and learning from where its walk ended.

use model::events::{HoldingsChange, Object, Setup};
use model::{
    AtFlags, CheckedIds, Entry, Errno, Event, Fd, File, Goal, Lack, Place, Reached, Reason, Start, Walk,
};
use trace::{Arg, Environment};

use super::{CallContext, TraceTranslator};
use crate::activity::Met;
use crate::{CallPlace, Judged, ModelTraceConsumer};

/// A path, and where it starts if it is relative.
#[derive(Clone, Copy, Debug)]
pub struct PathAt<'a> {
    /// The start.
    pub start: Start,
    /// The path.
    pub path: &'a Arg,
}

/// How a call names a file that exists.
#[derive(Clone, Copy, Debug)]
pub enum Target<'a> {
    /// By a path, under `AT_*` flags.
    Path(PathAt<'a>, AtFlags),
    /// By a descriptor.
    Descriptor(Fd),
}

impl Target<'_> {
    pub(super) fn flags(self) -> AtFlags {
        match self {
            Self::Path(_, flags) => flags,
            Self::Descriptor(_) => AtFlags::empty(),
        }
    }
}

/// The file that a call names.
#[derive(Clone, Copy)]
pub(super) struct Found {
    pub(super) object: Object,
    pub(super) place: Place,
    /// Where its path ended.
    pub(super) at: Reached,
}

impl From<Reached> for Found {
    #[inline]
    fn from(at: Reached) -> Self {
        Self { object: Object::Path(at.place()), place: at.place(), at }
    }
}

impl<C: ModelTraceConsumer, E: Environment> TraceTranslator<C, E> {
    /// Prepares the walk of a path, without running it.
    #[inline]
    pub(super) fn plan(&mut self, on: &CallContext<'_>, at: PathAt<'_>, goal: Goal) -> Walk {
        Walk {
            proc: on.proc,
            start: at.start,
            path: self.entities.names.path_argument(at.path),
            goal,
            ..Walk::default()
        }
    }

    /// Runs a path walk, and runs it again for as long as looks supply facts that it lacked.
    #[inline]
    pub(super) fn walk(&mut self, on: &CallContext<'_>, walk: &Walk) -> Reached {
        let mark = self.emitter.guards.mark();
        let mut asked = Vec::new();
        loop {
            self.lacks.clear();
            let (entities, own_proc) = (&self.entities, self.own_proc);
            let task = |top, number| entities.proc(trace::Tid(number)).filter(|_| own_proc == Some(top));
            let reached = walk.run(&self.emitter.machine, &task, &mut self.emitter.guards, &mut self.lacks);
            let mut learnt = false;
            for at in 0..self.lacks.len() {
                let lack = self.lacks[at];
                if !asked.contains(&lack) {
                    asked.push(lack);
                    learnt |= self.supply(on, lack);
                }
            }
            if !learnt {
                self.note_walk(&reached);
                return reached;
            }
            self.emitter.guards.truncate(mark);
        }
    }

    /// Records whether a walk ended in a scope, outside, on a pseudo filesystem or somewhere unknown.
    #[inline]
    fn note_walk(&mut self, at: &Reached) {
        let (directory, file) = (self.emitter.guards.last_directory(), at.place().file);
        let by_file = match (self.emitter.guards.walk_lost(), file.known()) {
            (Some(Reason::PseudoFilesystem), _) if at.strays && self.emitter.changes_state => {
                CallPlace::Unknown
            }
            (Some(Reason::PseudoFilesystem), _) => CallPlace::Pseudo,
            _ if at.magic => CallPlace::Pseudo,
            (None, Ok(file)) => self.place_of_file(file),
            // The walk came as far as its last name.
            _ if at.parent.file.known().is_ok() => CallPlace::Outside,
            (None | Some(Reason::ForeignFilesystem), _) => CallPlace::Outside,
            (Some(_), _) => CallPlace::Unknown,
        };
        let is_in_scope = |file| self.machine().is_in_scope(file);
        let place =
            if is_in_scope(directory) || is_in_scope(at.lost_in) { CallPlace::InScope } else { by_file };
        self.emitter.place = self.emitter.place.max(Some(place));
    }

    /// Records the same for the file behind a descriptor.
    #[inline]
    pub(super) fn note_scope(&mut self, file: File) {
        self.emitter.place = self.emitter.place.max(Some(self.place_of_file(file)));
    }

    #[inline]
    fn place_of_file(&self, file: File) -> CallPlace {
        match self.machine().opacity(file) {
            _ if self.machine().is_in_scope(file) => CallPlace::InScope,
            Some(Reason::PseudoFilesystem) => CallPlace::Pseudo,
            Some(reason) if file.known().is_err() && reason != Reason::ForeignFilesystem => {
                CallPlace::Unknown
            }
            _ => CallPlace::Outside,
        }
    }

    /// Walks to a name that a call adds or removes.
    pub(super) fn walk_to_entry(&mut self, on: &CallContext<'_>, at: PathAt<'_>) -> Reached {
        let walk = self.plan(on, at, Goal::Entry);
        self.walk(on, &walk)
    }

    #[inline]
    pub(super) fn find(&mut self, on: &CallContext<'_>, target: Target<'_>) -> Found {
        self.find_as(on, target, CheckedIds::Filesystem)
    }

    #[inline]
    pub(super) fn find_as(
        &mut self,
        on: &CallContext<'_>,
        target: Target<'_>,
        identity: CheckedIds,
    ) -> Found {
        match target {
            Target::Path(at, flags) => {
                let goal =
                    if flags.contains(AtFlags::SYMLINK_NOFOLLOW) { Goal::Object } else { Goal::Target };
                let mut walk = self.plan(on, at, goal);
                (walk.identity, walk.empty_allowed) = (identity, flags.contains(AtFlags::EMPTY_PATH));
                self.walk(on, &walk).into()
            }
            Target::Descriptor(fd) => {
                let place = self.machine().open_file(on.proc, fd).place;
                // A descriptor that is not open has no place. If its file is unknown, the root of its mount
                // stands in.
                if self.machine().descriptor(on.proc, fd) != model::Descriptor::Free {
                    let file = place.file.known().or_else(|_| self.machine().root_of(place.mount));
                    self.note_scope(file.unwrap_or(place.file));
                }
                if place.file.known().is_ok() && !self.machine().inode(place.file).attributes.are_known() {
                    self.supply(on, Lack::File(place.file));
                }
                Found { object: Object::Descriptor(fd), place, at: Reached::default() }
            }
        }
    }

    /// Judges a call on a file that must exist.
    #[inline]
    pub(super) fn judge_on(
        &mut self,
        on: &CallContext<'_>,
        found: &Found,
        event: impl Into<Event>,
    ) -> Judged {
        let verdict = self.judge(on, event)?;
        self.learn_existence(on, &found.at, None);
        Ok(verdict)
    }

    /// Judges a call that changes a file which must exist, and notes what else the change may have reached.
    pub(super) fn judge_change(
        &mut self,
        on: &CallContext<'_>,
        found: &Found,
        event: impl Into<Event>,
    ) -> Judged {
        let event = event.into();
        let changes_heritage = event.changes_heritage();
        let verdict = self.judge_on(on, found, event)?;
        self.note_change(on, found, changes_heritage);
        self.note_privileges(found.place.file);
        if self.races_with_write(on.operation.seq, found.place.file) {
            self.change_holdings(HoldingsChange::MayHaveWritten(found.place.file));
        }
        Ok(verdict)
    }

    /// Notes it if a file has been open for writing and may have set-id bits or capabilities, which a write
    /// would clear.
    pub(super) fn note_privileges(&mut self, file: File) {
        if self.machine().inode(file).opened_for_writing
            && self.machine().may_have_privileges(file)
            && !self.emitter.on_trial
        {
            self.ledger.privileged_writes.insert(file);
        }
    }

    /// Whether an overlapping write may clear a file's set-id bits or capabilities at any moment of a call.
    pub(crate) fn races_with_write(&self, seq: trace::Seq, file: File) -> bool {
        let inode = self.machine().inode(file);
        let writes = |met: &Met| {
            met.has_more
                || met.effects_on(self.probed_identity(file)).any(|(_, effect)| !effect.bytes.is_empty())
        };
        self.activities.met(seq).is_some_and(|met| {
            inode.opened_for_writing && self.ledger.privileged_writes.contains(&file) && writes(met)
        })
    }

    /// Whether a walk reached its last name, and the model does not know whether that name exists.
    pub(super) fn ended_at_unknown(&self, at: &Reached) -> bool {
        at.exists().known().is_err()
            && at.name.is_normal()
            && self.machine().opacity(at.parent.file).is_none()
            && self.emitter.guards.walk_lost().is_none()
            && !self.emitter.guards.walk_failed()
    }

    /// After a call has been judged, learns from its result whether its last name exists. For a call that
    /// adds the name, `exists_if` is the errno that shows that the name was taken.
    pub(super) fn learn_existence(&mut self, on: &CallContext<'_>, at: &Reached, exists_if: Option<Errno>) {
        if self.ended_at_unknown(at) && !on.overlap.entries {
            let entry = match exists_if {
                Some(errno) if on.failed_with(errno) => Entry::Listed(None),
                None if on.succeeded() => Entry::Listed(None),
                None if on.failed_with(Errno::ENOENT) => Entry::Absent,
                _ => return,
            };
            if matches!(self.machine().entry(at.parent.file, at.name), Entry::Unknown(_)) {
                self.set_up(Setup::LearnEntry(at.parent.file, at.name, entry));
            }
        }
    }
}
