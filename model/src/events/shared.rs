//! Parameters and guards that several events have.

use crate::guard::guard;
use crate::truth::equal;
use crate::{
    AtFlags, Attributes, Caller, Check, Errno, Fd, File, Group, Guards, Kind, Known, Machine, Mode, Place,
    Proc, Reason, Truth, User,
};

/// The file that a call is about.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Object {
    /// What a path leads to.
    Path(Place),
    /// What a descriptor was opened on, which must be more than a name.
    Descriptor(Fd),
}

impl Default for Object {
    fn default() -> Self {
        Self::Path(Place::default())
    }
}

impl Object {
    /// Where the file is.
    pub fn place(self, machine: &Machine, proc: Proc) -> Place {
        match self {
            Self::Path(place) => place,
            Self::Descriptor(fd) => machine.open_file(proc, fd).place,
        }
    }

    /// Adds the guard on its descriptor, and gives its place unless the call ends there.
    pub(super) fn require(self, machine: &Machine, proc: Proc, guards: &mut Guards) -> Option<Place> {
        let fd = match self {
            Self::Path(_) => None,
            Self::Descriptor(fd) => Some(fd),
        };
        let mut usable = Truth::TRUE;
        guards.when(fd.is_some(), |guards| {
            usable = guards.require(descriptor_is_usable(machine, proc, fd.unwrap_or_default()));
        });
        let place = self.place(machine, proc);
        // Whatever an unknown name leads to is on the filesystem of its mount.
        let file = place.file.known().unwrap_or_else(|_| machine.mount(place.mount).root);
        if let Some(reason) = machine.opacity(file).filter(|_| !usable.is_false()) {
            guards.lost.get_or_insert(reason);
        }
        (!usable.is_false()).then_some(place)
    }
}

pub(super) fn descriptor_is_open(machine: &Machine, proc: Proc, fd: Fd) -> Check {
    guard!(descriptor_is_open, EBADF, "The descriptor is open.", machine.descriptor(proc, fd).is_open())
}

pub(super) fn descriptor_is_usable(machine: &Machine, proc: Proc, fd: Fd) -> Check {
    guard!(descriptor_is_usable, EBADF, "The descriptor is open, and not with O_PATH.", {
        open = machine.descriptor(proc, fd).is_open(),
        path_only = machine.open_file(proc, fd).path_only,
    } => open & !path_only)
}

/// What the kernel checks of the calls that take `AT_*` flags, before it looks at a path.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Arguments {
    /// This kernel has the call.
    pub call_exists: Truth,
    /// The flags, or none if the call takes none.
    pub flags: AtFlags,
}

impl Default for Arguments {
    fn default() -> Self {
        AtFlags::empty().into()
    }
}

impl From<AtFlags> for Arguments {
    fn from(flags: AtFlags) -> Self {
        Self { call_exists: Truth::TRUE, flags }
    }
}

impl Arguments {
    /// For the calls that not every supported kernel has.
    pub(super) fn require(self, guards: &mut Guards) {
        guards.require(guard!(call_exists, ENOSYS, "This kernel has the call.", self.call_exists));
        guards.require(flags_are_known(self.flags, AtFlags::SYMLINK_NOFOLLOW | AtFlags::EMPTY_PATH));
    }
}

pub(super) fn flags_are_known<F: bitflags::Flags>(flags: F, known: F) -> Check {
    guard!(flags_are_known, EINVAL, "The call takes each of the flags.", known.contains(flags))
}

/// Memory that a call reads or writes, and the probes do not.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Buffer {
    /// The call needs none.
    #[default]
    Unused,
    /// A null pointer.
    Null,
    /// Some other address.
    Address,
}

impl Buffer {
    pub(super) fn require(self, guards: &mut Guards) {
        guards.require(guard!(
            buffer_is_memory,
            EFAULT,
            "The buffer is in the caller's memory.",
            self != Self::Null
        ));
        if self == Self::Address {
            guards.excuse(Errno::EFAULT, Reason::CallerMemory);
        }
    }
}

/// A file as the kernel reported it. A field is empty if it was not reported, or cannot be relied on.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Seen {
    /// Whether its identity is that of the file in the model.
    pub same: Option<bool>,
    /// Its type.
    pub kind: Option<Kind>,
    /// Its permission bits.
    pub mode: Option<Mode>,
    /// Its owner.
    pub owner: Option<User>,
    /// Its group.
    pub group: Option<Group>,
    /// Its link count.
    pub links: Option<u32>,
}

/// Whether a reported value is the expected one. It is unknown if either is.
pub(super) fn agrees<T: PartialEq>(expected: Known<T>, reported: Option<T>) -> Truth {
    equal(expected, reported.ok_or(Reason::UnknownState))
}

