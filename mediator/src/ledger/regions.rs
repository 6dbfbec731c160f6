//! Doubts about the files that a change may have reached, when it is not known which of them it did.

use model::{Cell, Contents, Entry, File, Filesystem, Kind, Machine, Name, Parts, Reason};
use rustc_hash::{FxHashMap, FxHashSet};
use trace::Op;

use super::{Doubt, Names};
use crate::Entities;
use crate::entities::upwards;
use crate::writes::{Kinds, WriteSet, changed_paths, last_name};

/// With more numbers than this, a region covers every file.
const MOST_INODES: usize = 4096;
/// The most cells that are remembered as overwritten. Past that, regions cover them again.
const MOST_OVERWRITTEN: usize = 65_536;

/// Where a change may have gone.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Extent {
    /// To this directory itself.
    Directory(File),
    /// To this file, or below it.
    Below(File),
    /// To a file below this directory, but not to the directory or its own entries.
    Under(File),
    /// To a file of this filesystem that is in a scope.
    Scopes(Filesystem),
    /// To a file of this filesystem that has several names, by one that the model does not know.
    HardLinks(Filesystem),
    Anywhere,
}

/// The file that a cell of the tree belongs to.
pub(crate) fn file_of(cell: Cell) -> Option<File> {
    match cell {
        Cell::Entry(file, _)
        | Cell::Listing(file)
        | Cell::Parent(file)
        | Cell::Attributes(file)
        | Cell::Links(file) => file.known().ok(),
        _ => None,
    }
}

/// Whether a file is in a scope, but the model does not know where.
pub(crate) fn is_placeless(machine: &Machine, file: File) -> bool {
    let inode = machine.inode(file);
    machine.is_inside(file)
        && inode.name.is_none()
        && !inode.landmark
        && machine.superblock_of(file).root != file
}

impl Extent {
    /// The extents that hold a cell, the narrowest first. With each comes whether it reaches into a scope from outside.
    fn around(cell: Cell, machine: &Machine) -> impl Iterator<Item = (Self, bool)> {
        file_of(cell).filter(|_| machine.holds(cell)).into_iter().flat_map(move |file| {
            let inode = machine.inode(file);
            let below = upwards(machine, file).flat_map(move |above| {
                let enters_scope = machine.is_inside(file) && !machine.is_inside(above);
                [Self::Under(above), Self::Below(above)]
                    .into_iter()
                    .skip(usize::from(above == file))
                    .map(move |extent| (extent, enters_scope))
            });
            let is_shared = inode.kind != Ok(Kind::Directory) && inode.links != Ok(1);
            let in_scope = machine.is_inside(file) && !(matches!(cell, Cell::Parent(_)) && inode.landmark);
            let wider = [
                in_scope.then_some(Self::Scopes(inode.filesystem)),
                is_shared.then_some(Self::HardLinks(inode.filesystem)),
                Some(Self::Anywhere),
            ];
            [(Self::Directory(file), false)]
                .into_iter()
                .chain(below)
                // What happens in a scope does not move it.
                .skip(if matches!(cell, Cell::Parent(_)) && inode.landmark { 2 } else { 0 })
                .chain(wider.into_iter().flatten().map(|extent| (extent, false)))
        })
    }

    /// The file that it starts at.
    pub(crate) fn top(self) -> Option<File> {
        match self {
            Self::Directory(file) | Self::Below(file) | Self::Under(file) => Some(file),
            Self::Scopes(_) | Self::HardLinks(_) | Self::Anywhere => None,
        }
    }

    /// Whether a change of this reason that went here may have reached a cell.
    pub(crate) fn holds(self, cell: Cell, reason: Reason, machine: &Machine) -> bool {
        Self::around(cell, machine)
            .any(|(extent, enters_scope)| extent == self && reaches(reason, enters_scope))
    }
}

/// A race does not spread into a scope from outside. If a link may have led there, that is an entry of its own.
fn reaches(reason: Reason, enters_scope: bool) -> bool {
    !(enters_scope && matches!(reason, Reason::Race | Reason::EarlierViolation))
}

/// What may have been changed.
#[derive(Clone, Debug, Default)]
pub(crate) struct Change {
    pub(crate) names: Names,
    /// Link counts, even if no name is among them.
    pub(crate) links: bool,
    pub(crate) attributes: Parts,
    /// The number and kind of the one file whose attributes those are, if a witness gave them.
    pub(crate) inode: Option<(u64, Kind)>,
    /// What a directory hands down, and so the attributes of later files too.
    pub(crate) heritage: bool,
    /// Its cause goes on working, so it reaches later files in every way.
    pub(crate) lasting: bool,
    pub(crate) effect: Effect,
}

/// What a change can do to a name.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) enum Effect {
    /// Give it to a new regular file, if it is free.
    AddsFiles,
    /// Give it to any file, if it is free.
    Adds,
    /// Also remove it, or give it to another file.
    #[default]
    Any,
}

impl Change {
    pub(crate) fn anything() -> Self {
        Self { names: Names::any(), attributes: Parts::all(), ..Self::default() }
    }

