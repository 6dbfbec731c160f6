//! What a filesystem's developer gates on: features, profiles, findings, baselines and known faults.

use std::fs;
use std::process::Command;

use kverdict_tests::{Filesystem, Report, Run, Scratch, Value, Verdict};

/// Runs the suite on a scratch filesystem. Relative paths in `options` start beside it.
pub fn suite(scratch: &Scratch, options: &str) -> Report {
    let mut command = scratch.kverdict();
    command.current_dir(scratch.aside("")).args([
        "suite",
        "--allow-known",
        "--json",
        "-o",
        "report",
        "--dir",
    ]);
    Report::read(
        &scratch.aside("report"),
        command.arg(scratch.path()).args(options.split_whitespace()).outcome(),
    )
}

fn support<'a>(report: &'a Report, feature: &str) -> &'a Value {
    let features = report.json["filesystem"]["features"].as_array().unwrap();
    features.iter().find(|one| one["name"] == feature).unwrap_or_else(|| panic!("no {feature} in {report}"))
}

const MAKING: &str = "--filter create/mkdir/plain/0644/* --filter kind/symlink/*";

#[test]
fn tmpfs_offers_every_feature() {
    let report = suite(&Scratch::new(), MAKING);
    let features = report.assert_conforms().json["filesystem"]["features"].as_array().unwrap();
    assert!(features.len() == 13 && features.iter().all(|one| one["support"] == "offered"), "{report}");
}

#[test]
fn a_feature_that_is_refused_has_its_cases_skipped_unless_the_profile_asks_for_it() {
    let scratch = Scratch::fuse("no-symlinks");
    let report = suite(&scratch, MAKING);
    let symlinks = support(report.assert_conforms(), "symlinks");
    assert!(symlinks["support"] == "absent" && symlinks["skipped_cases"].as_u64() > Some(0), "{report}");
    assert_eq!(symlinks["skipped_cases"], report.json["cases"]["skipped"]);

    fs::write(scratch.aside("profile"), "symlinks = 'offered'").unwrap();
    suite(&scratch, &format!("{MAKING} --profile profile"))
        .assert_findings(&["feature `symlinks` should be offered, and is absent"]);
}

#[test]
fn a_feature_that_is_ignored_is_one_finding_until_a_profile_says_that_it_is_meant() {
    for (behaviour, cases, finding) in [
        (
            "no-owners",
            "--filter permission/parent/*/0700/* --filter chown/file/0644/*",
            "a new owner is accepted, and then ignored",
        ),
        ("ignore-case", MAKING, "names that differ only in case are one name"),
        (
            "daemon-checks",
            "--filter permission/parent/*/0700/* --filter sticky/unlink/*",
            "permissions are not checked",
        ),
    ] {
        let scratch = Scratch::fuse(behaviour);
        let report = suite(&scratch, &format!("{cases} --write-profile profile --save trace"));
        report.assert_findings(&[finding]);
        let hint = report.json["hint"].as_str().unwrap_or_default();
        assert_eq!(hint.contains("default_permissions"), behaviour == "daemon-checks", "{report}");
        Report::of_trace(&scratch.aside("trace")).assert_findings(&[finding]);
        suite(&scratch, &format!("{cases} --profile profile")).assert_conforms().assert_judged(99.0);
    }
}

#[test]
fn a_profile_lets_a_command_be_checked_and_hides_no_other_fault() {
    let check = |behaviour: &str| {
        let scratch = Scratch::fuse(behaviour);
        fs::write(scratch.aside("profile"), "owners = 'ignored'\ncase = 'ignored'").unwrap();
        let work = scratch.shell("mkdir d; touch d/a; chown 7:8 d/A; stat d/a");
        work.scope(scratch.path())
            .options(["--profile".as_ref(), scratch.aside("profile").as_os_str()])
            .check()
    };
    check("no-owners,ignore-case").assert_conforms();
    check("no-owners,ignore-case,open-directories").assert_findings(&["making a file leaves the wrong mode"]);
}

#[test]
fn acls_that_are_stored_and_not_enforced_are_one_finding() {
    let scratch = Scratch::fuse("stores-acls");
    suite(&scratch, "--quick").assert_findings(&["an ACL is accepted, and then not enforced"]);
}

