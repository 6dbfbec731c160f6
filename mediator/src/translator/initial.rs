//! The system before the first call: its mounts, the scans, and the tasks that already run.

use std::sync::Arc;

use super::channels;
use model::events::HoldingsChange;
use model::events::{Seen, Setup};
use model::{
    Cell, Contents, ContextState, Credentials, Entry, Fd, Features, File, Group, Kind, Mode, Mount,
    MountState, Namespace, OpenFile, OpenFlags, Place, ProcessState, Reason, ScopeMembership, Superblock,
    User,
};
use rustc_hash::{FxHashMap, FxHashSet};
use trace::FileFacts;
use trace::{Environment, Initial, Listing, MountInfo, OpenDescriptor, TaskState, Unsettled};

use super::TraceTranslator;
use crate::ModelTraceConsumer;
use crate::entities::filesystems::name_lengths;
use crate::entities::{components, values};

/// The components of a path that follow those of another, if it starts with them.
fn below<'a>(path: &'a [u8], top: &[u8]) -> Option<impl Iterator<Item = &'a [u8]> + use<'a>> {
    let mut rest = components(path);
    components(top).all(|component| rest.next() == Some(component)).then_some(rest)
}

impl<C: ModelTraceConsumer, E: Environment> TraceTranslator<C, E> {
    pub(super) fn begin(&mut self, initial: &Initial) {
        let features = crate::features_of(&initial.features);
        self.set_up(Setup::Configure(self.dialects.settings(initial)));
        let tested: Vec<_> = initial.scope_mounts().map(|mount| mount.dev).collect();
        self.activities.is_on = self.machine().settings.follows_holdings;
        self.entities.listeners.marks_are_traced = initial.traced.contains(trace::Syscall::FANOTIFY_MARK);
        let limits = initial.mounts.iter().flat_map(|info| <[u32; 2]>::from(name_lengths(info).into_inner()));
        self.entities.names.measure_against(limits);
        let synced = initial.mounts.iter().filter(|info| info.synced_scans);
        self.entities.synced_devices = synced.map(|info| info.dev).collect();
        let mut groups = FxHashMap::default();
        let (mut ids, mut children, mut asked) =
            (FxHashSet::default(), FxHashMap::<_, Vec<_>>::default(), FxHashMap::default());
        for info in initial.mounts.iter().rev() {
            ids.insert(info.id);
            children.entry(info.parent).or_default().push(info);
            // Only one of a filesystem's mounts may have been asked for its limit.
            asked.extend(info.name_limit.map(|_| (info.dev, info)));
        }
        let is_top = |info: &&MountInfo| info.parent == info.id || !ids.contains(&info.parent);
        let mut pending: Vec<_> =
            initial.mounts.iter().find(is_top).map(|top| (top, None)).into_iter().collect();
        let mut added = FxHashSet::default();
        while let Some((info, parent)) = pending.pop() {
            if added.insert(info.id) {
                let features = if tested.contains(&info.dev) { features } else { Features::default() };
                self.add_filesystem(asked.get(&info.dev).unwrap_or(&info), features);
                let mount = self.add_mount(info, parent, &mut groups);
                let children = children.remove(&info.id).into_iter().flatten();
                pending.extend(children.map(|child| (child, Some((mount, info)))));
            }
        }
        // kverdict launches a command only if /proc is of its own pid namespace. A container may have its own.
        let proc = initial.mounts.iter().rfind(|mount| mount.point == "/proc" && !initial.command.is_empty());
        self.own_proc = proc.and_then(|mount| self.entities.devices.get(&mount.dev)).copied();
        for scope in &initial.scopes {
            let mut place = self.top();
            for component in components(scope) {
                self.set_up(Setup::SetMembership(place.file, ScopeMembership::Above));
                let covered = place.with(self.step(place.file, component));
                self.set_up(Setup::SetMembership(covered.file, ScopeMembership::Above));
                place = self.machine().uncover(covered);
            }
            self.set_up(Setup::SetMembership(place.file, ScopeMembership::Inside));
        }
    }

    /// Adds the filesystem that a mount shows, unless it was added for another mount.
    fn add_filesystem(&mut self, info: &MountInfo, features: Features) {
        if !self.entities.devices.contains_key(&info.dev) {
            let top = self.machine().next_file();
            self.set_up(Setup::AddFilesystem(Superblock {
                timekeeping: info.timekeeping.map(values::timekeeping),
                features,
                name_limit: self.entities.names.limit(&name_lengths(info)),
                ..self.dialects.superblock(&info.filesystem, &info.options)
            }));
            self.entities.devices.insert(info.dev, top);
            self.entities.types.insert(top, info.filesystem.clone());
        }
    }

