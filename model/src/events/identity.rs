//! Changing user and group ids (kernel/sys.c, kernel/groups.c, `cap_task_fix_setuid` in security/commoncap.c).

use std::sync::Arc;

use super::credentials::{adopt_credentials, expect_credentials};
use super::shared::agrees;
use super::{Rule, event};
use crate::guard::guard;

use crate::{
    Capabilities, Credentials, Errno, Group, Guards, Ids, Known, Machine, Proc, Reason, SecureBits, User,
};

/// A request for new ids of one kind. An empty id is the call's -1.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum IdChange<T> {
    /// `setuid`: all of them with the capability, else the effective one.
    All(Option<T>),
    /// `setreuid`: the real and the effective one.
    Pair(Option<T>, Option<T>),
    /// `setresuid`: the real, the effective and the saved one.
    Triple(Option<T>, Option<T>, Option<T>),
    /// `setfsuid`, which never fails.
    Filesystem(Option<T>),
}

impl<T> Default for IdChange<T> {
    fn default() -> Self {
        Self::All(None)
    }
}

/// A user or a group.
trait Id: Copy + PartialEq {
    /// The capability that lets a task take any.
    const CAPABILITY: Capabilities;

    fn of(credentials: &Credentials) -> Ids<Self>;
}

impl Id for User {
    const CAPABILITY: Capabilities = Capabilities::SETUID;

    fn of(credentials: &Credentials) -> Ids<Self> {
        credentials.users
    }
}

impl Id for Group {
    const CAPABILITY: Capabilities = Capabilities::SETGID;

    fn of(credentials: &Credentials) -> Ids<Self> {
        credentials.groups
    }
}

#[expect(private_bounds, reason = "every method is private too")]
impl<T: Id> IdChange<T> {
    /// Whether a caller without the capability may ask for it.
    fn is_unprivileged(self, old: &Ids<T>) -> bool {
        let held = |id: Option<T>| id.is_none_or(|id| old.holds(id));
        match self {
            Self::All(id) => id.is_none_or(|id| id == old.real || id == old.saved),
            Self::Pair(real, effective) => {
                real.is_none_or(|id| id == old.real || id == old.effective) && held(effective)
            }
            Self::Triple(real, effective, saved) => held(real) && held(effective) && held(saved),
            Self::Filesystem(id) => held(id) || id == Some(old.filesystem),
        }
    }

    fn apply(self, caller: &Credentials) -> Ids<T> {
        let (old, capable) = (T::of(caller), caller.effective.contains(T::CAPABILITY));
        let with = |real: Option<T>, effective: Option<T>, saved: Option<T>| {
            let effective = effective.unwrap_or(old.effective);
            Ids {
                real: real.unwrap_or(old.real),
                effective,
                saved: saved.unwrap_or(old.saved),
                filesystem: effective,
            }
        };
        match self {
            Self::All(id) if capable => with(id, id, id),
            Self::All(id) => with(None, id, None),
            Self::Pair(real, effective) => {
                let saves = real.is_some() || effective.is_some_and(|id| id != old.real);
                with(real, effective, saves.then_some(effective.unwrap_or(old.effective)))
            }
            Self::Triple(real, effective, saved) => {
                // A call that changes nothing returns early, and so leaves the filesystem id alone.
                let new = with(real, effective, saved);
                if effective.is_none() && (Ids { filesystem: old.filesystem, ..new }) == old {
                    old
                } else {
                    new
                }
            }
            Self::Filesystem(Some(id)) if capable || self.is_unprivileged(&old) => {
                Ids { filesystem: id, ..old }
            }
            Self::Filesystem(_) => old,
        }
    }

    fn require(self, machine: &Machine, proc: Proc, guards: &mut Guards) {
        let old = plain_credentials(machine, proc).map(T::of);
        guards.require(guard!(
            id_is_valid,
            EINVAL,
            "setuid and setgid do not take -1.",
            self != Self::All(None)
        ));
        guards.when(!matches!(self, Self::Filesystem(_)), |guards| {
            guards.require(guard!(may_take_ids, EPERM, "Without CAP_SETUID or CAP_SETGID, a task only moves among its own ids.", {
                own_ids = old.map(|old| self.is_unprivileged(&old)),
                capable = machine.caller(proc).has_locally(T::CAPABILITY),
            } => own_ids | capable));
        });
        excuse_namespace(machine, proc, guards);
    }

    fn expect_previous(self, machine: &Machine, proc: Proc, returned: Option<T>, guards: &mut Guards) {
        guards.when(matches!(self, Self::Filesystem(_)), |guards| {
            let same = agrees(plain_credentials(machine, proc).map(|own| T::of(own).filesystem), returned);
            guards.require(guard!(
                previous_id,
                result,
                "setfsuid and setfsgid return the id that they found.",
                same
            ));
        });
    }
}

/// A caller's credentials, unless its ids mean something else to it than to the model.
fn plain_credentials(machine: &Machine, proc: Proc) -> Known<&Credentials> {
    machine
        .credentials(proc)
        .and_then(|own| if own.namespaced { Err(Reason::UserNamespace) } else { Ok(own) })
}

fn excuse_namespace(machine: &Machine, proc: Proc, guards: &mut Guards) {
    if let Err(reason) = plain_credentials(machine, proc) {
        guards.excuse_any(reason);
    }
}

