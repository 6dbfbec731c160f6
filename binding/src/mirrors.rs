//! The parts of the built-in state that a variable can mirror.

use model::{Credentials, Entry, Fd, File, Inode, Kind, Known, Machine, Name, Proc, Reason};
use smallvec::SmallVec;

use crate::bits::Family;
use crate::call::{Call, Datum};
use crate::identities::{descriptor_number, file_number, numbered_descriptor, numbered_file};
use crate::scene::Scene;
use crate::vocabulary::{Entity, Sort};

/// Rows, end to end.
pub(crate) type Found = SmallVec<[Datum; 4]>;

/// A relation on the built-in state.
pub(crate) struct Mirror {
    pub name: &'static str,
    pub meaning: &'static str,
    pub columns: &'static [Sort],
    pub reading: Reading,
}

/// How the rows are found.
#[derive(Clone, Copy)]
pub(crate) enum Reading {
    FileSet(fn(&Machine, File) -> Known<bool>),
    OfFile(fn(&Machine, File) -> Known<Option<Datum>>),
    Processes,
    OfProcess(fn(&Machine, Proc) -> Known<Datum>),
    Names,
    /// The parts of an open descriptor that make the columns.
    Descriptors(&'static [Part]),
}

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Part {
    Process,
    Number,
    Element,
    File,
}

const FILE: Sort = Sort::One(Entity::File);
const PROCESS: Sort = Sort::One(Entity::Process);
const DESCRIPTOR: Sort = Sort::One(Entity::Descriptor);
const USER: Sort = Sort::One(Entity::User);
const GROUP: Sort = Sort::One(Entity::Group);
const MODE: Sort = Sort::Bits(Family::Mode);

const fn mirror(
    name: &'static str,
    columns: &'static [Sort],
    meaning: &'static str,
    reading: Reading,
) -> Mirror {
    Mirror { name, meaning, columns, reading }
}

fn one(number: impl Into<i64>) -> Datum {
    Datum::One(number.into())
}

fn is(machine: &Machine, file: File, kind: Kind) -> Known<bool> {
    Ok(machine.inode(file).kind? == kind)
}

/// The directory that a file last got a name in, if it still has that name.
fn parent(machine: &Machine, file: File) -> Known<Option<(File, Name)>> {
    let inode = machine.inode(file);
    match inode.name {
        _ if inode.removed.is_true() || machine.superblock_of(file).root == file => Ok(None),
        Some((parent, name)) if machine.entry(parent, name) == Entry::File(file) => Ok(inode.name),
        _ => Err(Reason::UnknownState),
    }
}

fn ancestors(machine: &Machine, mut file: File) -> Known<Option<Datum>> {
    let mut all = Vec::new();
    while let Some((above, _)) = parent(machine, file)? {
        let number = file_number(machine, above)?;
        // Changes from outside can leave a cycle.
        if all.contains(&number) {
            return Err(Reason::OutsideChange);
        }
        all.push(number);
        file = above;
    }
    Ok(Some(Datum::Many(all)))
}

fn has_acl(Inode { attributes, .. }: &Inode) -> Known<bool> {
    Ok(attributes.acl.clone()?.is_some() || attributes.default_acl.clone()?.is_some())
}

fn capabilities(own: &Credentials) -> Known<Datum> {
    if own.namespaced && !own.effective.is_empty() {
        Err(Reason::UserNamespace)
    } else {
        Ok(one(own.effective.bits().cast_signed()))
    }
}

pub(crate) const MIRRORS: &[Mirror] = {
    use Reading::{Descriptors, FileSet, Names, OfFile, OfProcess, Processes};
    &[
        mirror(
            "files",
            &[FILE],
            "Every file of any type, even after its last name is gone",
            FileSet(|_, _| Ok(true)),
        ),
        mirror(
            "directories",
            &[FILE],
            "The directories among them",
            FileSet(|machine, file| is(machine, file, Kind::Directory)),
        ),
        mirror(
            "regular_files",
            &[FILE],
            "The regular files",
            FileSet(|machine, file| is(machine, file, Kind::Regular)),
        ),
        mirror(
            "symlinks",
            &[FILE],
            "The symbolic links",
            FileSet(|machine, file| is(machine, file, Kind::Symlink)),
        ),
        mirror(
            "named_files",
            &[FILE],
            "Those that have a name",
            FileSet(|machine, file| (!machine.inode(file).removed).known()),
        ),
        mirror(
            "empty_directories",
            &[FILE],
            "The directories without entries",
            FileSet(|machine, file| {
                Ok(is(machine, file, Kind::Directory)? && machine.is_empty(file).known()?)
            }),
        ),
        mirror(
            "files_with_acl",
            &[FILE],
            "Those with an ACL, or a default one",
            FileSet(|machine, file| has_acl(machine.inode(file))),
        ),
        mirror(
            "frozen_files",
            &[FILE],
            "Those that are immutable or append-only",
            FileSet(|machine, file| Ok(!machine.inode(file).attributes.flags?.is_empty())),
        ),
        mirror(
            "files_in_scope",
            &[FILE],
            "Those in a `--scope`",
            FileSet(|machine, file| Ok(machine.is_in_scope(file))),
        ),
        mirror(
            "names",
            &[FILE, FILE, Sort::One(Entity::Text)],
            "`file ↦ (parent ↦ name)` for each name of a file",
            Names,
        ),
        mirror(
            "parents",
            &[FILE, FILE],
            "The directory of a file's latest name. The top of a filesystem has none",
            OfFile(|machine, file| {
                parent(machine, file)?.map(|(parent, _)| file_number(machine, parent).map(one)).transpose()
            }),
        ),
        mirror(
            "ancestors",
            &[FILE, Sort::Many(Entity::File)],
            "That directory and those above it, on its filesystem",
            OfFile(ancestors),
        ),
        mirror(
            "owners",
            &[FILE, USER],
            "A file's owner",
            OfFile(|machine, file| Ok(Some(one(machine.inode(file).attributes.owner?.0)))),
        ),
        mirror(
            "groups",
            &[FILE, GROUP],
            "Its group",
            OfFile(|machine, file| Ok(Some(one(machine.inode(file).attributes.group?.0)))),
        ),
        mirror(
            "modes",
            &[FILE, MODE],
            "Its mode",
            OfFile(|machine, file| Ok(Some(one(machine.inode(file).attributes.mode?.bits())))),
        ),
        mirror(
            "link_counts",
            &[FILE, Sort::Number],
            "Its link count",
            OfFile(|machine, file| Ok(Some(one(machine.inode(file).links?)))),
        ),
        mirror("processes", &[PROCESS], "The traced processes that have not ended", Processes),
        mirror(
            "users",
            &[PROCESS, USER],
            "A process's filesystem user, which permissions are checked against",
            OfProcess(|machine, thread| Ok(one(machine.credentials(thread)?.users.filesystem.0))),
        ),
        mirror(
            "real_users",
            &[PROCESS, USER],
            "Its real user",
            OfProcess(|machine, thread| Ok(one(machine.credentials(thread)?.users.real.0))),
        ),
        mirror(
            "process_groups",
            &[PROCESS, GROUP],
            "Its filesystem group",
            OfProcess(|machine, thread| Ok(one(machine.credentials(thread)?.groups.filesystem.0))),
        ),
        mirror(
            "memberships",
            &[PROCESS, Sort::Many(Entity::Group)],
            "That and its supplementary groups",
            OfProcess(|machine, thread| {
                let own = machine.credentials(thread)?;
                let groups = own
                    .supplementary
                    .as_deref()
                    .ok_or(Reason::UnknownState)?
                    .iter()
                    .chain([&own.groups.filesystem]);
                Ok(Datum::Many(groups.map(|group| group.0.into()).collect()))
            }),
        ),
        mirror(
            "capabilities",
            &[PROCESS, Sort::Bits(Family::Capability)],
            "Its effective capabilities",
            OfProcess(|machine, thread| capabilities(machine.credentials(thread)?)),
        ),
        mirror(
            "umasks",
            &[PROCESS, MODE],
            "Its umask",
            OfProcess(|machine, thread| Ok(one(machine.context(thread).umask?.bits()))),
        ),
        mirror(
            "working_directories",
            &[PROCESS, FILE],
            "Its working directory",
            OfProcess(|machine, thread| file_number(machine, machine.context(thread).cwd.file).map(one)),
        ),
        mirror(
            "programs",
            &[PROCESS, FILE],
            "The file that it runs",
            OfProcess(|machine, thread| file_number(machine, machine.process(thread).program.file).map(one)),
        ),
        mirror(
            "open_numbers",
            &[PROCESS, Sort::Number],
            "The numbers of its open descriptors",
            Descriptors(&[Part::Process, Part::Number]),
        ),
        mirror(
            "descriptors",
            &[PROCESS, DESCRIPTOR],
            "Those descriptors",
            Descriptors(&[Part::Process, Part::Element]),
        ),
        mirror(
            "open_descriptors",
            &[DESCRIPTOR],
            "The open descriptors of all processes",
            Descriptors(&[Part::Element]),
        ),
        mirror(
            "descriptor_numbers",
            &[DESCRIPTOR, Sort::Number],
            "An open descriptor's number",
            Descriptors(&[Part::Element, Part::Number]),
        ),
        mirror(
            "descriptor_files",
            &[DESCRIPTOR, FILE],
            "Its file",
            Descriptors(&[Part::Element, Part::File]),
        ),
    ]
};

impl Mirror {
    /// A type that its members can have.
    pub fn example(&self) -> String {
        match &Vec::from_iter(self.columns.iter().map(|sort| sort.example()))[..] {
            [first, second, third] => format!("{first} × ({second} × {third})"),
            columns => columns.join(" × "),
        }
    }

