//! Changing capabilities and the flags that govern them (kernel/capability.c, security/commoncap.c).

use std::sync::Arc;

use super::credentials::{adopt_credentials, expect_credentials};
use super::{Rule, event};
use crate::guard::guard;
use crate::{Capabilities, Credentials, Errno, Guards, Known, Machine, Proc, Reason, SecureBits, Truth};

event! {
    /// Sets the caller's capability sets.
    Capset {
        /// Who calls.
        proc: Proc,
        /// The header has a version that the kernel knows.
        known_version: Truth,
        /// The header names the caller.
        names_caller: Truth,
        /// The effective, permitted and inheritable sets, if the probes could read them.
        sets: Option<[Capabilities; 3]>,
        /// Its credentials afterwards.
        seen: Option<Arc<Credentials>>,
    }
}

impl Capset {
    /// The kernel ignores the bits of capabilities that it does not have.
    fn sets(&self) -> Known<[Capabilities; 3]> {
        Ok(self.sets.ok_or(Reason::CallerMemory)?.map(|set| set & Capabilities::VALID))
    }

    fn after(&self, machine: &Machine) -> Known<Credentials> {
        let (old, [effective, permitted, inheritable]) = (machine.credentials(self.proc)?, self.sets()?);
        Ok(Credentials {
            effective,
            permitted,
            inheritable,
            ambient: old.ambient & permitted & inheritable,
            ..old.clone()
        })
    }
}

impl Rule for Capset {
    fn guards(&self, machine: &Machine, guards: &mut Guards) {
        let test = |test: fn(&Credentials, [Capabilities; 3]) -> bool| {
            machine.credentials(self.proc).and_then(|old| Ok(test(old, self.sets()?)))
        };
        guards.require(guard!(
            version_is_known,
            EINVAL,
            "The header has one of the three versions.",
            self.known_version
        ));
        guards.require(guard!(
            names_caller,
            EPERM,
            "A task sets only its own capabilities.",
            self.names_caller
        ));
        guards.require(
            guard!(gains_nothing, EPERM, "The permitted set only shrinks, and holds the effective set.", {
            permitted_shrinks = test(|old, [_, permitted, _]| old.permitted.contains(permitted)),
            effective_is_permitted = test(|_, [effective, permitted, _]| permitted.contains(effective)),
        } => permitted_shrinks & effective_is_permitted),
        );
        guards.require(guard!(may_pass_on, EPERM,
            "What becomes inheritable is in the bounding set, and permitted unless the caller has CAP_SETPCAP.", {
            bounded = test(|old, [.., inheritable]| (old.inheritable | old.bounding).contains(inheritable)),
            permitted = test(|old, [.., inheritable]| (old.inheritable | old.permitted).contains(inheritable)),
            cap_setpcap = machine.caller(self.proc).has_locally(Capabilities::SETPCAP),
        } => bounded & (permitted | cap_setpcap)));
        // The kernel overwrites a version that it does not know, and the header may be read-only.
        if self.sets.is_none() || !self.known_version.is_true() {
            guards.excuse(Errno::EFAULT, Reason::CallerMemory);
        }
    }

    fn results(&self, machine: &Machine, guards: &mut Guards) {
        expect_credentials(self.after(machine), self.seen.as_deref(), guards);
    }

    fn action(&self, machine: &mut Machine) {
        adopt_credentials(machine, self.proc, self.after(machine), self.seen.as_ref());
    }
}

/// A `prctl` that concerns credentials.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum PrctlRequest {
    /// Keep the permitted capabilities, or not, when the last id of 0 goes.
    KeepCapabilities(bool),
    /// From now on, gain nothing by exec.
    NoNewPrivileges,
    /// Set all securebits, with any other bits that came with them.
    SetSecureBits(u64),
    /// Drop a capability from the bounding set; none if the number is of no capability.
    DropBounding(Option<Capabilities>),
    /// Add a capability to the ambient set.
    RaiseAmbient(Capabilities),
    /// Take capabilities from it.
    LowerAmbient(Capabilities),
    /// Ask about it.
    ReadAmbient,
    /// One of these, with arguments that it does not take.
    #[default]
    Invalid,
}

