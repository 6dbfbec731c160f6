//! One fault in a scope is never lost among activity that has nothing to do with it, and that activity alone raises no
//! alarm. No judged share is asked for, so the share is not what keeps a run from passing.
//!
//! A seed picks the steps of tests/programs/noisy_work.c. `KVERDICT_SEEDS=N` tries N times as many seeds.

use std::collections::BTreeSet;
use std::env;
use std::ops::Range;
use std::path::Path;

use fastrand::Rng;
use kverdict_tests::{Recording, Report, Run, Scratch, Specimen, Value, Verdict, flip, json, program};

/// The calls in the scope, in their order.
const WORK: [&str; 9] =
    ["mkdir", "create", "chmod", "chown", "stat", "mkdir_again", "rename", "access", "unlink"];

/// Noise of which the trace shows that it stays out of the scope.
const BOUNDED_NOISE: &[&str] = &[
    "idle_ring",
    "core_dump",
    "proc_cwd",
    "proc_root",
    "proc_fd",
    "proc_of_traced_parent",
    "other_mount",
    "bind_mount",
    "other_root",
    "symbolic_link",
    "passed_descriptor",
    "mount_namespace",
];

/// Noise that might have gone anywhere, for all that the trace shows, and the excuse that it gives.
const UNBOUNDED_NOISE: &[(&str, &str)] = &[
    ("busy_ring", RING),
    ("proc_of_untraced_parent", "unlocated change"),
    // A symbolic link there, which kverdict does not read, may lead into the scope.
    ("foreign_filesystem", "unlocated change"),
    // A contested name may have been that of a directory from which a link or a mount leads on.
    ("race", "unlocated change"),
];

const RING: &str = "io_uring";
const UNSEEN_WORK: &str = "work went on that the probes cannot see (io_uring)";

fn seeds(count: u64) -> Range<u64> {
    0..count
        * env::var("KVERDICT_SEEDS").map_or(1, |factor| factor.parse().expect("KVERDICT_SEEDS is a number"))
}

/// The steps of one run.
#[derive(Debug)]
struct Plan {
    seed: u64,
    steps: Vec<String>,
    /// The excuse that the noise may give to a fault in the scope.
    excuse: Option<&'static str>,
}

impl Plan {
    /// Every third seed has one step of unbounded noise.
    fn new(seed: u64) -> Self {
        let mut random = Rng::with_seed(seed);
        let mut steps: Vec<_> = WORK.map(String::from).into();
        let unbounded = (seed % 3 == 2).then(|| UNBOUNDED_NOISE[seed as usize / 3 % UNBOUNDED_NOISE.len()]);
        let mut noise: Vec<_> =
            (0..random.usize(6..16)).filter_map(|_| random.choice(BOUNDED_NOISE).copied()).collect();
        noise.extend(unbounded.map(|(name, _)| name));
        for name in noise {
            steps.insert(random.usize(..=steps.len()), format!("{name}:{}", random.u8(..)));
        }
        Self { seed, steps, excuse: unbounded.map(|(_, excuse)| excuse) }
    }

    /// Leaves it to the closing scan to see what became of the file's mode and owner.
    fn without_stat(mut self) -> Self {
        self.steps.retain(|step| step != "stat");
        self
    }

    fn record(&self, scratch: &Scratch) -> Recording {
        println!("seed {}: {}", self.seed, self.steps.join(" "));
        scratch.command(program("noisy_work")).args(&self.steps).scope("scope").record()
    }

    #[track_caller]
    fn assert_no_alarm(&self, report: &Report) {
        match self.excuse {
            Some(RING) => report.assert_inconclusive(&[UNSEEN_WORK]),
            _ => report.assert_conforms(),
        };
    }

    /// Fails unless the fault is the only violation, or else a suspect with the excuse of the noise.
    #[track_caller]
    fn assert_found(&self, report: &Report, call: &Value, guard: &str) {
        match self.excuse {
            Some(excuse) if report.verdict != Verdict::Violation => {
                let suspects = report.json["suspects"].as_array().expect("a list of suspects");
                let weighing = suspects.iter().filter(|group| group["weighing"] != 0);
                let excuses: BTreeSet<_> = weighing.map(|group| group["reason"].as_str()).collect();
                assert!(excuses == [Some(excuse)].into(), "expected the excuse {excuse} in {report}");
                report.outcome.assert_code(3);
            }
            _ => {
                let found: Vec<_> =
                    report.violations.iter().map(|found| (json!(found.seq), &*found.guard)).collect();
                assert!(found == [(call["seq"].clone(), guard)], "expected {guard} at {call} in {report}");
                report.outcome.assert_code(1);
            }
        }
    }
}

/// The directories that the program expects. The daemon of a bindfs ends when the scratch is unmounted.
fn stage() -> Scratch {
    let scratch = Scratch::new();
    scratch.prepare("mkdir scope elsewhere foreign; touch scope/old scope/doomed; bindfs foreign foreign");
    scratch
}

fn stage_with_bindfs(option: &str) -> Scratch {
    let scratch = stage();
    scratch.prepare(&format!("bindfs {option} scope scope"));
    scratch
}

fn check(scratch: &Scratch, trace: &Path) -> Report {
    let report = scratch.aside("report");
    let mut command = scratch.kverdict();
    command.args(["check", "--min-judged", "0", "--json", "-o"]).arg(&report).arg(trace);
    Report::read(&report, command.outcome())
}

/// A call of the work: what the name of its syscall holds, and its first path.
type Work = (&'static str, &'static str);

