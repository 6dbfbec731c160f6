//! Says what is wrong in words that the violations of one fault share, whichever call shows it.

use model::{Check, Errno, File, Outcome, User};

use super::blame::{hangs_on, holds};
use super::held::time_of;
use crate::{Judgement, Step};

/// The symptom of a filesystem whose daemon or server has gone.
pub(super) const DEATH: &str = "the filesystem stops working";

/// Whether a call that fails with this errno has found that daemon or server gone.
pub fn is_disconnection(errno: Errno) -> bool {
    matches!(errno, Errno::ENOTCONN | Errno::ECONNABORTED)
}

/// A violation, as far as its symptom depends on it.
pub(super) struct Shown<'a> {
    pub step: &'a Step<'a>,
    pub judgement: &'a Judgement<'a>,
    /// The guard that it is reported against.
    pub check: Option<&'a Check>,
    /// The event of the call at fault.
    pub event: &'static str,
    /// The files that the call met.
    pub files: &'a [File],
}

impl Shown<'_> {
    pub fn symptom(&self) -> String {
        match (self.judgement.outcome, self.check) {
            (Outcome::Failed(errno), _) => self.of_failure(errno),
            (_, Some(check)) if check.guard.errno.is_some() => self.of_success(check),
            (_, check) => of_result(check.map_or("", |check| check.guard.name), action(self.event)),
        }
    }

    fn user(&self) -> Option<User> {
        let (_, proc) = self.judgement.call?;
        Some(self.step.machine.task(proc).credentials.as_ref().ok()?.users.filesystem)
    }

    fn of_failure(&self, errno: Errno) -> String {
        if is_disconnection(errno) {
            return DEATH.into();
        }
        let rights = || self.judgement.guards.checks().iter().filter(|check| check.guard.is_about_rights());
        let is_denial = matches!(errno, Errno::EACCES | Errno::EPERM);
        let is_capability = |atom: &str| atom.starts_with("cap_") || atom.starts_with("dac_");
        if let Some(due) = self.check.filter(|check| check.truth.is_false() && check.guard.errno.is_some()) {
            return match is_denial && due.guard.is_about_rights() {
                true => "a call that is rightly refused gets the wrong one of EACCES and EPERM".into(),
                false => format!("a call that breaks `{}` fails with {errno}", due.guard.name),
            };
        }
        if self.files.iter().any(|&file| self.step.machine.inode(file).removed.is_true()) {
            return format!("a file that is still in use gives {errno} once it is removed");
        }
        if is_denial && rights().any(is_decided_by_acl) {
            return ACL.into();
        }
        if self.user() != Some(User::ROOT) && rights().any(|check| hangs_on(check, is_capability)) {
            return "a caller is refused what a capability allows it".into();
        }
        if is_denial && rights().any(|check| hangs_on(check, |atom| atom.ends_with("in_group"))) {
            return "a caller is refused what one of its groups allows it".into();
        }
        match errno {
            Errno::EACCES => "a caller is refused what the modes allow it".into(),
            _ => format!("{} fails with {errno} for no reason that the rules give", action(self.event)),
        }
    }

    fn of_success(&self, check: &Check) -> String {
        match check.guard.errno {
            _ if is_decided_by_acl(check) => ACL.into(),
            _ if check.guard.is_about_rights() && self.user() == Some(User::ROOT) => {
                "user 0 is allowed what takes a capability that it lacks".into()
            }
            Some(Errno::EACCES) if check.guard.is_about_rights() => {
                "a caller is allowed what the modes forbid it".into()
            }
            _ if check.guard.is_about_rights() => {
                "a caller is allowed what only a file's owner may do".into()
            }
            _ => format!("a call succeeds although it breaks `{}`", check.guard.name),
        }
    }
}

const ACL: &str = "a named ACL entry decides, and is not obeyed";

fn is_decided_by_acl(check: &Check) -> bool {
    holds(check, "acl_applies") && !holds(check, "is_owner") && !holds(check, "dac_override")
}

/// What an event does. Events that reach the same operation of a filesystem share the words.
fn action(event: &str) -> &str {
    match event {
        "open_create" | "open_temporary" | "mkdir" | "mknod" | "symlink" | "bind" => CREATION,
        "truncate" | "ftruncate" => "truncation",
        "open_exists" => "opening a file",
        "walk_failed" => "looking up a name",
        "read_directory" => "listing a directory",
        "get_xattr" | "list_xattr" => "reading extended attributes",
        "set_xattr" | "remove_xattr" => "changing an extended attribute",
        "set_lock" | "test_lock" | "flock" => "locking",
        "utimes" => "setting times",
        "allocate" => "fallocate",
        "closing_scan" => NO_CALL,
        other => other,
    }
}

const CREATION: &str = "making a file";
const NO_CALL: &str = "no call";

fn of_result(guard: &str, action: &str) -> String {
    let what = match guard {
        "file_mode" | "created_mode" => "mode",
        "file_owner" | "file_group" | "created_owner" | "created_group" => "owner or group",
        "file_size" | "link_size" => "size",
        "link_count" | "created_links" => return "a file has the wrong link count".into(),
        "same_file" | "entry_numbers" => return "a file has the wrong inode number".into(),
        "bytes_read" | "final_bytes" => return "a file holds other bytes than were written".into(),
        "final_entries" => return "a directory ends with other entries than the calls left".into(),
        "final_attributes" => return "a file ends with other attributes than the calls left".into(),
        _ if time_of(guard).is_some() => "times",
        _ => return format!("{action} gives a wrong result"),
    };
    match action {
        NO_CALL | "stat" => format!("a file changes its {what} with no call that should"),
        _ => format!("{action} leaves the wrong {what}"),
    }
}
