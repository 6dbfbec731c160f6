//! `kverdict diff`, on real traces and on copies with a planted change.

use std::fs;
use std::path::Path;

use kverdict_tests::{CommandOutcome, Filesystem, Recording, Run, Scratch, Value, json, kverdict};

fn diff(a: &Path, b: &Path, options: &[&str]) -> CommandOutcome {
    kverdict().arg("diff").args(options).args([a, b]).outcome()
}

#[track_caller]
fn report(a: &Path, b: &Path, code: i32) -> Value {
    serde_json::from_str(&diff(a, b, &["--format", "json"]).assert_code(code).stdout).unwrap()
}

/// Each difference as `CLASS OP: A -> B xCOUNT`, with `!` if it breaks a rule.
#[track_caller]
fn differences(a: &Path, b: &Path) -> Vec<String> {
    let line = |one: &Value| {
        let [class, op, a, b] = ["class", "op", "a", "b"].map(|key| one[key].as_str().unwrap());
        format!(
            "{class} {op}: {a} -> {b} x{}{}",
            one["count"],
            if one["breaks_rule"] == true { "!" } else { "" }
        )
    };
    report(a, b, 1)["differences"].as_array().unwrap().iter().map(line).collect()
}

fn record(scratch: &Scratch, script: &str) -> Recording {
    scratch.shell(script).scope(scratch.path()).record()
}

/// The trace of programs, each of which is given with its name.
fn run(scratch: &Scratch, name: &str, programs: &[(&str, &str)]) -> Recording {
    programs.iter().for_each(|(name, text)| fs::write(scratch.join(name), text).unwrap());
    let path = scratch.aside(name);
    let outcome = scratch
        .kverdict()
        .args(["run", "--save"])
        .arg(&path)
        .args(programs.iter().map(|one| one.0))
        .succeeds();
    Recording::read(path, outcome)
}

#[test]
fn temporary_names_parallel_work_and_the_order_of_directories_make_no_difference() {
    let script = r#"
        mkdir tree; for name in $(seq 40); do mkdir -p tree/shared/d$name tree/common & done; wait
        for name in a b c d; do (file=$(mktemp tree/XXXXXXXX); chmod 640 $file; mv $file tree/$name; echo >pid.$$) & done; wait
        python3 -B -c 'import concurrent.futures as f, os, tempfile
def work(n): os.close(tempfile.mkstemp(dir="tree")[0]); os.makedirs(f"tree/t{n % 3}/{n}", exist_ok=True)
list(f.ThreadPoolExecutor(4).map(work, range(60)))'
        tar cf tree.tar tree; cp -a tree copy; rm -r tree
        git init -q; echo a >a; git add a; git -c user.name=a -c user.email=a@b commit -qm "$$"
    "#;
    // Each ext4 has its own seed for the order of names.
    let scratches = [Scratch::on(Filesystem::Ext4), Scratch::on(Filesystem::Ext4)];
    let [a, b] = scratches.each_ref().map(|scratch| record(scratch, script));
    let report = report(&a.path, &b.path, 0);
    assert!(
        report["aligned"].as_u64().unwrap() * 10 > report["a"]["calls"].as_u64().unwrap() * 9,
        "{report:#}"
    );
}

#[test]
fn a_failure_is_reported_once_without_its_echoes_and_hides_no_other() {
    let script = "for name in a b c; do mkdir $name/d || :; ls -d $name/d || :; touch $name/d/f || :; done; rmdir e || :; ls -d link/d || :";
    let scratches = [Scratch::new(), Scratch::new()];
    scratches[0].prepare("mkdir a b c e; ln -s a link");
    scratches[1].prepare("mkdir a b c e; ln -s a link; chattr +i a b; touch e/f");
    let [a, b] = scratches.each_ref().map(|scratch| record(scratch, script));
    assert_eq!(
        differences(&a.path, &b.path),
        [
            "result mkdir: ok -> EPERM x2",
            "result rmdir: ok -> ENOTEMPTY x1",
            "state closing_scan: no such flag -> flag immutable x2"
        ]
    );
}

#[test]
fn state_that_only_the_closing_scan_shows_is_blamed_on_its_call_and_breaks_a_rule() {
    let scratch = Scratch::new();
    let a = record(&scratch, "mkfifo p; chmod 600 p");
    let b = a.edited(|lines| {
        let closing = lines.iter_mut().find(|line| line["closing"].is_object()).unwrap();
        closing["closing"]["entries"][0]["file"]["mode"] = 0o10666.into();
    });
    assert_eq!(differences(&a.path, &b), ["state fchmodat: mode prw------- -> mode prw-rw-rw- x1!"]);
}

