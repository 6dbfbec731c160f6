//! Garbage collection: dropping what no task can reach, so that memory use depends on the size of the live
//! system and not on the length of the trace.

use std::mem;

use rustc_hash::FxHashSet;

use super::{Entry, Machine, ScopeMembership};
use crate::entity::Entity;
use crate::{File, Mount, Name, Namespace, Reason};

/// With more files and entries than this, those outside the scopes that no task holds are forgotten.
const REMEMBERED: usize = 200_000;

impl Machine {
    /// A number that grows with every entity and entry that is added.
    pub fn size(&self) -> usize {
        self.files.len()
            + self.directories.added
            + self.descriptions.len()
            + self.pieces.len() / 8
            + self.listed.len()
            + self.entry_changes.len()
            + 8 * self.tasks.len()
    }

    /// Drops everything that is out of reach, and reports each name that is still in use.
    ///
    /// # Panics
    ///
    /// If there is a checkpoint to go back to.
    pub fn collect(&mut self, mut keep_name: impl FnMut(Name)) {
        assert!(!self.files.undoable, "collecting would invalidate a checkpoint");
        self.directories.folded.clear();
        let (mut files, mut mounts) = self.collect_tasks();
        self.collect_mounts(&mut mounts, &mut files);
        let crowded = self.collect_files(files.clone());
        if crowded {
            self.forget_outside();
            self.collect_files(files);
        }
        let files = &self.files;
        self.pieces.retain(|&(file, _), _| files.contains(file));
        self.in_use.retain(|&file, ()| {
            let holdings = files.contains(file).then(|| files[file].holdings.as_ref()).flatten();
            holdings.is_some_and(|holdings| !holdings.locks.held.is_empty() || !holdings.mappings.is_empty())
        });
        self.collect_passes();
        self.listed.keys().for_each(|&(_, name)| keep_name(name));
        self.entry_changes.keys().for_each(|&(_, name)| keep_name(name));

        for (_, file) in self.files.iter() {
            let inode = file.outline();
            let link = inode.link.iter().flat_map(|link| link.path.names.iter().chain([&link.text]));
            let xattrs = inode.attributes.xattrs.iter().flatten().map(|xattr| &xattr.name);
            link.chain(xattrs).copied().chain(file.last_name().map(|name| name.1)).for_each(&mut keep_name);
        }
        self.directories.all().flat_map(|(_, entries)| entries.keys()).for_each(|&name| keep_name(name));
    }

    /// Gives the files and mounts that the remaining tasks hold.
    fn collect_tasks(&mut self) -> (Vec<File>, Vec<Mount>) {
        let (mut tasks, mut processes) = (self.tasks.flags(), self.processes.flags());
        let (mut contexts, mut tables) = (self.contexts.flags(), self.tables.flags());
        let mut descriptions = self.descriptions.flags();
        descriptions[0] = true;
        for (proc, task) in self.tasks.iter().filter(|(proc, task)| task.alive || proc.index() == 0) {
            tasks[proc.index()] = true;
            processes[task.process.index()] = true;
            contexts[task.context.index()] = true;
            if !mem::replace(&mut tables[task.table.index()], true) {
                self.tables[task.table].descriptions().for_each(|open| descriptions[open.index()] = true);
            }
        }
        self.tasks.retain(&tasks);
        self.processes.retain(&processes);
        self.contexts.retain(&contexts);
        self.tables.retain(&tables);
        self.descriptions.retain(&descriptions);

        let places = self.contexts.iter().flat_map(|(_, context)| [context.root, context.cwd]);
        let places = places.chain(self.processes.iter().map(|(_, process)| process.program));
        let places = places.chain(self.descriptions.iter().map(|(_, open)| open.place));
        places.map(|place| (place.file, place.mount)).unzip()
    }

    fn collect_mounts(&mut self, held: &mut Vec<Mount>, files: &mut Vec<File>) {
        let mut namespaces: FxHashSet<_> = self.tasks().filter_map(|(_, task)| task.namespace.ok()).collect();
        namespaces.insert(Namespace::INITIAL);
        held.extend(self.mounts.iter().filter_map(|(mount, state)| {
            let in_use = state.namespace.is_some_and(|namespace| namespaces.contains(&namespace));
            (in_use || mount.known().is_err()).then_some(mount)
        }));
        let mut mounts = self.mounts.flags();
        while let Some(mount) = held.pop() {
            if !mem::replace(&mut mounts[mount.index()], true) {
                let state = &self.mounts[mount];
                held.extend(self.mounts_on(mount).map(|child| child.1).chain(state.point.map(|at| at.mount)));
                files.extend(state.point.map(|point| point.file).into_iter().chain([state.root]));
                files.extend(state.name.map(|name| name.0));
            }
        }
        self.mounts.retain(&mounts);
        self.mount_index.retain(|_, mount| mounts[mount.index()]);
    }

    /// Drops the files that cannot be reached from those `held`. Returns whether too many entries are left
    /// outside the scopes.
    fn collect_files(&mut self, mut held: Vec<File>) -> bool {
        let (mut files, mut filesystems) = (self.files.flags(), self.filesystems.flags());
        held.extend(Reason::ALL.iter().map(|&reason| File::unknown(reason)));
        let (mut entries, mut outside) = (0, 0);
        while let Some(file) = held.pop() {
            if mem::replace(&mut files[file.index()], true) {
                continue;
            }
            let (inode, name) = (self.files[file].outline(), self.files[file].last_name());
            filesystems[inode.filesystem.index()] = true;
            held.extend(name.map(|name| name.0).into_iter().chain([self.filesystems[inode.filesystem].root]));
            for (_, entry) in self.entries(file) {
                entries += 1;
                outside += usize::from(inode.membership != ScopeMembership::Inside);
                if let Entry::File(child) = entry {
                    held.push(child);
                }
            }
        }
        self.files.retain(&files);
        self.filesystems.retain(&filesystems);
        for (entries, lives) in self.directories.entries.iter_mut().zip(files) {
            entries.take_if(|entries| !lives || entries.is_empty());
        }
        self.directories.added = entries;
        outside > REMEMBERED
    }

    /// Forgets the entries outside the scopes, but for those on the way to something that a task holds.
    fn forget_outside(&mut self) {
        let mut needed = self.files.flags();
        let places = self.contexts.iter().flat_map(|(_, context)| [context.root, context.cwd]);
        for place in places.chain(self.descriptions.iter().map(|(_, open)| open.place)) {
            let mut next = Some(place.file);
            while let Some(file) = next.filter(|file| !mem::replace(&mut needed[file.index()], true)) {
                next = self.files[file].parent();
            }
        }
        let files = &mut self.files;
        for (directory, entries) in (0..).map(File::from_index).zip(&mut self.directories.entries) {
            if let Some(entries) = entries
                && files[directory].membership != ScopeMembership::Inside
            {
                let kept = |file: File| needed[file.index()] || files[file].landmark;
                entries.retain(|_, entry| matches!(*entry, Entry::File(file) if kept(file)));
                entries.shrink_to_fit();
                let inode = files.change(directory);
                inode.unlisted = Some(Reason::UnknownState);
                (inode.may_hold_symlink, inode.may_hold_hard_link) = (true, true);
            }
        }
    }
}
