//! Mounts that are made through descriptors are followed, and one that is not known hides only itself.

use kverdict_tests::{Scratch, program};

#[test]
fn only_the_call_on_a_filesystem_made_by_fsmount_is_undetermined() {
    let scratch = Scratch::new();

    let report = scratch.command(program("mount_handles")).check();

    report.assert_conforms();
    assert_eq!(report.undetermined.get("mount change"), Some(&1), "{report}");
}
