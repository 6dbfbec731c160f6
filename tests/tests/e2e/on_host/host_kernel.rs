//! `kverdict vm` and `kverdict regress` with `--kernel host`, which boots nothing.

use std::fs;
use std::os::unix::fs::PermissionsExt;

use kverdict_tests::{Desk, Run};

#[test]
fn the_running_kernel_does_not_differ_from_itself() {
    let desk = Desk::new();
    let git = "git init -q; echo a >a; git add a; git -c user.name=a -c user.email=a@b commit -qm first";
    for (options, script) in [("", ""), (" --fs ext4", git), (" --fs overlay", git)] {
        let outcome = desk.run(&format!("regress --bisect --kernel host --kernel host{options}"), script);
        assert!(outcome.assert_code(0).stdout.contains("no difference;"), "{outcome}");
        assert!(!outcome.stdout.contains("the command exited"), "{outcome}");
    }
    assert!(!desk.join(".git").exists());
}

#[test]
fn the_programs_that_scripts_name_are_brought_along() {
    let desk = Desk::new();
    fs::create_dir(desk.join("t")).unwrap();
    for (name, mode, text) in [
        ("t/main", 0o755, "#!/usr/bin/env bash\n. \"$(dirname \"$0\")/marks\"\ntouch f\nmark f\nt/show\n"),
        ("t/marks", 0o644, "mark() { setfattr -n trusted.a -v brought \"$1\"; }\n"),
        ("t/show", 0o755, "#!/bin/sh\ngetfattr --only-values -n trusted.a f\n"),
    ] {
        fs::write(desk.join(name), text).unwrap();
        fs::set_permissions(desk.join(name), fs::Permissions::from_mode(mode)).unwrap();
    }
    assert_eq!(
        desk.run("vm --kernel host -- record -o t.kvt -- t/main", "").assert_code(0).stdout,
        "brought"
    );
}

#[test]
fn a_program_that_is_not_found_is_named_though_the_script_hides_the_failure() {
    let desk = Desk::new();
    let unnamed = "a=setf; touch f; ${a}attr -n trusted.a f 2>/dev/null || true";
    let outcome = desk.run("regress --kernel host --kernel host", unnamed);
    assert!(outcome.assert_code(3).stdout.contains("did not find \"setfattr\""), "{outcome}");
    desk.run("regress --bisect --kernel host --kernel host", unnamed).assert_code(128);
    desk.run("regress --kernel host --kernel host --include setfattr", unnamed).assert_code(0);
    desk.run("regress --kernel host --kernel host --allow-missing setfattr", unnamed).assert_code(0);

    desk.run("vm --kernel host -- check --format json -o r.json", "no_such_thing 2>/dev/null || true")
        .assert_code(3);
    let report = desk.json("r.json");
    assert_eq!(report["verdict"], "inconclusive");
    assert!(report["doubts"][0].as_str().unwrap().contains("\"no_such_thing\""), "{report}");

    let outcome = desk
        .run("vm --kernel host -- record -o t.kvt", "a=no_; env ${a}one || ./${a}two || ${a}three || true");
    let named = r#"did not find "./no_two", "no_one", "no_three" in"#;
    assert!(outcome.assert_code(3).stderr.contains(named), "{outcome}");
}

#[test]
fn a_guest_that_cannot_tell_which_programs_it_lacked_does_not_pass() {
    let (desk, script) = (Desk::new(), "rm -r /.kverdict/programs; no_such_thing || true");
    for line in ["vm --kernel host -- record -o t.kvt", "regress --kernel host --kernel host"] {
        let outcome = desk.run(line, script);
        assert!(outcome.assert_code(3).to_string().contains("the guest did not say whether"), "{outcome}");
    }
}

#[test]
fn a_probe_for_what_the_host_lacks_and_a_search_that_ends_in_busybox_raise_no_alarm() {
    let script = "if command -v no_such_thing; then no_such_thing; fi; type no_other || true; a=who; ${a}ami; env ${a}ami";
    Desk::new().run("vm --kernel host -- record -o t.kvt", script).assert_code(0);
}

#[test]
fn any_filesystem_is_made_with_its_options_and_keeps_them_over_a_remount() {
    let desk = Desk::new();
    let mut command =
        desk.command("vm --kernel host --fs ext2 --mount-options noatime --mount-options nodev");
    command.args(["--mkfs-options", "-b 2048 -L 'a b'", "--", "record", "-o", "t.kvt", "--scope=/scratch"]);
    command.args([
        "--remount",
        "/.kverdict/remount && grep /scratch /proc/mounts >&2",
        "--",
        "stat",
        "-fc",
        "%S",
        ".",
    ]);
    let outcome = command.outcome();
    assert_eq!(outcome.assert_code(0).stdout, "2048\n");
    assert!(outcome.stderr.contains("/dev/vda /scratch ext2 rw,nodev,noatime"), "{outcome}");
}

#[test]
fn a_filesystem_that_cannot_be_made_or_mounted_is_bad_input() {
    let desk = Desk::new();
    for (options, named) in [
        ("--fs no_such_thing", "there is no mkfs.no_such_thing"),
        ("--fs ../ext4", "give a name that `mount -t` takes"),
        ("--fs tmpfs --mkfs-options -q", "tmpfs has no mkfs"),
        ("--fs ext4 --mkfs-options '", "close it"),
        ("--fs ext4 --mkfs-options -Ono_such_thing", "no_such_thing"),
        // If a shell took this for code, the option would be a good one.
        ("--fs ext4 --mount-options noatime$(true)", "the kernel cannot mount ext4"),
        ("--fs tmpfs --mount-options noatime;true", "the kernel cannot mount tmpfs"),
    ] {
        let outcome = desk.run(&format!("vm --kernel host {options} -- model"), "");
        assert!(outcome.assert_code(2).stderr.contains(named), "{outcome}");
    }
}

#[test]
fn a_program_has_the_same_name_in_a_guest() {
    let desk = Desk::new();
    fs::write(desk.join("p.syz"), "mkdir(&AUTO='d\\x00', 0755)").unwrap();
    desk.run("run p.syz --save a.kvt", "").assert_code(0);
    desk.run("vm --kernel host -- run p.syz --save b.kvt", "").assert_code(0);
    desk.run("diff a.kvt b.kvt", "").assert_code(0);
}

#[test]
fn a_command_that_never_ends_is_given_up_and_its_directory_has_come_back() {
    let desk = Desk::new();
    let script = format!("echo early >{}; sleep 1000", desk.join("kept/file").display());
    let outcome = desk.run("vm --kernel host --timeout 10 -- replay record -o kept", &script);
    assert!(outcome.assert_code(3).stderr.contains("still ran after 10s"), "{outcome}");
    assert_eq!(fs::read_to_string(desk.join("kept/file")).unwrap(), "early\n");
}