    /// Whether it has at most one row for each file or process.
    pub fn is_keyed(&self) -> bool {
        !matches!(self.reading, Reading::Names | Reading::Descriptors(_))
    }

    /// For such a mirror, the last column of the row for a number.
    #[inline]
    pub fn row_at(&self, scene: &Scene<'_>, key: i64) -> Known<Option<Datum>> {
        let machine = scene.step.machine;
        match self.reading {
            Reading::FileSet(_) | Reading::OfFile(_) if Some(key) == scene.unborn => Ok(None),
            Reading::FileSet(has) => Ok(has(machine, numbered_file(machine, key)?)?.then(|| one(key))),
            Reading::OfFile(value) => value(machine, numbered_file(machine, key)?),
            Reading::Processes => Ok(scene.identities.thread(key).map(|_| one(key))),
            Reading::OfProcess(value) => {
                scene.identities.thread(key).map(|thread| value(machine, thread)).transpose()
            }
            Reading::Names | Reading::Descriptors(_) => Ok(None),
        }
    }

    /// For a mirror of files, which of the files that a call names it can have changed for.
    pub fn changed_files(&self, call: &Call) -> [Option<File>; 4] {
        let [parent, new_parent] = [call.entry, call.new_entry].map(|entry| entry.map(|(parent, _)| parent));
        match self.name {
            "files" | "directories" | "regular_files" | "symlinks" => [None; 4],
            "link_counts" | "empty_directories" => [call.file, call.target, parent, new_parent],
            _ => [call.file, call.target, None, None],
        }
    }

