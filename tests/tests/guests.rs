//! `kverdict vm` and `kverdict regress`, with as few boots as will do. The tests that run inside guests are those
//! of e2e.

use std::os::unix::fs::{PermissionsExt, symlink};
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::time::Duration;
use std::{fs, thread};

use kverdict_tests::{Desk, Run, TRAPPED_PROGRAM, Value, trapped_guest};
use rustix::process::{Pid, Signal, kill_process};

/// Where kverdict keeps Debian's kernels, and `cargo xtask test --guests` has put them.
fn kernels() -> PathBuf {
    std::env::home_dir().expect("HOME is set").join(".cache/kverdict/kernels")
}

fn only_entry(directory: &Path) -> PathBuf {
    fs::read_dir(directory)
        .expect("no kernels; run `cargo xtask test --guests`")
        .next()
        .unwrap()
        .unwrap()
        .path()
}

fn image_of(series: &str) -> PathBuf {
    let release = only_entry(&kernels().join(series).join("lib/modules"));
    kernels().join(series).join("boot").join(format!("vmlinuz-{}", release.file_name().unwrap().display()))
}

/// Lays out Debian's 6.1 as `make` would have left it.
fn build_tree(tree: &Path) {
    let installed = only_entry(&kernels().join("6.1/lib/modules"));
    fs::create_dir_all(tree.join("arch/x86/boot")).unwrap();
    fs::copy(image_of("6.1"), tree.join("arch/x86/boot/bzImage")).unwrap();
    for directory in ["crypto", "drivers", "fs", "lib"] {
        symlink(installed.join("kernel").join(directory), tree.join(directory)).unwrap();
    }
    fs::copy(installed.join("modules.builtin"), tree.join("modules.builtin")).unwrap();
    let order = fs::read_to_string(installed.join("modules.order")).unwrap();
    let order = order.lines().map(|line| line.replacen("kernel/", "", 1).replace(".ko", ".o") + "\n");
    fs::write(tree.join("modules.order"), order.collect::<String>()).unwrap();
}

#[test]
fn a_build_tree_runs_a_command_on_xfs_without_a_network_and_gives_back_files_output_and_status() {
    let desk = Desk::new();
    build_tree(&desk.join("linux"));
    fs::write(desk.join("data"), "given\n").unwrap();
    fs::write(desk.join("waivers.toml"), "[[waiver]]\nevent = 'a'\nguard = 'b'\nreason = 'it came'\n")
        .unwrap();
    let outcome = desk.run(
        "vm --kernel linux --fs xfs --include data -- check --waivers waivers.toml --format json -o r.json --save t.kvt",
        "cat data; stat -fc %T .; ls /sys/class/net; echo 'a \"b\"' >&2; rm data; exit 7",
    );
    outcome.assert_code(4);
    assert_eq!((&*outcome.stdout, &*outcome.stderr), ("given\nxfs\nlo\n", "a \"b\"\n"));
    let report = desk.json("r.json");
    assert!(report["kernel"].as_str().unwrap().starts_with("6.1."), "{report}");
    assert_eq!(
        (&report["status"]["exited"], &report["waivers"][0]["reason"]),
        (&7.into(), &"it came".into())
    );
    assert!(report["in_scope"]["judged"].as_u64().unwrap() > 0, "{report}");
    assert_eq!(fs::metadata(desk.join("t.kvt")).unwrap().permissions().mode() & 0o777, 0o600);
    assert!(desk.join("data").exists(), "the guest changed only its copy");
    desk.run("check t.kvt", "").assert_code(4);
}