#[test]
fn a_mount_option_and_the_umask_are_settings() {
    let scratches = [Scratch::new(), Scratch::new()];
    scratches.iter().for_each(|scratch| drop(scratch.prepare("cp /bin/true .")));
    scratches[1].prepare("mount --no-mtab -o remount,noexec .");
    let a = record(&scratches[0], "./true || :; mkdir d");
    let path = scratches[1].aside("b");
    let script = r#"umask 077; exec "$0" record --scope . -o "$1" -- sh -ec './true || :; mkdir d'"#;
    let mut command = std::process::Command::new("sh");
    command
        .args(["-c", script])
        .arg(kverdict_tests::binary())
        .arg(&path)
        .current_dir(scratches[1].path())
        .succeeds();
    let expected =
        ["setting execve: ok -> EACCES x1", "setting mkdir: mode drwxr-xr-x -> mode drwx------ x1"];
    assert_eq!(differences(&a.path, &path), expected);
    assert_eq!(report(&a.path, &path, 1)["settings"]["umask"], json!({"a": "022", "b": "077"}));
}

const MAKES: &str = "mkdir(&AUTO='d\\x00', 0755)\nchmod(&AUTO='d\\x00', 0700)\nrmdir(&AUTO='d\\x00')\n";
const TWO_FAULTS: &str = "unlinkat(AT_FDCWD, &AUTO='absent\\x00', 0x4)\n";

#[test]
fn cases_pair_by_name_and_errno_order_is_a_class_of_its_own() {
    let scratch = Scratch::new();
    let a = run(&scratch, "a", &[("one", MAKES), ("two", MAKES), ("order", TWO_FAULTS)]);
    let b = run(&scratch, "b", &[("order", TWO_FAULTS), ("two", MAKES), ("one", MAKES)]);
    assert_eq!(report(&a.path, &b.path, 0)["cases"], 3);

    let changed = b.edited(|lines| {
        for line in lines.iter_mut().filter(|line| line["ret"].is_i64()) {
            match (line["op"].as_str().unwrap(), line["args"]["pathname"].as_str()) {
                ("mkdir", Some("d")) => line["ret"] = (-13).into(),
                ("chmod" | "rmdir", Some("d")) | ("unlinkat", Some("absent")) => line["ret"] = (-2).into(),
                _ => {}
            }
        }
    });
    let expected = ["result mkdir: ok -> EACCES x2!", "errno_order unlinkat: EINVAL -> ENOENT x1"];
    assert_eq!(differences(&a.path, &changed), expected);

    let fewer = run(&scratch, "c", &[("one", MAKES), ("two", MAKES)]);
    assert_eq!(
        report(&a.path, &fewer.path, 3)["doubts"][0],
        "only A has 1 case; select the same cases for both runs"
    );
    let other =
        run(&scratch, "d", &[("one", MAKES), ("two", &MAKES.replace("rmdir(&AUTO='d", "rmdir(&AUTO='e"))]);
    assert!(
        diff(&fewer.path, &other.path, &[])
            .assert_code(3)
            .stdout
            .contains("the programs of 1 case differ, first two")
    );
}

#[test]
fn what_proves_nothing_is_inconclusive() {
    let scratch = Scratch::new();
    let a = record(&scratch, "mkdir d; rmdir d");
    let doubts = |b: &Path| report(&a.path, b, 3)["doubts"].to_string();
    assert!(doubts(&a.edited(|lines| drop(lines.pop()))).contains("in B, the trace is cut short"));
    let lose = |lines: &mut Vec<Value>| lines.insert(lines.len() - 1, json!({"lost": {"count": 1}}));
    assert!(doubts(&a.edited(lose)).contains("in B, events were lost"));
    assert!(doubts(&scratch.command("true").record().path).contains("aligned"));
    assert!(doubts(&record(&scratch, "mkdir -m 700 d; rmdir d").path).contains("the commands differ"));
    let failed = scratch.shell("exit 3").record_exiting(3);
    diff(&failed.path, &failed.path, &[]).assert_code(4);
    let succeeded = scratch.shell("exit 0").record();
    assert_eq!(
        differences(&succeeded.path, &failed.path),
        ["result command: exited with 0 -> exited with 3 x1"]
    );
}

