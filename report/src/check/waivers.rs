//! Known violations and accepted excuses, which should not fail a check.

use std::fmt::{self, Display};

use glob::Pattern;
use model::{Errno, Outcome};
use serde::{Deserialize, Serialize};
use support::escape::Escaped;

use crate::waivers::{EXCUSE_WITH_OTHER_KEYS, Table, WaiverFile};

/// The waivers of a check.
pub type Waivers = WaiverFile<Waiver>;

/// One `[[waiver]]` table. It has either a guard or an excuse.
#[derive(Debug, Deserialize, Serialize)]
#[serde(deny_unknown_fields)]
pub struct Waiver {
    /// The event. Without one, the waiver covers every event.
    event: Option<String>,
    guard: Option<String>,
    /// The filesystem type. Without one, the waiver covers every filesystem.
    filesystem: Option<String>,
    /// A pattern for the names of cases. Without one, the waiver covers every case, and calls outside any.
    #[serde(skip_serializing_if = "Option::is_none")]
    case: Option<String>,
    /// What the call fails with. Without one, the waiver covers every result.
    #[serde(skip_serializing_if = "Option::is_none")]
    errno: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    excuse: Option<String>,
    reason: String,
}

impl Table for Waiver {
    const NOUN: &str = "violation";
    const KEYS: &str = "a reason, a guard or an excuse, and perhaps event, filesystem, case and errno";

    fn reason(&self) -> &str {
        &self.reason
    }

    fn excuse(&self) -> Option<(&str, Option<&str>)> {
        Some((self.excuse.as_deref()?, self.event.as_deref()))
    }

    fn flaw(&self) -> Option<&'static str> {
        let is_errno = |name: &String| (1..512).any(|number| Errno(number).to_string() == *name);
        match (
            &self.excuse,
            &self.guard,
            self.filesystem.as_ref().or(self.case.as_ref()).or(self.errno.as_ref()),
        ) {
            _ if !self.errno.iter().all(is_errno) => {
                Some("this waiver's errno is unknown; give a name, such as \"EPERM\"")
            }
            _ if self.case.iter().any(|case| Pattern::new(case).is_err()) => {
                Some("this waiver's case is no pattern; give a name, or one like \"rename/*\"")
            }
            (None, Some(_), _) | (Some(_), None, None) => None,
            (None, None, _) => Some("this waiver names no guard; copy guard or excuse from the report"),
            (Some(_), ..) => Some(EXCUSE_WITH_OTHER_KEYS),
        }
    }
}

impl Display for Waiver {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.event.iter().try_for_each(|event| write!(f, "{}/", Escaped(event)))?;
        self.guard.iter().try_for_each(|guard| write!(f, "{}", Escaped(guard)))?;
        self.excuse.iter().try_for_each(|excuse| write!(f, "excuse {}", Escaped(excuse)))?;
        self.filesystem.iter().try_for_each(|name| write!(f, " on {}", Escaped(name)))?;
        self.errno.iter().try_for_each(|errno| write!(f, " with {errno}"))?;
        self.case.iter().try_for_each(|case| write!(f, " in {}", Escaped(case)))?;
        write!(f, " ({})", Escaped(&self.reason))
    }
}

impl Waivers {
    /// The index of the first waiver that covers a violation in this case.
    pub fn first_for(&self, found: &mediator::Violation, case: Option<&str>) -> Option<usize> {
        self.0.iter().position(|waiver| waiver.covers(found, case))
    }
}

impl Waiver {
    fn covers(&self, found: &mediator::Violation, case: Option<&str>) -> bool {
        let is_its_errno =
            |name: &String| matches!(found.outcome, Outcome::Failed(errno) if errno.to_string() == *name);
        let is_its_case = |pattern: &String| {
            case.is_some_and(|case| {
                case == pattern || Pattern::new(pattern).is_ok_and(|pattern| pattern.matches(case))
            })
        };
        self.guard.as_deref().is_some_and(|guard| [found.guard, found.nearest_guard].contains(&guard))
            && self.event.iter().all(|event| event == found.event)
            && (self.filesystem.is_none() || self.filesystem == found.filesystem)
            && self.errno.iter().all(is_its_errno)
            && self.case.iter().all(is_its_case)
    }
}
