//! From the guards of a call and its result to a verdict.

use crate::guard::guard;
use crate::{Check, Errno, Guards, Reason};

/// What the kernel did with a call.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Outcome {
    /// It succeeded.
    Succeeded,
    /// It failed.
    Failed(Errno),
    /// The kernel's answer is not in the trace.
    Unseen(Reason),
}

impl Outcome {
    /// What the call failed with, if it did.
    #[inline]
    pub fn errno(self) -> Option<Errno> {
        if let Self::Failed(errno) = self { Some(errno) } else { None }
    }
}

/// Whether the kernel did what it should have.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Verdict {
    /// It did.
    Conforms,
    /// It did not.
    Violation,
    /// The trace does not tell.
    Undetermined(Reason),
}

impl Guards {
    /// The verdict on a call with these guards.
    pub fn verdict(&self, outcome: Outcome) -> Verdict {
        match (self.by_guards(outcome), self.overruled) {
            (Verdict::Violation, Some(reason)) => Verdict::Undetermined(reason),
            (verdict, _) => verdict,
        }
    }

    /// If the result contradicts the guards, but something unseen may overrule them, the reason.
    pub fn overruling(&self, outcome: Outcome) -> Option<Reason> {
        self.overruled.filter(|_| self.by_guards(outcome) == Verdict::Violation)
    }

    #[inline]
    fn by_guards(&self, outcome: Outcome) -> Verdict {
        match outcome {
            Outcome::Succeeded => self.on_success(),
            Outcome::Failed(errno) => self.on_failure(errno),
            Outcome::Unseen(reason) => Verdict::Undetermined(reason),
        }
    }

    fn open_checks(&self) -> &[Check] {
        self.first_open.map_or(&[], |first| &self.checks[first..])
    }

    fn on_success(&self) -> Verdict {
        let mut doubt = self.lost;
        for check in self.open_checks().iter().filter(|check| !check.truth.is_true() && !check.is_optional) {
            match check.truth.known() {
                Ok(_) => return Verdict::Violation,
                // An unknown result guard does not make the call undetermined: the model learns the value from it.
                Err(reason) => doubt = doubt.or(check.guard.errno.and(Some(reason))),
            }
        }
        doubt.map_or(Verdict::Conforms, Verdict::Undetermined)
    }

    fn on_failure(&self, errno: Errno) -> Verdict {
        if errno.is_io_error() && self.broken_filesystem().is_some() {
            return Verdict::Violation;
        }
        let mut doubt = self.lost;
        for check in self.open_checks().iter().filter(|check| check.guard.errno == Some(errno)) {
            match check.truth.known() {
                Ok(false) => return Verdict::Conforms,
                Ok(true) => {}
                Err(reason) => doubt = doubt.or(Some(reason)),
            }
        }
        if self.refusals.contains(&errno) {
            return Verdict::Conforms;
        }
        let excuse = self.excuses.iter().find(|excuse| excuse.errno == errno);
        errno
            .is_resource_error()
            .then_some(Reason::ResourceError)
            .or(doubt)
            .or(excuse.map(|excuse| excuse.reason))
            .or(self.owner)
            .or(errno.is_io_error().then_some(Reason::IoError))
            .map_or(Verdict::Violation, Verdict::Undetermined)
    }

    /// Adds a false guard if a call in a scope failed with an I/O error that no driver, program or other filesystem
    /// can have caused. Like an unexpected errno it is no rule of one event, so the catalogue leaves it out.
    pub(crate) fn require_sound_filesystem(&mut self, errno: Errno) {
        let is_of_another = matches!(
            self.lost.or(self.owner),
            Some(Reason::Driver | Reason::Contents | Reason::PseudoFilesystem | Reason::ForeignFilesystem)
        );
        if errno.is_io_error() && self.in_scope && !is_of_another && !self.refusals.contains(&errno) {
            self.require(guard!(
                filesystem_is_sound,
                result,
                "In a scope, no call fails with EIO, EUCLEAN, EBADMSG, ESTALE, ENOTCONN or ECONNABORTED.",
                false
            ));
        }
    }

    /// The false guard that `require_sound_filesystem` added, if any. No other guard without an errno is
    /// evaluated after a failure.
    fn broken_filesystem(&self) -> Option<&Check> {
        self.checks.last().filter(|check| check.guard.errno.is_none() && check.truth.is_false())
    }

    /// The guard that is nearest to a wrong result. After a success, it is the first false guard. After a
    /// failure, it is the one with the most atoms among those that give the errno, preferring the event's
    /// guards to the walk's. There is none if no guard gives that errno.
    pub fn broken(&self, outcome: Outcome) -> Option<&Check> {
        match outcome {
            Outcome::Failed(errno) => {
                let giving = || self.checks.iter().filter(|check| check.guard.errno == Some(errno));
                self.broken_filesystem()
                    .or_else(|| giving().max_by_key(|check| (!check.in_walk, check.guard.atoms.len())))
            }
            _ => self.checks.iter().find(|check| check.truth.is_false() && !check.is_optional),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::Truth;

    const UNKNOWN: Truth = Truth::unknown(Reason::Race);
    const RACE: Verdict = Verdict::Undetermined(Reason::Race);

    fn verdict(access: Truth, result: Truth, outcome: Outcome) -> Verdict {
        let mut guards = Guards::default();
        guards.require(guard!(access, EACCES, "", access));
        guards.require(guard!(value, result, "", result));
        guards.verdict(outcome)
    }

    #[test]
    fn success_needs_every_guard_and_no_wrong_result() {
        let on = |access, result| verdict(access, result, Outcome::Succeeded);
        assert_eq!(on(Truth::TRUE, Truth::TRUE), Verdict::Conforms);
        assert_eq!(on(Truth::TRUE, UNKNOWN), Verdict::Conforms);
        assert_eq!(on(UNKNOWN, Truth::TRUE), RACE);
        assert_eq!(on(UNKNOWN, Truth::FALSE), Verdict::Violation);
        assert_eq!(on(Truth::FALSE, Truth::TRUE), Verdict::Violation);
    }

    #[test]
    fn failure_needs_a_false_guard_with_that_errno() {
        let on = |access, errno| verdict(access, Truth::TRUE, Outcome::Failed(errno));
        assert_eq!(on(Truth::FALSE, Errno::EACCES), Verdict::Conforms);
        assert_eq!(on(UNKNOWN, Errno::EACCES), RACE);
        assert_eq!(on(Truth::TRUE, Errno::EACCES), Verdict::Violation);
        assert_eq!(on(Truth::FALSE, Errno::EPERM), Verdict::Violation);
        assert_eq!(on(Truth::TRUE, Errno::ENOSPC), Verdict::Undetermined(Reason::ResourceError));
    }

    #[test]
    fn a_guard_that_may_not_apply_is_never_false() {
        let mut guards = Guards::default();
        guards.when(UNKNOWN, |guards| _ = guards.require(guard!(access, EACCES, "", false)));
        assert_eq!(guards.verdict(Outcome::Succeeded), RACE);
    }
}
