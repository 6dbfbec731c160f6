//! The flags of an open, whatever its path leads to (`build_open_flags` in fs/open.c).

use super::create::new_attributes;
use super::shared::descriptor_is_available;
use crate::guard::guard;
use crate::machine::LongPass;
use crate::{
    Access, Attributes, Errno, Fd, File, Goal, Guards, Kind, Machine, Mode, OpenFile, OpenFlags, Place, Proc,
    Reason, Resolve, Truth,
};

const PATH_FLAGS: OpenFlags = OpenFlags::PATH
    .union(OpenFlags::DIRECTORY)
    .union(OpenFlags::NOFOLLOW)
    .union(OpenFlags::CLOEXEC)
    .union(OpenFlags::EMPTY_PATH);

/// How a file is to be opened.
#[derive(Clone, Copy, Debug, Default)]
pub struct OpenHow {
    /// The flags.
    pub flags: OpenFlags,
    /// The mode of a new file, with any other bits that came with it.
    pub mode: u64,
    /// The limits on the walk.
    pub resolve: Resolve,
    /// `openat2` was told that the structure is smaller than its first version.
    pub too_small: bool,
    /// It was told that the structure is larger, and the probes did not read the rest.
    pub extended: bool,
    /// The probes could not read it.
    pub unreadable: bool,
    /// The probes watch the open file that the call made.
    pub is_watched: bool,
    /// If the call is not `openat2`, the flags that it got and the model does not know. Such a call ignores
    /// the flags that its kernel lacks.
    pub ignored: Option<u32>,
}

impl OpenHow {
    /// What `open` and `openat` make of their arguments: they drop what `openat2` refuses.
    pub fn legacy(flags: u32, mode: u32) -> Self {
        let ignored = Some(flags & !(OpenFlags::all().bits() as u32));
        let flags = OpenFlags::from_bits_truncate(flags.into());
        let flags = if flags.contains(OpenFlags::PATH) { flags & PATH_FLAGS } else { flags };
        let mode = if flags.intersects(OpenFlags::CREAT | OpenFlags::TMPFILE) {
            Mode::new(mode)
        } else {
            Mode::empty()
        };
        Self { flags, mode: mode.bits().into(), ignored, ..Self::default() }
    }

    /// What the walk does with the last component.
    pub fn goal(&self) -> Goal {
        match (self.has(OpenFlags::CREAT), self.has(OpenFlags::NOFOLLOW)) {
            (true, nofollow) if nofollow || self.has(OpenFlags::EXCL) => Goal::ObjectOrNew,
            (true, _) => Goal::TargetOrNew,
            (false, true) => Goal::Object,
            (false, false) => Goal::Target,
        }
    }

    /// Whether the empty path means the file that the path starts at.
    #[inline]
    pub fn allows_empty_path(&self, machine: &Machine) -> bool {
        self.has(OpenFlags::EMPTY_PATH) && !machine.settings.open_empty_path.is_false()
    }

    pub(super) fn has(&self, flags: OpenFlags) -> bool {
        self.flags.contains(flags)
    }

    fn has_known_flags(&self, machine: &Machine) -> Truth {
        let are_known = OpenFlags::all().contains(self.flags) && Resolve::all().contains(self.resolve);
        let regular = machine.settings.open_regular | !self.has(OpenFlags::REGULAR);
        let empty_path = machine.settings.open_empty_path | !self.has(OpenFlags::EMPTY_PATH);
        (regular & empty_path & are_known) | self.ignored.is_some()
    }

    /// The permissions that it takes. Access mode 3 takes both, and truncating takes write.
    pub(crate) fn access(&self) -> Access {
        let mut access = Access::empty();
        access.set(Access::READ, self.flags & OpenFlags::ACCESS_MODE != OpenFlags::WRONLY);
        access.set(Access::WRITE, self.flags.intersects(OpenFlags::ACCESS_MODE | OpenFlags::TRUNC));
        access
    }

    pub(super) fn require(&self, machine: &Machine, proc: Proc, guards: &mut Guards) {
        let creates = self.flags.intersects(OpenFlags::CREAT | OpenFlags::TMPFILE);
        guards.require(guard!(how_is_valid, EINVAL, "openat2's structure is whole, and holds nothing that open would drop.", {
            too_small = self.too_small,
            known_flags = self.has_known_flags(machine),
            two_roots = self.resolve.contains(Resolve::BENEATH | Resolve::IN_ROOT),
            mode_fits = self.mode <= if creates { 0o7777 } else { 0 },
            path_alone = !self.has(OpenFlags::PATH) || PATH_FLAGS.contains(self.flags),
        } => !too_small & known_flags & !two_roots & mode_fits & path_alone));
        guards.require(guard!(flags_are_compatible, EINVAL,
            "O_CREAT and OPENAT2_REGULAR are without O_DIRECTORY, and O_TMPFILE is whole and asks to write.", {
            creates_directory = machine.settings.create_directory_invalid & self.has(OpenFlags::CREAT | OpenFlags::DIRECTORY),
            regular_directory = self.has(OpenFlags::REGULAR | OpenFlags::DIRECTORY),
            temporary = self.has(OpenFlags::TMPFILE),
            temporary_is_valid = self.has(OpenFlags::DIRECTORY) && !self.has(OpenFlags::CREAT) && self.flags.intersects(OpenFlags::ACCESS_MODE),
        } => !creates_directory & !regular_directory & (!temporary | temporary_is_valid)));
        let cached = self.resolve.contains(Resolve::CACHED);
        guards.when(cached || creates, |guards| {
            guards.require(guard!(needs_no_io, EAGAIN, "RESOLVE_CACHED neither creates nor truncates.", {
                cached = cached,
                changes = creates || self.has(OpenFlags::TRUNC),
            } => !cached | !changes));
        });
        if cached {
            guards.excuse(Errno::EAGAIN, Reason::ResourceError);
        }
        if self.unreadable {
            guards.may_be_overruled(Reason::CallerMemory);
        }
        if self.extended {
            guards.excuse(Errno::E2BIG, Reason::CallerMemory);
            guards.excuse(Errno::EFAULT, Reason::CallerMemory);
        }
        if self.has(OpenFlags::EMPTY_PATH)
            && let Err(reason) = machine.settings.open_empty_path.known()
        {
            guards.excuse(Errno::ENOENT, reason);
        }
        if self.has(OpenFlags::DIRECT) {
            guards.excuse(Errno::EINVAL, Reason::FilesystemFeature);
        }
        descriptor_is_available(machine, proc, 0, guards);
    }

    /// The attributes of the file that it makes in a directory.
    pub(super) fn new_attributes(&self, machine: &Machine, proc: Proc, directory: File) -> Attributes {
        new_attributes(machine, proc, directory, Kind::Regular, Ok(Mode::new(self.mode as u32)))
    }

    pub(super) fn install(&self, machine: &mut Machine, proc: Proc, fd: Option<Fd>, place: Place) {
        let open = OpenFile {
            opener: Some((proc, machine.now.seq)),
            is_watched: self.is_watched,
            position: (self.is_watched && machine.settings.traces_contents).then_some((0, machine.now.seq)),
            long_pass: LongPass {
                began: Some(machine.clock.entered),
                last_call: Some(machine.clock.entered),
                ..LongPass::default()
            },
            ..OpenFile::new(place, self.flags - OpenFlags::REGULAR)
        };
        if let Some(fd) = fd {
            machine.install(proc, fd, open, self.has(OpenFlags::CLOEXEC).into());
        }
    }
}
