//! Which names a filesystem takes, confuses and makes up.

use kverdict_tests::{Report, Scratch, Value};

use super::{assert_broken, assert_exact, assert_excused, bindfs, last, record, retype, with_last};

/// A script that tries to make directories with names of these lengths, and prints which it made.
fn making(lengths: &str) -> String {
    format!("for length in {lengths}; do mkdir $(printf %0${{length}}d 0) && echo $length; done; :")
}

#[test]
fn the_limit_on_names_is_the_one_that_the_filesystem_reports() {
    for (behaviour, lengths, made) in
        [("long-names", "255 256 1000 1001", "255\n256\n1000\n"), ("short-names", "100 101 256", "100\n")]
    {
        let scratch = Scratch::fuse(behaviour);
        let trace = record(&scratch, &making(lengths));
        assert_eq!(trace.outcome.stdout, made);
        assert_exact(&trace.check());
    }
}

#[test]
fn a_name_is_refused_beyond_that_limit_and_only_there() {
    assert_broken(&record(&Scratch::fuse("false-limit"), &making("256")).check(), &[("mkdir", "name_fits")]);
    let scratch = Scratch::fuse("short-names");
    let taken = record(&scratch, &making("101")).with_result("mkdir", 0);
    assert_eq!(Report::of_trace(&taken).violations[0].guard, "name_fits");
}

#[test]
fn a_limit_that_was_not_told_differs_from_one_that_was_not_asked_for() {
    let scratch = Scratch::fuse("untold-limit");
    let trace = record(&scratch, &making("255 256"));
    assert_excused(&trace.check(), 1);
    let old = trace.edited(|lines| {
        for mount in lines[0]["initial"]["mounts"].as_array_mut().unwrap() {
            mount.as_object_mut().unwrap().remove("name_limit");
        }
    });
    assert_broken(&Report::of_trace(&old), &[("mkdir", "name_fits")]);
}

/// Gives the flag of `chattr +F` to the scope's top directory, which few kernels are built to have.
fn fold_case(lines: &mut [Value], scratch: &Scratch) {
    let top = lines.iter_mut().find(|line| line["scanned"]["path"].as_str() == scratch.path().to_str());
    top.unwrap()["scanned"]["directory"]["folds_case"] = true.into();
}

#[test]
fn a_directory_that_ignores_case_is_followed_exactly() {
    let scratch = Scratch::fuse("ignore-case");
    scratch.prepare(": >Old");
    let script =
        "stat OLD; ! mkdir old; mkdir Dir; : >dir/File; stat DIR/file; ls dir; rm dir/FILE oLD; ! stat Other";
    let trace = record(&scratch, script);
    assert!(trace.check().violations.iter().any(|found| found.guard == "entry_exists"), "without the flag");
    assert_exact(&Report::of_trace(&trace.edited(|lines| fold_case(lines, &scratch))));
    assert_exact(&Report::of_trace(&trace.edited(|lines| retype(lines, "vfat"))));

    let twice = trace.edited(|lines| {
        fold_case(lines, &scratch);
        last(lines, &[r#""op":"mkdir""#, r#""old""#])["ret"] = 0.into();
    });
    assert_eq!(Report::of_trace(&twice).violations[0].guard, "name_is_free");
}

#[test]
fn case_beyond_ascii_is_left_to_the_filesystem() {
    let scratch = Scratch::fuse("ignore-case");
    scratch.prepare(": >é");
    let trace = record(&scratch, "stat é; ! stat É");
    let found = trace.edited(|lines| {
        fold_case(lines, &scratch);
        last(lines, &["statx", "É"])["ret"] = 0.into();
    });
    assert_excused(&Report::of_trace(&found), 1);
}

/// `hidden` loses a file that is open, `closed` one that was, and `plain` a FIFO that never was.
const REMOVALS: &str = "mkdir hidden closed plain; : >closed/file; mkfifo plain/fifo; exec 3>hidden/file
    rm hidden/file closed/file plain/fifo; ls -A hidden; stat -c %h - <&3; ! rmdir hidden; rmdir closed plain";

#[test]
fn a_removed_file_that_is_open_may_keep_a_hidden_name() {
    let scratch = bindfs("");
    let trace = record(&scratch, REMOVALS);
    let printed = trace.outcome.stdout.split_once('\n').unwrap();
    assert!(printed.0.starts_with(".fuse_hidden") && printed.1 == "0\n", "{printed:?}");
    assert_excused(&trace.check(), 1);

    let renamed = |name: &str, filesystem| {
        Report::of_trace(&trace.edited(|lines| {
            retype(lines, filesystem);
            // NFS counts the hidden name, and libfuse does not.
            last(lines, &["statx", r#""nlink":0"#])["output"]["stat"]["nlink"] =
                u32::from(filesystem == "nfs4").into();
            let listing = last(lines, &["getdents64", printed.0]);
            *listing = serde_json::from_str(&listing.to_string().replace(printed.0, name)).unwrap();
        }))
    };
    assert_excused(&renamed(".nfs00000000000000040000000a", "nfs4"), 1);
    assert_eq!(renamed(".fuse_hidden_not", "fuse").violations[0].guard, "entries_exist");
    assert!(renamed(printed.0, "jfs").violations.iter().any(|violation| violation.guard == "entries_exist"));
}

#[test]
fn only_a_file_that_was_opened_can_keep_a_directory_from_being_removed() {
    let scratch = bindfs("");
    let trace = record(&scratch, REMOVALS);
    let not_empty = |name| with_last(&trace, &[r#""op":"rmdir""#, name], |call| call["ret"] = (-39).into());
    assert_broken(&not_empty("plain"), &[("rmdir", "directory_is_empty")]);
    assert_excused(&not_empty("closed"), 2);
}
