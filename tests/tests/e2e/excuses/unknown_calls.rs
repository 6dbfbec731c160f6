//! A call that is newer than kverdict may have changed anything about its caller.

use kverdict_tests::{Recording, Report, Scratch, USER, Variant, json, program};
use model::Errno;

use super::{calls, failure, prepared, record, succeed, with_unsure_look};

/// Turns the trace's `unshare` into an unknown call with this result.
fn with_unknown_call(trace: &Recording, result: i64) -> Variant<'_> {
    trace.variant().changing("unshare", |call| {
        (call["op"], call["args"], call["ret"]) = (json!("syscall_0x3e8"), json!({}), json!(result));
        call.as_object_mut().unwrap().remove("credentials");
    })
}

/// Fails unless a planted fault is excused after an unknown call, even a failed one, but not if the kernel lacks it.
#[track_caller]
fn assert_forgotten(trace: &Recording, op: &str, guard: &str) {
    let verdict = |result| with_unknown_call(trace, result).changing(op, succeed).verdict(op);
    assert_eq!([0, failure(Errno::EINVAL)].map(verdict), ["unknown state"; 2]);
    assert_eq!(verdict(failure(Errno::ENOSYS)), format!("breaks {guard}"));
}

#[test]
fn an_unknown_call_may_have_changed_the_working_directory() {
    let scratch = Scratch::new();
    assert_forgotten(&record(&scratch, "unshare access:absent"), "access", "entry_exists");
}

#[test]
fn an_unknown_call_may_have_changed_the_root() {
    let scratch = Scratch::new();
    let trace = record(&scratch, &format!("unshare access:{}", scratch.join("absent").display()));
    assert_forgotten(&trace, "access", "entry_exists");
}

#[test]
fn an_unknown_call_may_have_changed_the_credentials() {
    let scratch = prepared("mkdir -m 744 closed");
    let trace = calls(&scratch, "open:closed unshare fchdir:3").user(USER).scope(scratch.path()).record();
    assert_forgotten(&trace, "fchdir", "may_enter");
}

#[test]
fn an_unknown_call_is_named_in_the_report() {
    let scratch = Scratch::new();
    let trace = record(&scratch, "mkdir:new unshare");
    let edited = trace.edited(|lines| {
        let call = lines.iter_mut().find(|line| line["op"] == "unshare").unwrap();
        (call["op"], call["args"]) = (json!("syscall_0x3e8"), json!({}));
    });

    let report = Report::of_trace(&edited);

    assert_eq!(report.json["unjudged"]["syscall_0x3e8"]["count"], 1, "{report}");
}

#[test]
fn another_process_is_excused_only_by_a_change_to_files_that_a_look_cannot_rule_out() {
    let scratch = Scratch::new();
    let script = format!("{0} unshare; {0} access:absent", program("each_call").display());
    let trace = scratch.shell(&script).scope(scratch.path()).record();
    let appeared = || with_unknown_call(&trace, 0).changing("access", succeed);

    assert_eq!(with_unknown_call(&trace, 0).verdict("access"), "conforms");
    assert_eq!(appeared().verdict("access"), "breaks entry_exists");
    let unsure = with_unsure_look(appeared(), "access", "entry_again", &scratch.join("absent"));
    assert_eq!(unsure.verdict("access"), "unlocated change");
}
