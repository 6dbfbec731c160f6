//! Finding the file that a call names, and learning from where its walk ended.

use model::events::{Object, Setup};
use model::{AtFlags, Entry, Errno, Fd, File, Goal, Identity, Lack, Place, Reached, Reason, Start, Walk};
use trace::{Arg, Environment};

use super::{Occasion, TraceTranslator};
use crate::ModelTraceConsumer;
use crate::order::Reach;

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
                let at = self.walk(on, &walk);
                Found { object: Object::Path(at.place()), place: at.place(), at }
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

    /// Notes whether a successful change went to a file that the model may know by another name.
    pub(super) fn note_change(&mut self, on: &Occasion<'_>, file: File) {
        let inode = self.machine().inode(file);
        let layered = self.machine().superblock_of(file).contents != model::Contents::Local;
        let aliased = match file.known() {
            Err(reason) => !matches!(reason, Reason::PseudoFilesystem | Reason::ForeignFilesystem),
            // Copying up parts the names of a lower file.
            Ok(_) => {
                inode.anonymous
                    || (layered
                        && inode.links.is_err()
                        && !inode.created
                        && inode.kind != Ok(model::Kind::Directory))
            }
        };
        if on.succeeded() && aliased {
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
}
