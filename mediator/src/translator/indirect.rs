//! Inode numbers and link counts on *indirect* filesystems, which pass on what a daemon, a server or a layer
//! says: FUSE, NFS, overlayfs and the like.
//!
//! A correct one may renumber a file that the kernel has dropped from its cache, give each name of a file its
//! own number, and show a stale link count. In a scope, any difference that those do not explain is compared
//! with the model.

use model::{Contents, File, Kind, ScopeMembership};
use trace::{Environment, is_fuse};

use super::TraceTranslator;
use super::reports::{Report, Source};
use crate::ModelTraceConsumer;
use crate::entities::filesystems::is_nfs;

impl<C: ModelTraceConsumer, E: Environment> TraceTranslator<C, E> {
    fn is_on(&self, file: File, is_of_type: fn(&str) -> bool) -> bool {
        self.entities.filesystem_type(self.machine(), file).is_some_and(is_of_type)
    }

    /// Whether a file is on an indirect filesystem in a scope, and the report has the inode number that
    /// `stat` would give. Of these filesystems, only FUSE keeps that number in the kernel's inode, where a
    /// probe reads it.
    #[inline]
    pub(super) fn shows_indirect_number(&self, file: File, report: &Report) -> bool {
        let machine = self.machine();
        matches!(machine.superblock_of(file).contents, Contents::Foreign | Contents::Layered)
            && machine.is_in_scope(file)
            && (report.source != Source::Probe || self.is_on(file, is_fuse))
    }

    /// Whether a report is about this file, if its inode number can tell.
    pub(super) fn is_same_indirect_file(&self, file: File, report: &Report) -> Option<bool> {
        if !self.shows_indirect_number(file, report) {
            return None;
        }
        let is_another = |other: File| other != file && self.stands_alone(other) && self.stands_alone(file);
        if self.entities.file(report.identity).is_some_and(is_another) {
            return Some(false);
        }
        let is_unchanged = self.entities.identity(file)?.inode == report.identity.inode;
        (is_unchanged || self.keeps_number(file)).then_some(is_unchanged)
    }

    /// Whether a file has a name, and the model surely does not hold the same file a second time under
    /// another name.
    fn stands_alone(&self, file: File) -> bool {
        let inode = self.machine().inode(file);
        inode.membership == ScopeMembership::Inside
            && !inode.anonymous
            && (inode.kind == Ok(Kind::Directory) || inode.most_links.is_some())
            && self.machine().is_removed(file).is_false()
    }

    /// Whether a file must still have the number that it was last seen with.
    fn keeps_number(&self, file: File) -> bool {
        let (machine, inode) = (self.machine(), self.machine().inode(file));
        let is_directory = inode.kind == Ok(Kind::Directory);
        if machine.superblock_of(file).contents == Contents::Layered {
            // Copying up may renumber a file, and over several filesystems a directory's number is made up
            // (`ovl_map_dev_ino`). Any other file that was made in the upper layer has that layer's number.
            return inode.created && !is_directory;
        }
        // libfuse numbers a name when the kernel looks it up, and keeps that number while the kernel holds
        // the file.
        let has_one_name = is_directory || inode.most_links == Some(1);
        self.is_on(file, is_nfs) || (self.is_on(file, is_fuse) && has_one_name && machine.is_held(file))
    }

    /// The link count in a report, for comparison with the model's. Returns `None` if a correct filesystem
    /// could differ from the model in this way.
    pub(super) fn indirect_links(&self, file: File, report: &Report) -> Option<u32> {
        let inode = self.machine().inode(file);
        if inode.membership != ScopeMembership::Inside
            || inode.kind == Ok(Kind::Directory)
            || report.source == Source::Probe
        {
            return None;
        }
        let (links, most, reported) = (inode.links.ok()?, inode.most_links?, report.attributes.nlink);
        let is_synced = report.source == Source::Scan
            && self.entities.synced_devices.contains(&report.identity.inode.dev);
        let may_differ = match self.machine().superblock_of(file).contents {
            // Removing a file of a lower layer leaves its link count as it is.
            Contents::Layered => links == 0 && reported == 1 && !inode.created,
            _ if is_synced && inode.hidden_in.is_none() => false,
            // The kernel may cache each name's attributes apart, for as long as the daemon likes.
            _ => reported != links && (1..=most).contains(&reported),
        };
        (!may_differ).then_some(reported)
    }
}
