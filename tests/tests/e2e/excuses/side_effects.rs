//! What the kernel changes without a call that names the file: core dumps, io_uring and quota files.

use kverdict_tests::{Filesystem, Recording, Scratch, Value, Variant, program};
use model::Errno;

use super::{prepared, record, succeed, with_unsure_look};

/// Records a program in the directory `work`, and then calls at the top of the scope.
fn record_after(scratch: &Scratch, first: &str, calls: &str) -> Recording {
    let script = format!("(cd work; exec {first}); exec {} {calls}", program("each_call").display());
    scratch.shell(&script).scope(scratch.path()).record()
}

/// Has the first task that ends dump core, under this `kernel.core_pattern`.
fn with_dump<'a>(trace: &'a Recording, pattern: &str) -> Variant<'a> {
    trace.variant().rewriting(|lines| {
        lines[0]["initial"]["core_pattern"] = pattern.into();
        lines.iter_mut().find_map(|line| line.get_mut("exit")).unwrap()["dumped_core"] = true.into();
    })
}

#[test]
fn a_core_dump_excuses_only_names_like_the_pattern_in_its_directory() {
    const FAULT: &str = "breaks entry_exists";
    let scratch = prepared("mkdir work work/below dumps");
    let absolute = format!("{}/crash-%p", scratch.join("dumps").display());
    let cases = [
        ("core", "work/core", "core dump"),
        ("core", "work/core.123", "core dump"),
        ("core", "work/other", FAULT),
        ("core", "work/below/core", FAULT),
        ("core", "core", FAULT),
        ("below/core", "work/below/core", "core dump"),
        ("below/core", "work/core", FAULT),
        (&absolute, "dumps/crash-123", "core dump"),
        (&absolute, "dumps/core", FAULT),
        (&absolute, "work/crash-123", FAULT),
        ("|/bin/collector", "work/core", FAULT),
        ("@/run/collector", "work/core", FAULT),
    ];
    for (pattern, found, expected) in cases {
        let trace = record_after(&scratch, "true", &format!("access:{found}"));

        let verdict = with_dump(&trace, pattern).changing("access", succeed).verdict("access");

        assert_eq!(verdict, expected, "{found} under the pattern {pattern}");
        assert_eq!(trace.variant().changing("access", succeed).verdict("access"), FAULT, "with no dump");
    }
}

#[test]
fn a_core_dump_excuses_no_name_that_only_starts_like_the_pattern() {
    let scratch = prepared("mkdir work");
    let verdicts = [("core", "coreutils"), ("%e.core", "notes.txt")].map(|(pattern, found)| {
        let trace = record_after(&scratch, "true", &format!("access:work/{found}"));
        with_dump(&trace, pattern).changing("access", succeed).verdict("access")
    });

    assert_eq!(verdicts, ["breaks entry_exists"; 2]);
}

#[test]
fn a_core_in_a_listing_leaves_the_other_names_of_its_directory_known() {
    let scratch = prepared("mkdir work; touch work/kept");
    let trace = record_after(&scratch, "true", "open:work getdents64:3 getdents64:3 access:work/kept");
    let add_core = |lines: &mut Vec<Value>| {
        let listing = lines.iter_mut().find_map(|line| line.pointer_mut("/output/entries/entries")).unwrap();
        listing.as_array_mut().unwrap().push(serde_json::json!({"ino": 999_999, "kind": 8, "name": "core"}));
    };
    let lose_kept = |call: &mut Value| call["ret"] = (-i64::from(Errno::ENOENT.0)).into();

    let verdict =
        with_dump(&trace, "core").rewriting(add_core).changing("access", lose_kept).verdict("access");

    assert_eq!(verdict, "breaks entry_exists");
}

#[test]
fn a_core_dump_does_not_explain_a_core_that_outlasts_its_removal() {
    let scratch = prepared("mkdir work; touch work/core");
    let trace = record_after(&scratch, "true", "unlinkat:work/core access:work/core");

    let verdict = with_dump(&trace, "core").changing("access", succeed).verdict("access");

    assert_eq!(verdict, "breaks entry_exists");
}

