//! Three-valued logic, in which every unknown carries its reason.

use std::fmt;
use std::ops::{BitAnd, BitOr, Not};

use crate::named::named;

named! {
    /// Why something is not known, and so why a call is undetermined.
    pub enum Reason {
        /// Neither the trace nor a look at the system showed what the call rests on.
        UnknownState "unknown state",
        /// Overlapping calls work on the same objects, and either the search met its bound, or their steps may have interleaved.
        Race "race",
        /// A traced call changed a file that the model could not name, and may have reached what the call rests on.
        UnlocatedChange "unlocated change",
        /// A second look found a change that no traced call explains.
        OutsideChange "outside change",
        /// The call contradicts what was known outside the scopes, and a second look could not be made.
        Unconfirmed "no second look",
        /// The kernel makes up the file: proc, sysfs, a pipe, a socket.
        PseudoFilesystem "pseudo filesystem",
        /// A server or daemon decides, and the file is in no scope.
        ForeignFilesystem "foreign filesystem",
        /// The call ran out of space, memory or time, or a signal interrupted it.
        ResourceError "resource error",
        /// A disk, server or daemon failed, outside the scopes.
        IoError "I/O error",
        /// A task dumped core in the directory, under a name like this one.
        CoreDump "core dump",
        /// The directory is a layer that an overlay writes to.
        OverlayLayer "overlay layer",
        /// The `fs.protected_*` settings changed during the run, or a traced task opened one for writing.
        ChangedSetting "changed setting",
        /// The task has a descriptor that makes others when it is read, and reads are not traced.
        DescriptorFromRead "descriptor from a read",
        /// A seccomp filter or a debugger answered in the kernel's place.
        Seccomp "seccomp",
        /// A security module confines the task or owns the attribute.
        SecurityModule "security module",
        /// A security module may have confined the task, which has ended or ran before it was traced.
        MaybeConfined "possible security module",
        /// A fanotify listener is asked for permission to use the file.
        Listener "fanotify listener",
        /// The kernel takes a flag that the model does not know.
        NewerFlag "newer flag",
        /// An io_uring may have changed what the call rests on.
        IoUring "io_uring",
        /// Lost events may have changed what the call rests on.
        LostEvents "lost events",
        /// The answer depends on the id maps of a user namespace.
        UserNamespace "user namespace",
        /// The answer depends on the id maps of a mount.
        IdmappedMount "idmapped mount",
        /// The mount came by propagation or `setns`, or is of a filesystem that the run itself mounted.
        MountChange "mount change",
        /// A device's driver, or the other end of a FIFO or socket, decides.
        Driver "driver",
        /// The filesystem may lack the feature, or have a limit of its own.
        FilesystemFeature "filesystem feature",
        /// The answer depends on the caller's memory, which the probes could not read.
        CallerMemory "caller's memory",
        /// The answer depends on what a file holds: a program's format, an attribute's value.
        Contents "file contents",
        /// The bytes to compare found no room in the buffer or the store, or the buffer of a write changed during the call.
        BytesNotKept "bytes not kept",
        /// The bytes lie under a shared mapping that can be written.
        SharedMapping "shared mapping",
        /// The file has been open for writes that the trace does not show.
        UntracedWrites "untraced writes",
        /// Another process may run the file, write it, lock it, or debug the caller.
        OtherProcess "other process",
        /// The call rests on what an earlier violation left behind.
        EarlierViolation "earlier violation",
        /// The task or the trace ended before the call returned.
        Unfinished "unfinished",
        /// With `--model`: a call that is no event of the model may have changed what the event rests on.
        NoEvent "call without an event",
        /// With `--model`: the event lacks a parameter to which its guards give no single value.
        OmittedParameter "omitted parameter",
        /// With `--model`: the event rests on a variable to which `:∈` or `:∣` may have given several values.
        OpenChoice "open choice",
        /// With `--model`: a formula is ill-defined, or cannot be evaluated.
        FlawedModel "flaw of the model",
    }
}

impl Reason {
    /// Whether this reason is *expected*: a correct kernel is known to contradict the model because of it. A
    /// contradiction that is excused by any other reason could just as well be a fault.
    pub fn is_expected(self) -> bool {
        matches!(
            self,
            Self::Race
                | Self::SecurityModule
                | Self::Listener
                | Self::FilesystemFeature
                | Self::CoreDump
                | Self::OverlayLayer
                | Self::DescriptorFromRead
                | Self::EarlierViolation
                | Self::Unfinished
        )
    }

