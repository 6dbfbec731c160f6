//! Changes whose object the model cannot name: how far each can have reached, for the ledger.

use model::events::{Object, Setup};
use model::{Cell, Contents, File, Footprint, Kind, Reached, Reason, ScopeMembership};
use smallvec::{SmallVec, smallvec};
use trace::{Arg, Call, Environment};

use super::files::Found;
use super::{CallContext, TraceTranslator};
use crate::ModelTraceConsumer;
use crate::entities::upwards;
use crate::ledger::{Change, Doubt, Effect, Extent, Names, file_of, is_placeless};

/// The places where a change may have gone, each with the reason to doubt it.
pub(crate) type Extents = SmallVec<[(Extent, Reason); 2]>;

/// Whether a path of a call may climb.
pub(crate) fn has_dots(call: &Call) -> bool {
    call.args
        .iter()
        .any(|argument| matches!(argument, Arg::Bytes(text) if text.windows(2).any(|pair| pair == b"..")))
}

/// The reason to doubt what lies beyond the place where a change most likely went.
fn further(reason: Reason) -> Reason {
    if matches!(reason, Reason::EarlierViolation | Reason::LostEvents | Reason::IoUring) {
        reason
    } else {
        Reason::UnlocatedChange
    }
}

impl<C: ModelTraceConsumer, E: Environment> TraceTranslator<C, E> {
    /// Enters a change in the ledger. On trial, it only notes where it went.
    pub(crate) fn doubt(&mut self, extent: Extent, change: &Change, reason: Reason) {
        let machine = &self.emitter.machine;
        if !self.emitter.on_trial {
            let until = self.last_overlap.map_or(0, |seq| seq.0).max(machine.now.seq);
            self.ledger.regions.add(extent, change, Doubt::now(reason, machine), until);
        } else if !self.unlocated.contains(&(extent, reason)) {
            self.unlocated.push((extent, reason));
        }
    }

    /// Where a call with this footprint may have gone, if `cell` was not what the model believes.
    pub(crate) fn extents_from(
        &self,
        cell: Cell,
        footprint: &Footprint,
        reason: Reason,
        has_dots: bool,
    ) -> Extents {
        match file_of(cell) {
            Some(directory) => self.extents_below(directory, reason, has_dots),
            // It started elsewhere.
            None => self.extents_around(
                footprint.reads.iter().find_map(|&cell| file_of(cell)).unwrap_or_default(),
                reason,
            ),
        }
    }

    /// A call that may have found other files than the model's has moved or linked one among these directories. From now
    /// on, a name that is in doubt in one of them may lead to a file that the model has in another.
    pub(crate) fn mix(&mut self, directories: &[File], rivals_add_symlinks: bool) {
        let machine = self.machine();
        let directories: SmallVec<[_; 4]> =
            directories.iter().copied().filter(|&file| file.known().is_ok()).collect();
        if directories.iter().all(|&directory| directory == directories[0]) {
            return;
        }
        let is_above_all =
            |above: File| directories.iter().all(|&own| upwards(machine, own).any(|file| file == above));
        let between =
            |&directory: &File| upwards(machine, directory).take_while(|&above| !is_above_all(above));
        let unmarked = directories.iter().flat_map(between).filter(|&above| !machine.inode(above).mixed);
        let symbolic =
            rivals_add_symlinks || directories.iter().any(|&own| machine.inode(own).may_hold_symlink);
        let hard = directories.iter().any(|&own| machine.inode(own).may_hold_hard_link);
        let links = directories.iter().map(|&directory| Setup::SuspectLinks { directory, symbolic, hard });
        let setups: Vec<_> = unmarked.map(Setup::SuspectMixing).chain(links).collect();
        setups.into_iter().for_each(|setup| self.set_up(setup));
    }

    /// A walk stays below a directory unless it climbs, meets a link or a mount that leads out, or finds a file that a race
    /// has brought from elsewhere.
    pub(crate) fn stays_below(&self, directory: File, has_dots: bool) -> bool {
        let inode = self.machine().inode(directory);
        !(has_dots
            || inode.mixed
            || inode.leads_out
            || (inode.membership == ScopeMembership::Above && inode.may_hold_symlink))
    }