#[test]
fn a_panic_in_a_packaged_kernel_is_a_finding_with_its_console_text() {
    let desk = Desk::new();
    // Debian's 6.12 has all that a guest needs built in.
    fs::create_dir_all(desk.join("package/DEBIAN")).unwrap();
    fs::create_dir(desk.join("package/boot")).unwrap();
    fs::copy(image_of("6.12"), desk.join("package/boot/vmlinuz-test")).unwrap();
    let control =
        "Package: linux-image\nVersion: 1\nArchitecture: amd64\nMaintainer: none\nDescription: none\n";
    fs::write(desk.join("package/DEBIAN/control"), control).unwrap();
    Command::new("dpkg-deb")
        .args(["-Znone", "--build", "package", "linux.deb"])
        .current_dir(desk.path())
        .succeeds();

    let outcome = desk.run("vm --kernel linux.deb -- check", "echo c >/proc/sysrq-trigger");
    outcome.assert_code(1);
    for text in
        ["finding: Linux 6.12", "Kernel panic - not syncing: sysrq triggered crash", "sysrq_handle_crash"]
    {
        assert!(outcome.stderr.contains(text), "{outcome}");
    }
}

/// `cargo xtask slow-guests` goes on to minimise such programs.
#[test]
fn the_program_that_crashed_a_guest_is_found_in_its_batch_and_saved() {
    let desk = Desk::new();
    for (name, text) in [("a.syz", "umask(1)"), ("b.syz", TRAPPED_PROGRAM), ("c.syz", "umask(2)")] {
        fs::write(desk.join(name), text).unwrap();
    }
    let guest = trapped_guest(&desk, "echo c >/proc/sysrq-trigger");
    let outcome = desk.run(&format!("vm {guest} --crash-boots 1 -- run a.syz b.syz c.syz"), "");
    assert!(outcome.assert_code(1).stderr.contains("Raise --crash-boots"), "{outcome}");
    let stem = only_entry(&desk.join("kverdict-crashes"));
    for (ending, text) in [
        ("txt", "sysrq triggered crash"),
        ("syz", "It comes from: b.syz\n# It showed this once"),
        ("c", "execve"),
    ] {
        assert!(
            fs::read_to_string(stem.with_extension(ending)).unwrap().contains(text),
            "{ending}: {outcome}"
        );
    }
}

#[test]
fn the_fuzzer_goes_on_from_its_corpus_when_its_guest_dies() {
    let desk = Desk::new();
    let mut command =
        desk.command("vm --kernel 6.12 -- fuzz --corpus corpus --seed 1 --duration 600 --allow-known");
    let mut vm = command.stdout(Stdio::null()).stderr(Stdio::piped()).spawn().unwrap();
    let children = format!("/proc/{0}/task/{0}/children", vm.id());
    let saved = || fs::read_dir(desk.join("corpus")).into_iter().flatten().map(|entry| entry.unwrap().path());
    let mut wait_for_more_than = |count| {
        while saved().count() <= count {
            assert!(vm.try_wait().unwrap().is_none(), "it ended with {} files", saved().count());
            thread::sleep(Duration::from_millis(100));
        }
    };
    wait_for_more_than(5);
    let qemu = fs::read_to_string(&children).unwrap().trim().parse().unwrap();
    kill_process(Pid::from_raw(qemu).unwrap(), Signal::KILL).unwrap();
    while Path::new(&format!("/proc/{qemu}")).exists() {
        thread::sleep(Duration::from_millis(100));
    }
    // No guest boots this fast, and all that the first one sent has arrived.
    thread::sleep(Duration::from_secs(1));
    let before: Vec<_> = saved().collect();
    wait_for_more_than(before.len());
    vm.kill().unwrap();
    let said = String::from_utf8(vm.wait_with_output().unwrap().stderr).unwrap();
    assert!(said.contains("the fuzzer goes on in a new guest"), "{said}");
    assert!(before.iter().filter(|path| path.extension().is_some()).all(|path| path.exists()));
}

#[test]
fn regress_finds_what_debians_kernels_are_known_to_differ_in() {
    let desk = Desk::new();
    let line = "regress --kernel 6.1 --kernel 6.12 --format json -o r.json --save traces";
    desk.run(line, "").assert_code(1);
    let report = desk.json("r.json");
    let differences = report["differences"].as_array().unwrap();
    for (class, op, a, b) in [
        ("feature", "fchmodat2", "ENOSYS", "ok"),
        ("feature", "statx", "EFAULT", "ok"),
        ("feature", "setxattr", "EOPNOTSUPP", "ok"),
        ("errno_order", "setxattr", "ENOENT", "EINVAL"),
    ] {
        let is_it = |one: &Value| [&one["class"], &one["op"], &one["a"], &one["b"]] == [class, op, a, b];
        assert!(differences.iter().any(is_it), "no {class} of {op} in {report:#}");
    }
    assert_eq!(report["doubts"], Value::Array(Vec::new()));
    desk.run("diff traces/b.kvt traces/b.kvt", "").assert_code(0);
}

