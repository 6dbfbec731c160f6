//! A real filesystem that breaks a rule is caught by that rule's guard: bindfs, under its own options.

use std::collections::BTreeSet;

use kverdict_tests::{Report, Scratch, Verdict};

/// Each change is seen by a later call in `a`, and only by the closing scan in `b`.
const WORK: &str =
    "for name in a b; do touch $name; chmod 600 $name; chown 1000 $name; done; stat a; rm a || :";

/// Covers a tmpfs with a bindfs of itself. The daemon ends when the scratch is unmounted.
fn bindfs(options: &str) -> Scratch {
    let scratch = Scratch::new();
    scratch.prepare(&format!("bindfs {options} {0} {0}", scratch.path().display()));
    assert_eq!(scratch.prepare("stat -f -c %t ."), "65735546\n", "FUSE_SUPER_MAGIC");
    scratch
}

fn broken_guards(report: &Report) -> BTreeSet<(&str, &str)> {
    assert!(report.verdict == Verdict::Violation, "{report}");
    report.outcome.assert_code(1);
    report.violations.iter().map(|violation| (&*violation.event, &*violation.guard)).collect()
}

#[track_caller]
fn assert_caught(option: &str, event: &str, guard: &str, times: usize) {
    let scratch = bindfs(option);
    let report = scratch.shell(WORK).scope(scratch.path()).check();
    assert!(
        broken_guards(&report) == [(event, guard)].into() && report.violations.len() == times,
        "{report}"
    );
}

#[test]
fn an_ignored_chmod_is_blamed_on_chmod() {
    assert_caught("--chmod-ignore", "chmod", "file_mode", 2);
}

/// mv first tries RENAME_NOREPLACE, which bindfs lacks.
#[test]
fn a_rename_that_lacked_a_feature_hides_no_later_fault() {
    let scratch = bindfs("--chmod-ignore");
    let report = scratch.shell("touch a; mv a b; chmod 600 b").scope(scratch.path()).check();
    assert_eq!(broken_guards(&report), [("chmod", "file_mode")].into());
}

#[test]
fn an_ignored_chown_is_blamed_on_chown() {
    assert_caught("--chown-ignore", "chown", "file_owner", 2);
}

#[test]
fn a_new_file_in_the_wrong_group_is_blamed_on_its_creation() {
    assert_caught("--create-for-group=2000", "open_create", "created_group", 2);
}

#[test]
fn a_refused_removal_is_blamed_on_unlink() {
    assert_caught("--delete-deny", "unlink", "unexpected_errno", 1);
}

#[test]
fn plain_bindfs_conforms_where_it_keeps_the_rules() {
    let scratch = bindfs("");
    let everyday = format!("{WORK}; cp -a /usr/include/linux/netfilter .; mv netfilter moved; rm -r moved");
    for target in
        [scratch.shell(&everyday), scratch.rule_programs("permission"), scratch.rule_programs("remove")]
    {
        target
            .scope(scratch.path())
            .check()
            .assert_conforms()
            .assert_judged(99.0)
            .assert_undetermined_only_for(&["filesystem feature", "pseudo filesystem"]);
    }
}

#[test]
fn plain_bindfs_is_blamed_for_the_mode_bits_that_it_really_drops() {
    let (scratch, sound) = (bindfs(""), Scratch::new());
    let modes = r#"/usr/bin/python3 -c 'import os; os.open("f", os.O_CREAT, 0o4700); os.mkdir("d", 0o1700)'
        stat -c %a f d"#;
    assert_eq!((&*sound.prepare(modes), &*scratch.prepare(modes)), ("4700\n1700\n", "700\n700\n"));

    let report = scratch.rule_programs("create").scope(scratch.path()).check();
    let expected = [("open_create", "created_mode"), ("mkdir", "file_mode"), ("mknod", "file_mode")];
    assert!(broken_guards(&report) == expected.into(), "{report}");
}