#[test]
fn a_mount_without_allow_other_is_named_in_one_line() {
    let outcome = Scratch::fuse("only-mounter").kverdict().args(["suite", "--quick", "--dir", "."]).outcome();
    let said = &outcome.assert_code(2).stderr;
    assert!(
        said.lines().count() == 1 && said.contains("-o allow_other") && outcome.stdout.is_empty(),
        "{outcome}"
    );
}

#[test]
fn the_sandbox_s_own_directory_keeps_no_case_out() {
    suite(&Scratch::fuse("walks-paths"), MAKING).assert_conforms();
}

#[test]
fn a_finding_has_a_minimal_program_whose_c_version_shows_the_fault() {
    let scratch = Scratch::fuse("rename-fails");
    let report =
        suite(&scratch, "--filter kind/rename*/file/* --filter kind/rename*/directory/* --reproducers found");
    let finding = &report.assert_findings(&["rename fails with EIO where it should not"]).json["findings"][0];
    assert!(
        finding["causes"].as_array().unwrap().len() > 1 && finding["reproducer"]["status"] == "minimal",
        "{report}"
    );
    let program = fs::read_to_string(scratch.aside("found/1-filesystem_is_sound.syz")).unwrap();
    assert!(
        program.lines().filter(|line| !line.starts_with('#') && !line.is_empty()).count() <= 3,
        "{program}"
    );

    let built = scratch.aside("built");
    Command::new("cc").arg(scratch.aside("found/1-filesystem_is_sound.c")).arg("-o").arg(&built).succeeds();
    let checked = scratch.command(&built).scope(scratch.path()).check();
    checked.assert_findings(&["rename fails with EIO where it should not"]);
}

#[test]
fn check_makes_a_program_for_a_finding_from_its_trace() {
    let scratch = Scratch::fuse("chmod-after-rename");
    let [trace, directory] = [scratch.aside("trace"), scratch.path().into()];
    let options = ["--save".as_ref(), trace.as_os_str(), "--reproduce-in".as_ref(), directory.as_os_str()];
    let report = scratch.shell("touch a; mv a b; chmod 600 b").scope(scratch.path()).options(options).check();
    let reproducer =
        &report.assert_findings(&["chmod leaves the wrong mode"]).json["findings"][0]["reproducer"];
    assert!(
        reproducer["status"] == "minimal" && reproducer["c"].as_str().unwrap().contains("rename"),
        "{report}"
    );
}

#[test]
fn a_baseline_accepts_only_what_it_lists() {
    let first = Scratch::fuse("narrow-directories");
    suite(&first, &format!("{MAKING} --write-baseline baseline")).assert_conforms();
    let text = fs::read_to_string(first.aside("baseline")).unwrap();
    assert!(
        text.contains("\ncreate/mkdir/plain/0644/umask-000/other  7:mkdir  file_mode  mode 0604\n"),
        "{text}"
    );
    let against = |behaviour| {
        suite(
            &Scratch::fuse(behaviour),
            &format!("{MAKING} --baseline {}", first.aside("baseline").display()),
        )
    };
    let same = against("narrow-directories");
    assert_eq!(same.assert_conforms().json["baseline"]["fixed"], Value::Array(Vec::new()));
    against("open-directories").assert_findings(&["making a file leaves the wrong mode"]);
    against("narrow-directories,no-symlinks")
        .assert_findings(&["feature `symlinks` should be offered, and is absent"]);
    let mended = against("none");
    let fixed = mended.assert_conforms().json["baseline"]["fixed"].as_array().unwrap();
    let listed: Vec<_> = text.lines().filter(|line| line.contains("file_mode")).collect();
    assert_eq!(*fixed, listed);
}

#[test]
fn renewing_a_baseline_keeps_the_lines_of_cases_that_did_not_run() {
    let scratch = Scratch::fuse("none");
    let lines = "kind/symlink/absent/root  3:symlink  name_is_free  EEXIST\nother/case  1:mkdir  file_mode  mode 0777\n- rmdir may_search succeeds\n";
    fs::write(scratch.aside("baseline"), lines).unwrap();
    suite(&scratch, &format!("{MAKING} --baseline ./baseline --write-baseline baseline")).assert_conforms();
    let text = fs::read_to_string(scratch.aside("baseline")).unwrap();
    assert!(
        text.contains("other/case") && text.contains("rmdir") && !text.contains("name_is_free"),
        "{text}"
    );
}