    /// Where a walk may have ended that came to a directory.
    fn extents_below(&self, directory: File, reason: Reason, has_dots: bool) -> Extents {
        if directory.known().is_err() || !self.machine().holds(Cell::Attributes(directory)) {
            return self.extents_around(File::default(), reason);
        }
        let machine = self.machine();
        let is_top = |file: File| {
            machine.is_in_scope(file)
                && machine.inode(file).parent().is_none_or(|parent| !machine.is_in_scope(parent))
        };
        let directory = upwards(machine, directory)
            .find(|&above| !machine.inode(above).mixed || is_top(above))
            .unwrap_or(directory);
        let inode = machine.inode(directory);
        if !self.stays_below(directory, has_dots) {
            return self.extents_around(directory, reason);
        }
        // The other names of a file in a scope are its own as much as this one.
        let by_other_name = if machine.is_in_scope(directory) { reason } else { further(reason) };
        let hard_links =
            inode.may_hold_hard_link.then_some((Extent::HardLinks(inode.filesystem), by_other_name));
        [(Extent::Below(directory), reason)].into_iter().chain(hard_links).collect()
    }

    /// It may have gone anywhere, but most likely stayed in the scope of this file, or outside any as that is.
    fn extents_around(&self, file: File, reason: Reason) -> Extents {
        let machine = self.machine();
        let file = file.known().ok().filter(|&file| machine.holds(Cell::Attributes(file)));
        let top = file.and_then(|file| {
            upwards(machine, file)
                .take_while(|&above| machine.is_in_scope(above) == machine.is_in_scope(file))
                .last()
        });
        let extent = |top: File| {
            if is_placeless(machine, top) { Extent::Scopes } else { Extent::Below(top) }
        };
        top.map(|top| (extent(top), reason))
            .into_iter()
            .chain([(Extent::Anywhere, further(reason))])
            .collect()
    }

    /// Where a call may have gone that came to something unknown in a directory, or through a descriptor.
    fn extents_beyond(&self, on: &CallContext<'_>, directory: File, reason: Reason) -> Option<Extents> {
        let (machine, cells, has_dots) = (self.machine(), &self.ledger.cells, has_dots(&on.operation.call));
        let from_doubt = machine.with_footprint(|footprint| {
            let mut way = footprint.reads.iter().filter(|cell| matches!(cell, Cell::Entry(..)));
            let (cell, doubt) = way.find_map(|&cell| Some((cell, cells.get(cell)?)))?;
            Some(self.extents_from(cell, footprint, doubt.reason, has_dots))
        });
        from_doubt.flatten().or_else(|| {
            let start = directory.known().unwrap_or(machine.context(on.proc).cwd.file);
            let reason = match reason {
                Reason::Race | Reason::EarlierViolation => reason,
                Reason::UnknownState if machine.is_in_scope(start) => cells.latest_reason()?,
                _ => return None,
            };
            Some(if start == directory {
                self.extents_below(start, reason, has_dots)
            } else {
                self.extents_around(start, reason)
            })
        })
    }

    /// Where a walk that lost its way may have ended.
    fn extents_of_lost(&self, on: &CallContext<'_>, at: &Reached, reason: Reason) -> Extents {
        match reason {
            // Only the links of proc to a task's files lead out of a pseudo filesystem, and `..`.
            Reason::PseudoFilesystem if !at.strays => Extents::new(),
            _ => self
                .extents_beyond(on, at.lost_in, reason)
                .unwrap_or_else(|| smallvec![(Extent::Anywhere, further(reason))]),
        }
    }

    /// Whether the model may also hold a known file as another one.
    #[inline]
    pub(super) fn may_have_aliases(&self, file: File) -> bool {
        let inode = self.machine().inode(file);
        // Layers give the names of one lower file numbers that the model cannot match.
        inode.anonymous
            || (self.machine().superblock_of(file).contents != Contents::Local
                && inode.links.is_err()
                && !inode.created
                && inode.kind != Ok(Kind::Directory))
    }