    /// What a call changes of the file that it finds, and not of that file's directory.
    pub(crate) fn of_file(op: Op<'_>) -> Self {
        let change = Self::of(op);
        Self { links: !change.names.is_empty(), names: Names::default(), ..change }
    }

    /// What a call changes in the tree if it succeeds.
    pub(crate) fn of(op: Op<'_>) -> Self {
        let mut names = Names::default();
        for path in changed_paths(op) {
            names.add(&last_name(path).map_or_else(Names::any, Names::one));
        }
        let writes = WriteSet::of(op, None);
        let effect = match op {
            Op::Open { .. } => Effect::AddsFiles,
            _ if writes.has(Kinds::REMOVALS) => Effect::Any,
            _ => Effect::Adds,
        };
        Self { names, effect, attributes: writes.attributes(), ..Self::default() }
    }
}

/// The changes of one reason in one extent, and the last call whose files each kind can have reached.
#[derive(Clone, Debug)]
struct Region {
    doubt: Doubt,
    names: Names,
    entries_until: Option<u64>,
    attributes_until: Option<u64>,
    /// The files whose attributes were changed, if all are known.
    inodes: Option<FxHashSet<(u64, Kind)>>,
    heirs_until: Option<u64>,
    effect: Effect,
}

impl Region {
    /// What is left of its doubt about a cell that the call of this number has overwritten.
    fn left_after(&self, cell: Cell, overwritten: Option<u64>) -> Option<Doubt> {
        match cell {
            Cell::Entry(..) if overwritten > self.entries_until => None,
            // Only a race leaves a doubt about that `chmod` too, if it may have gone elsewhere.
            Cell::Attributes(_)
                if overwritten > self.attributes_until && self.doubt.reason == Reason::Race =>
            {
                Some(self.doubt.on(self.doubt.parts - Parts::MODE)).filter(|doubt| !doubt.parts.is_empty())
            }
            _ => Some(self.doubt),
        }
    }

    fn covers(&self, cell: Cell, machine: &Machine, entities: &Entities) -> bool {
        let existed =
            |file: File, until: Option<u64>| until.is_some_and(|until| machine.inode(file).born <= until);
        match cell {
            Cell::Attributes(file) => {
                // Only a local filesystem gives a probe the numbers that it gives `stat`.
                let own = entities
                    .identity(file)
                    .filter(|_| machine.superblock_of(file).contents == Contents::Local);
                let may_be = |&(ino, kind): &(u64, Kind)| {
                    own.is_none_or(|own| own.inode.ino == ino)
                        && machine.inode(file).kind.ok().is_none_or(|own| own == kind)
                };
                let is_other = self.inodes.as_ref().is_some_and(|inodes| !inodes.iter().any(may_be));
                (existed(file, self.attributes_until) && !is_other)
                    || (existed(file, self.heirs_until) && (!is_other || machine.inode(file).created))
            }
            // A name that was given to a new file was written no earlier than that was made.
            Cell::Entry(directory, name) => {
                existed(directory, self.entries_until)
                    && !(self.effect != Effect::Any && machine.entry(directory, name).exists().is_true())
                    && !matches!(machine.entry(directory, name), Entry::File(file) if !existed(file, self.entries_until))
                    && self.names.contains(&entities.text(name))
            }
            Cell::Listing(file) | Cell::Parent(file) => {
                !self.names.is_empty() && existed(file, self.entries_until)
            }
            Cell::Links(file) => existed(file, self.entries_until),
            _ => false,
        }
    }
}

#[derive(Debug, Default)]
pub(crate) struct Regions {
    all: FxHashMap<Extent, Vec<Region>>,
    /// The call that last removed a name which was covered, or set such a file's mode. No change before it explains that.
    overwritten: FxHashMap<Cell, u64>,
    has_raced_names: bool,
}

impl Regions {
    #[inline]
    pub(crate) fn is_empty(&self) -> bool {
        self.all.is_empty()
    }

    /// Whether a race may have changed names that it did not change in the model.
    #[inline]
    pub(crate) fn has_raced_names(&self) -> bool {
        self.has_raced_names
    }

    /// Adds a change that may have reached the files of all calls up to number `last`.
    pub(crate) fn add(&mut self, extent: Extent, change: &Change, doubt: Doubt, last: u64) {
        let until = if change.lasting { u64::MAX } else { last };
        self.merge(
            extent,
            &Region {
                doubt: doubt.on(if change.attributes == Parts::MODE && !change.heritage {
                    Parts::MODE
                } else {
                    Parts::all()
                }),
                names: change.names.clone(),
                entries_until: (change.links || !change.names.is_empty()).then_some(until),
                attributes_until: (!change.attributes.is_empty()).then_some(until),
                inodes: (change.inode.is_some() || change.attributes.is_empty())
                    .then(|| change.inode.into_iter().collect()),
                heirs_until: change.heritage.then_some(u64::MAX),
                effect: change.effect,
            },
        );
    }

