//! Files that the kernel makes or changes without a call that names them.

use bstr::ByteSlice;
use model::{Contents, Entry, File, Reason};
use trace::{Environment, Listing, Tid};

use super::TraceTranslator;
use crate::ModelTraceConsumer;
use crate::entities::components;
use crate::ledger::{Change, Extent, Names};

impl<C: ModelTraceConsumer, E: Environment> TraceTranslator<C, E> {
    /// Notes that a task has dumped core into the file that `kernel.core_pattern` names. The kernel removes
    /// an old core of that name first.
    pub fn dumped_core(&mut self, tid: Tid) {
        let anywhere = Change { names: Names::any(), ..Change::default() };
        let (Some(pattern), Some(proc)) = (self.core_pattern.clone(), self.entities.proc(tid)) else {
            return self.doubt(Extent::Anywhere, &anywhere, Reason::UnlocatedChange);
        };
        // With such a pattern, the core goes to a program or a socket.
        if pattern.starts_with(b"|") || pattern.starts_with(b"@") {
            return;
        }
        let (directories, name) = pattern.rsplit_once_str("/").unwrap_or((b"", &pattern));
        let change = Change { names: Names::of_cores(name), ..anywhere };
        let context = *self.machine().context(proc);
        let start = if pattern.starts_with(b"/") { context.root } else { context.cwd };
        let directory = components(directories).try_fold(start, |place, text| {
            let name = self.entities.names.name(text);
            let Entry::File(file) = self.machine().entry(place.file, name) else { return None };
            Some(self.machine().uncover(place.with(file)))
        });
        let is_directory = |file: &File| self.machine().inode(*file).kind == Ok(model::Kind::Directory);
        match directory.map(|place| place.file).filter(is_directory) {
            Some(directory) => self.doubt(Extent::Directory(directory), &change, Reason::CoreDump),
            None => self.doubt(Extent::Anywhere, &change, Reason::UnlocatedChange),
        }
    }

    /// If a scanned directory is a layer that an overlay writes to, calls on the overlay change it too.
    pub(super) fn note_layer(&mut self, listing: &Listing, directory: File) {
        // A relative path started at the working directory of whoever mounted the overlay.
        let is_named_by = |layer: &trace::Bytes| {
            let mut path = components(&listing.path).rev();
            let names: Vec<_> = components(layer).filter(|&name| name != b".").collect();
            let mut known = names.into_iter().rev().take_while(|&name| name != b"..").peekable();
            known.peek().is_some()
                && known.all(|name| path.next() == Some(name))
                && (!layer.starts_with(b"/") || path.next().is_none())
        };
        // No overlay writes to another, nor to FUSE or NFS (`ovl_mount_dir_check`).
        if self.machine().superblock_of(directory).contents == Contents::Local
            && self.layers.iter().any(is_named_by)
        {
            self.doubt(
                Extent::Below(directory),
                &Change { lasting: true, ..Change::anything() },
                Reason::OverlayLayer,
            );
        }
    }
}
