//! Says what is wrong in words that the violations of one fault share, whichever call shows it.

use model::{Capabilities, Check, Credentials, Errno, File, Inode, User, Which};

use super::blame::{hangs_on, holds};
use super::differences;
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
        let errno = self.judgement.outcome.errno();
        if errno.is_some_and(is_disconnection) {
            return DEATH.into();
        }
        let action = action(self.event);
        self.of_state(errno).unwrap_or_else(|| match (errno, self.check) {
            (Some(errno), _) => format!("{action} fails with {errno} where it should not"),
            (_, Some(check)) if check.guard.errno.is_some() => {
                format!("{action} succeeds where it should fail")
            }
            (_, check) => of_result(check.map_or("", |check| check.guard.name), action),
        })
    }

    /// The symptom of a call that met something unusual, which is then the likeliest cause whatever the call.
    fn of_state(&self, errno: Option<Errno>) -> Option<String> {
        let (machine, checks) = (self.step.machine, self.judgement.guards.checks());
        let is_refusal_wrong = errno.is_some() || self.check.is_some_and(|check| check.guard.errno.is_some());
        let any_file = |is_it: fn(&Inode) -> bool| self.files.iter().any(|&file| is_it(machine.inode(file)));
        if checks.iter().any(|check| check.guard.name == "name_fits" && check.truth.is_false()) {
            return Some("a name that is too long is not refused with ENAMETOOLONG".into());
        }
        if let Some(errno) = errno.filter(|_| any_file(|inode| inode.removed.is_true())) {
            return Some(format!("a file that is still in use gives {errno} once it is removed"));
        }
        if is_refusal_wrong && any_file(|inode| inode.attributes.flags.is_ok_and(|flags| !flags.is_empty())) {
            return Some("the immutable or append-only flag does not have its effect".into());
        }
        let differs = self.check.map(|check| differences::lines(self.step, self.judgement.event, check));
        let names_differ =
            differs.is_some_and(|lines| lines.iter().any(|line| line.what == differences::XATTRS));
        match (errno, self.check) {
            (None, _) if names_differ || self.event == "list_xattr" => {
                Some("a file lists other extended attributes than it should")
            }
            (Some(errno), _) => self.of_denial(errno),
            (_, Some(check)) if is_decided_by_acl(check) => Some(ACL),
            (_, Some(check)) if check.guard.is_about_rights() => {
                Some(match self.caller()?.users.filesystem {
                    User::ROOT => CAPABILITY,
                    _ => "a caller is allowed what a file's owner and mode forbid it",
                })
            }
            _ => None,
        }
        .map(String::from)
    }

    /// The symptom of a failure that has to do with who the caller is. A filesystem may hide a denial of its own behind
    /// any errno.
    fn of_denial(&self, errno: Errno) -> Option<&'static str> {
        let (caller, checks) = (self.caller()?, self.judgement.guards.checks());
        let is_capability = |atom: &str| atom.starts_with("cap_") || atom.starts_with("dac_");
        let is_capable = caller.users.filesystem != User::ROOT;
        let in_further_groups = caller.supplementary.as_ref().is_some_and(|groups| !groups.is_empty());
        let needs_group = |check: &Check| {
            hangs_on(check, |atom| ["in_group", "in_new_group"].contains(&atom))
                || (check.truth.is_true() && is_decided_by_acl(check) && holds(check, "in_group"))
        };
        let is_denial = matches!(errno, Errno::EACCES | Errno::EPERM);
        let is_due = checks.iter().any(|check| check.guard.is_about_rights() && check.truth.is_false());
        Some(match () {
            () if is_due => "a caller that is rightly refused gets the wrong errno",
            () if is_capable && checks.iter().any(|check| hangs_on(check, is_capability)) => CAPABILITY,
            () if in_further_groups && checks.iter().any(needs_group) => {
                "a supplementary group decides, and is not obeyed"
            }
            () if is_denial && checks.iter().any(is_decided_by_acl) => ACL,
            () if is_denial && is_capable && caller.effective.contains(Capabilities::DAC_OVERRIDE) => {
                CAPABILITY
            }
            () if errno == Errno::EACCES => "a caller is refused what a file's owner and mode allow it",
            () => return None,
        })
    }

    fn caller(&self) -> Option<&Credentials> {
        self.step.machine.task(self.judgement.call?.1).credentials.as_deref().ok()
    }
}

const ACL: &str = "a named ACL entry decides, and is not obeyed";
const CAPABILITY: &str = "a capability decides, and is not obeyed";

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
        "utimes" => SETTING_TIMES,
        "allocate" => "fallocate",
        "closing_scan" => NO_CALL,
        other => other,
    }
}

const CREATION: &str = "making a file";
const SETTING_TIMES: &str = "setting times";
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
        _ if let Some(which) = time_of(guard) => {
            let time = ["atime", "mtime", "ctime"][which as usize];
            return match action {
                SETTING_TIMES if which != Which::ALL[2] => "a time that is set is not kept".into(),
                _ => format!("a file has another {time} than the calls left it"),
            };
        }
        _ => return format!("{action} gives a wrong result"),
    };
    match action {
        NO_CALL | "stat" => format!("a file changes its {what} with no call that should"),
        _ => format!("{action} leaves the wrong {what}"),
    }
}
