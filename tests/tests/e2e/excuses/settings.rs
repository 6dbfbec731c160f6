//! Rules that are switched during a run: `chattr +F` and `fs.protected_*`. The switch is put into the trace, since few
//! kernels can ignore case, and the settings are the whole machine's.

use kverdict_tests::{Recording, Report, Scratch, USER, Value, Variant, json};
use model::Errno;

use super::{calls, prepared, record, succeed};

#[test]
fn chattr_makes_a_directory_and_its_new_subdirectories_ignore_case_and_no_other() {
    let cases = [
        ("creat:folded/File access:folded/fILE", "conforms"),
        ("mkdir:folded/new creat:folded/new/File access:folded/NEW/file", "conforms"),
        ("creat:folded/File access:folded/other", "breaks entry_exists"),
        ("creat:plain/File access:plain/fILE", "breaks entry_exists"),
        ("creat:folded/File access:FOLDED/File", "breaks entry_exists"),
    ];
    for (work, expected) in cases {
        let scratch = prepared("mkdir folded plain");
        let trace = record(&scratch, &format!("open:folded fold_case:3 {work}"));
        let found = || trace.variant().changing("access", succeed);

        assert_eq!(found().changing("ioctl", succeed).verdict("access"), expected, "{work}");
        assert_eq!(found().failing("ioctl", Errno::EPERM).verdict("access"), "breaks entry_exists", "{work}");
    }
}

#[test]
fn after_chattr_a_name_must_be_found_in_any_case() {
    let scratch = prepared("mkdir folded");
    let trace = record(&scratch, "open:folded fold_case:3 creat:folded/File access:folded/fILE");

    assert_eq!(trace.variant().changing("ioctl", succeed).verdict("access"), "breaks entry_exists");
}

/// `FS_IOC_FSSETXATTR` has no bit for case, and keeps the flags that it has none for (`vfs_fileattr_set`).
#[test]
fn setting_a_project_leaves_a_directory_ignoring_case() {
    let scratch = prepared("mkdir folded");
    let trace =
        record(&scratch, "open:folded fold_case:3 set_project:3 creat:folded/File access:folded/fILE");
    let both_set =
        |lines: &mut Vec<Value>| lines.iter_mut().filter(|line| line["op"] == "ioctl").for_each(succeed);

    let found = trace.variant().rewriting(both_set).changing("access", succeed);

    assert_eq!(found.verdict("access"), "conforms");
}

/// Records a user who opens a file, links one of root's and then changes its mode.
fn link_as_stranger(scratch: &Scratch, opened: &str) -> Recording {
    scratch.prepare("rm -f linked; touch file");
    let work = format!("open:{opened} link:file chmod:file");
    calls(scratch, &work).user(USER).scope(scratch.path()).record()
}

/// Gives `fs.protected_hardlinks` this level at the start, and the `link` the result of the other level.
fn against_level(trace: &Recording, level: u8) -> Variant<'_> {
    let variant =
        trace.variant().rewriting(|lines| lines[0]["initial"]["protections"]["hardlinks"] = level.into());
    if level == 0 { variant.failing("link", Errno::EPERM) } else { variant.changing("link", succeed) }
}

/// Makes the `open` one for writing.
fn for_writing(call: &mut Value) {
    call["args"]["flags"] = 1.into();
}

#[test]
fn a_protection_that_a_look_finds_changed_excuses_only_what_it_decides() {
    let scratch = Scratch::new();
    let trace = link_as_stranger(&scratch, ".");
    let changed = |variant: Variant<'_>, op| variant.answering(op, "protections", "unsure").verdict(op);

    assert_eq!(changed(against_level(&trace, 0), "link"), "changed setting");
    assert_eq!(changed(against_level(&trace, 1), "link"), "changed setting");
    assert_eq!(against_level(&trace, 1).verdict("link"), "breaks protected_hardlinks");
    assert_eq!(changed(trace.variant().failing("link", Errno::EEXIST), "link"), "breaks name_is_free");
    assert_eq!(changed(trace.variant().changing("chmod", succeed), "chmod"), "breaks owns_file");
}

#[test]
fn only_opening_a_protection_for_writing_may_change_it() {
    let scratch = Scratch::new();
    // Only root may open a protection, so the result is set too.
    let opened = |call: &mut Value| call["ret"] = 3.into();
    let setting = link_as_stranger(&scratch, "/proc/sys/fs/protected_hardlinks");
    let other = link_as_stranger(&scratch, "/proc/sys/fs/file-max");
    let read = |trace| against_level(trace, 1).changing("open", opened);
    let written = |trace| read(trace).changing("open", for_writing);

    assert_eq!(written(&setting).verdict("link"), "changed setting");
    assert_eq!(written(&setting).changing("chmod", succeed).verdict("chmod"), "breaks owns_file");
    assert_eq!(read(&setting).verdict("link"), "breaks protected_hardlinks");
    assert_eq!(written(&other).verdict("link"), "breaks protected_hardlinks");
}

#[test]
fn a_call_in_a_scope_that_a_changed_protection_excuses_makes_the_run_inconclusive() {
    let scratch = Scratch::new();
    let trace = link_as_stranger(&scratch, ".");
    let changed = trace.edited(|lines| {
        let level = &mut lines[0]["initial"]["protections"]["hardlinks"];
        *level = u8::from(*level == 0).into();
        let at = lines.iter().position(|line| line["op"] == "link").unwrap();
        let fact = json!({"seq": lines[at]["seq"], "subject": "protections", "path": "", "answer": "unsure"});
        lines.insert(at, json!({ "fact": fact }));
    });

    let report = Report::of_trace(&changed);

    report.assert_suspects(&[("changed setting", 1)]).outcome.assert_code(3);
    assert!(report.doubts()[0].starts_with("1 call contradicted the model"), "{report}");
}