#[test]
fn bisecting_skips_a_kernel_that_does_not_boot_or_was_not_built_and_stops_on_bad_usage() {
    let desk = Desk::new();
    // A header without the kernel behind it.
    fs::write(desk.join("bzImage"), &fs::read(image_of("6.12")).unwrap()[..1 << 17]).unwrap();
    let line = "regress --bisect --silence 5 --accel tcg --kernel host --kernel bzImage";
    let outcome = desk.run(line, "true");
    assert!(outcome.assert_code(125).stdout.contains("B gave no trace: the guest did not boot"), "{outcome}");
    desk.run("regress --bisect --kernel host --kernel .", "true").assert_code(125);
    desk.run("regress --bisect --kernel host --kernel arch/x86/boot/bzImage", "true").assert_code(125);
    desk.run("regress --bisect --kernel host --kernel host --fs no_such_thing", "").assert_code(128);
    desk.run("regress --bisect --kernel host --kernel host --filter [", "").assert_code(128);
    desk.run("regress --bisect --kernel host --kernel host", "false").assert_code(128);
    desk.run("regress --bisect --kernel missing --kernel host", "true").assert_code(128);
}

#[test]
fn bad_input_is_named_before_any_boot() {
    let desk = Desk::new();
    fs::write(desk.join("text"), "no kernel").unwrap();
    fs::File::create(desk.join("huge")).unwrap().set_len(1 << 40).unwrap();
    for (line, named) in [
        ("vm --kernel 7.77 -- model", "there is no kernel \"7.77\""),
        ("vm --kernel text -- model", "is no x86 bzImage"),
        ("vm --kernel . -- model", "has no arch/x86/boot/bzImage"),
        ("vm --kernel 6.1 --include no_such_thing -- model", "no_such_thing"),
        ("vm --kernel 6.1 --include huge -- model", "a third of its memory"),
        ("vm --kernel 6.1 --module no_such_thing -- model", "no_such_thing"),
        ("vm --kernel 6.1 --crashes text/no_such_thing -- suite", "no_such_thing"),
        ("vm --kernel 6.1 -- check -- no_such_thing", "no_such_thing"),
        ("vm --kernel 6.1 -- check no_such_thing", "no_such_thing"),
        ("vm --kernel 6.1 -- check --no-such-thing", "--no-such-thing"),
        ("vm --kernel 6.1 -- model -o no_such_thing/file", "no_such_thing"),
        ("vm --kernel 6.1 -- show text -o text", "would destroy"),
        ("vm --kernel 6.1 -- vm --kernel 6.1 -- model", "cannot run in a guest"),
        ("vm --kernel 6.1 --include text -- model -o text", "would destroy"),
        ("regress --kernel 6.1 --kernel 6.1 -o text -- sh text", "would destroy"),
        ("regress --kernel host --kernel host --filter no_such_thing", "no_such_thing"),
        ("regress --kernel 6.1", "--kernel twice"),
    ] {
        let outcome = desk.run(line, "");
        assert!(outcome.assert_code(2).stderr.contains(named), "{outcome}");
    }
}

#[test]
fn a_reader_that_starts_after_the_command_has_ended_gets_all_its_output() {
    let desk = Desk::new();
    // The last line of the command's errors says that it has written everything.
    let script = r#""$0" vm --kernel 6.12 -- check -o report -- sh -c 'head -c 300000 /dev/zero; echo written >&2' 2>log |
        { until grep -q written log; do sleep 0.1; done; sleep 5; wc -c; }"#;
    let mut shell = Command::new("sh");
    shell.args(["-c", script]).arg(kverdict_tests::binary()).current_dir(desk.path());
    let outcome = shell.succeeds();
    assert!(outcome.stdout == "300000\n" && desk.join("report").exists(), "{outcome}");
}