#[test]
fn only_a_waiver_that_names_the_guard_covers_a_broken_rule() {
    let scratch = Scratch::new();
    scratch.prepare("mkdir d");
    let a = scratch.shell("! mkdir d").record();
    let b = a.with_result("mkdir", 0);
    let with = |text: &str, more: &[&str]| {
        fs::write(scratch.aside("waivers"), text).unwrap();
        diff(&a.path, &b, &[&["--waivers", scratch.aside("waivers").to_str().unwrap()], more].concat())
    };
    let broad = "[[waiver]]\nop = 'mkdir'\nreason = 'broad'\n";
    assert!(with(broad, &[]).assert_code(1).stdout.contains("unused waiver: op mkdir (broad)"));
    let exact = "\u{feff}[[waiver]]\r\nguard = 'name_is_free'\r\nreason = 'known'";
    assert!(
        with(exact, &[]).assert_code(0).stdout.contains("waived: 1 difference of guard name_is_free (known)")
    );
    with(&format!("{exact}\n{broad}"), &["--fail-on-unused-waivers"]).assert_code(3);
    assert!(with("[[waiver]]\nreason = 'all'", &[]).assert_code(2).stderr.contains("every difference"));
    assert!(
        with("\n[[waiver]]\nclass = 'none'\nreason = 'x'", &[])
            .assert_code(2)
            .stderr
            .contains("waivers:3:9: ")
    );
}

#[test]
fn every_format_has_the_difference_and_keeps_names_as_text() {
    let scratch = Scratch::new();
    let a = scratch.command("mkdir").arg("<script>&\n\x1b").record();
    let b = a.with_result("mkdir", -13);
    let form = |format| diff(&a.path, &b, &["--format", format]).assert_code(1).stdout.clone();
    assert!(form("text").contains(r#"mkdir("<script>&\n\33", 0777) = -1 EACCES"#), "{}", form("text"));

    let junit = form("junit");
    let document = roxmltree::Document::parse(&junit).unwrap();
    let failures: Vec<_> = document.descendants().filter(|node| node.has_tag_name("failure")).collect();
    assert!(failures.len() == 1 && failures[0].text().unwrap().contains("<script>&"), "{junit}");

    let ktap = form("ktap");
    let results: Vec<_> = ktap.lines().skip(2).filter(|line| !line.starts_with('#')).collect();
    assert!(ktap.starts_with(&format!("KTAP version 1\n1..{}\n", results.len())), "{ktap}");
    assert_eq!(
        results.iter().filter(|line| line.starts_with("not ok") && line.contains(" mkdir # ")).count(),
        1
    );

    let html = form("html");
    assert!(html.contains("EACCES") && html.contains("script") && !html.contains("<script"), "{html}");
}

#[test]
fn a_file_that_ends_otherwise_is_a_difference_even_if_other_calls_led_there() {
    let scratches = [Scratch::new(), Scratch::new()];
    let [a, b] = [0, 1].map(|side| {
        let target = scratches[side].shell("mkfifo p; chmod $MODE p").env("MODE", ["600", "666"][side]);
        target.scope(scratches[side].path()).record()
    });
    assert_eq!(differences(&a.path, &b.path), ["state fchmodat: mode prw------- -> mode prw-rw-rw- x1"]);
}

#[test]
fn a_file_that_only_one_run_leaves_is_a_difference() {
    for maker in ["mkfifo extra", "mkfifo $(mktemp -up .)"] {
        let scratches = [Scratch::new(), Scratch::new()];
        let [a, b] = [0, 1].map(|side| {
            let target = scratches[side].shell(&format!("mkdir d; [ $SIDE = 1 ] || {maker}"));
            target.env("SIDE", side.to_string()).scope(scratches[side].path()).record()
        });
        assert_eq!(differences(&a.path, &b.path), ["state mknodat: a file -> no such file x1"]);
    }
}

#[test]
fn link_counts_that_btrfs_does_not_keep_and_inherited_files_make_no_difference() {
    let scratches = [Scratch::new(), Scratch::on(Filesystem::Btrfs)];
    let (log, script) = (scratches[0].aside("log"), "mkdir -p d/e; stat d; cat </dev/null");
    let traces = [("600", &scratches[0]), ("644", &scratches[1])].map(|(mode, scratch)| {
        scratch.prepare(&format!("touch {0}; chmod {mode} {0}", log.display()));
        let mut command = scratch.shell(script).scope(scratch.path()).kverdict([
            "record".as_ref(),
            "-o".as_ref(),
            scratch.aside("trace").as_os_str(),
        ]);
        assert!(command.stdout(fs::File::create(&log).unwrap()).status().unwrap().success());
        scratch.aside("trace")
    });
    assert_eq!(report(&traces[0], &traces[1], 0)["settings"]["filesystem"]["b"], "btrfs");
}