    /// Whether a call that failed or never returned for this reason may have done its work all the same.
    pub fn may_leave_work_done(self) -> bool {
        matches!(
            self,
            Self::ResourceError
                | Self::IoError
                | Self::FilesystemFeature
                | Self::Seccomp
                | Self::Unfinished
                | Self::SecurityModule
                | Self::MaybeConfined
                | Self::Listener
                | Self::NewerFlag
        )
    }
}

impl fmt::Display for Reason {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.name())
    }
}

/// A value, or the reason why the model does not have it.
pub type Known<T> = Result<T, Reason>;

/// True, false or unknown, with Kleene's `&`, `|` and `!`.
// False < unknown < true, so that `&` is the minimum and `|` the maximum.
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Truth(u8);

impl Truth {
    /// Known to be false.
    pub const FALSE: Self = Self(0);
    /// Known to be true.
    pub const TRUE: Self = Self(u8::MAX);

    /// Not known.
    pub const fn unknown(reason: Reason) -> Self {
        Self(reason as u8 + 1)
    }

    /// Whether it is known to be true.
    pub fn is_true(self) -> bool {
        self == Self::TRUE
    }

    /// Whether it is known to be false.
    pub fn is_false(self) -> bool {
        self == Self::FALSE
    }

    /// Its value, or why it has none.
    #[inline]
    pub fn known(self) -> Known<bool> {
        match self {
            Self::FALSE => Ok(false),
            Self::TRUE => Ok(true),
            Self(code) => Err(Reason::ALL[usize::from(code - 1)]),
        }
    }

    /// Picks a value. If both are equal, the condition need not be known.
    pub fn pick<T: PartialEq>(self, then: Known<T>, otherwise: Known<T>) -> Known<T> {
        match self.known() {
            Ok(true) => then,
            Ok(false) => otherwise,
            Err(_) if then == otherwise => then,
            Err(reason) => Err(reason),
        }
    }
}

/// `then` if the condition holds, else `otherwise`. If both agree, the condition need not be known.
#[inline]
pub(crate) fn if_else(condition: Truth, then: Truth, otherwise: Truth) -> Truth {
    // The first two are the usual cases, and spare a long chain of comparisons.
    match condition {
        Truth::TRUE => then,
        Truth::FALSE => otherwise,
        _ => {
            std::hint::cold_path();
            (condition & then) | (!condition & otherwise) | (then & otherwise)
        }
    }
}

/// Whether two values are equal.
#[inline]
pub(crate) fn equal<T: PartialEq>(left: Known<T>, right: Known<T>) -> Truth {
    left.and_then(|left| Ok(left == right?)).into()
}

impl From<bool> for Truth {
    #[inline]
    fn from(value: bool) -> Self {
        if value { Self::TRUE } else { Self::FALSE }
    }
}

impl From<Known<bool>> for Truth {
    #[inline]
    fn from(value: Known<bool>) -> Self {
        value.map_or_else(Self::unknown, Self::from)
    }
}

impl Default for Truth {
    fn default() -> Self {
        Self::unknown(Reason::UnknownState)
    }
}

impl<T: Into<Truth>> BitAnd<T> for Truth {
    type Output = Self;

    #[inline]
    fn bitand(self, other: T) -> Self {
        Self(self.0.min(other.into().0))
    }
}

impl<T: Into<Truth>> BitOr<T> for Truth {
    type Output = Self;

    #[inline]
    fn bitor(self, other: T) -> Self {
        Self(self.0.max(other.into().0))
    }
}

impl Not for Truth {
    type Output = Self;

    #[inline]
    fn not(self) -> Self {
        if self.is_true() || self.is_false() { Self(!self.0) } else { self }
    }
}

impl fmt::Debug for Truth {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.known() {
            Ok(value) => value.fmt(f),
            Err(reason) => write!(f, "unknown ({reason})"),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const VALUES: [Truth; 3] = [Truth::FALSE, Truth::unknown(Reason::Race), Truth::TRUE];

    fn completions(truth: Truth) -> Vec<bool> {
        truth.known().map_or(vec![false, true], |value| vec![value])
    }

    #[test]
    fn a_choice_is_known_exactly_when_every_completion_agrees() {
        for [a, b, c] in VALUES.iter().flat_map(|&a| VALUES.map(|b| VALUES.map(|c| [a, b, c]))).flatten() {
            let mut results: Vec<bool> = completions(a)
                .into_iter()
                .flat_map(|condition| completions(if condition { b } else { c }))
                .collect();
            results.sort_unstable();
            results.dedup();
            assert_eq!(completions(if_else(a, b, c)), results, "{a:?} {b:?} {c:?}");
        }
    }

    #[test]
    fn an_unknown_keeps_its_reason() {
        for &reason in Reason::ALL {
            assert_eq!((!(Truth::unknown(reason) & true) | false).known(), Err(reason));
        }
    }
}