impl Seen {
    /// Checks it against a file that should have these attributes.
    pub(super) fn expect(&self, machine: &Machine, file: File, attributes: &Attributes, guards: &mut Guards) {
        guards.subject = file;
        let same = agrees(Ok(true), self.same);
        guards.require(guard!(
            same_file,
            result,
            "The kernel reports the file that the name or descriptor leads to.",
            same
        ));
        // Of another file, nothing else can be expected.
        guards.when(!same.is_false(), |guards| {
            let kind = agrees(machine.inode(file).kind, self.kind);
            guards.require(guard!(file_kind, result, "The file has the type that it was made with.", kind));
            let cleared = |mode: Mode| {
                attributes.maybe_written
                    && [Mode::SETUID, Mode::SETUID | Mode::SETGID]
                        .iter()
                        .any(|&bits| self.mode == Some(mode - bits))
            };
            let mode = agrees(attributes.mode, self.mode) | attributes.mode.is_ok_and(cleared);
            guards.require(guard!(
                file_mode,
                result,
                "The file has the mode that the calls so far gave it.",
                mode
            ));
            let owner = agrees(attributes.owner, self.owner);
            guards.require(guard!(
                file_owner,
                result,
                "The file has the owner that the calls so far gave it.",
                owner
            ));
            let group = agrees(attributes.group, self.group);
            guards.require(guard!(
                file_group,
                result,
                "The file has the group that the calls so far gave it.",
                group
            ));
            let links = self.links.map_or(Truth::default(), |links| equal(machine.links(file), Ok(links)));
            guards.require(guard!(
                link_count,
                result,
                "The link count follows the file's names and subdirectories.",
                links
            ));
        });
    }

    /// Takes the kernel's word for a file.
    pub(crate) fn adopt(&self, machine: &mut Machine, file: File) {
        let inode = machine.inode(file);
        let known = &inode.attributes;
        let set_id = self.mode.is_some_and(|mode| mode.intersects(Mode::SETUID | Mode::SETGID));
        let settled = set_id && known.maybe_written && machine.is_open_for_writing(file).is_false();
        let reported = |seen: Option<Truth>| seen.is_none_or(Truth::is_true);
        let attributes_agree = reported(self.mode.map(|mode| equal(known.mode, Ok(mode))))
            && reported(self.owner.map(|owner| equal(known.owner, Ok(owner))))
            && reported(self.group.map(|group| equal(known.group, Ok(group))));
        let confirms = known.mode_origin.predicted_by.or(known.ids_origin.predicted_by).is_some()
            && self.mode.is_some()
            && self.group.is_some();
        let counted = self.kind != Some(Kind::Directory) || machine.superblock_of(file).counts_subdirectories;
        let links = self.links.filter(|_| counted);
        let news = !attributes_agree
            || confirms
            || settled
            || (inode.kind.is_err() && self.kind.is_some())
            || links.is_some_and(|links| inode.links != Ok(links) || inode.removed.known().is_err());
        if !news || self.same == Some(false) || machine.opacity(file).is_some() {
            return;
        }
        if !attributes_agree {
            machine.learnt(crate::Cell::Attributes(file));
        }
        if links.is_some_and(|links| inode.links != Ok(links)) {
            machine.learnt(crate::Cell::Links(file));
        }
        let now = crate::Origin { predicted_by: None, ..machine.now };
        machine.change_file(file, |inode| {
            let attributes = &mut inode.attributes;
            attributes.mode = self.mode.map_or(attributes.mode, Ok);
            attributes.owner = self.owner.map_or(attributes.owner, Ok);
            attributes.group = self.group.map_or(attributes.group, Ok);
            if !attributes_agree {
                (attributes.mode_origin, attributes.ids_origin) = (now, now);
            } else if confirms {
                (attributes.mode_origin.predicted_by, attributes.ids_origin.predicted_by) = (None, None);
            }
            if settled && attributes.has_capabilities().is_false() {
                attributes.maybe_written = false;
            }
            inode.kind = inode.kind.or_else(|reason| self.kind.ok_or(reason));
            if let Some(links) = links {
                inode.links_counted &= inode.links == Ok(links);
                (inode.links, inode.removed) = (Ok(links), (links == 0).into());
            }
        });
    }
}

/// Outside the initial user namespace, ids may have no meaning where they are used.
pub(super) fn excuse_unmapped_ids(caller: &Caller<'_>, guards: &mut Guards) {
    if !caller.is_namespaced().is_false() {
        guards.excuse(Errno::EOVERFLOW, Reason::UserNamespace);
        guards.excuse(Errno::EINVAL, Reason::UserNamespace);
    }
}

/// The guard on the table that a new descriptor, numbered `from` or more, goes into.
pub(super) fn descriptor_is_available(machine: &Machine, proc: Proc, from: i32, guards: &mut Guards) {
    let (table, limit) = (machine.table(proc), machine.process(proc).descriptor_limit);
    let full = limit.and_then(|limit| table.is_full(from.into(), limit.min(1 << 31) as i64).known());
    // A call that succeeds under an unknown limit shows in its result that there was room.
    guards.require(guard!(
        descriptor_is_available,
        EMFILE,
        "A descriptor below RLIMIT_NOFILE is free.",
        full != Ok(true)
    ));
    if let Err(reason) = full {
        guards.excuse(Errno::EMFILE, reason);
    }
}

/// The check on the number of a new descriptor. `alone` is false if another thread may have had lower
/// numbers for a moment.
pub(super) fn expect_lowest(
    machine: &Machine,
    proc: Proc,
    from: i32,
    fd: Fd,
    alone: bool,
    guards: &mut Guards,
) {
    let lower_taken =
        if alone { machine.table(proc).is_full(from.into(), fd.0.into()) } else { Truth::default() };
    guards.require(
        guard!(lowest_free_descriptor, result, "The new descriptor is the lowest that was free.", {
        was_free = !machine.descriptor(proc, fd).is_open(),
        lower_taken = lower_taken & (fd.0 >= from),
    } => was_free & lower_taken),
    );
}
