//! The steps of a walk.

mod proc_links;

use super::guards::*;
use super::pending::Pending;
use super::{Goal, Lack, PathArgument, Reached, Start, TaskInProc, Walk};
use crate::truth::equal;
use crate::{
    Caller, Cell, Check, Entry, File, Guards, Kind, Machine, MountFlags, Name, Place, Reason, Resolve, Truth,
};

/// `MAXSYMLINKS`.
const MOST_LINKS: u32 = 40;

/// Why a walk ended early.
enum End {
    /// At a link of proc, which is what it was looking for.
    Magic,
    /// At a false guard.
    Stopped,
    /// At something unknown.
    Lost(Reason),
}

impl Walk {
    /// Makes the walk, and adds its guards. It goes on past a permission that is denied, since the kernel
    /// may report any errno that applies. The facts that would have settled more are added to `lacks`.
    #[inline]
    pub fn run(
        &self,
        machine: &Machine,
        tasks: TaskInProc<'_>,
        guards: &mut Guards,
        lacks: &mut Vec<Lack>,
    ) -> Reached {
        guards.in_walk = true;
        let mut walker = Walker {
            machine,
            walk: self,
            tasks,
            directory: File::default(),
            caller: Caller::new(machine.credentials(self.proc), self.identity),
            guards,
            lacks,
            pending: Pending::default(),
            root: Place::default(),
            links: 0,
            reached: Reached::default(),
        };
        let end = walker.run().err();
        let (mut reached, directory) = (walker.reached, walker.directory);
        drop(walker);
        match end {
            None => {}
            Some(End::Magic) => {
                reached = Reached { magic: true, ..Reached::unknown(Reason::PseudoFilesystem) }
            }
            Some(End::Stopped) => guards.stopped = true,
            Some(End::Lost(reason)) => {
                guards.excuse_any(reason);
                reached.target = Some(Place::unknown(reason));
                if reached.parent.file.known().is_err() {
                    reached = Reached { strays: reached.strays, ..Reached::unknown(reason) };
                }
                reached.lost_in = directory;
            }
        }
        guards.in_scope |= machine.is_in_scope(directory);
        guards.reached = directory;
        if let Ok(file) = reached.file().known() {
            guards.reach(machine, file);
        }
        (guards.in_walk, guards.subject) = (false, File::default());
        reached
    }
}

struct Walker<'a> {
    machine: &'a Machine,
    walk: &'a Walk,
    tasks: TaskInProc<'a>,
    /// The last directory that it entered.
    directory: File,
    caller: Caller<'a>,
    guards: &'a mut Guards,
    lacks: &'a mut Vec<Lack>,
    pending: Pending<'a>,
    root: Place,
    links: u32,
    reached: Reached,
}

impl<'a> Walker<'a> {
    /// Adds a guard that must hold for the walk to go on.
    #[inline]
    fn demand(&mut self, check: Check) -> Result<(), End> {
        match self.guards.require(check).known() {
            Ok(true) => Ok(()),
            Ok(false) => Err(End::Stopped),
            Err(reason) => Err(End::Lost(reason)),
        }
    }

    fn run(&mut self) -> Result<(), End> {
        let mut here = self.begin()?;
        loop {
            let Some(name) = self.pending.next() else {
                (self.reached.parent, self.reached.name) = (here, Name::NONE);
                return self.arrive(here);
            };
            if let Some(place) = self.jump_from_proc(here, name)? {
                here = place;
                continue;
            }
            self.enter(here, name)?;
            let last = self.pending.is_empty();
            if last {
                (self.reached.parent, self.reached.name) = (here, name);
            }
            let next = match name {
                _ if last && self.walk.goal == Goal::Entry && !name.is_normal() => here,
                Name::DOT => here,
                Name::DOT_DOT => self.climb(here)?,
                _ => {
                    let Some(next) = self.look_up(here, name, last)? else { return Ok(()) };
                    if (!last || self.follows_last()) && self.is_link(next.file)? {
                        self.machine.note(|footprint| footprint.passages.push(Cell::Entry(here.file, name)));
                        here = self.follow(here, next, last)?;
                        continue;
                    }
                    next
                }
            };
            if last {
                return self.arrive(next);
            }
            here = next;
        }
    }

