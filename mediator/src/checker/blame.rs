//! Chooses the guard that a violation is reported against.

use model::{Check, Errno, Guards, Outcome};

/// The guard that says most about a call's wrong result. There is none if the call failed for a reason that has nothing to
/// do with any.
pub(super) fn guard_to_name(guards: &Guards, outcome: Outcome) -> Option<&Check> {
    let nearest = guards.broken(outcome);
    let Outcome::Failed(errno) = outcome else { return nearest };
    if nearest.is_some_and(|check| check.truth.is_false()) {
        return nearest;
    }
    let giving = || guards.checks().iter().filter(move |check| check.guard.errno == Some(errno));
    let due = guards.checks().iter().find(|check| check.truth.is_false() && !check.is_optional);
    // Of several directories on the way, the last one that only just lets the caller in.
    let narrow = giving().rfind(|check| check.guard.is_about_rights() && hangs_on_one_atom(check));
    match errno {
        Errno::EACCES => narrow.or(due).or(nearest),
        // Many guards give these, and a filesystem may mean anything by them.
        Errno::EPERM | Errno::EINVAL | Errno::EOPNOTSUPP => due.or(narrow),
        Errno::ENOENT => due.or_else(|| giving().rfind(|check| FIND_A_NAME.contains(&check.guard.name))),
        _ => due.or(nearest),
    }
}

const FIND_A_NAME: [&str; 2] = ["entry_exists", "name_exists"];

fn hangs_on_one_atom(check: &Check) -> bool {
    check.guard.atoms.iter().any(|&name| hangs_on(check, |atom| atom == name))
}

/// Whether a true guard would be false without the atoms that `is_taken` chooses.
pub(super) fn hangs_on(check: &Check, is_taken: impl Fn(&str) -> bool) -> bool {
    let atoms = check.guard.atoms.iter().zip(check.atoms()).enumerate();
    let kept = atoms.filter(|(_, (name, truth))| truth.is_true() && !is_taken(name));
    check.truth.is_true() && !(check.guard.evaluate)(kept.fold(0, |bits, (at, _)| bits | 1 << at))
}

/// Whether a guard has this atom, and it is true.
pub(super) fn holds(check: &Check, atom: &str) -> bool {
    check.guard.atoms.iter().zip(check.atoms()).any(|(&name, truth)| name == atom && truth.is_true())
}
