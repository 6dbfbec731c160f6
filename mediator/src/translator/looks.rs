//! Asking the environment about files, and taking in what it says.

use model::events::{Seen, Setup};
use model::{
    Cell, Contents, Entry, Errno, File, Inode, Kind, Known, Lack, Name, Namespace, Reason, Standing,
};
use trace::{Answer, Environment, Expected, FileFacts, Question, Subject};

use super::{Occasion, TraceTranslator};
use crate::ModelTraceConsumer;
use crate::entities::{Identity, values};

impl<C: ModelTraceConsumer, E: Environment> TraceTranslator<C, E> {
    /// Asks about a file, or about a name in it. The error is for a file that no path leads to.
    pub(super) fn ask(
        &mut self,
        on: &Occasion<'_>,
        subject: Subject,
        file: File,
        name: Option<Name>,
    ) -> Result<Option<Answer>, ()> {
        let (machine, entities) = (&self.emitter.machine, &self.entities);
        let own = entities.path_in(machine, Some(Namespace::INITIAL), None, file);
        let in_task_root = own.is_none();
        let through_task = || {
            entities.path_in(
                machine,
                Some(machine.task(on.proc).namespace.ok()?),
                Some(machine.root(on.proc)),
                file,
            )
        };
        let (mut path, mount) = own.or_else(through_task).ok_or(())?;
        let expected = match entities.identity(file) {
            Some(identity) => Expected::Inode(identity.inode),
            None => Expected::Mount(*entities.mounts.get(&mount).ok_or(())?),
        };
        if let Some(name) = name {
            entities.append(&mut path, name);
        }
        let in_scope = machine.inode(file).standing == Standing::Inside;
        Ok(self.ask_about(on, subject, trace::Place { path: &path, in_task_root, expected, in_scope }))
    }

    fn ask_about(&mut self, on: &Occasion<'_>, subject: Subject, place: trace::Place<'_>) -> Option<Answer> {
        let (seq, call) = (on.operation.seq, &on.operation.call);
        self.environment.ask(&Question { seq, tid: call.tid, entered: call.entered, subject, place })
    }

    /// Asks something that has no place.
    pub(crate) fn ask_plainly(&mut self, on: &Occasion<'_>, subject: Subject) -> Option<Answer> {
        let expected = Expected::Mount(trace::MountId::default());
        self.ask_about(
            on,
            subject,
            trace::Place { path: b"", in_task_root: false, expected, in_scope: false },
        )
    }

    /// Tries to get a fact, and gives whether anything was learnt.
    pub(super) fn supply(&mut self, on: &Occasion<'_>, lack: Lack) -> bool {
        let (Lack::File(file) | Lack::Entry(file, _)) = lack;
        let is_listed = matches!(lack, Lack::Entry(directory, name) if matches!(self.machine().entry(directory, name), Entry::Listed(_)));
        if self.machine().opacity(file).is_some() || !(self.looks || is_listed) {
            return false;
        }
        match lack {
            _ if let Some(learnt) = self.supply_to_stat(on, lack) => return learnt,
            Lack::File(file) => match self.ask(on, Subject::File, file, None) {
                Ok(Some(Answer::File(facts))) => self.learn_file(file, &facts),
                Ok(Some(Answer::Changed { inode, kind })) if self.machine().inode(file).kind.is_err() => {
                    self.set_up(Setup::Observe(file, Seen { kind: Kind::of_mode(kind), ..Seen::default() }));
                    self.entities.identify(file, inode.into());
                }
                _ => return false,
            },
            Lack::Entry(directory, name) => {
                let answer = self
                    .looks
                    .then(|| self.ask(on, Subject::Entry, directory, Some(name)).ok())
                    .flatten()
                    .flatten();
                let entry = match (answer, self.machine().entry(directory, name)) {
                    (Some(Answer::Absent), _) => Entry::Absent,
                    (Some(Answer::File(facts)), _) => Entry::File(self.file_with(directory, &facts)),
                    (Some(Answer::Changed { inode, kind }), _) => {
                        Entry::File(self.file_known_as(directory, inode.into(), Kind::of_mode(kind)))
                    }
                    (_, Entry::Listed(kind)) => Entry::File(self.add_file(directory, kind, true)),
                    _ => return false,
                };
                self.set_up(Setup::LearnEntry(directory, name, entry));
            }
        }
        true
    }

    /// A `stat` of a plain file that a listing has shown needs nothing more, and a look would only repeat the
    /// call. Programs that walk a tree make little else. Gives nothing if this is another case.
    fn supply_to_stat(&mut self, on: &Occasion<'_>, lack: Lack) -> Option<bool> {
        let (Lack::File(file) | Lack::Entry(file, _)) = lack;
        let local = self.machine().superblock_of(file).contents == Contents::Local;
        if !matches!(on.operation.output, trace::Output::Stat(_)) || on.overlap.entries || !local {
            return None;
        }
        match lack {
            Lack::File(file) => (self.machine().inode(file).anonymous
                && self.machine().inode(file).kind == Ok(Kind::Regular))
            .then_some(false),
            Lack::Entry(directory, name) => {
                (self.machine().entry(directory, name) == Entry::Listed(Some(Kind::Regular))).then(|| {
                    let file = self.add_file(directory, Some(Kind::Regular), true);
                    self.set_up(Setup::LearnEntry(directory, name, Entry::File(file)));
                    true
                })
            }
        }
    }