    fn may_create(&self) -> bool {
        matches!(self.walk.goal, Goal::TargetOrNew | Goal::ObjectOrNew)
    }

    fn follows_last(&self) -> bool {
        match self.walk.goal {
            Goal::Target => true,
            Goal::Object | Goal::Link => self.reached.slash,
            Goal::TargetOrNew => !self.reached.slash,
            Goal::Entry | Goal::ObjectOrNew => false,
        }
    }

    /// `getname` and `path_init`.
    fn begin(&mut self) -> Result<Place, End> {
        let (machine, walk) = (self.machine, self.walk);
        let path = match &walk.path {
            PathArgument::Path(path) => path,
            other => {
                if matches!(other, PathArgument::Unreadable) {
                    self.guards.may_be_overruled(Reason::CallerMemory);
                }
                let too_long = matches!(other, PathArgument::TooLong);
                self.guards.require(path_is_readable(too_long));
                self.guards.require(path_fits(!too_long));
                return Err(End::Stopped);
            }
        };
        self.guards.require(path_is_readable(true));
        self.guards.require(path_fits(true));
        let named = self.guards.require(path_not_empty(!path.is_empty() || walk.empty_allowed));

        let root = machine.root(walk.proc);
        let scoped = walk.resolve.intersects(Resolve::BENEATH | Resolve::IN_ROOT);
        let start = match walk.start {
            _ if path.absolute && !walk.resolve.contains(Resolve::IN_ROOT) => root,
            Start::Cwd => machine.cwd(walk.proc),
            Start::Descriptor(fd) => {
                self.demand(start_is_open(machine.descriptor(walk.proc, fd).is_open()))?;
                machine.open_file(walk.proc, fd).place
            }
        };
        if named.is_false() {
            return Err(End::Stopped);
        }
        if path.absolute && path.names.is_empty() && walk.resolve.contains(Resolve::IN_ROOT) {
            self.demand(component_is_directory(machine.is(start.file, Kind::Directory)))?;
        }
        if walk.resolve.contains(Resolve::BENEATH) {
            self.demand(stays_beneath(!path.absolute))?;
        }
        self.root = if scoped { start } else { root };
        self.pending.push(&path.names);
        self.reached.slash = path.trailing_slash;
        Ok(start)
    }

    /// Checks that a name can be looked up here.
    #[inline]
    fn enter(&mut self, here: Place, name: Name) -> Result<(), End> {
        let machine = self.machine;
        let (inode, file) = (machine.inode(here.file), here.file);
        (self.guards.subject, self.directory) = (file, file);
        let is_landmark =
            || matches!(machine.entry(file, name), Entry::File(next) if machine.inode(next).landmark);
        // `handle_dots` does not ask the filesystem where `.` and `..` lead from the top of a mount. The
        // filesystem can only refuse search permission.
        let is_dots_at_top = || !name.is_normal() && self.is_top(here);
        match machine.opacity(file) {
            None => {}
            // The way to a scope may lead through anything, as long as it is known.
            Some(Reason::ForeignFilesystem) if is_landmark() => {}
            Some(reason @ Reason::ForeignFilesystem) if is_dots_at_top() => {
                self.guards.may_be_overruled(reason);
                return Ok(());
            }
            Some(reason @ Reason::PseudoFilesystem) if is_dots_at_top() => {
                self.guards.excuse(crate::Errno::EACCES, reason);
                return Ok(());
            }
            Some(reason) => return Err(self.lost_before(name, reason)),
        }
        if here.mount.known().is_ok()
            && let Some(reason) = machine.mount(here.mount).doubt
        {
            return Err(self.lost_before(name, reason));
        }
        if inode.kind.is_err() {
            self.lacks.push(Lack::File(file));
        }
        self.demand(component_is_directory(machine.is(file, Kind::Directory)))?;
        machine.note(|footprint| footprint.searched.push(file));
        if self.guards.require(may_search(machine, &self.caller, file)).known().is_err() {
            self.lacks.push(Lack::File(file));
        }
        Ok(())
    }

    /// Whether a place is known to be the top directory of its mount.
    fn is_top(&self, place: Place) -> bool {
        let mount = self.machine.mount(place.mount);
        place.mount.known().is_ok()
            && mount.doubt.is_none()
            && mount.root == place.file
            && self.machine.is(place.file, Kind::Directory).is_true()
    }

