//! Finding the file that a call names, and learning from where its walk ended.

use model::events::{Object, Setup};
use model::{
    AtFlags, Entry, Errno, Event, Fd, File, Goal, Identity, Lack, Place, Reached, Reason, Start, Walk,
};
use trace::{Arg, Environment};

use super::{Occasion, TraceTranslator};
use crate::order::Reach;
use crate::{Judged, ModelTraceConsumer};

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
    #[inline]
    pub(super) fn plan(&mut self, on: &Occasion<'_>, at: PathAt<'_>, goal: Goal) -> Walk {
        Walk {
            proc: on.proc,
            start: at.start,
            path: self.entities.names.path_argument(at.path),
            goal,
            ..Walk::default()
        }
    }

    /// Makes a walk, and makes it again for as long as looks supply facts that it lacked.
    #[inline]
    pub(super) fn walk(&mut self, on: &Occasion<'_>, walk: &Walk) -> Reached {
        let mark = self.emitter.guards.mark();
        let mut asked = Vec::new();
        loop {
            self.lacks.clear();
            let reached = walk.run(&self.emitter.machine, &mut self.emitter.guards, &mut self.lacks);
            let mut learnt = false;
            for at in 0..self.lacks.len() {
                let lack = self.lacks[at];
                if !asked.contains(&lack) {
                    asked.push(lack);
                    learnt |= self.supply(on, lack);
                }
            }
            if !learnt {
                self.note_scope(self.emitter.guards.last_directory());
                self.note_scope(reached.place().file);
                return reached;
            }
            self.emitter.guards.truncate(mark);
        }
    }

    #[inline]
    pub(super) fn note_scope(&mut self, file: File) {
        self.emitter.in_scope |= self.machine().inode(file).standing == model::Standing::Inside;
    }

    /// Walks to a name that a call adds or removes.
    pub(super) fn walk_to_entry(&mut self, on: &Occasion<'_>, at: PathAt<'_>) -> Reached {
        let walk = self.plan(on, at, Goal::Entry);
        self.walk(on, &walk)
    }

    #[inline]
    pub(super) fn find(&mut self, on: &Occasion<'_>, target: Target<'_>) -> Found {
        self.find_as(on, target, Identity::Filesystem)
    }

    #[inline]
    pub(super) fn find_as(&mut self, on: &Occasion<'_>, target: Target<'_>, identity: Identity) -> Found {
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
                self.note_scope(place.file);
                if place.file.known().is_ok() && !self.machine().inode(place.file).attributes.are_known() {
                    self.supply(on, Lack::File(place.file));
                }
                Found { object: Object::Descriptor(fd), place, at: Reached::default() }
            }
        }
    }

    /// Judges a call on a file that must exist.
    #[inline]
    pub(super) fn judge_on(&mut self, on: &Occasion<'_>, found: &Found, event: impl Into<Event>) -> Judged {
        let verdict = self.judge(on, event)?;
        self.learn_existence(on, &found.at, None);
        Ok(verdict)
    }

    /// The same for one that changes the file.
    pub(super) fn judge_change(
        &mut self,
        on: &Occasion<'_>,
        found: &Found,
        event: impl Into<Event>,
    ) -> Judged {
        let event = event.into();
        let changes_heritage = event.changes_heritage();
        let verdict = self.judge_on(on, found, event)?;
        if self.note_change(on, found.object) && changes_heritage && !self.emitter.on_trial {
            let kind = self.machine().inode(found.place.file).kind;
            if kind.ok().is_none_or(|kind| kind == model::Kind::Directory) {
                self.blindness.add_heirs();
            }
        }
        Ok(verdict)
    }

    /// Whether a walk ended at a name that it knew nothing of, and that is no link that it would follow.
    pub(super) fn ended_at_unknown(&self, at: &Reached) -> bool {
        at.exists().known().is_err()
            && at.name.is_normal()
            && self.machine().opacity(at.parent.file).is_none()
            && self.emitter.guards.walk_lost().is_none()
            && !self.emitter.guards.walk_failed()
    }

    /// Once a call has been judged, takes its word for whether its last name exists.
    pub(super) fn learn_existence(&mut self, on: &Occasion<'_>, at: &Reached, exists_if: Option<Errno>) {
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

    /// Notes and tells whether a successful change went to a file that the model may know by another name. A path that
    /// was lost in proc or on a foreign filesystem may have left it again, by `..` or a link.
    pub(super) fn note_change(&mut self, on: &Occasion<'_>, object: Object) -> bool {
        let lost = matches!(object, Object::Path(place) if place.file.known().is_err());
        let is_blind =
            on.succeeded() && (lost || self.may_have_alias(object.place(self.machine(), on.proc).file));
        if is_blind {
            self.go_blind(Reach::of_operation(on.operation));
        }
        is_blind
    }

    /// The same for a name that a call removed or replaced.
    pub(super) fn note_removal(&mut self, on: &Occasion<'_>, at: &Reached) {
        self.note_entry_change(on, at);
        let shared = self.machine().inode(at.parent.file).may_hold_hard_link;
        if on.succeeded() && shared && at.target.is_some_and(|place| self.may_have_alias(place.file)) {
            self.go_blind(Reach::of_operation(on.operation));
        }
    }

    /// The same for a change to the entries of a directory. Paths through proc can lead anywhere.
    pub(super) fn note_entry_change(&mut self, on: &Occasion<'_>, at: &Reached) {
        let parent = at.parent.file;
        if on.succeeded() && (parent.known().is_err() || self.machine().inode(parent).anonymous) {
            self.go_blind(Reach::of_operation(on.operation));
        }
    }

    /// Whether the model may hold a file a second time, under another name.
    fn may_have_alias(&self, file: File) -> bool {
        if let Err(reason) = file.known() {
            return !matches!(reason, Reason::PseudoFilesystem | Reason::ForeignFilesystem);
        }
        let inode = self.machine().inode(file);
        // Copying up parts the names of a lower file.
        let layered = self.machine().superblock_of(file).contents != model::Contents::Local;
        inode.anonymous
            || (layered && inode.links.is_err() && !inode.created && inode.kind != Ok(model::Kind::Directory))
    }
}