    /// Learns all the names in a directory, if they can be had.
    pub(super) fn supply_listing(&mut self, on: &Occasion<'_>, directory: File) {
        let machine = self.machine();
        let inode = machine.inode(directory);
        let open = inode.unlisted.is_some()
            || machine.entries(directory).any(|entry| matches!(entry.1, Entry::Unknown(_)));
        if open
            && self.looks
            && inode.kind == Ok(Kind::Directory)
            && machine.opacity(directory).is_none()
            && let Ok(Some(Answer::Names(names))) = self.ask(on, Subject::Names, directory, None)
        {
            let names: rustc_hash::FxHashSet<_> =
                names.iter().map(|text| self.entities.names.name(text)).collect();
            let gone: Vec<_> =
                self.machine().entries(directory).filter(|entry| !names.contains(&entry.0)).collect();
            for (name, _) in gone {
                self.set_up(Setup::LearnEntry(directory, name, Entry::Absent));
            }
            for name in names {
                if !self.machine().entry(directory, name).exists().is_true() {
                    self.set_up(Setup::LearnEntry(directory, name, Entry::Listed(None)));
                }
            }
            self.set_up(Setup::CompleteListing(directory));
        }
    }

    /// Adds a file of which little is known, on the filesystem of another.
    pub(super) fn add_file(&mut self, neighbour: File, kind: Option<Kind>, anonymous: bool) -> File {
        let machine = self.machine();
        let (file, reason) =
            (machine.next_file(), machine.opacity(neighbour).unwrap_or(Reason::UnknownState));
        let neighbour = machine.inode(neighbour);
        let inode = Inode {
            kind: kind.ok_or(reason),
            removed: false.into(),
            anonymous,
            standing: if neighbour.standing == Standing::Inside {
                Standing::Inside
            } else {
                Standing::Outside
            },
            ..Inode::unknown(neighbour.filesystem, reason)
        };
        self.set_up(Setup::AddFile(inode));
        file
    }

    /// The file with this identity on the filesystem of another, which is added if it is new.
    pub(super) fn file_known_as(&mut self, neighbour: File, identity: Identity, kind: Option<Kind>) -> File {
        self.find_identity(neighbour, identity, kind).unwrap_or_else(|| {
            let file = self.add_file(neighbour, kind, false);
            self.entities.identify(file, identity);
            file
        })
    }

    pub(super) fn find_identity(
        &self,
        neighbour: File,
        identity: Identity,
        kind: Option<Kind>,
    ) -> Option<File> {
        let machine = self.machine();
        self.entities.file(identity).filter(|&file| {
            let inode = machine.inode(file);
            inode.filesystem == machine.inode(neighbour).filesystem
                && !inode.removed.is_true()
                && inode.kind.ok().is_none_or(|known| Some(known) == kind)
                // Layers give two files one number until one is copied up.
                && (machine.superblock_of(file).contents != Contents::Layered || kind == Some(Kind::Directory))
                && !(kind == Some(Kind::Directory) && (file == neighbour || machine.superblock_of(file).root == file || self.is_above(file, neighbour)))
        })
    }

    fn is_above(&self, directory: File, file: File) -> bool {
        std::iter::successors(Some(file), |&file| self.machine().inode(file).name.map(|name| name.0))
            .take(4096)
            .any(|file| file == directory)
    }

    /// The file that a look found in a directory.
    pub(super) fn file_with(&mut self, directory: File, facts: &FileFacts) -> File {
        let file = self.file_known_as(directory, facts.inode.into(), Kind::of_mode(facts.attributes.mode));
        self.learn_file(file, facts);
        file
    }

    /// A link count, if the model can follow it on this filesystem.
    pub(super) fn usable_links(&self, file: File, kind: Option<Kind>, links: u32) -> Known<u32> {
        let superblock = self.machine().superblock_of(file);
        let usable = match kind {
            // ext4 shows 1 for a directory with too many subdirectories to count.
            Some(Kind::Directory) => superblock.counts_subdirectories && links != 1,
            _ => superblock.contents != Contents::Layered || links == 1 || self.machine().inode(file).created,
        };
        if usable { Ok(links) } else { Err(Reason::FilesystemFeature) }
    }

    pub(super) fn learn_file(&mut self, file: File, facts: &FileFacts) {
        let Some(kind) = Kind::of_mode(facts.attributes.mode) else { return };
        let machine = self.machine();
        let changes_kind = machine.inode(file).kind.is_ok_and(|known| known != kind);
        if changes_kind
            || (machine.opacity(file).is_some() && !machine.inode(file).landmark)
            || machine.opacity(file) == Some(Reason::PseudoFilesystem)
        {
            return;
        }
        let attributes = values::attributes(facts, &mut self.entities.names, self.emitter.machine.now);
        let links = self.usable_links(file, Some(kind), facts.attributes.nlink);
        self.set_up(Setup::LearnFile { file, kind, attributes, links });
        if facts.rdev != 0 {
            self.set_up(Setup::LearnDevice(file, model::Device(facts.rdev)));
        }
        if let Some(target) = &facts.target {
            let link = self.entities.names.link(target);
            self.set_up(Setup::LearnLink(file, link));
        }
        self.entities.identify(file, facts.inode.into());
    }