    /// Ends the walk in a directory whose entries the model does not hold.
    fn lost_before(&mut self, name: Name, reason: Reason) -> End {
        let mut rest = [name].into_iter().chain(self.pending.all());
        let leads_out = |name| {
            [Name::DOT_DOT, Name::CWD, Name::ROOT, Name::FD, Name::EXE, Name::MAP_FILES].contains(&name)
        };
        // A walk that starts somewhere unknown may start among the magic links of procfs.
        self.reached.strays = self.directory.known().is_err()
            || rest.clone().any(leads_out)
            || rest.all(|name| name == Name::DOT);
        End::Lost(reason)
    }

    /// Gives what a name leads to, or nothing if the walk is complete without it.
    #[inline]
    fn look_up(&mut self, here: Place, name: Name, last: bool) -> Result<Option<Place>, End> {
        let machine = self.machine;
        let name = if machine.inode(here.file).folds_case { self.respell(here, name, last)? } else { name };
        let cell = Cell::Entry(here.file, name);
        machine.read(cell);
        if !last {
            machine.note(|footprint| footprint.passages.push(cell));
        }
        let optional = last && (self.walk.goal == Goal::Entry || self.may_create());
        let fits = self.guards.require(name_fits(name.fits(machine.superblock_of(here.file).name_limit)));
        let entry = if fits.is_false() { Entry::Absent } else { machine.entry(here.file, name) };
        if !optional && fits.is_false() {
            // Only the filesystem checks the length, and it is not asked about a removed directory. One whose
            // limit is below NAME_MAX may check that only when it makes a name.
            let unchecked = machine.is_removed(here.file) | name.fits(crate::NameLimit::Usual);
            self.guards.when(unchecked, |guards| _ = guards.require(entry_exists(Truth::FALSE)));
        }
        if !optional && (fits.is_false() || self.guards.require(entry_exists(entry.exists())).is_false()) {
            // A dangling link of this name would have ended the walk in the same way, so the entry counts as
            // a passage.
            if last && self.follows_last() && machine.inode(here.file).may_hold_symlink {
                machine.note(|footprint| footprint.passages.push(cell));
            }
            self.reached.target = None;
            return Err(End::Stopped);
        }
        let reason = match entry {
            Entry::Absent => {
                self.reached.target = None;
                return Ok(None);
            }
            // `open_last_lookups` refuses a slash after a name to create before it enters any mount there.
            Entry::File(file) if optional && (self.walk.goal == Goal::Entry || self.reached.slash) => {
                return Ok(Some(here.with(file)));
            }
            Entry::File(file) => {
                return self.arrive_on(here, machine.uncover_entry(here, name, file)).map(Some);
            }
            Entry::Listed(_) => Reason::UnknownState,
            Entry::Unknown(reason) => reason,
        };
        self.lacks.push(Lack::Entry(here.file, name));
        if !last || (self.follows_last() && machine.inode(here.file).may_hold_symlink) {
            return Err(End::Lost(reason));
        }
        let unknown = here.with(File::unknown(reason));
        self.arrive(unknown).map(|()| None)
    }

    /// The spelling under which a case-insensitive directory holds a name.
    #[cold]
    fn respell(&mut self, here: Place, name: Name, last: bool) -> Result<Name, End> {
        let spelling = self.machine.spelling(here.file, name).map_err(|reason| {
            self.lacks.push(Lack::Entry(here.file, name));
            End::Lost(reason)
        })?;
        if last {
            self.reached.name = spelling;
        }
        Ok(spelling)
    }

    /// Goes on to the top of what is mounted on a place.
    #[inline]
    fn cross(&mut self, from: Place, to: Place) -> Result<Place, End> {
        self.arrive_on(from, self.machine.uncover(to))
    }

    #[inline]
    fn arrive_on(&mut self, from: Place, top: Place) -> Result<Place, End> {
        top.file.known().map_err(End::Lost)?;
        self.leave_mount(from, top)?;
        Ok(top)
    }

    #[inline]
    fn leave_mount(&mut self, from: Place, to: Place) -> Result<(), End> {
        if self.walk.resolve.contains(Resolve::NO_XDEV) {
            self.demand(stays_on_mount(equal(from.mount.known(), to.mount.known())))?;
        }
        Ok(())
    }

