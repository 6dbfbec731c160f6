//! Looks: asking the environment about files, and entering its answers in the model.

use model::events::{Seen, Setup};
use model::{
    Attributes, Contents, Entry, File, Group, Inode, Kind, Known, Lack, Mode, Name, Namespace, Reason,
    ScopeMembership, User,
};
use trace::{Answer, Environment, Expected, FileFacts, Question, Subject};

use super::{CallContext, TraceTranslator};
use crate::ModelTraceConsumer;
use crate::entities::filesystems::folds_case;
use crate::entities::{InodeIdentity, upwards, values};

/// No path is known to lead to a file.
pub(super) struct NoPath;

impl<C: ModelTraceConsumer, E: Environment> TraceTranslator<C, E> {
    /// Asks about a file, or about a name in it.
    pub(super) fn ask(
        &mut self,
        on: &CallContext<'_>,
        subject: Subject,
        file: File,
        name: Option<Name>,
    ) -> Option<Answer> {
        self.ask_by_path(on, subject, file, name).unwrap_or(None)
    }

    /// Like [`ask`](Self::ask), but tells the caller if no path to the file is known.
    pub(super) fn ask_by_path(
        &mut self,
        on: &CallContext<'_>,
        subject: Subject,
        file: File,
        name: Option<Name>,
    ) -> Result<Option<Answer>, NoPath> {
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
        let (mut path, mount) = own.or_else(through_task).ok_or(NoPath)?;
        let expected = match entities.identity(file) {
            Some(identity) => Expected::Inode(identity.inode),
            None => Expected::Mount(*entities.mounts.get(&mount).ok_or(NoPath)?),
        };
        if let Some(name) = name {
            entities.append(&mut path, name);
        }
        let in_scope = machine.is_in_scope(file);
        Ok(self.ask_about(on, subject, trace::LookTarget { path: &path, in_task_root, expected, in_scope }))
    }

    fn ask_about(
        &mut self,
        on: &CallContext<'_>,
        subject: Subject,
        place: trace::LookTarget<'_>,
    ) -> Option<Answer> {
        // A call in flight has no sequence number under which the trace could store the answer.
        (on.operation.seq.0 != 0).then_some(())?;
        self.environment.ask(&Question { place, ..Question::without_place(on.operation, subject) })
    }

    /// Asks a question that is not about a file.
    pub(crate) fn ask_plainly(&mut self, on: &CallContext<'_>, subject: Subject) -> Option<Answer> {
        self.ask_about(on, subject, Question::without_place(on.operation, subject).place)
    }

