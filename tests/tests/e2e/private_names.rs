//! Outside the scopes, a trace of a user's command holds nothing that the user could not have found out.

use std::process::Command;

use kverdict_tests::{Filesystem, Recording, Run, Scratch, USER};

/// Every name that the user cannot find out has `secret` in it, and every other `public`.
const TREE: &str = "
    mkdir -p open closed/below passable listable/below denied granted unnamed
    touch open/public-1 closed/secret closed/below/secret passable/secret passable/known denied/secret
    touch listable/public-2 listable/below/secret granted/public-3
    ln -s secret-target listable/link; ln -s secret-target closed/link
    chmod 700 closed granted; chmod 711 passable; chmod 744 listable
    setfacl -m u:65534:--- denied; setfacl -m u:65534:r-x granted
    setfattr -n trusted.secret -v 1 open; setfattr -n user.public-4 -v 1 open
    printf '#!/secret-interpreter\n' >script; chmod 711 script";

fn tree() -> Scratch {
    let scratch = Scratch::on(Filesystem::Ext4);
    // Files must be older than the run for a look at them to count.
    scratch.prepare(&format!("{TREE}; sleep 0.1"));
    scratch
}

/// The records that come from scans and looks.
fn facts(recording: &Recording) -> String {
    let learnt = recording.lines.iter().filter(|line| line.get("scanned").or(line.get("fact")).is_some());
    learnt.map(|line| format!("{line}\n")).collect()
}

#[track_caller]
fn assert_no_secret(recording: &Recording) {
    let facts = facts(recording);
    assert_eq!(facts.lines().filter(|line| line.contains("secret")).collect::<Vec<_>>(), [""; 0]);
}

#[test]
fn the_scans_take_in_what_the_user_can_see_and_no_more() {
    let scratch = tree();
    let named = ["closed", "closed/below", "closed/x", "passable/known", "listable/below", "denied/x"];

    let recording =
        scratch.command("true").args(named).env("TMPDIR", scratch.join("closed")).user(USER).record();

    assert_no_secret(&recording);
    let facts = facts(&recording);
    for name in ["public-1", "public-2", "public-3", "public-4", "known"] {
        assert!(facts.contains(name), "{name} is missing from {facts}");
    }
}

#[test]
fn a_link_that_the_user_cannot_read_leads_no_scan() {
    let scratch = tree();
    scratch.prepare("mkdir passable/secret-place; touch passable/secret-place/x; ln -s ../passable/secret-place closed/way");

    assert_no_secret(&scratch.command("true").arg("closed/way/x").user(USER).record());
}

#[test]
fn the_root_of_a_private_mount_is_not_listed() {
    let scratch = tree();
    scratch.prepare("mount --no-mtab -t tmpfs -o mode=700 none unnamed; touch unnamed/secret");
    scratch.prepare("mount --no-mtab -t tmpfs none closed/below; touch closed/below/secret");

    assert_no_secret(&scratch.command("true").user(USER).record());
}

#[test]
fn looks_take_in_no_more_than_the_scans() {
    let scratch = tree();
    let work = "! rmdir closed passable listable listable/below denied; ! stat listable/link closed/link; ! ./script; ls open";
    let mut kverdict = scratch.shell(&format!("cd \"$TREE\"; {work}")).env("TREE", scratch.path()).user(USER);
    let trace = scratch.aside("trace");
    kverdict = kverdict.options(["-o".as_ref(), trace.as_os_str()]);

    let outcome = kverdict.kverdict(["record"]).current_dir("/proc").succeeds();

    let recording = Recording::read(trace, outcome);
    assert_no_secret(&recording);
    let report = recording.check();
    assert!(report.violations.is_empty() && facts(&recording).contains("public-4"), "{report}");
}

#[test]
fn a_working_directory_below_a_closed_one_is_scanned_and_judged() {
    let scratch = tree();
    scratch.prepare("mkdir -m 777 closed/mine; touch closed/mine/old");
    let trace = scratch.aside("trace");
    let target = scratch.shell("rm o*; mkdir new").user(USER).options(["-o".as_ref(), trace.as_os_str()]);

    let outcome = target.kverdict(["record"]).current_dir(scratch.join("closed/mine")).succeeds();

    let recording = Recording::read(trace, outcome);
    assert_no_secret(&recording);
    let report = recording.check();
    let judged = ["unlinkat", "mkdir"].map(|op| report.json["by_op"][op]["judged"].as_u64());
    assert_eq!(judged, [Some(1); 2], "{report}");
}

#[test]
fn a_running_process_counts_as_its_user() {
    use std::os::unix::process::CommandExt;
    let scratch = Scratch::new();
    scratch.prepare("touch secret; chmod 711 .");
    let mut process = Command::new("sleep").arg("600").uid(USER).gid(USER).spawn().unwrap();
    let trace = scratch.aside("trace");
    let mut record = scratch.kverdict();
    record.args(["record", "--duration", "0.1", "-p", &process.id().to_string(), "-o"]).arg(&trace);

    let outcome = record.outcome();

    process.kill().and_then(|()| process.wait()).unwrap();
    assert_no_secret(&Recording::read(trace, outcome));
}

#[test]
fn a_scope_and_what_root_runs_are_read_whole() {
    let scratch = tree();
    let in_scope = scratch.command("true").user(USER).scope("closed").record();
    assert!(facts(&in_scope).contains("secret-target"));
    assert!(facts(&scratch.command("true").record()).contains("trusted.secret"));
}

#[test]
fn a_set_id_program_is_judged_by_what_it_may_see() {
    let scratch = tree();
    scratch.prepare("cp $(command -v rmdir) rmdir; chmod 4755 rmdir; sleep 0.1");

    let report = scratch.shell("! ./rmdir closed").user(USER).check();

    assert_eq!(report.json["by_op"]["rmdir"]["judged"], 1, "{report}");
}