event! {
    /// Sets user ids. Capabilities follow user 0: they are lost with the last id that is 0, and are in
    /// effect while the effective id is.
    SetUser {
        /// Who calls.
        proc: Proc,
        /// What it asks for.
        change: IdChange<User>,
        /// What the call returned, as an id.
        returned: Option<User>,
        /// Its credentials afterwards.
        seen: Option<Arc<Credentials>>,
    }
}

impl SetUser {
    fn after(&self, machine: &Machine) -> Known<Credentials> {
        let old = plain_credentials(machine, self.proc)?;
        let mut new = old.clone();
        new.users = self.change.apply(old);
        if old.securebits.contains(SecureBits::NO_SETUID_FIXUP) {
            return Ok(new);
        }
        let root = |id: fn(&Ids<User>) -> User| (id(&old.users) == User::ROOT, id(&new.users) == User::ROOT);
        let (filesystem, effective) = (root(|ids| ids.filesystem), root(|ids| ids.effective));
        if let IdChange::Filesystem(_) = self.change {
            match filesystem {
                (true, false) => new.effective -= Capabilities::FILESYSTEM,
                (false, true) => new.effective |= new.permitted & Capabilities::FILESYSTEM,
                _ => {}
            }
            return Ok(new);
        }
        if old.users.holds(User::ROOT) && !new.users.holds(User::ROOT) {
            new.ambient = Capabilities::empty();
            if !old.securebits.contains(SecureBits::KEEP_CAPS) {
                (new.permitted, new.effective) = (Capabilities::empty(), Capabilities::empty());
            }
        }
        match effective {
            (true, false) => new.effective = Capabilities::empty(),
            (false, true) => new.effective = new.permitted,
            _ => {}
        }
        Ok(new)
    }
}

impl Rule for SetUser {
    fn guards(&self, machine: &Machine, guards: &mut Guards) {
        self.change.require(machine, self.proc, guards);
    }

    fn results(&self, machine: &Machine, guards: &mut Guards) {
        self.change.expect_previous(machine, self.proc, self.returned, guards);
        expect_credentials(self.after(machine), self.seen.as_deref(), guards);
    }

    fn action(&self, machine: &mut Machine) {
        adopt_credentials(machine, self.proc, self.after(machine), self.seen.as_ref());
    }
}

event! {
    /// Sets group ids.
    SetGroup {
        /// Who calls.
        proc: Proc,
        /// What it asks for.
        change: IdChange<Group>,
        /// What the call returned, as an id.
        returned: Option<Group>,
        /// Its credentials afterwards.
        seen: Option<Arc<Credentials>>,
    }
}

impl SetGroup {
    fn after(&self, machine: &Machine) -> Known<Credentials> {
        let old = plain_credentials(machine, self.proc)?;
        Ok(Credentials { groups: self.change.apply(old), ..old.clone() })
    }
}

impl Rule for SetGroup {
    fn guards(&self, machine: &Machine, guards: &mut Guards) {
        self.change.require(machine, self.proc, guards);
    }

    fn results(&self, machine: &Machine, guards: &mut Guards) {
        self.change.expect_previous(machine, self.proc, self.returned, guards);
        expect_credentials(self.after(machine), self.seen.as_deref(), guards);
    }

    fn action(&self, machine: &mut Machine) {
        adopt_credentials(machine, self.proc, self.after(machine), self.seen.as_ref());
    }
}

event! {
    /// Sets the supplementary groups.
    SetGroups {
        /// Who calls.
        proc: Proc,
        /// How many there are.
        count: i32,
        /// The groups in ascending order, if the probes read them all.
        groups: Option<Arc<[Group]>>,
        /// Its credentials afterwards.
        seen: Option<Arc<Credentials>>,
    }
}

impl SetGroups {
    fn after(&self, machine: &Machine) -> Known<Credentials> {
        Ok(Credentials {
            supplementary: self.groups.clone(),
            ..plain_credentials(machine, self.proc)?.clone()
        })
    }
}

impl Rule for SetGroups {
    fn guards(&self, machine: &Machine, guards: &mut Guards) {
        let capable = machine.caller(self.proc).has_locally(Capabilities::SETGID);
        guards.require(guard!(may_set_groups, EPERM, "The caller has CAP_SETGID.", capable));
        guards.require(
            guard!(groups_are_valid, EINVAL, "There are NGROUPS_MAX groups at most, and none is -1.", {
            count_fits = (0..=linux_raw_sys::general::NGROUPS_MAX as i32).contains(&self.count),
            holds_minus_one = self.groups.as_ref().is_some_and(|groups| groups.contains(&Group(u32::MAX))),
        } => count_fits & !holds_minus_one),
        );
        if self.groups.is_none() {
            guards.excuse(Errno::EFAULT, Reason::CallerMemory);
            guards.excuse(Errno::EINVAL, Reason::CallerMemory);
        }
        excuse_namespace(machine, self.proc, guards);
    }

    fn results(&self, machine: &Machine, guards: &mut Guards) {
        expect_credentials(self.after(machine), self.seen.as_deref(), guards);
    }

    fn action(&self, machine: &mut Machine) {
        adopt_credentials(machine, self.proc, self.after(machine), self.seen.as_ref());
    }
}