const MKDIR: Work = ("mkdir", "scope/dir");
const CREATE: Work = ("open", "scope/dir/file");
const CHMOD: Work = ("chmod", "scope/dir/file");
const CHOWN: Work = ("chown", "scope/dir/file");
const STAT: Work = ("stat", "scope/dir/file");
const MKDIR_AGAIN: Work = ("mkdir", "scope/dir/file");
const RENAME: Work = ("rename", "scope/old");
const ACCESS: Work = ("access", "scope/old");
const UNLINK: Work = ("unlink", "scope/doomed");

fn position(lines: &[Value], (syscall, path): Work) -> usize {
    let is_it = |line: &Value| {
        line["op"].as_str().is_some_and(|op| op.contains(syscall))
            && line["args"].as_object().is_some_and(|args| args.values().any(|value| value == path))
    };
    lines.iter().position(is_it).expect("the call is in the trace")
}

fn call(trace: &Recording, work: Work) -> &Value {
    &trace.lines[position(&trace.lines, work)]
}

fn call_mut(lines: &mut [Value], work: Work) -> &mut Value {
    &mut lines[position(lines, work)]
}

/// The entries that the closing scan found at the top of the scope.
fn closing_entries(lines: &mut [Value]) -> &mut Vec<Value> {
    let is_top =
        |line: &&mut Value| line["closing"]["path"].as_str().is_some_and(|path| path.ends_with("/scope"));
    lines
        .iter_mut()
        .find(is_top)
        .and_then(|line| line["closing"]["entries"].as_array_mut())
        .expect("a closing scan")
}

/// An edit of a trace, the call that is to blame for it, and the guard that it breaks.
type Edit = (fn(&mut Vec<Value>), Work, &'static str);

const EDITS: [Edit; 7] = [
    (|lines| call_mut(lines, MKDIR_AGAIN)["ret"] = json!(-2), MKDIR_AGAIN, "name_is_free"),
    (|lines| call_mut(lines, ACCESS)["ret"] = json!(0), ACCESS, "entry_exists"),
    (|lines| call_mut(lines, UNLINK)["ret"] = json!(-5), UNLINK, "filesystem_is_sound"),
    (|lines| call_mut(lines, CREATE)["witness"]["gid"] = json!(9), CREATE, "created_group"),
    (|lines| call_mut(lines, STAT)["output"]["stat"]["mode"] = json!(0o100_644), CHMOD, "file_mode"),
    (
        |lines| {
            let file = json!({"dev": 1, "ino": 1, "mode": 0o100_644, "uid": 0, "gid": 0, "nlink": 1});
            closing_entries(lines).push(json!({"name": "doomed", "file": file}));
        },
        UNLINK,
        "final_entries",
    ),
    (
        |lines| {
            let directory = closing_entries(lines).iter_mut().find(|entry| entry["name"] == "dir");
            directory.expect("the directory")["file"]["mode"] = json!(0o040_777);
        },
        MKDIR,
        "file_mode",
    ),
];

/// An option with which bindfs breaks a rule, the call that is to blame, and the guard.
const FAULTY_MOUNTS: [(&str, Work, &str); 5] = [
    ("--chmod-ignore", CHMOD, "file_mode"),
    ("--chown-ignore", CHOWN, "file_owner"),
    ("--delete-deny", UNLINK, "unexpected_errno"),
    ("--rename-deny", RENAME, "unexpected_errno"),
    ("--chmod-deny", CHMOD, "unexpected_errno"),
];

#[test]
fn a_fault_that_is_edited_into_a_noisy_trace_never_conforms_on_host() {
    for plan in seeds(12).map(Plan::new) {
        let scratch = stage();
        let trace = plan.record(&scratch);

        plan.assert_no_alarm(&check(&scratch, &trace.path));
        for (edit, work, guard) in EDITS {
            plan.assert_found(&check(&scratch, &trace.edited(edit)), call(&trace, work), guard);
        }
    }
}

/// A live run takes a second look at a contradiction, and the check of a saved trace cannot. A specimen does.
#[test]
fn a_second_look_excuses_no_flipped_result_among_noise_on_host() {
    for plan in seeds(6).map(Plan::new) {
        let scratch = stage();
        let trace = plan.record(&scratch);
        let specimen = Specimen::read(&trace.path);
        let sites = specimen.sites();

        for work in [MKDIR, CREATE, CHMOD, CHOWN, STAT, MKDIR_AGAIN, RENAME, ACCESS, UNLINK] {
            let site =
                sites.iter().find(|site| call(&trace, work)["seq"] == site.operation.seq.0).expect("a site");
            let aftermath = specimen.aftermath(site, flip);
            let blamed: Vec<_> = aftermath.violations.iter().map(|violation| violation.seq).collect();
            let excuse =
                aftermath.suspect.filter(|suspect| suspect.weighs).map(|suspect| suspect.reason.name());
            // After an excused flip, later calls show what really happened, and may be blamed for it.
            assert!(
                blamed == [site.operation.seq] || (excuse.is_some() && excuse == plan.excuse),
                "{work:?} in {plan:?}: {aftermath:#?}"
            );
        }
    }
}

#[test]
fn a_faulty_mount_among_noise_never_conforms_on_host() {
    for (seed, (option, work, guard)) in seeds(15).zip(FAULTY_MOUNTS.into_iter().cycle()) {
        let plan = if seed % 2 == 0 { Plan::new(seed) } else { Plan::new(seed).without_stat() };
        let (sound, faulty) = (stage_with_bindfs(""), stage_with_bindfs(option));

        plan.assert_no_alarm(&check(&sound, &plan.record(&sound).path));
        let trace = plan.record(&faulty);
        plan.assert_found(&check(&faulty, &trace.path), call(&trace, work), guard);
    }
}
