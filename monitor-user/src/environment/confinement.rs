//! Whether a security module may deny a task's calls.

use std::fs;
use std::path::Path;

use bstr::ByteSlice;
use trace::{Answer, Question, Subject, Tid};

use super::View;

/// Answers a question about who else may deny a call.
pub(super) fn answer(_view: &View, question: &Question<'_>) -> Option<Answer> {
    (question.subject == Subject::Confinement && is_confined(question.tid)).then_some(Answer::Confined)
}

/// SELinux in enforcing mode and Smack judge every task. AppArmor judges those that have a profile.
fn is_confined(tid: Tid) -> bool {
    fs::read("/sys/fs/selinux/enforce").is_ok_and(|mode| mode.trim() == b"1")
        || fs::read("/proc/self/attr/smack/current").is_ok()
        || apparmor_confines(tid)
}

fn apparmor_confines(tid: Tid) -> bool {
    let label = |task: &str| fs::read(Path::new("/proc").join(task).join("attr/apparmor/current"));
    let Ok(own) = label("self") else { return false };
    match label(&tid.0.to_string()) {
        Ok(label) => is_profile(&label),
        // The task is gone. It may have had kverdict's profile, or any that is loaded.
        Err(_) => {
            let loaded = fs::read("/sys/kernel/security/apparmor/profiles").unwrap_or_default();
            is_profile(&own) || loaded.lines().any(is_profile)
        }
    }
}

/// A profile in complain mode counts, since its `deny` rules still deny.
fn is_profile(label: &[u8]) -> bool {
    let label = label.trim();
    label != b"unconfined" && !label.ends_with(b"(unconfined)")
}

#[cfg(test)]
mod tests {
    use super::is_profile;

    #[test]
    fn only_a_profile_that_can_deny_confines() {
        assert!(is_profile(b"docker-default (enforce)\n") && is_profile(b"/usr/bin/man (complain)\n"));
        assert!(!is_profile(b"unconfined\n") && !is_profile(b"chrome (unconfined)\n"));
    }
}
