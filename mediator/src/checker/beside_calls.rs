//! The violations that no guard of the model finds: an incident, and a feature that does not work.

use model::{Errno, Feature, Outcome, Support};
use monitor_common::calls::ROWS;
use support::escape::Escaped;
use trace::{CallResult, Case, Incident, IncidentKind, Seq};

use super::symptom::{DEATH, is_disconnection};
use super::{Blame, Violation};

/// The event of every incident, and the syscall of one that no call is blamed for.
const SANDBOX: &str = "sandbox";

impl Violation {
    /// An incident in a case of the sandbox.
    pub fn of_incident(incident: &Incident, case: Option<&Case>) -> Self {
        let errno = incident.errno.map(Errno);
        let is_at_fault = |result| match (incident.kind, result) {
            (IncidentKind::Hung, CallResult::Unfinished) => true,
            (IncidentKind::Died, CallResult::Failed(errno)) => is_disconnection(Errno(errno as u16)),
            _ => false,
        };
        let call = case.and_then(|case| case.calls.iter().find(|call| is_at_fault(call.result)));
        let row = call.and_then(|call| ROWS.iter().find(|row| row.name == call.name));
        let op = row.map_or(SANDBOX, |row| row.name);
        let (guard, meaning, symptom) = match incident.kind {
            IncidentKind::Hung => (
                "call_returns",
                "A call that has nothing to wait for returns.",
                format!(
                    "{} does not return",
                    call.map_or("a call".into(), |call| Escaped(&call.name).to_string())
                ),
            ),
            IncidentKind::NotRemoved => (
                "can_be_removed",
                "Root can remove whatever a case leaves.",
                format!(
                    "removing what a case left fails{}",
                    errno.map(|it| format!(" with {it}")).unwrap_or_default()
                ),
            ),
            IncidentKind::NotRead => (
                "can_be_read",
                "Root can list and stat whatever a case leaves.",
                "what a case left cannot be read".into(),
            ),
            IncidentKind::Died => {
                ("filesystem_survives", "The filesystem still works after a case.", DEATH.into())
            }
        };
        Self {
            seq: call.and_then(|call| call.operation).unwrap_or(Seq(0)),
            outcome: errno.map_or(Outcome::Unseen(model::Reason::Unfinished), Outcome::Failed),
            result: match (errno, incident.kind) {
                (Some(errno), _) => errno.to_string(),
                (_, IncidentKind::Hung) => "hangs".into(),
                _ => "fails".into(),
            },
            paths: Vec::from_iter(
                (!incident.path.is_empty())
                    .then(|| format!("{}/{}", incident.directory, Escaped(&incident.path))),
            ),
            ..Self::beside_calls(op, SANDBOX, guard, meaning, incident.to_string(), symptom)
        }
    }

    /// A feature that a filesystem was found to lack.
    pub fn of_feature(feature: Feature, support: Support) -> Self {
        let name = feature.name();
        let (result, headline, symptom) = match support {
            Support::Broken(errno) => (
                errno.to_string(),
                format!("feature `{name}` is refused with {errno}, which does not say that it is missing"),
                format!("a missing feature is refused with {errno}"),
            ),
            Support::Ignored => {
                let symptom = match feature {
                    Feature::Owners => "a new owner is accepted, and then ignored".into(),
                    Feature::Modes => "a new mode is accepted, and then ignored".into(),
                    Feature::Permissions => "permissions are not checked".into(),
                    Feature::Acls => "an ACL is accepted, and then not enforced".into(),
                    Feature::Case => "names that differ only in case are one name".into(),
                    _ => format!("a use of `{name}` is accepted, and then ignored"),
                };
                ("ignored".into(), format!("feature `{name}` is ignored"), symptom)
            }
            Support::Absent | Support::Offered => (
                "absent".into(),
                format!("feature `{name}` is refused"),
                format!("feature `{name}` should be offered, and is absent"),
            ),
        };
        Self { result, ..Self::beside_calls(SANDBOX, "feature", name, feature.meaning(), headline, symptom) }
    }

    /// A violation with no call and no state, which the caller may add.
    pub fn beside_calls(
        op: &'static str,
        event: &'static str,
        guard: &'static str,
        meaning: &'static str,
        headline: String,
        symptom: String,
    ) -> Self {
        Self {
            seq: Seq(0),
            op,
            event,
            guard,
            nearest_guard: guard,
            meaning,
            headline,
            symptom,
            result: String::new(),
            known: None,
            expected: None,
            outcome: Outcome::Succeeded,
            atoms: Vec::new(),
            blame: Blame::Sandbox,
            operation: None,
            filesystem: None,
            state: Vec::new(),
            paths: Vec::new(),
        }
    }
}
