//! The calls on descriptors.

use linux_raw_sys::general::{F_DUPFD, F_DUPFD_CLOEXEC, F_GETFD, F_SETFD, F_SETFL, FD_CLOEXEC};
use model::events::{Close, CloseRange, Dup, DupOnto, FlagSet, GetFlags, SetFlags, Setup};
use model::{CloseRangeFlags, Descriptor, Fd, OpenFlags, Outcome};
use trace::Environment;

use super::{Occasion, TraceTranslator};
use crate::{Judged, ModelTraceConsumer};

impl<C: ModelTraceConsumer, E: Environment> TraceTranslator<C, E> {
    /// Frees a descriptor.
    pub fn close(&mut self, on: &Occasion<'_>, fd: Fd) -> Judged {
        let verdict = self.judge(on, Close { proc: on.proc, fd })?;
        if matches!(on.outcome, Outcome::Failed(_))
            && self.machine().descriptor(on.proc, fd) != Descriptor::Free
        {
            self.set_up(Setup::FreeDescriptor(on.proc, fd));
        }
        Ok(verdict)
    }

    /// Frees or marks a range of descriptors.
    pub fn close_range(&mut self, on: &Occasion<'_>, first: u32, last: u32, flags: u32) -> Judged {
        self.judge(
            on,
            CloseRange { proc: on.proc, first, last, flags: CloseRangeFlags::from_bits_retain(flags) },
        )
    }

    /// Duplicates a descriptor to the lowest that is free.
    pub fn dup(&mut self, on: &Occasion<'_>, old: Fd, from: Option<i32>, close_on_exec: bool) -> Judged {
        self.judge(
            on,
            Dup {
                proc: on.proc,
                old,
                from,
                close_on_exec,
                new: on.descriptor(),
                alone: !on.overlap.descriptors,
            },
        )
    }

    /// Duplicates a descriptor onto another. `flags` are those of `dup3`.
    pub fn dup_onto(&mut self, on: &Occasion<'_>, old: Fd, new: Fd, flags: Option<OpenFlags>) -> Judged {
        self.judge(
            on,
            DupOnto {
                proc: on.proc,
                old,
                new,
                flags,
                returned: on.descriptor(),
                alone: !on.overlap.descriptors,
            },
        )
    }

    /// Duplicates a descriptor, or reads or sets its flags.
    pub fn fcntl(&mut self, on: &Occasion<'_>, fd: Fd, command: u32, argument: i32) -> Judged {
        let flags = |value: i64| match command {
            F_GETFD | F_SETFD => FlagSet::CloseOnExec(value as u32 & FD_CLOEXEC != 0),
            _ => FlagSet::Status(OpenFlags::from_bits_truncate((value as u32).into())),
        };
        match command {
            F_DUPFD | F_DUPFD_CLOEXEC => self.dup(on, fd, Some(argument), command == F_DUPFD_CLOEXEC),
            F_SETFD | F_SETFL => {
                self.judge(on, SetFlags { proc: on.proc, fd, flags: flags(argument.into()) })
            }
            _ => self.judge(on, GetFlags { proc: on.proc, fd, returned: on.value().map(flags) }),
        }
    }
}
