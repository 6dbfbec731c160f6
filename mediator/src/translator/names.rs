//! The calls that add, remove and move names.

use model::events::{Bind, HardLink, HoldingsChange, Mkdir, Mknod, Rename, Rmdir, Symlink, Unlink};
use model::{AtFlags, Cell, Errno, Event, Fd, File, Kind, Mode, Reached, Reason, RenameFlags, Start};
use trace::{Arg, Environment};

use super::files::{PathAt, Target};
use super::{CallContext, TraceTranslator};
use crate::entities::upwards;
use crate::{Judged, ModelTraceConsumer};

impl<C: ModelTraceConsumer, E: Environment> TraceTranslator<C, E> {
    fn add_name(&mut self, on: &CallContext<'_>, at: &Reached, event: impl Into<Event>) -> Judged {
        let verdict = self.judge(on, event)?;
        self.note_entry_change(on, at);
        self.learn_existence(on, at, Some(Errno::EEXIST));
        Ok(verdict)
    }

    /// Makes a directory.
    pub fn mkdir(&mut self, on: &CallContext<'_>, path: PathAt<'_>, mode: Mode) -> Judged {
        let at = self.walk_to_entry(on, path);
        self.add_name(on, &at, Mkdir { proc: on.proc, at, mode })
    }

    /// Makes a node of the type that a mode has. No type means a regular file.
    pub fn mknod(&mut self, on: &CallContext<'_>, path: PathAt<'_>, mode: u32, device: u32) -> Judged {
        let at = self.walk_to_entry(on, path);
        let kind = if mode & linux_raw_sys::general::S_IFMT == 0 {
            Some(Kind::Regular)
        } else {
            Kind::of_mode(mode)
        };
        self.add_name(
            on,
            &at,
            Mknod { proc: on.proc, at, kind, mode: Mode::new(mode), device: model::Device(device.into()) },
        )
    }

    /// Makes a symbolic link.
    pub fn symlink(&mut self, on: &CallContext<'_>, target: &Arg, path: PathAt<'_>) -> Judged {
        let at = self.walk_to_entry(on, path);
        let bytes = if let Arg::Bytes(bytes) = target { &bytes[..] } else { b"" };
        let (target, text) = (self.entities.names.path_argument(target), self.entities.names.name(bytes));
        self.add_name(on, &at, Symlink { proc: on.proc, at, target, text, length: bytes.len() })
    }

    /// Gives a Unix socket a name.
    pub fn bind(&mut self, on: &CallContext<'_>, socket: Fd, path: PathAt<'_>) -> Judged {
        let at = self.walk_to_entry(on, path);
        let mode = self.ledger.socket_modes.is_none().then_some(Mode::ACCESS);
        let verdict = self.add_name(on, &at, Bind { proc: on.proc, socket, at, mode })?;
        // The file is made, and removed again if the socket is already bound (`unix_bind_bsd`).
        if on.failed_with(Errno::EINVAL) && self.activities.is_on {
            self.change_holdings(HoldingsChange::MayHaveWritten(at.parent.file));
        }
        Ok(verdict)
    }

    /// Gives a file another name.
    pub fn link(&mut self, on: &CallContext<'_>, old: PathAt<'_>, new: PathAt<'_>, flags: AtFlags) -> Judged {
        let follow = if flags.contains(AtFlags::SYMLINK_FOLLOW) {
            AtFlags::empty()
        } else {
            AtFlags::SYMLINK_NOFOLLOW
        };
        let found = self.find(on, Target::Path(old, follow | (flags & AtFlags::EMPTY_PATH)));
        let (source, directory) = (found.place, self.machine().inode(found.place.file).parent());
        let at = self.walk_to_entry(on, new);
        let from = match (old.start, old.path) {
            (_, Arg::Bytes(path)) if path.starts_with(b"/") => None,
            (Start::Descriptor(fd), _) => Some(fd),
            (Start::Cwd, _) => None,
        };
        self.excuse_subvolumes(source.file, at.parent.file);
        let verdict = self.add_name(
            on,
            &at,
            HardLink { proc: on.proc, old: source, old_directory: found.at.parent.file, from, at, flags },
        )?;
        self.note_change(on, &found, false);
        self.carry_doubts(on, source.file, directory.unwrap_or_default());
        Ok(verdict)
    }

