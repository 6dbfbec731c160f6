//! Closing, duplicating and flagging descriptors (fs/file.c, fs/fcntl.c).

use super::shared::{
    agrees, descriptor_is_available, descriptor_is_open, descriptor_is_usable, expect_lowest, flags_are_known,
};
use super::{Rule, event};
use crate::guard::guard;
use crate::permission::owns_file;
use crate::{
    Cell, CloseRangeFlags, Descriptor, Errno, Fd, Guards, Machine, OpenFile, OpenFlags, Proc, Reason, Truth,
};

/// Empties a slot. A file that was open for writing may have no writer afterwards.
pub(super) fn release(machine: &mut Machine, proc: Proc, fd: Fd, to: Descriptor) {
    let open = machine.open_file(proc, fd);
    if open.flags.is_ok_and(OpenFlags::writes) {
        machine.wrote(Cell::Users(open.place.file));
    }
    machine.set_descriptor(machine.task(proc).table, fd, to);
}

event! {
    /// Frees a descriptor, even if flushing the file then fails.
    Close {
        /// Who calls.
        proc: Proc,
        /// The descriptor.
        fd: Fd,
    }
}

impl Rule for Close {
    fn guards(&self, machine: &Machine, guards: &mut Guards) {
        guards.require(descriptor_is_open(machine, self.proc, self.fd));
    }

    fn action(&self, machine: &mut Machine) {
        release(machine, self.proc, self.fd, Descriptor::Free);
    }
}

event! {
    /// Frees a range of descriptors, or marks them close-on-exec.
    CloseRange {
        /// Who calls.
        proc: Proc,
        /// The first.
        first: u32,
        /// The last.
        last: u32,
        /// The flags.
        flags: CloseRangeFlags,
    }
}

impl Rule for CloseRange {
    fn guards(&self, _: &Machine, guards: &mut Guards) {
        guards.require(flags_are_known(self.flags, CloseRangeFlags::all()));
        guards.require(guard!(
            range_is_ordered,
            EINVAL,
            "The first descriptor is not above the last.",
            self.first <= self.last
        ));
    }

    fn action(&self, machine: &mut Machine) {
        if self.flags.contains(CloseRangeFlags::UNSHARE) {
            machine.unshare_table(self.proc);
        }
        let in_range = |slot: &(Fd, Descriptor)| (self.first..=self.last).contains(&(slot.0.0 as u32));
        for (fd, descriptor) in machine.table(self.proc).slots().filter(in_range).collect::<Vec<_>>() {
            match descriptor {
                _ if !self.flags.contains(CloseRangeFlags::CLOEXEC) => {
                    release(machine, self.proc, fd, Descriptor::Free)
                }
                Descriptor::Open { .. } => machine.set_close_on_exec(self.proc, fd, Truth::TRUE),
                Descriptor::Free | Descriptor::Unknown(_) => {}
            }
        }
    }
}

fn duplicate(machine: &mut Machine, proc: Proc, old: Fd, new: Fd, close_on_exec: bool) {
    let close_on_exec = close_on_exec.into();
    match machine.descriptor(proc, old) {
        Descriptor::Open { description, .. } => {
            release(machine, proc, new, Descriptor::Open { description, close_on_exec })
        }
        _ => machine.install(proc, new, machine.open_file(proc, old), close_on_exec),
    }
}

/// Whether a number is below `RLIMIT_NOFILE`. Under an unknown limit, only a failure is in doubt.
fn is_below_limit(machine: &Machine, proc: Proc, number: i32, errno: Errno, guards: &mut Guards) -> bool {
    let limit = machine.process(proc).descriptor_limit.inspect_err(|&reason| guards.excuse(errno, reason));
    number >= 0 && limit.is_ok_and(|limit| (number as u64) < limit) | limit.is_err()
}

event! {
    /// Gives an open file a second descriptor, the lowest that is free from some number on.
    Dup {
        /// Who calls.
        proc: Proc,
        /// The descriptor that it has.
        old: Fd,
        /// The lowest number to consider, if `fcntl` gives one.
        from: Option<i32>,
        /// Whether exec closes the new one.
        close_on_exec: bool,
        /// The descriptor that the call returned.
        new: Option<Fd>,
        /// No other thread used the table meanwhile.
        alone: bool,
    }
}

impl Rule for Dup {
    fn guards(&self, machine: &Machine, guards: &mut Guards) {
        let from = self.from.unwrap_or(0);
        guards.require(descriptor_is_open(machine, self.proc, self.old));
        guards.when(self.from.is_some(), |guards| {
            let below = is_below_limit(machine, self.proc, from, Errno::EINVAL, guards);
            guards.require(guard!(
                minimum_is_below_limit,
                EINVAL,
                "The lowest number asked for is below RLIMIT_NOFILE.",
                below
            ));
        });
        descriptor_is_available(machine, self.proc, from, guards);
    }

    fn results(&self, machine: &Machine, guards: &mut Guards) {
        expect_lowest(
            machine,
            self.proc,
            self.from.unwrap_or(0),
            self.new.unwrap_or_default(),
            self.alone,
            guards,
        );
    }

    fn action(&self, machine: &mut Machine) {
        if let Some(new) = self.new {
            duplicate(machine, self.proc, self.old, new, self.close_on_exec);
        }
    }
}

event! {
    /// Gives an open file a descriptor of the caller's choice, closing what was there.
    DupOnto {
        /// Who calls.
        proc: Proc,
        /// The descriptor that it has.
        old: Fd,
        /// The one that it gets.
        new: Fd,
        /// The flags, if the call is `dup3`.
        flags: Option<OpenFlags>,
        /// The descriptor that the call returned.
        returned: Option<Fd>,
        /// No other thread used the table meanwhile.
        alone: bool,
    }
}