    fn add_mount(
        &mut self,
        info: &MountInfo,
        parent: Option<(Mount, &MountInfo)>,
        groups: &mut FxHashMap<u32, model::PeerGroup>,
    ) -> Mount {
        let top = self.entities.devices[&info.dev];
        let root = components(&info.root).fold(top, |directory, name| self.step(directory, name));
        let point = parent.map(|(mount, parent)| {
            let start = self.machine().mount(mount).root;
            let names = below(&info.point, &parent.point).into_iter().flatten();
            Place { mount, file: names.fold(start, |directory, name| self.step(directory, name)) }
        });
        let mut group = |id: u32| {
            let next = model::PeerGroup::numbered(groups.len());
            *groups.entry(id).or_insert(next)
        };
        let state = MountState {
            peers: info.shared.map(&mut group),
            master: info.master.map(&mut group),
            doubt: info.options.idmapped.then_some(Reason::IdmappedMount),
            ..MountState::new(root, values::mount_flags(&info.options))
        };
        let mount = self.machine().next_mount();
        self.set_up(Setup::AddMount { state, point });
        self.entities.mounts.insert(mount, info.id);
        if parent.is_none() {
            self.root = mount;
        }
        mount
    }

    /// kverdict's own root directory.
    pub(super) fn top(&self) -> Place {
        let known = self.machine().holds(model::Cell::Mount(self.root));
        let mount = if known { self.root } else { Mount::default() };
        Place { mount, file: self.machine().mount(mount).root }
    }

    /// The file that a name is known to lead to. It is added if it is new.
    fn step(&mut self, directory: File, text: &[u8]) -> File {
        let name = self.entities.names.name(text);
        let inode = self.machine().inode(directory);
        if directory.known().is_err()
            || !name.is_normal()
            || inode.kind.is_ok_and(|kind| kind != Kind::Directory)
        {
            return File::default();
        }
        if inode.kind.is_err() {
            self.set_up(Setup::LearnKind(directory, Kind::Directory));
        }
        if let Entry::File(file) = self.machine().entry(directory, name) {
            return file;
        }
        let file = self.add_file(directory, None, false);
        self.set_up(Setup::LearnEntry(directory, name, Entry::File(file)));
        file
    }

    /// The place that a path without links is known to lead to.
    pub(super) fn place_of(&mut self, path: &[u8]) -> Place {
        components(path).fold(self.top(), |place, name| {
            let covered = place.with(self.step(place.file, name));
            self.machine().uncover(covered)
        })
    }

    pub(crate) fn is_in_scope(&self, path: &[u8]) -> bool {
        self.scopes.iter().any(|scope| below(path, scope).is_some())
    }

    /// Takes in a directory as it was before the first call.
    pub fn scanned(&mut self, listing: &Listing) {
        let Place { mount, file: directory } = self
            .follow_route(&listing.path, |this, place, text| Entry::File(this.step(place.file, text)))
            .unwrap_or_default();
        if self.machine().mount(mount).doubt.is_some() {
            // The mount may map ids, so the scan's owners may differ from those that another mount shows.
            return;
        }
        let in_scope = self.is_in_scope(&listing.path);
        if in_scope && !self.machine().is_in_scope(directory) {
            self.set_up(Setup::SetMembership(directory, ScopeMembership::Inside));
        }
        self.note_layer(listing, directory);
        self.learn_file(directory, &listing.directory);
        self.follow_scanned(directory, &listing.directory);
        if self.machine().opacity(directory).is_some()
            || self.machine().inode(directory).kind != Ok(Kind::Directory)
        {
            return;
        }
        for (text, facts) in &listing.entries {
            let name = self.entities.names.name(text);
            let entry = match (self.machine().entry(directory, name), facts) {
                (Entry::File(file), Some(facts)) => {
                    self.learn_file(file, facts);
                    Entry::File(file)
                }
                (Entry::File(_), None) => continue,
                (_, Some(facts)) => Entry::File(self.file_with(directory, facts)),
                (_, None) => Entry::Listed(None),
            };
            self.set_up(Setup::LearnEntry(directory, name, entry));
            facts.iter().for_each(|facts| self.follow_scanned(entry.file(), facts));
        }
        if listing.complete {
            self.set_up(Setup::CompleteListing(directory));
        }
        self.forget_unsettled(directory, &listing.unsettled);
        self.emitter.machine.shrink_files_in(directory);
    }

    /// Starts to follow what a file of a scope holds.
    fn follow_scanned(&mut self, file: File, facts: &FileFacts) {
        let machine = self.machine();
        if !machine.is_in_scope(file) || !machine.settings.follows_holdings {
            return;
        }
        // The model holds such a file once for each name, and a change to one may or may not reach the others.
        let has_aliases = machine.superblock_of(file).contents != Contents::Local
            && machine.inode(file).kind != Ok(Kind::Directory)
            && facts.attributes.nlink > 1;
        self.change_holdings(if facts.is_output || has_aliases {
            HoldingsChange::ChangesUnseen(file)
        } else {
            HoldingsChange::Follow(file, facts.holding.map(channels::scanned))
        });
    }