    /// Tries to get a fact that the model lacks. Returns whether anything was learnt.
    pub(super) fn supply(&mut self, on: &CallContext<'_>, lack: Lack) -> bool {
        let (Lack::File(file) | Lack::Entry(file, _)) = lack;
        if let Lack::Entry(directory, name) = lack
            && self.machine().inode(directory).folds_case
            && self.machine().spelling(directory, name).is_err()
        {
            // A look would find the file under any spelling, and so not tell which one the directory has.
            return self.supply_foldings(directory, name);
        }
        let is_listed = matches!(lack, Lack::Entry(directory, name) if matches!(self.machine().entry(directory, name), Entry::Listed(_)));
        if self.machine().opacity(file).is_some() || !(self.looks || is_listed) {
            return false;
        }
        match lack {
            _ if let Some(learnt) = self.supply_to_stat(on, lack) => return learnt,
            Lack::File(file) => match self.ask(on, Subject::File, file, None) {
                Some(Answer::File(facts)) => self.learn_file(file, &facts),
                Some(Answer::Changed { inode, kind }) if self.machine().inode(file).kind.is_err() => {
                    self.set_up(Setup::Observe(file, Seen { kind: Kind::of_mode(kind), ..Seen::default() }));
                    self.entities.identify(file, inode.into());
                }
                _ => return false,
            },
            Lack::Entry(directory, name) => {
                let answer =
                    self.looks.then(|| self.ask(on, Subject::Entry, directory, Some(name))).flatten();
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

    /// Tells the model the case-folded form of a name, and of each name in a directory. Returns whether any
    /// was new.
    fn supply_foldings(&mut self, directory: File, name: Name) -> bool {
        let names = self.machine().entries(directory).map(|entry| entry.0).chain([name]);
        let new: Vec<_> = names.filter(|&name| !self.machine().knows_folding(name)).collect();
        for &name in &new {
            let folded = self.entities.names.folded(name);
            self.set_up(Setup::LearnFolding(name, folded));
        }
        !new.is_empty()
    }

    /// Skips the look for a successful `stat` of a regular file that a listing or the same result has shown, since the look
    /// would only repeat the call. Programs that walk a tree make mostly such calls. Returns `None` in any
    /// other case, and otherwise whether anything was learnt.
    fn supply_to_stat(&mut self, on: &CallContext<'_>, lack: Lack) -> Option<bool> {
        let (Lack::File(file) | Lack::Entry(file, _)) = lack;
        let local = self.machine().superblock_of(file).contents == Contents::Local;
        let trace::Output::Stat(stat) = &on.operation.output else { return None };
        (local && !on.overlap.entries).then_some(())?;
        match lack {
            Lack::File(file) => {
                let (Inode { kind, anonymous, attributes: known, links, .. }, shown) =
                    (self.machine().inode(file), stat.attributes);
                let is_no_news = (known.mode, known.owner, known.group, *links)
                    == (
                        Ok(Mode::new(shown.mode)),
                        Ok(User(shown.uid)),
                        Ok(Group(shown.gid)),
                        Ok(shown.nlink),
                    );
                let is_needless =
                    *anonymous || (is_no_news && !self.environment.has_answers(on.operation.seq));
                (*kind == Ok(Kind::Regular) && is_needless).then_some(false)
            }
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
    pub(super) fn supply_listing(&mut self, on: &CallContext<'_>, directory: File) {
        let machine = self.machine();
        let inode = machine.inode(directory);
        let open = inode.unlisted.is_some()
            || machine.entries(directory).any(|entry| matches!(entry.1, Entry::Unknown(_)));
        if open
            && self.looks
            && inode.kind == Ok(Kind::Directory)
            && machine.opacity(directory).is_none()
            && let Some(Answer::Names(names)) = self.ask(on, Subject::Names, directory, None)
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

    /// Adds a file of which little is known, on the filesystem of `neighbour`.
    pub(super) fn add_file(&mut self, neighbour: File, kind: Option<Kind>, anonymous: bool) -> File {
        let machine = self.machine();
        let (file, reason) =
            (machine.next_file(), machine.opacity(neighbour).unwrap_or(Reason::UnknownState));
        let neighbour = machine.inode(neighbour);
        let inode = Inode {
            kind: kind.ok_or(reason),
            removed: false.into(),
            anonymous,
            membership: if neighbour.membership == ScopeMembership::Inside {
                ScopeMembership::Inside
            } else {
                ScopeMembership::Outside
            },
            ..Inode::unknown(neighbour.filesystem, reason)
        };
        self.set_up(Setup::AddFile(inode));
        file
    }

    /// The file with this identity on the filesystem of `neighbour`. It is added if it is new.
    pub(super) fn file_known_as(
        &mut self,
        neighbour: File,
        identity: InodeIdentity,
        kind: Option<Kind>,
    ) -> File {
        self.find_identity(neighbour, identity, kind).unwrap_or_else(|| {
            let file = self.add_file(neighbour, kind, false);
            self.entities.identify(file, identity);
            file
        })
    }

    pub(super) fn find_identity(
        &self,
        neighbour: File,
        identity: InodeIdentity,
        kind: Option<Kind>,
    ) -> Option<File> {
        let machine = self.machine();
        self.entities.file(identity).filter(|&file| {
            let inode = machine.inode(file);
            inode.filesystem == machine.inode(neighbour).filesystem
                && !inode.removed.is_true()
                && !self.is_snapshot_stub(file, identity)
                && inode.kind.ok().is_none_or(|known| Some(known) == kind)
                // overlayfs may show two separate files with one inode number, until one of them is copied
                // up.
                && (machine.superblock_of(file).contents != Contents::Layered || kind == Some(Kind::Directory))
                && !(kind == Some(Kind::Directory) && (file == neighbour || machine.superblock_of(file).root == file || upwards(machine, neighbour).any(|above| above == file)))
        })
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
        let attributes = if self.is_snapshot_stub(file, facts.inode.into()) {
            Attributes::unknown(Reason::FilesystemFeature)
        } else {
            values::attributes(facts, &mut self.entities.names, self.emitter.machine.now)
        };
        let links = self.usable_links(file, Some(kind), facts.attributes.nlink);
        self.set_up(Setup::LearnFile { file, kind, attributes, links });
        // Outside a scope, a second look explains a name that is found under another spelling.
        if kind == Kind::Directory
            && self.machine().is_in_scope(file)
            && (facts.folds_case
                || self.machine().lacks(file, model::Feature::Case)
                || self.entities.filesystem_type(self.machine(), file).is_some_and(folds_case))
        {
            self.set_up(Setup::SetCaseFolding(file, true));
        }
        if facts.rdev != 0 {
            self.set_up(Setup::LearnDevice(file, model::Device(facts.rdev)));
        }
        if let Some(target) = &facts.target {
            let link = self.entities.names.link(target);
            self.set_up(Setup::LearnLink(file, link));
        }
        self.entities.identify(file, facts.inode.into());
    }
}