impl Rule for DupOnto {
    fn guards(&self, machine: &Machine, guards: &mut Guards) {
        guards.when(self.flags.is_some(), |guards| {
            guards.require(flags_are_known(self.flags.unwrap_or_default(), OpenFlags::CLOEXEC));
            guards.require(guard!(
                descriptors_differ,
                EINVAL,
                "dup3 takes two different descriptors.",
                self.old != self.new
            ));
        });
        guards.require(descriptor_is_open(machine, self.proc, self.old));
        let below =
            is_below_limit(machine, self.proc, self.new.0, Errno::EBADF, guards) || self.old == self.new;
        guards.require(guard!(
            number_is_below_limit,
            EBADF,
            "The new descriptor is below RLIMIT_NOFILE.",
            below
        ));
        if !self.alone {
            // Another thread has reserved the number for a file that it is opening.
            guards.excuse(Errno::EBUSY, Reason::Race);
        }
    }

    fn results(&self, _: &Machine, guards: &mut Guards) {
        let same = agrees(Ok(self.new), self.returned);
        guards.require(guard!(
            returns_new_descriptor,
            result,
            "The call returns the descriptor that was asked for.",
            same
        ));
    }

    fn action(&self, machine: &mut Machine) {
        if self.old != self.new {
            duplicate(
                machine,
                self.proc,
                self.old,
                self.new,
                self.flags.is_some_and(|flags| !flags.is_empty()),
            );
        }
    }
}

/// Flags that `fcntl` reads or sets.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum FlagSet {
    /// Whether exec closes the descriptor.
    CloseOnExec(bool),
    /// The access mode and status flags of the open file.
    Status(OpenFlags),
}

impl Default for FlagSet {
    fn default() -> Self {
        Self::CloseOnExec(false)
    }
}

event! {
    /// Reads the flags of a descriptor or its open file.
    GetFlags {
        /// Who calls.
        proc: Proc,
        /// The descriptor.
        fd: Fd,
        /// What the call returned.
        returned: Option<FlagSet>,
    }
}

impl Rule for GetFlags {
    fn guards(&self, machine: &Machine, guards: &mut Guards) {
        guards.require(descriptor_is_open(machine, self.proc, self.fd));
    }

    fn results(&self, machine: &Machine, guards: &mut Guards) {
        let same = match (self.returned, machine.descriptor(self.proc, self.fd)) {
            (Some(FlagSet::CloseOnExec(returned)), Descriptor::Open { close_on_exec, .. }) => {
                agrees(close_on_exec.known(), Some(returned))
            }
            // Status flags are shared with whoever else has the open file, traced or not.
            (Some(FlagSet::Status(returned)), _) => {
                let fixed = |flags: OpenFlags| flags & (OpenFlags::ACCESS_MODE | OpenFlags::PATH);
                agrees(machine.open_file(self.proc, self.fd).flags.map(fixed), Some(fixed(returned)))
            }
            _ => Truth::default(),
        };
        guards.require(guard!(
            descriptor_flags,
            result,
            "Close-on-exec and the access mode are as they were set.",
            same
        ));
    }
}

event! {
    /// Sets the flags of a descriptor or its open file.
    SetFlags {
        /// Who calls.
        proc: Proc,
        /// The descriptor.
        fd: Fd,
        /// The flags.
        flags: FlagSet,
    }
}

impl Rule for SetFlags {
    fn guards(&self, machine: &Machine, guards: &mut Guards) {
        let status = if let FlagSet::Status(flags) = self.flags { Some(flags) } else { None };
        guards.when(status.is_none(), |guards| {
            _ = guards.require(descriptor_is_open(machine, self.proc, self.fd))
        });
        guards.when(status.is_some(), |guards| {
            let usable = guards.require(descriptor_is_usable(machine, self.proc, self.fd));
            let (open, new) = (machine.open_file(self.proc, self.fd), status.unwrap_or_default());
            let changes = |flag| Truth::from(open.flags.map(|old| (old ^ new).contains(flag)));
            let nameless = open.place.file.known() == Err(Reason::PseudoFilesystem);
            guards.when(usable & !nameless, |guards| {
                guards.require(
                    guard!(keeps_appending, EPERM, "O_APPEND does not change on an append-only file.", {
                    append_only = machine.attributes(open.place.file).is_append_only(),
                    changes_append = changes(OpenFlags::APPEND),
                } => !append_only | !changes_append),
                );
            });
            guards.when(usable & new.contains(OpenFlags::NOATIME) & changes(OpenFlags::NOATIME), |guards| {
                guards.require(owns_file(machine, &machine.caller(self.proc), open.place.file));
            });
            if new.contains(OpenFlags::DIRECT) {
                guards.excuse(Errno::EINVAL, Reason::FilesystemFeature);
            }
            if new.contains(OpenFlags::ASYNC) {
                // A driver's `fasync` may fail in any way.
                guards.excuse_any(Reason::Driver);
            }
        });
    }

    fn action(&self, machine: &mut Machine) {
        match self.flags {
            FlagSet::CloseOnExec(set) => machine.set_close_on_exec(self.proc, self.fd, set.into()),
            FlagSet::Status(new) => machine.change_open_file(self.proc, self.fd, |open: &mut OpenFile| {
                let settable = OpenFlags::APPEND | OpenFlags::NOATIME;
                open.flags = open.flags.map(|old| (old - settable) | (new & settable));
            }),
        }
    }
}