    /// Forgets what calls may have changed while a directory was read.
    fn forget_unsettled(&mut self, directory: File, unsettled: &Unsettled) {
        let mut cells = Vec::from_iter(unsettled.directory.then_some(Cell::Attributes(directory)));
        if unsettled.files || unsettled.links {
            let machine = self.machine();
            let files = machine.entries(directory).filter_map(|(_, entry)| entry.file().known().ok());
            for file in files.filter(|&file| machine.inode(file).kind != Ok(Kind::Directory)) {
                cells.extend(unsettled.files.then_some(Cell::Attributes(file)));
                cells.extend(unsettled.links.then_some(Cell::Links(file)));
            }
        }
        for text in &unsettled.names {
            let name = self.entities.names.name(text);
            // What leads to a mount or a scope is known from the mount table and the header.
            if !self.machine().inode(self.machine().entry(directory, name).file()).landmark {
                cells.push(Cell::Entry(directory, name));
            }
        }
        if unsettled.may_be_links {
            self.set_up(Setup::SuspectLinks { directory, symbolic: true, hard: true });
        }
        cells.into_iter().for_each(|cell| self.set_up(Setup::Forget(cell, Reason::UnknownState)));
    }

    /// Takes in a task that ran before it was traced, in place of whatever was known of it.
    pub fn task(&mut self, state: &TaskState) {
        self.end_task(state.tid);
        // The threads of a process are read together, and its first may have ended.
        let sibling = self
            .just_read
            .iter()
            .rfind(|read| read.0 == state.pid)
            .and_then(|read| self.entities.proc(read.1));
        let credentials =
            Credentials { securebits_known: !state.was_running, ..values::credentials(&state.credentials) };
        let context = ContextState {
            root: self.directory_of(Some(&state.root)),
            cwd: self.working_directory(state),
            umask: (!state.umask_unknown).then(|| Mode::new(state.umask)).ok_or(Reason::UnknownState),
        };
        let process = ProcessState {
            descriptor_limit: (!state.limit_unknown)
                .then_some(state.descriptor_limit)
                .ok_or(Reason::UnknownState),
            size_limit: state.size_limit.ok_or(Reason::UnknownState),
            ..ProcessState::unknown(Reason::UnknownState)
        };
        let doubt = state.more_descriptors.then_some(Reason::UnknownState);
        let (proc, namespace) =
            (self.machine().next_proc(), context.root.file.known().map(|_| Namespace::INITIAL));
        self.set_up(Setup::AddTask {
            credentials: Ok(Arc::new(credentials)),
            context,
            process,
            namespace,
            doubt,
            sibling,
        });
        if state.was_running && state.credentials.no_new_privs {
            self.set_up(Setup::SuspectConfinement(proc));
        }
        self.just_read.push((state.pid, state.tid));
        self.entities.set_proc(state.tid, Some((state.pid, proc)));
        for descriptor in state.descriptors.iter().filter(|_| sibling.is_none()) {
            let flags = OpenFlags::from_bits_truncate(descriptor.flags.into());
            let place = self.place_of_descriptor(descriptor);
            // The probes start to watch an open file at its first call.
            let mut open = OpenFile::new(place, flags).watched(self.machine().is_in_scope(place.file));
            open.is_socket = Kind::of_mode(descriptor.attributes.mode) == Some(Kind::Socket);
            let close_on_exec = flags.contains(OpenFlags::CLOEXEC).into();
            self.set_up(Setup::AddDescriptor { proc, fd: Fd(descriptor.fd), open, close_on_exec });
        }
    }

    fn directory_of(&mut self, path: Option<&trace::Bytes>) -> Place {
        path.filter(|path| path.starts_with(b"/")).map_or_else(Place::default, |path| self.place_of(path))
    }

    fn working_directory(&mut self, state: &TaskState) -> Place {
        let place = self.directory_of(state.cwd.as_ref());
        let Some(inode) = state.cwd_inode else { return place };
        if self.entities.identity(place.file).is_some_and(|known| known.inode != inode) {
            return Place::default();
        }
        self.entities.identify(place.file, inode.into());
        place
    }

    /// The place of an open file. Its path may lead to another file by now, so the inode number must agree
    /// too.
    fn place_of_descriptor(&mut self, descriptor: &OpenDescriptor) -> Place {
        let kind = Kind::of_mode(descriptor.attributes.mode);
        let Some(path) = &descriptor.path else {
            let in_tree = matches!(kind, Some(Kind::Regular | Kind::Directory | Kind::Symlink));
            return Place::unknown(if in_tree { Reason::UnknownState } else { Reason::PseudoFilesystem });
        };
        let place = self.place_of(path);
        if let Some(reason) = self.machine().opacity(place.file).or(self.machine().mount(place.mount).doubt) {
            return Place::unknown(reason);
        }
        if descriptor.by_path {
            return place;
        }
        if self.entities.identity(place.file).is_some_and(|known| known.inode != descriptor.inode) {
            return Place::default();
        }
        let attributes = descriptor.attributes;
        let (mode, owner, group) =
            (Some(Mode::new(attributes.mode)), Some(User(attributes.uid)), Some(Group(attributes.gid)));
        self.set_up(Setup::Observe(place.file, Seen { kind, mode, owner, group, ..Seen::default() }));
        self.entities.identify(place.file, descriptor.inode.into());
        place
    }
}