    /// Adds at least the rows that match the numbers which are given. An error says that there may be more.
    ///
    /// Files are too many to list, and most are not known. So a mirror of files answers only for a file that is given.
    #[inline]
    pub fn read(&self, scene: &Scene<'_>, given: &[Option<i64>], found: &mut Found) -> Known<()> {
        let mut add = |key: i64| {
            let Some(last) = self.row_at(scene, key)? else { return Ok(()) };
            found.extend((given.len() > 1).then(|| one(key)));
            found.push(last);
            Ok(())
        };
        match (self.reading, given[0]) {
            (Reading::FileSet(_) | Reading::OfFile(_), file) => add(file.ok_or(Reason::UnknownState)?),
            (Reading::Processes | Reading::OfProcess(_), process) => {
                scene.each_process(process, |process, _| add(process))
            }
            (Reading::Names, _) => names(scene, given, found),
            (Reading::Descriptors(parts), _) => descriptors(scene, parts, given, found),
        }
    }
}

fn names(scene: &Scene<'_>, given: &[Option<i64>], found: &mut Found) -> Known<()> {
    let (machine, entities) = (scene.step.machine, scene.step.entities);
    if scene.unborn.is_some() && given[..2].contains(&scene.unborn) {
        return Ok(());
    }
    let mut add = |parent: File, name: Name| match machine.entry(parent, name) {
        // `.` and `..` are no entries, and what a mount covers cannot be seen.
        _ if !name.is_normal() => Err(Reason::UnknownState),
        Entry::File(file) if machine.inode(file).mountpoint => Err(Reason::MountChange),
        Entry::File(file) => {
            let name = scene.identities.text_number(&entities.text(name));
            found.extend([file_number(machine, file)?, file_number(machine, parent)?, name].map(one));
            Ok(())
        }
        Entry::Absent => Ok(()),
        Entry::Listed(_) => Err(Reason::UnknownState),
        Entry::Unknown(reason) => Err(reason),
    };
    let is_listed = |directory| machine.inode(directory).unlisted.map_or(Ok(()), Err);
    match *given {
        [_, Some(directory), Some(text)] => {
            let directory = numbered_file(machine, directory)?;
            entities
                .known_name(&scene.identities.text(text))
                .map_or_else(|| is_listed(directory), |name| add(directory, name))
        }
        [_, Some(directory), None] => {
            let directory = numbered_file(machine, directory)?;
            machine
                .entries(directory)
                .map(|(name, _)| add(directory, name))
                .fold(is_listed(directory), Result::and)
        }
        [Some(file), ..] => {
            let file = numbered_file(machine, file)?;
            let Some((directory, name)) = parent(machine, file)? else { return Ok(()) };
            add(directory, name)?;
            (is(machine, file, Kind::Directory)? || machine.inode(file).links? == 1)
                .then_some(())
                .ok_or(Reason::UnknownState)
        }
        _ => Err(Reason::UnknownState),
    }
}

fn descriptors(scene: &Scene<'_>, parts: &[Part], given: &[Option<i64>], found: &mut Found) -> Known<()> {
    let machine = scene.step.machine;
    let value =
        |wanted| parts.iter().zip(given).find(|(part, _)| **part == wanted).and_then(|(_, given)| *given);
    let (process, fd) = match value(Part::Element).map(numbered_descriptor) {
        Some((process, fd)) => (Some(process), Some(fd)),
        None => (value(Part::Process), value(Part::Number).map(|number| Fd(number.try_into().unwrap_or(-1)))),
    };
    scene.each_process(process, |process, thread| {
        let mut add = |fd: Fd| {
            if !machine.descriptor(thread, fd).is_open().known()? {
                return Ok(());
            }
            let row = parts.iter().map(|part| match part {
                Part::Process => Ok(one(process)),
                Part::Number => Ok(one(fd.0)),
                Part::Element => Ok(one(descriptor_number(process, fd))),
                Part::File => file_number(machine, machine.open_file(thread, fd).place.file).map(one),
            });
            row.collect::<Known<Found>>().map(|row| found.extend(row))
        };
        match fd {
            Some(fd) => add(fd),
            // A number that is listed nowhere is unknown if the table as a whole is in doubt.
            None => machine.descriptors(thread).chain([Fd(i32::MAX)]).map(add).fold(Ok(()), Result::and),
        }
    })
}