    /// Whether a filesystem's own rule for one of these files gives the errno that a call failed with.
    pub(crate) fn is_restricted(&mut self, on: &Occasion<'_>, files: &[File]) -> bool {
        files.iter().any(|&file| {
            let (machine, directory) = (self.machine(), Ok(Kind::Directory));
            let subject = match (self.entities.filesystem_type(machine, file), machine.inode(file).kind) {
                (Some("btrfs"), Ok(Kind::Directory | Kind::Regular)) if on.failed_with(Errno::EROFS) => {
                    Subject::ReadOnlySubvolume
                }
                (Some("xfs" | "ext4" | "f2fs"), kind)
                    if kind == directory && on.failed_with(Errno::EXDEV) =>
                {
                    Subject::Project
                }
                _ => return false,
            };
            self.ask(on, subject, file, None)
                .unwrap_or_else(|()| self.ask_plainly(on, Subject::Unreachable))
                .is_some()
        })
    }

    /// Takes a second look at a cell that a contradiction rests on, and gives why it cannot be relied on.
    pub(crate) fn look_again(&mut self, on: &Occasion<'_>, cell: Cell) -> Option<Reason> {
        let (subject, file, name) = match cell {
            Cell::Entry(directory, name) => (Subject::EntryAgain, directory, Some(name)),
            Cell::Parent(directory) => {
                let (parent, name) = self.machine().inode(directory).name?;
                return self.look_again(on, Cell::Entry(parent, name));
            }
            Cell::Attributes(file) | Cell::Links(file) => (Subject::FileAgain, file, None),
            Cell::Listing(directory) => (Subject::NamesAgain, directory, None),
            // No look can be made once mounts have changed.
            Cell::Mount(mount) => {
                let answer =
                    self.ask(on, Subject::FileAgain, self.machine().mount(mount).root, None).ok()??;
                return (answer == Answer::Unsure).then_some(Reason::MountChange);
            }
            _ => return None,
        };
        file.known().ok()?;
        let answer = self
            .ask(on, subject, file, name)
            .unwrap_or_else(|()| self.ask_plainly(on, Subject::Unreachable))?;
        let machine = &self.emitter.machine;
        let is = |entry: Entry, inode: trace::InodeId, mode: u32| match entry {
            Entry::File(file) => {
                self.entities.identity(file).is_none_or(|known| known.inode == inode)
                    && machine.inode(file).kind.ok().is_none_or(|kind| Some(kind) == Kind::of_mode(mode))
            }
            other => other != Entry::Absent,
        };
        let unchanged = match (cell, answer) {
            (Cell::Entry(directory, name), Answer::Absent) => {
                !machine.entry(directory, name).exists().is_true()
            }
            // A number comes back at once, so that a new file may pass for the old one.
            (Cell::Entry(directory, name), Answer::Changed { inode, kind })
                if is(machine.entry(directory, name), inode, kind) =>
            {
                return Some(Reason::Unconfirmed);
            }
            (Cell::Entry(..), Answer::Changed { .. }) => false,
            (Cell::Entry(directory, name), Answer::File(facts)) => {
                let entry = machine.entry(directory, name);
                let file = if let Entry::File(file) = entry { file } else { File::default() };
                let (link, known) = (machine.inode(file).link.as_ref().ok(), self.entities.identity(file));
                let witnessed = on
                    .operation
                    .witness
                    .map(|witness| Identity { inode: witness.inode, generation: witness.generation });
                is(entry, facts.inode, facts.attributes.mode)
                    && known
                        .zip(witnessed)
                        .is_none_or(|(known, seen)| known.inode != seen.inode || known.matches(seen))
                    && link.is_none_or(|link| facts.target.as_deref() == Some(&self.entities.text(link.text)))
            }
            (Cell::Links(file), Answer::File(facts)) => {
                machine.inode(file).links.ok().is_none_or(|links| links == facts.attributes.nlink)
            }
            (Cell::Attributes(file), Answer::File(facts)) => machine
                .inode(file)
                .attributes
                .allow(&values::attributes(&facts, &mut self.entities.names, machine.now)),
            (Cell::Listing(directory), Answer::Names(names)) => {
                let known = machine.entries(directory).filter(|entry| entry.1.exists().is_true()).count();
                let entries: Vec<_> = names
                    .iter()
                    .map(|text| machine.entry(directory, self.entities.names.name(text)))
                    .collect();
                !entries.contains(&Entry::Absent)
                    && entries.iter().filter(|entry| entry.exists().is_true()).count() == known
            }
            _ => return Some(Reason::Unconfirmed),
        };
        (!unchanged).then_some(Reason::OutsideChange)
    }
}