    fn merge(&mut self, extent: Extent, new: &Region) {
        let regions = self.all.entry(extent).or_default();
        self.has_raced_names |=
            new.doubt.reason == Reason::Race && !new.names.is_empty() && new.effect != Effect::AddsFiles;
        let kind = |region: &Region| {
            (region.doubt.reason, region.doubt.parts, region.effect, region.names.is_empty())
        };
        let Some(old) = regions.iter_mut().find(|old| kind(old) == kind(new)) else {
            return regions.push(new.clone());
        };
        old.doubt = old.doubt.max(new.doubt);
        old.names.add(&new.names);
        match (&mut old.inodes, &new.inodes) {
            (Some(inodes), Some(more)) if inodes.len() < MOST_INODES => inodes.extend(more),
            _ => old.inodes = None,
        }
        old.entries_until = old.entries_until.max(new.entries_until);
        old.attributes_until = old.attributes_until.max(new.attributes_until);
        old.heirs_until = old.heirs_until.max(new.heirs_until);
    }

    /// The doubts about a cell, the narrowest first.
    pub(crate) fn covering(
        &self,
        cell: Cell,
        machine: &Machine,
        entities: &Entities,
    ) -> impl Iterator<Item = Doubt> {
        let overwritten = self.overwritten.get(&cell).copied();
        self.all_covering(cell, machine, entities)
            .filter_map(move |region| region.left_after(cell, overwritten))
    }

    fn all_covering(
        &self,
        cell: Cell,
        machine: &Machine,
        entities: &Entities,
    ) -> impl Iterator<Item = &Region> {
        let extents = Extent::around(cell, machine)
            .chain(self.around_placeless(cell, machine).map(|extent| (extent, false)));
        extents.flat_map(move |(extent, enters_scope)| {
            let regions = self.all.get(&extent).into_iter().flatten();
            regions.filter(move |region| {
                reaches(region.doubt.reason, enters_scope) && region.covers(cell, machine, entities)
            })
        })
    }

    /// A file whose place in its scope has been forgotten may be below any directory there.
    fn around_placeless(&self, cell: Cell, machine: &Machine) -> impl Iterator<Item = Extent> {
        let is_inside = |file: File| machine.holds(Cell::Attributes(file)) && machine.is_inside(file);
        let top =
            file_of(cell).filter(|&file| is_inside(file)).and_then(|file| upwards(machine, file).last());
        let all =
            top.filter(|&top| is_placeless(machine, top)).into_iter().flat_map(|_| self.all.keys().copied());
        all.filter(
            move |&extent| matches!(extent, Extent::Below(file) | Extent::Under(file) if is_inside(file)),
        )
    }

    /// The present call has removed a name, or set a file's mode outright.
    pub(crate) fn note_overwritten(&mut self, cell: Cell, machine: &Machine, entities: &Entities) {
        if self.covering(cell, machine, entities).next().is_some() {
            if self.overwritten.len() == MOST_OVERWRITTEN {
                self.overwritten.clear();
            }
            self.overwritten.insert(cell, machine.now.seq);
        }
    }

    /// Why a name may lead to another directory or link than the model's, since a race may have changed it.
    pub(crate) fn raced_name(&self, cell: Cell, machine: &Machine, entities: &Entities) -> Option<Doubt> {
        let overwritten = self.overwritten.get(&cell).copied();
        let mut regions = self.has_raced_names.then(|| self.all_covering(cell, machine, entities))?;
        regions.find_map(|region| {
            region
                .left_after(cell, overwritten)
                .filter(|doubt| doubt.reason == Reason::Race && region.effect != Effect::AddsFiles)
        })
    }

    pub(super) fn names(&self) -> impl Iterator<Item = Name> {
        self.overwritten
            .keys()
            .filter_map(|&cell| if let Cell::Entry(_, name) = cell { Some(name) } else { None })
    }

    /// Whether a change of this reason may have gone anywhere.
    pub(crate) fn has_unbounded(&self, reason: Reason) -> bool {
        self.all.get(&Extent::Anywhere).into_iter().flatten().any(|region| region.doubt.reason == reason)
    }

    /// A file has got a name elsewhere, and takes with it the doubts of the directory that it was in.
    pub(crate) fn carry(&mut self, file: File, from: File, machine: &Machine) {
        let stays_below: Vec<_> = upwards(machine, file).collect();
        let left = upwards(machine, from).take_while(|above| !stays_below.contains(above));
        let regions: Vec<_> = left
            .flat_map(|above| [Extent::Below(above), Extent::Under(above)])
            .filter_map(|extent| self.all.get(&extent))
            .flatten()
            .cloned()
            .collect();
        regions.iter().for_each(|region| self.merge(Extent::Below(file), region));
    }

    /// No file that is made after this call descends from a directory that earlier calls could reach.
    pub(crate) fn end_heirs(&mut self, seq: u64) {
        for region in self.all.values_mut().flatten() {
            region.heirs_until = region.heirs_until.min(Some(seq));
        }
    }

    pub(super) fn retain(&mut self, machine: &Machine) {
        self.overwritten.retain(|&cell, _| machine.holds(cell));
        self.all.retain(|extent, _| extent.top().is_none_or(|file| machine.holds(Cell::Attributes(file))));
    }
}