    /// `follow_dotdot`.
    fn climb(&mut self, from: Place) -> Result<Place, End> {
        let machine = self.machine;
        if self.walk.resolve.intersects(Resolve::BENEATH | Resolve::IN_ROOT) {
            // A rename or a mount anywhere in the system makes the kernel give up.
            self.guards.excuse(crate::Errno::EAGAIN, Reason::OtherProcess);
        }
        self.root.mount.known().and(from.mount.known()).map_err(End::Lost)?;
        let mut here = from;
        let top = loop {
            let mount = machine.mount(here.mount);
            match mount.point {
                _ if here == self.root => break true,
                _ if here.file != mount.root => break false,
                Some(point) => here = point,
                None => break true,
            }
        };
        if self.walk.resolve.contains(Resolve::BENEATH) {
            self.demand(stays_beneath(!top))?;
        }
        if top {
            return self.cross(from, from);
        }
        machine.read(Cell::Parent(here.file));
        let (parent, _) = machine.inode(here.file).name.ok_or(End::Lost(Reason::UnknownState))?;
        let root = machine.mount(here.mount).root;
        if root != machine.superblock_of(root).root {
            self.demand(parent_is_on_mount(machine.is_within(parent, root)))?;
        }
        self.cross(from, here.with(parent))
    }

    fn is_link(&mut self, file: File) -> Result<bool, End> {
        let inode = self.machine.inode(file);
        let kind = inode.kind.or_else(|reason| {
            self.lacks.push(Lack::File(file));
            // A name that was seen to exist is no link if its directory never held one.
            let plain = inode.name.is_some_and(|name| !self.machine.inode(name.0).may_hold_symlink);
            if plain { Ok(Kind::Regular) } else { Err(End::Lost(reason)) }
        });
        Ok(kind? == Kind::Symlink)
    }

    /// `pick_link`. Gives the directory that the link's path starts from.
    fn follow(&mut self, parent: Place, link: Place, last: bool) -> Result<Place, End> {
        let machine = self.machine;
        (self.reached.parent, self.guards.subject) = (Place::default(), link.file);
        if last && machine.settings.protected_symlinks {
            self.guards.require(protected_symlinks(machine, &self.caller, parent.file, link.file));
        }
        self.count_link(link)?;
        let path = match &machine.inode(link.file).link {
            Ok(link) => &link.path,
            Err(reason) => {
                self.lacks.push(Lack::File(link.file));
                return Err(End::Lost(*reason));
            }
        };
        self.reached.slash |= last && path.trailing_slash;
        self.pending.push(&path.names);
        if !path.absolute {
            return Ok(parent);
        }
        if self.walk.resolve.contains(Resolve::BENEATH) {
            self.demand(stays_beneath(false))?;
        }
        if self.walk.resolve.contains(Resolve::NO_XDEV) {
            // `nd_jump_root` compares with a root that it may not have fetched yet.
            self.guards.excuse(crate::Errno::EXDEV, Reason::UnknownState);
        }
        self.leave_mount(parent, self.root)?;
        Ok(self.root)
    }

    fn count_link(&mut self, link: Place) -> Result<(), End> {
        self.links += 1;
        self.demand(few_enough_links(self.links <= MOST_LINKS))?;
        let forbidden = self.walk.resolve.contains(Resolve::NO_SYMLINKS);
        self.demand(links_are_followed(forbidden, self.machine.mount_has(link, MountFlags::NOSYMFOLLOW)))
    }

    fn arrive(&mut self, place: Place) -> Result<(), End> {
        let machine = self.machine;
        self.reached.target = Some(place);
        machine.note(|footprint| footprint.searched_end |= footprint.searched.contains(&place.file));
        let inode = machine.inode(place.file);
        if place.file.known().is_ok() && (inode.kind.is_err() || !inode.attributes.are_known()) {
            self.lacks.push(Lack::File(place.file));
        }
        if place.mount.known().is_ok()
            && let Some(reason) = machine.mount(place.mount).doubt
        {
            return Err(End::Lost(reason));
        }
        if self.reached.slash && matches!(self.walk.goal, Goal::Target | Goal::Object | Goal::Link) {
            let directory =
                self.guards.require(component_is_directory(machine.is(place.file, Kind::Directory)));
            if directory.is_false() {
                return Err(End::Stopped);
            }
        }
        Ok(())
    }
}
