//! Doubts about the files that a change may have reached, when it is not known which of them it did.

use model::{Cell, Entry, File, Filesystem, Kind, Machine, Reason, Standing};
use rustc_hash::{FxHashMap, FxHashSet};
use trace::Op;

use super::Doubt;
use crate::Entities;
use crate::entities::upwards;
use crate::writes::{Kinds, WriteSet, changed_paths, last_name};

/// With more names than this, a region covers every name.
const MOST_NAMES: usize = 4096;

/// Where a change may have gone.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Extent {
    /// To this directory itself.
    Directory(File),
    /// To this file, or below it.
    Below(File),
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

impl Extent {
    /// The extents that hold a cell, the narrowest first. With each comes whether it reaches into a scope from outside.
    fn around(cell: Cell, machine: &Machine) -> impl Iterator<Item = (Self, bool)> {
        file_of(cell).filter(|_| machine.holds(cell)).into_iter().flat_map(move |file| {
            let inode = machine.inode(file);
            let is_inside = |file: File| machine.inode(file).standing == Standing::Inside;
            let below = upwards(machine, file)
                .map(move |above| (Self::Below(above), is_inside(file) && !is_inside(above)));
            let is_shared = inode.kind != Ok(Kind::Directory) && inode.links != Ok(1);
            let wider =
                is_shared.then_some(Self::HardLinks(inode.filesystem)).into_iter().chain([Self::Anywhere]);
            [(Self::Directory(file), false)]
                .into_iter()
                .chain(below)
                // What happens in a directory does not move it.
                .skip(if matches!(cell, Cell::Parent(_)) { 2 } else { 0 })
                .chain(wider.map(|extent| (extent, false)))
        })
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

/// Which names may have been added or removed.
#[derive(Clone, Debug, Default)]
pub(crate) struct Names {
    exactly: FxHashSet<Box<[u8]>>,
    /// Also those that start like this.
    prefix: Option<Box<[u8]>>,
}

impl Names {
    pub(crate) fn any() -> Self {
        Self::starting_with(b"")
    }

    pub(crate) fn starting_with(prefix: &[u8]) -> Self {
        Self { prefix: Some(prefix.into()), ..Self::default() }
    }

    fn is_empty(&self) -> bool {
        self.exactly.is_empty() && self.prefix.is_none()
    }

    fn contains(&self, name: &[u8]) -> bool {
        self.exactly.contains(name) || self.prefix.as_ref().is_some_and(|prefix| name.starts_with(prefix))
    }

    fn add(&mut self, other: &Self) {
        self.exactly.extend(other.exactly.iter().cloned());
        let differ = self.prefix.is_some() && other.prefix.is_some() && self.prefix != other.prefix;
        if differ || self.exactly.len() > MOST_NAMES {
            *self = Self::any();
        } else if self.prefix.is_none() {
            self.prefix.clone_from(&other.prefix);
        }
    }
}

/// What may have been changed.
#[derive(Clone, Debug, Default)]
pub(crate) struct Change {
    pub(crate) names: Names,
    pub(crate) attributes: bool,
    /// What a directory hands down, and so the attributes of later files too.
    pub(crate) heritage: bool,
    /// Its cause goes on working, so it reaches later files in every way.
    pub(crate) lasting: bool,
    /// It removes no name, and gives none to another file.
    pub(crate) only_adds: bool,
}

impl Change {
    pub(crate) fn anything() -> Self {
        Self { names: Names::any(), attributes: true, ..Self::default() }
    }

    /// What a call changes in the tree if it succeeds.
    pub(crate) fn of(op: Op<'_>) -> Self {
        let mut names = Names::default();
        for path in changed_paths(op) {
            match last_name(path) {
                Some(name) => _ = names.exactly.insert(name.into()),
                None => names.prefix = Some([].into()),
            }
        }
        Self { names, attributes: WriteSet::of(op, None).has(Kinds::ATTRIBUTES), ..Self::default() }
    }
}

/// The changes of one reason in one extent, and the last call whose files each kind can have reached.
#[derive(Clone, Debug)]
struct Region {
    doubt: Doubt,
    names: Names,
    entries_until: Option<u64>,
    attributes_until: Option<u64>,
    heirs_until: Option<u64>,
    only_adds: bool,
}

impl Region {
    fn covers(&self, cell: Cell, machine: &Machine, entities: &Entities) -> bool {
        let existed =
            |file: File, until: Option<u64>| until.is_some_and(|until| machine.inode(file).born <= until);
        match cell {
            Cell::Attributes(file) => existed(file, self.attributes_until.max(self.heirs_until)),
            // A name that was given to a new file was written no earlier than that was made.
            Cell::Entry(directory, name) => {
                existed(directory, self.entries_until)
                    && !(self.only_adds && machine.entry(directory, name).exists().is_true())
                    && !matches!(machine.entry(directory, name), Entry::File(file) if !existed(file, self.entries_until))
                    && self.names.contains(&entities.text(name))
            }
            Cell::Listing(file) | Cell::Parent(file) | Cell::Links(file) => existed(file, self.entries_until),
            _ => false,
        }
    }
}

#[derive(Debug, Default)]
pub(crate) struct Regions(FxHashMap<Extent, Vec<Region>>);

impl Regions {
    #[inline]
    pub(crate) fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// Adds a change that call number `now` may have made.
    pub(crate) fn add(&mut self, extent: Extent, change: &Change, doubt: Doubt, now: u64) {
        let until = if change.lasting { u64::MAX } else { now };
        self.merge(
            extent,
            &Region {
                doubt,
                names: change.names.clone(),
                entries_until: (!change.names.is_empty()).then_some(until),
                attributes_until: change.attributes.then_some(until),
                heirs_until: change.heritage.then_some(u64::MAX),
                only_adds: change.only_adds,
            },
        );
    }

    fn merge(&mut self, extent: Extent, new: &Region) {
        let regions = self.0.entry(extent).or_default();
        let Some(old) = regions.iter_mut().find(|old| old.doubt.reason == new.doubt.reason) else {
            return regions.push(new.clone());
        };
        old.doubt = old.doubt.max(new.doubt);
        old.names.add(&new.names);
        old.only_adds &= new.only_adds;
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
        Extent::around(cell, machine).flat_map(move |(extent, enters_scope)| {
            let regions = self.0.get(&extent).into_iter().flatten();
            let covering = regions.filter(move |region| {
                reaches(region.doubt.reason, enters_scope) && region.covers(cell, machine, entities)
            });
            covering.map(|region| region.doubt)
        })
    }

    /// Whether a change of this reason may have gone anywhere.
    pub(crate) fn has_unbounded(&self, reason: Reason) -> bool {
        self.0.get(&Extent::Anywhere).into_iter().flatten().any(|region| region.doubt.reason == reason)
    }

    /// A file has got a name elsewhere, and takes with it the doubts of the directory that it was in.
    pub(crate) fn carry(&mut self, file: File, from: File, machine: &Machine) {
        let stays_below: Vec<_> = upwards(machine, file).collect();
        let left = upwards(machine, from).take_while(|above| !stays_below.contains(above));
        let regions: Vec<_> =
            left.filter_map(|above| self.0.get(&Extent::Below(above))).flatten().cloned().collect();
        regions.iter().for_each(|region| self.merge(Extent::Below(file), region));
    }

    /// No file that is made after this call descends from a directory that earlier calls could reach.
    pub(crate) fn end_heirs(&mut self, seq: u64) {
        for region in self.0.values_mut().flatten() {
            region.heirs_until = region.heirs_until.min(Some(seq));
        }
    }

    pub(super) fn retain(&mut self, machine: &Machine) {
        self.0.retain(|extent, _| match *extent {
            Extent::Directory(file) | Extent::Below(file) => machine.holds(Cell::Attributes(file)),
            Extent::HardLinks(_) | Extent::Anywhere => true,
        });
    }
}