#[test]
fn a_waiver_can_be_limited_to_cases_and_to_an_errno() {
    let scratch = Scratch::fuse("rename-fails");
    let standing = |keys: &str| {
        let waiver = format!("[[waiver]]\nguard = 'filesystem_is_sound'\nreason = 'known'\n{keys}");
        fs::write(scratch.aside("waivers"), waiver).unwrap();
        let report = suite(&scratch, "--filter kind/rename-from/file/* --waivers waivers --minimise-for 0");
        report.json["violations"]
            .as_array()
            .unwrap()
            .iter()
            .map(|one| one["case"].to_string())
            .collect::<Vec<_>>()
    };
    let all = standing("errno = 'EUCLEAN'");
    assert!(all.len() > 1 && standing("errno = 'EIO'").is_empty(), "{all:?}");
    assert_eq!(
        standing("case = '*/root'"),
        Vec::from_iter(all.into_iter().filter(|case| !case.contains("/root")))
    );
}

#[test]
fn a_known_fault_fails_a_run_unless_it_is_allowed() {
    let scratch = Scratch::on(Filesystem::Xfs);
    let case = ["suite", "--dir", ".", "--filter", "set-id/truncate-empty/4666/other"];
    let outcome = scratch.kverdict().args(case).outcome();
    let page = "docs/reference/deviations.md#xfs-keeps-set-id-bits-when-an-empty-file-is-truncated";
    assert!(
        outcome.assert_code(1).stdout.starts_with("fails: 1 finding") && outcome.stdout.contains(page),
        "{outcome}"
    );
    let outcome = scratch.kverdict().args(case).arg("--allow-known").succeeds();
    assert!(outcome.stdout.starts_with("conforms: ") && outcome.stdout.contains(page), "{outcome}");
}

#[test]
fn the_symptom_of_a_known_fault_is_not_allowed_without_its_cause() {
    let scratch = Scratch::on(Filesystem::Xfs);
    let work = "echo >f; chmod 4666 f; setpriv --reuid 1000 /usr/bin/python3 -c 'import os; os.truncate(\"f\", 0)'; stat f";
    let specimen = kverdict_tests::Specimen::read(&scratch.shell(work).scope(scratch.path()).record().path);
    let violations = specimen.rewrite(|record| {
        if let trace::Record::Operation(trace::Operation { output: trace::Output::Stat(stat), .. }) = record
            && stat.attributes.mode == 0o100666
            && stat.size == 0
        {
            stat.attributes.mode |= 0o4000;
        }
    });
    let found: Vec<_> =
        violations.iter().filter(|one| one.event == "truncate").map(|one| (one.guard, one.known)).collect();
    assert_eq!(found, [("file_mode", None)]);
}

#[test]
fn flags_that_overlayfs_refuses_and_sets_are_a_known_fault() {
    let scratch = Scratch::on(Filesystem::Ext4);
    // ext4 refuses to journal a file's data for a caller without CAP_SYS_RESOURCE, and overlayfs acts as its mounter.
    scratch.prepare("mkdir l u w m; setpriv --bounding-set -sys_resource mount -t overlay -o lowerdir=l,upperdir=u,workdir=w o m");
    let work =
        scratch.shell("mkdir m/d; ! chattr +ij m/d; ! mkdir m/d/x; chattr -i m/d").scope(scratch.join("m"));
    let report = work.check();
    report.assert_findings(&["overlayfs sets flags that it refuses"]);
    assert_eq!(report.json["findings"][0]["known"]["name"], "refused-flags");
}

#[test]
fn each_known_fault_has_its_heading_in_the_manual() {
    let page = include_str!("../../../../docs/reference/deviations.md");
    for fault in mediator::KNOWN_FAULTS {
        assert!(page.contains(&format!("\n## {}\n", fault.title)), "{}", fault.title);
    }
}

#[test]
fn the_quick_suite_s_report_leads_with_its_verdict_and_is_short() {
    let outcome = Scratch::new().kverdict().args(["suite", "--quick", "--allow-known"]).succeeds();
    assert!(outcome.stdout.starts_with("conforms: ") && outcome.stdout.lines().count() <= 40, "{outcome}");
}

