//! Reads a task's credentials.

use monitor_common::wire::{Cred, MAX_GROUPS, tag};

use crate::draft::{Draft, Space};
use crate::kernel::{Pointer, current};
use crate::settings::layout;

/// `PFA_NO_NEW_PRIVS`, include/linux/sched.h
const NO_NEW_PRIVS: u64 = 1;

/// Adds the current task's credentials.
#[inline(never)]
pub fn put(draft: &mut Draft) {
    let (task, at) = (current(), layout());
    let cred = task.follow(at.task_cred);
    // A set of capabilities is two words before Linux 6.3, which the verifier will not load as one.
    let sets = cred.untyped();
    let found = Cred {
        uids: [
            cred.read(at.cred_uid),
            cred.read(at.cred_euid),
            cred.read(at.cred_suid),
            cred.read(at.cred_fsuid),
        ],
        gids: [
            cred.read(at.cred_gid),
            cred.read(at.cred_egid),
            cred.read(at.cred_sgid),
            cred.read(at.cred_fsgid),
        ],
        capabilities: [
            sets.read(at.cred_inheritable),
            sets.read(at.cred_permitted),
            sets.read(at.cred_effective),
            sets.read(at.cred_bounding),
            sets.read(at.cred_ambient),
        ],
        securebits: cred.read(at.cred_securebits),
        no_new_privs: (task.read::<u64>(at.task_atomic_flags) & NO_NEW_PRIVS) as u16,
        namespace_level: cred.follow(at.cred_user_ns).read::<u32>(at.user_ns_level) as u16,
    };
    draft.put(tag::CRED, found);

    let groups = cred.follow(at.cred_group_info);
    let count = u64::from(groups.read::<u32>(at.groups_count));
    if count <= MAX_GROUPS as u64 {
        draft.copy(tag::GROUPS, Space::Kernel, groups.untyped().0 + u64::from(at.groups_gid), count * 4);
    }
}