    /// Removes a name: a directory's under `AT_REMOVEDIR`, else any other.
    pub fn remove(&mut self, on: &CallContext<'_>, path: PathAt<'_>, flags: AtFlags) -> Judged {
        let (proc, at) = (on.proc, self.walk_to_entry(on, path));
        let verdict = if flags.contains(AtFlags::REMOVEDIR) {
            self.supply_listing(on, at.place().file);
            self.judge(on, Rmdir { proc, at, flags })?
        } else {
            self.judge(on, Unlink { proc, at, flags })?
        };
        self.note_removal(on, &at);
        self.learn_existence(on, &at, None);
        Ok(verdict)
    }

    /// Moves a name.
    pub fn rename(&mut self, on: &CallContext<'_>, old: PathAt<'_>, new: PathAt<'_>, flags: u32) -> Judged {
        let (old, new) = (self.walk_to_entry(on, old), self.walk_to_entry(on, new));
        let flags = RenameFlags::from_bits_retain(flags);
        if flags.is_empty() {
            self.supply_listing(on, new.place().file);
        }
        self.excuse_subvolumes(old.parent.file, new.parent.file);
        let verdict = self.judge(on, Rename { proc: on.proc, old, new, flags })?;
        let (directory, is_respelt) =
            (old.parent.file, (old.parent.file, old.name) == (new.parent.file, new.name));
        if on.succeeded() && is_respelt && self.machine().lacks(directory, model::Feature::Case) {
            // A daemon may take the two spellings for two files, so that the kernel lets it change the name.
            self.forget(Cell::Listing(directory), Reason::FilesystemFeature);
            self.change_holdings(HoldingsChange::MayHaveWritten(directory));
        }
        if flags.contains(RenameFlags::WHITEOUT)
            && (on.failed_with(Errno::ENOTEMPTY) || on.failed_with(Errno::EMLINK))
        {
            // ext4 has made the whiteout by then, and writes the old entry back (`ext4_resetent`).
            self.change_holdings(HoldingsChange::MayHaveWritten(old.parent.file));
        }
        self.note_entry_change(on, &old);
        self.note_overwritten(on, Cell::Entry(old.parent.file, old.name));
        self.note_removal(on, &new);
        self.carry_doubts(on, old.place().file, old.parent.file);
        if flags.contains(RenameFlags::EXCHANGE) {
            self.carry_doubts(on, new.place().file, new.parent.file);
        }
        if !on.succeeded()
            && !flags.contains(RenameFlags::EXCHANGE)
            && self.machine().inode(new.parent.file).removed.is_false()
        {
            self.learn_existence(on, &old, None);
        }
        Ok(verdict)
    }

    /// A file that gets a name elsewhere stays as doubtful as it was in its old directory.
    fn carry_doubts(&mut self, on: &CallContext<'_>, file: File, from: File) {
        if on.succeeded() && !self.emitter.on_trial && file.known().is_ok() {
            if !self.ledger.regions.is_empty() {
                self.ledger.regions.carry(file, from, &self.emitter.machine);
            }
            let inode = self.machine().inode(file);
            if let Some(parent) = inode.parent().filter(|_| inode.mixed) {
                self.mix(&[from, parent], false);
            }
        }
    }

    /// btrfs subvolumes share a mount, but a link or rename between two of them gives EXDEV. `stat` shows
    /// each as a device of its own.
    fn excuse_subvolumes(&mut self, old: File, new: File) {
        let machine = &self.emitter.machine;
        let device = |file: File| {
            upwards(machine, file)
                .find_map(|file| self.entities.identity(file))
                .map(|identity| identity.inode.dev)
        };
        if old != new
            && machine.inode(old).filesystem == machine.inode(new).filesystem
            && device(old) != device(new)
        {
            self.emitter.guards.excuse(Errno::EXDEV, Reason::FilesystemFeature);
        }
    }
}