#[test]
fn the_page_has_the_features_and_the_findings_and_loads_nothing() {
    let scratch = Scratch::fuse("rename-fails,no-symlinks");
    let program = scratch.aside("<b>.syz");
    fs::write(&program, "mkdir(&AUTO='<i>\\x00', 0)\nrename(&AUTO='<i>\\x00', &AUTO='b\\x00')").unwrap();
    let page = |words: &[&str]| {
        let outcome = scratch.kverdict().args(words).args(["--dir", ".", "--format", "html"]).outcome();
        outcome.assert_code(1).stdout.clone()
    };
    let (of_suite, of_run) =
        (page(&["suite", "--filter", "kind/rename-from/file/*"]), page(&["run", program.to_str().unwrap()]));
    for part in [
        "rename fails with EIO",
        "<code>symlinks</code></td><td><strong>absent",
        "confirmed and minimised",
        "int main(",
    ] {
        assert!(of_suite.contains(part), "no {part} in {of_suite}");
    }
    for part in ["<b>", "<i>", "src=", "<link", "<script", "http"] {
        assert!(!of_run.contains(part) && of_run.contains("rename fails"), "{part} in {of_run}");
    }
}

#[test]
fn an_excluded_case_does_not_run() {
    let report = suite(
        &Scratch::fuse("rename-fails"),
        "--filter kind/*/file/root --exclude */rename* --exclude */exchange/*",
    );
    assert!(
        report.verdict == Verdict::Conforms && report.json["cases"]["count"].as_u64() > Some(50),
        "{report}"
    );
}

#[test]
fn a_filesystem_that_only_refuses_chown_still_has_owners() {
    let scratch = Scratch::new();
    scratch.prepare(&format!("bindfs --chown-deny --xattr-none {0} {0}", scratch.path().display()));
    let report = suite(&scratch, "--filter create/mkdir/plain/0644/umask-000/*");
    assert_eq!(
        support(report.assert_findings(&["chown fails with EPERM where it should not"]), "owners")["support"],
        "offered"
    );
}

#[test]
fn a_run_whose_cases_are_all_skipped_is_inconclusive() {
    suite(&Scratch::fuse("no-symlinks"), "--filter kind/symlink/absent/root")
        .assert_inconclusive(&["every case needs a feature"]);
}

#[test]
fn a_line_whose_violation_is_waived_is_not_fixed() {
    let (scratch, case) =
        (Scratch::fuse("rename-fails"), "--filter kind/rename-from/file/root --min-judged 0");
    suite(&scratch, &format!("{case} --write-baseline baseline")).assert_conforms();
    fs::write(scratch.aside("waivers"), "[[waiver]]\nguard = 'filesystem_is_sound'\nreason = 'known'")
        .unwrap();
    let report = suite(&scratch, &format!("{case} --baseline baseline --waivers waivers"));
    assert!(
        report.json["waived"] == 1 && report.json["baseline"]["fixed"] == Value::Array(Vec::new()),
        "{report}"
    );
}

#[test]
fn a_reproducer_is_not_written_over_the_program_that_runs() {
    let scratch = Scratch::new();
    fs::write(scratch.join("1-mine.syz"), "umask(0)").unwrap();
    let outcome = scratch.kverdict().args(["run", "1-mine.syz", "--reproducers", "."]).outcome();
    assert!(outcome.assert_code(2).stderr.contains("would destroy the input"), "{outcome}");
}

#[test]
fn a_rename_may_change_only_the_case_of_a_name() {
    let scratch = Scratch::fuse("ignore-case");
    let work = scratch
        .shell(": >f; /usr/bin/python3 -c 'import os; os.rename(\"f\", \"F\")'; ls")
        .scope(scratch.path());
    let trace = work.record();
    // The kernel has found both names to be one file here. exfat-fuse is asked, and lists the new one.
    let respelt = trace.edited(|lines| {
        lines[0]["initial"]["features"] =
            serde_json::json!([{"feature": "case", "support": "ignored", "was_tried": false}]);
        for line in lines {
            *line =
                serde_json::from_str(&line.to_string().replace(r#""name":"f""#, r#""name":"F""#)).unwrap();
        }
    });
    Report::of_trace(&respelt).assert_conforms();
}
