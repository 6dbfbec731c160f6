//! Files that are removed while they are open, on FUSE and NFS.
//!
//! A server knows a file only while it has a name. So libfuse (`hide_node` in lib/fuse.c) and the NFS client
//! (`nfs_sillyrename` in fs/nfs/unlink.c) move such a file to a hidden name in the same directory. They remove
//! that some time after the last `close`, and no call shows when.

use super::Machine;
use crate::{File, Name, Reason, Truth};

impl Machine {
    /// The files that traced tasks are known to have open or to run, with repeats.
    fn held_files(&self) -> impl Iterator<Item = File> {
        self.tasks().flat_map(|(_, task)| {
            let open = self.tables[task.table].descriptions().map(|open| self.descriptions[open].place.file);
            open.chain([self.processes[task.process].program.file])
        })
    }

    /// Whether a traced task is known to have a file open, or to run it.
    pub fn is_held(&self, file: File) -> bool {
        self.held_files().any(|held| held == file)
    }

    /// Notes that a file which has just lost its name in a directory may have got a hidden one.
    pub(crate) fn hide_if_open(&mut self, directory: File, file: File) {
        let inode = &self.files[file];
        let was_used = inode.opened || inode.executed;
        if !self.superblock_of(directory).hides_open_files
            || !was_used
            || inode.kind == Ok(crate::Kind::Directory)
        {
            return;
        }
        // A file that is closed may still be mapped, or its daemon may not have heard of the close yet.
        self.change_file(directory, |inode| inode.may_hold_hidden = true);
        if self.is_held(file) {
            self.change_file(file, |inode| {
                inode.hidden_in = Some(directory);
                inode.most_links = inode.most_links.map(|most| most.saturating_add(1));
                inode.removed = inode.removed & Truth::unknown(Reason::FilesystemFeature);
            });
        }
    }

    /// Whether a file that was removed from a directory is still open, and may keep it from being empty.
    pub(crate) fn holds_hidden_file(&self, directory: File) -> bool {
        self.files[directory].may_hold_hidden
            && self.held_files().any(|file| self.files[file].hidden_in == Some(directory))
    }

    /// Whether a name may come and go in a directory without a call.
    #[inline]
    pub(crate) fn is_hidden_name(&self, directory: File, name: Name) -> bool {
        name.is_hidden() && self.files[directory].may_hold_hidden
    }
}