#[test]
fn a_core_dump_may_replace_an_old_core_but_changes_no_other_file() {
    let scratch = prepared("mkdir work; touch work/core work/other");
    let verdict = |path: &str| {
        let trace = record_after(&scratch, "true", &format!("open:{path} fstat:3"));
        let other_mode = |call: &mut Value| call["witness"]["mode"] = 0o100_600.into();
        with_dump(&trace, "core").changing("open", other_mode).verdict("open")
    };

    assert_eq!(verdict("work/core"), "core dump");
    assert_eq!(verdict("work/other"), "breaks file_mode");
}

#[test]
fn a_ring_excuses_a_change_only_once_work_was_submitted_and_then_the_run_is_inconclusive() {
    let scratch = prepared("mkdir work");
    let ring = program("ring_nop").display().to_string();
    let idle = record_after(&scratch, &ring, "access:absent");
    let busy = record_after(&scratch, &format!("{ring} submit"), "access:absent dup3:9");

    idle.check().assert_conforms();
    assert_eq!(idle.variant().changing("access", succeed).verdict("access"), "breaks entry_exists");
    busy.check().assert_inconclusive(&["work went on that the probes cannot see (io_uring)"]);
    assert_eq!(busy.variant().changing("access", succeed).verdict("access"), "io_uring");
    assert_eq!(busy.variant().failing("dup3", Errno::EXDEV).verdict("dup3"), "breaks unexpected_errno");
}

/// An ext4 that holds `file`, and a tmpfs that holds `other/file`.
fn with_two_filesystems() -> Scratch {
    let scratch = Scratch::on(Filesystem::Ext4);
    scratch.prepare("mkdir other; mount -t tmpfs tmpfs other; touch file other/file");
    scratch
}

/// The verdict on a `chmod` that fails as it does on a quota file in use, which is immutable.
fn as_quota_file(variant: Variant<'_>, scratch: &Scratch, path: &str) -> String {
    with_unsure_look(variant.failing("chmod", Errno::EPERM), "chmod", "file_again", &scratch.join(path))
        .verdict("chmod")
}

#[test]
fn switching_quotas_off_excuses_the_attributes_of_files_on_that_filesystem_only() {
    let scratch = with_two_filesystems();
    let after_switch = |call: &str| record(&scratch, &format!("open:. quotas_off:3 {call}"));
    let (same, other) = (after_switch("chmod:file"), after_switch("chmod:other/file"));

    assert_eq!(same.check().assert_conforms().json["unjudged"]["quotactl_fd"]["count"], 1);
    assert_eq!(as_quota_file(same.variant(), &scratch, "file"), "unlocated change");
    assert_eq!(as_quota_file(other.variant(), &scratch, "other/file"), "breaks owns_file");
    let refused = same.variant().failing("quotactl_fd", Errno::EPERM);
    assert_eq!(as_quota_file(refused, &scratch, "file"), "breaks owns_file");
}

/// Few kernels have a format for quota files built in, so the call is given no device and its result is changed.
#[test]
fn switching_quotas_on_excuses_no_name_and_no_later_file() {
    let scratch = with_two_filesystems();
    let old = record(&scratch, "quotas_on:absent chmod:file access:absent");
    let new = record(&scratch, "quotas_on:absent creat:new chmod:new");
    let switched = |trace| Recording::variant(trace).changing("quotactl", succeed);

    assert_eq!(as_quota_file(switched(&old), &scratch, "file"), "unlocated change");
    assert_eq!(as_quota_file(switched(&new), &scratch, "new"), "breaks owns_file");
    let appeared = switched(&old).changing("access", succeed);
    let appeared = with_unsure_look(appeared, "access", "entry_again", &scratch.join("absent"));
    assert_eq!(appeared.verdict("access"), "breaks entry_exists");
}
