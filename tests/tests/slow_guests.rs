//! The tests of `kverdict vm` that boot too many guests to run on every change.

use std::fs;

use kverdict_tests::{Desk, Run, TRAPPED_PROGRAM, trapped_guest};

const PANIC: &str = "echo c >/proc/sysrq-trigger";

/// The one saved file with this ending.
fn saved(desk: &Desk, directory: &str, ending: &str) -> String {
    let paths = fs::read_dir(desk.join(directory)).unwrap().map(|entry| entry.unwrap().path());
    let found: Vec<_> = paths.filter(|path| path.extension().unwrap() == ending).collect();
    assert_eq!(found.len(), 1, "{found:?}");
    fs::read_to_string(&found[0]).unwrap()
}

/// Runs the trapped program between two others, and returns what was saved as the cause.
fn culprit(action: &str, options: &str) -> String {
    let desk = Desk::new();
    for (name, text) in [("a.syz", "umask(1)"), ("b.syz", TRAPPED_PROGRAM), ("c.syz", "umask(2)")] {
        fs::write(desk.join(name), text).unwrap();
    }
    let line =
        format!("vm {} {options} --crashes kept -- run a.syz b.syz c.syz", trapped_guest(&desk, action));
    desk.run(&line, "").assert_code(1);
    saved(&desk, "kept", "syz")
}

#[test]
fn the_program_of_a_panic_is_minimised() {
    let program = culprit(PANIC, "--fs ext4");
    let calls: Vec<_> = program.lines().filter(|line| !line.starts_with('#')).collect();
    assert_eq!(calls, [r"open(&AUTO='f\x00', 0x40, 0x40)", r"execve(&AUTO='f\x00', 0x0, 0x0)"]);
    assert!(program.contains("It is confirmed and minimised."), "{program}");
}

#[test]
fn the_program_of_a_warning_is_confirmed_though_the_guest_lives_on() {
    let report = "for line in 'WARNING: at planted' 'Call Trace:' '---[ end trace ]---'; do echo \"<4>$line\" >/dev/kmsg; done";
    let program = culprit(report, "--crash-boots 2");
    assert!(
        program.contains("WARNING: at planted\n# It comes from: b.syz\n# It is confirmed, and not"),
        "{program}"
    );
}

#[test]
fn the_program_of_a_hang_is_confirmed() {
    let program = culprit("kill -STOP -1", "--silence 20 --crash-boots 2");
    assert!(
        program.contains("the guest hangs\n# It comes from: b.syz\n# It is confirmed, and not"),
        "{program}"
    );
}

#[test]
fn the_program_that_leaves_tasks_stuck_in_a_living_kernel_is_confirmed() {
    let program = culprit("fsfreeze --freeze /scratch", "--fs ext4 --silence 20 --crash-boots 2");
    assert!(
        program.contains("the guest hangs\n# It comes from: b.syz\n# It is confirmed, and not"),
        "{program}"
    );
}

#[test]
fn the_case_of_the_suite_whose_files_crash_a_remount_is_named() {
    let desk = Desk::new();
    let mut command =
        desk.command("vm --kernel 6.12 --crash-boots 2 -- suite --filter kind/* --dir /scratch --remount");
    command.arg(format!("! find /scratch -type s | grep -q . || {PANIC}")).outcome().assert_code(1);
    let program = saved(&desk, "kverdict-crashes", "syz");
    let name = program.lines().find_map(|line| line.strip_prefix("# It comes from: ")).unwrap();
    assert!(
        name.starts_with("kind/") && name.contains("/socket/") && program.contains("It is confirmed"),
        "{program}"
    );
}

#[test]
fn the_fuzzer_keeps_its_crash_in_the_corpus() {
    let desk = Desk::new();
    fs::write(desk.join("seed.syz"), TRAPPED_PROGRAM).unwrap();
    let guest = trapped_guest(&desk, PANIC);
    desk.run(&format!("vm {guest} --crash-boots 2 -- fuzz --corpus corpus --seed 1 --runs 500 seed.syz"), "")
        .assert_code(1);
    let program = saved(&desk, "corpus/crashes", "syz");
    assert!(program.contains("execve") && program.contains("It is confirmed"), "{program}");
}

#[test]
fn vfat_gets_the_character_set_that_its_options_name() {
    let line = "vm --kernel 6.12 --fs vfat --mount-options codepage=850 -- record -o t.kvt";
    let outcome = Desk::new().run(line, "touch a; grep /scratch /proc/mounts");
    assert!(
        outcome.assert_code(0).stdout.contains(" vfat ") && outcome.stdout.contains("codepage=850"),
        "{outcome}"
    );
}

#[test]
fn the_attributes_in_which_ntfs3_keeps_owners_raise_no_alarm() {
    let script = "touch a; mknod b c 1 3; setfattr -n user.a a; getfattr -m - a b";
    let outcome = Desk::new().run("vm --kernel 6.12 --fs ntfs3 -- check --scope .", script);
    assert!(outcome.assert_code(0).stdout.contains("$LXDEV"), "{outcome}");
}

#[test]
fn a_kernel_without_the_driver_is_bad_input() {
    let outcome = Desk::new().run("vm --kernel 6.12 --fs bfs -- model", "");
    assert!(outcome.assert_code(2).stderr.contains("the kernel has no driver for bfs"), "{outcome}");
}
