//! Security modules. The kernel may have none but Landlock, so the others' answers are put into the trace.

use kverdict_tests::{Recording, Scratch, USER, Value, Variant, json, program};
use model::Errno;

use super::record;

fn with_files() -> Scratch {
    let scratch = Scratch::new();
    scratch.prepare("touch file; mkdir directory");
    scratch
}

fn denied(trace: &Recording, op: &str, errno: Errno, answer: &str) -> String {
    trace.variant().failing(op, errno).answering(op, "confinement", answer).verdict(op)
}

#[test]
fn a_label_excuses_a_denial_only_if_it_confines_the_task() {
    let scratch = with_files();
    let trace = record(&scratch, "chmod:file");

    assert_eq!(denied(&trace, "chmod", Errno::EPERM, "confined"), "security module");
    assert_eq!(denied(&trace, "chmod", Errno::EACCES, "confined"), "security module");
    assert_eq!(denied(&trace, "chmod", Errno::EPERM, "unsure"), "possible security module");
    assert_eq!(trace.variant().failing("chmod", Errno::EPERM).verdict("chmod"), "breaks owns_file");
}

#[test]
fn a_label_excuses_no_other_errno_no_grant_and_no_call_without_a_hook() {
    let scratch = with_files();
    let trace = record(&scratch, "chmod:file mkdir:directory dup3:9");
    let granted = trace.variant().changing("mkdir", |call| call["ret"] = 0.into());

    assert_eq!(denied(&trace, "chmod", Errno::EROFS, "confined"), "breaks writable_mount");
    assert_eq!(granted.answering("mkdir", "confinement", "confined").verdict("mkdir"), "breaks name_is_free");
    assert_eq!(denied(&trace, "dup3", Errno::EACCES, "confined"), "breaks unexpected_errno");
}

#[test]
fn smack_excuses_no_denial_to_a_privileged_task() {
    let scratch = with_files();
    let as_user =
        scratch.command(program("each_call")).arg("open:file").user(USER).scope(scratch.path()).record();
    let verdict = |trace| denied(trace, "open", Errno::EACCES, "confined_unless_privileged");

    assert_eq!(verdict(&as_user), "security module");
    assert_eq!(verdict(&record(&scratch, "open:file")), "breaks may_open");
}

#[test]
fn landlock_excuses_only_what_it_can_refuse() {
    let scratch = with_files();
    let trace = record(&scratch, "landlock mkdir:new chmod:file access:file name:file");
    let verdict = |op, errno| trace.variant().failing(op, errno).verdict(op);

    assert_eq!(trace.only("mkdir")["ret"], -i64::from(Errno::EACCES.0));
    assert_eq!(trace.variant().verdict("mkdir"), "security module");
    assert_eq!(verdict("mkdir", Errno::EPERM), "breaks parent_not_immutable");
    assert_eq!(verdict("mkdir", Errno::EXDEV), "breaks unexpected_errno");
    assert_eq!(verdict("chmod", Errno::EACCES), "breaks may_search");
    assert_eq!(verdict("access", Errno::EACCES), "breaks has_access");
    assert_eq!(verdict("open", Errno::EACCES), "breaks may_search");
}

#[test]
fn a_running_task_with_no_new_privs_is_only_suspected_of_a_landlock_domain() {
    let scratch = with_files();
    let trace = record(&scratch, "open:file access:file");
    let verdict = |op, was_running: bool, no_new_privs: bool| {
        let adopt = |lines: &mut Vec<Value>| {
            let task = lines.iter_mut().find_map(|line| line.get_mut("task")).unwrap();
            (task["was_running"], task["credentials"]["no_new_privs"]) =
                (was_running.into(), no_new_privs.into());
        };
        let after_exec = |call: &mut Value| call["credentials"]["no_new_privs"] = no_new_privs.into();
        trace.variant().rewriting(adopt).changing("execve", after_exec).failing(op, Errno::EACCES).verdict(op)
    };

    assert_eq!(verdict("open", true, true), "possible security module");
    assert_eq!(verdict("access", true, true), "breaks has_access");
    assert_eq!(verdict("open", true, false), "breaks may_open");
    assert_eq!(verdict("open", false, true), "breaks may_open");
}

/// Has each `fstat` find another file, of this mode.
fn finding(trace: &Recording, mode: u32) -> Variant<'_> {
    trace.variant().rewriting(|lines| {
        for call in lines.iter_mut().filter(|line| line["op"] == "fstat") {
            let found = &mut call["output"]["stat"];
            assert!(found.is_object(), "{call}");
            (found["mode"], found["ino"]) = (json!(mode), json!(999_999));
        }
    })
}

#[test]
fn a_module_may_swap_only_a_descriptor_that_went_through_exec_and_only_for_a_null_device() {
    const DEVICE: u32 = 0o020_666;
    const FIFO: u32 = 0o010_666;
    let scratch = with_files();
    let inherited = format!("exec {} fstat:7 7<file", program("each_call").display());
    let inherited = scratch.shell(&inherited).scope(scratch.path()).record();
    let confined =
        |variant: Variant<'_>| variant.answering("fstat", "confinement", "confined").verdict("fstat");

    assert_eq!(confined(finding(&inherited, DEVICE)), "security module");
    assert_eq!(finding(&inherited, DEVICE).verdict("fstat"), "breaks same_file");
    assert_eq!(confined(finding(&inherited, FIFO)), "breaks same_file");
    assert_eq!(confined(finding(&record(&scratch, "open:file fstat:3"), DEVICE)), "breaks same_file");
}