    /// The files of the model that a file which a call found may be, besides itself.
    fn aliases(&self, on: &CallContext<'_>, Found { object, place, at }: &Found) -> Extents {
        let (machine, file) = (self.machine(), place.file);
        let inode = machine.inode(file);
        let by_other_name = |directory: File, reason| {
            let hard_links =
                (Extent::HardLinks(machine.inode(directory).filesystem), Reason::UnlocatedChange);
            self.extents_beyond(on, directory, reason).unwrap_or_else(|| smallvec![hard_links])
        };
        match (file.known(), object) {
            (Err(reason), Object::Path(_)) if self.ended_at_unknown(at) => {
                by_other_name(at.parent.file, reason)
            }
            (Err(reason), Object::Path(_)) => self.extents_of_lost(on, at, reason),
            (Err(Reason::PseudoFilesystem | Reason::ForeignFilesystem), Object::Descriptor(_)) => {
                Extents::new()
            }
            (Err(reason), Object::Descriptor(_)) => {
                let top =
                    on.operation.witness.and_then(|witness| self.entities.devices.get(&witness.inode.dev));
                let extent = top.map_or(Extent::Anywhere, |&top| Extent::Below(top));
                self.extents_beyond(on, File::default(), reason)
                    .unwrap_or_else(|| smallvec![(extent, further(reason))])
            }
            (Ok(_), _) if inode.anonymous => match inode.parent() {
                Some(directory) => by_other_name(directory, Reason::UnknownState),
                None => smallvec![(Extent::Below(machine.superblock_of(file).root), Reason::UnlocatedChange)],
            },
            (Ok(_), _) if self.may_have_aliases(file) => {
                smallvec![(Extent::HardLinks(inode.filesystem), Reason::UnlocatedChange)]
            }
            (Ok(_), _) => Extents::new(),
        }
    }

    fn doubt_all(&mut self, extents: Extents, change: impl FnOnce() -> Change) {
        if !extents.is_empty() {
            let change = change();
            extents.into_iter().for_each(|(extent, reason)| self.doubt(extent, &change, reason));
        }
    }

    /// Notes it if a successful change went to a file that the model may know by another name. It may be to the
    /// `heritage` of a directory.
    pub(super) fn note_change(&mut self, on: &CallContext<'_>, found: &Found, heritage: bool) {
        if on.succeeded() {
            let heritage = heritage
                && self
                    .machine()
                    .inode(found.place.file)
                    .kind
                    .ok()
                    .is_none_or(|kind| kind == Kind::Directory);
            let witness = on.operation.witness.filter(|_| matches!(found.object, Object::Descriptor(_)));
            self.doubt_all(self.aliases(on, found), || Change {
                heritage: heritage
                    && witness
                        .is_none_or(|seen| Kind::of_mode(seen.attributes.mode) == Some(Kind::Directory)),
                inode: witness.and_then(|seen| Some((seen.inode.ino, Kind::of_mode(seen.attributes.mode)?))),
                ..Change::of_file(on.operation.call.op())
            });
        }
    }

    /// The same for a name that a call removed or replaced, whose file has one link less.
    pub(super) fn note_removal(&mut self, on: &CallContext<'_>, at: &Reached) {
        self.note_entry_change(on, at);
        self.note_overwritten(on, Cell::Entry(at.parent.file, at.name));
        if at.target.is_some()
            && at.parent.file.known().is_ok()
            && (self.machine().inode(at.parent.file).may_hold_hard_link
                || self.machine().is_in_scope(at.parent.file))
        {
            self.note_change(on, &Found::from(*at), false);
        }
    }

    /// Ends the doubts that earlier changes left about a name that a call has removed, or a mode that it has set.
    #[inline]
    pub(super) fn note_overwritten(&mut self, on: &CallContext<'_>, cell: Cell) {
        if !self.ledger.regions.is_empty() && on.succeeded() && !self.emitter.on_trial {
            self.ledger.regions.note_overwritten(cell, &self.emitter.machine, &self.entities);
        }
    }

    /// Notes it if a successful change went to the entries of a directory that the model cannot name.
    pub(super) fn note_entry_change(&mut self, on: &CallContext<'_>, at: &Reached) {
        let extents = match at.parent.file.known() {
            _ if !on.succeeded() => return,
            Err(reason) => self.extents_of_lost(on, at, reason),
            Ok(parent) if self.machine().inode(parent).anonymous => {
                self.aliases(on, &Found { place: at.parent, ..Found::from(*at) })
            }
            Ok(_) => return,
        };
        self.doubt_all(extents, || Change::of(on.operation.call.op()));
    }

    /// An open has made a file beyond a link whose text the model lacks, and so under any name.
    pub(super) fn note_file_beyond_link(&mut self, on: &CallContext<'_>, at: &Reached) {
        let reason = at.place().file.known().err().unwrap_or(Reason::UnknownState);
        self.doubt_all(self.extents_of_lost(on, at, reason), || Change {
            names: Names::any(),
            effect: Effect::AddsFiles,
            ..Change::default()
        });
    }
}