event! {
    /// Changes how capabilities follow ids and pass through exec.
    Prctl {
        /// Who calls.
        proc: Proc,
        /// What it asks for.
        request: PrctlRequest,
        /// Its credentials afterwards.
        seen: Option<Arc<Credentials>>,
    }
}

/// The lock of each securebit is the bit above it.
const LOCKS: u64 = 0xaaaa_aaaa;
/// Every supported kernel has these securebits, and Linux 6.14 added the next four.
const CLASSIC_BITS: u64 = 0xff;

impl Prctl {
    fn after(&self, machine: &Machine) -> Known<Credentials> {
        let mut new = machine.credentials(self.proc)?.clone();
        match self.request {
            PrctlRequest::KeepCapabilities(keep) => new.securebits.set(SecureBits::KEEP_CAPS, keep),
            PrctlRequest::NoNewPrivileges => new.no_new_privs = true,
            PrctlRequest::SetSecureBits(bits) => new.securebits = SecureBits::from_bits_retain(bits as u32),
            PrctlRequest::DropBounding(capability) => new.bounding -= capability.unwrap_or_default(),
            PrctlRequest::RaiseAmbient(capability) => new.ambient |= capability,
            PrctlRequest::LowerAmbient(capabilities) => new.ambient -= capabilities,
            PrctlRequest::ReadAmbient | PrctlRequest::Invalid => {}
        }
        Ok(new)
    }
}

impl Rule for Prctl {
    fn guards(&self, machine: &Machine, guards: &mut Guards) {
        use PrctlRequest::*;
        let own = machine.credentials(self.proc);
        let securebits =
            own.and_then(|own| own.securebits_known.then_some(own.securebits).ok_or(Reason::UnknownState));
        let valid = !matches!(self.request, Invalid | DropBounding(None));
        guards.require(guard!(request_is_known, EINVAL, "The option takes these arguments.", valid));

        guards.when(matches!(self.request, KeepCapabilities(_)), |guards| {
            let locked = Truth::from(securebits.map(|bits| bits.contains(SecureBits::KEEP_CAPS_LOCKED)));
            guards.require(guard!(keepcaps_is_unlocked, EPERM, "SECBIT_KEEP_CAPS_LOCKED is clear.", !locked));
        });
        let asked = if let SetSecureBits(bits) = self.request { Some(bits) } else { None };
        let classic = asked.is_none_or(|bits| bits <= CLASSIC_BITS)
            && securebits.is_ok_and(|old| u64::from(old.bits()) <= CLASSIC_BITS);
        if asked.is_some() && !classic {
            guards.excuse_any(Reason::UnknownState);
        }
        guards.when((asked.is_some() && classic) || matches!(self.request, DropBounding(_)), |guards| {
            let capable = machine.caller(self.proc).has_locally(Capabilities::SETPCAP);
            guards.require(guard!(may_limit_capabilities, EPERM, "The caller has CAP_SETPCAP.", capable));
        });
        guards.when(asked.is_some(), |guards| {
            let fixed = |old: u64| (old & LOCKS) | (old & LOCKS) >> 1;
            let kept = securebits
                .map(|old| (u64::from(old.bits()) ^ asked.unwrap_or(0)) & fixed(old.bits().into()) == 0);
            guards.require(guard!(
                locks_are_kept,
                EPERM,
                "No lock is opened, and no locked securebit changes.",
                kept
            ));
        });
        let raised = if let RaiseAmbient(capability) = self.request { Some(capability) } else { None };
        guards.when(raised.is_some(), |guards| {
            let raised = raised.unwrap_or_default();
            guards.require(guard!(may_raise_ambient, EPERM, "An ambient capability is permitted and inheritable, and raising is allowed.", {
                permitted = own.map(|own| own.permitted.contains(raised)),
                inheritable = own.map(|own| own.inheritable.contains(raised)),
                forbidden = securebits.map(|bits| bits.contains(SecureBits::NO_CAP_AMBIENT_RAISE)),
            } => permitted & inheritable & !forbidden));
        });
    }

    fn results(&self, machine: &Machine, guards: &mut Guards) {
        expect_credentials(self.after(machine), self.seen.as_deref(), guards);
    }

    fn action(&self, machine: &mut Machine) {
        adopt_credentials(machine, self.proc, self.after(machine), self.seen.as_ref());
    }
}
