//! Flips results in traces of real programs, one at a time, and counts the flips that are blamed on their own call:
//! `cargo xtask mutants`.

use std::collections::BTreeMap;
use std::thread;
use std::time::Duration;

use kverdict_tests::{Aftermath, Filesystem, Scratch, Specimen, Target, USER, flip, program, spread};
use monitor_user::environment::sample_file_clock;

/// The most flips in one trace. Each takes a check of the trace up to it.
const FLIPS: usize = 500;

const SCRIPTS: &[(&str, &str)] = &[
    (
        "tar",
        "tar -C /usr/include -cf a.tar linux/netfilter asm-generic; mkdir out; tar -C out -xf a.tar; rm -r out",
    ),
    ("cp", "cp -a /usr/include/asm-generic copy; chmod -R go-r copy; find copy -ls >/dev/null"),
    (
        "git",
        "export HOME=$PWD; git init -q one; cp -r /usr/include/scsi one; cd one; git add .
         git -c user.name=n -c user.email=e commit -qm first; git clone -q . ../two; git gc -q",
    ),
    (
        "gcc",
        "for n in 1 2 3 4; do echo \"int f$n(void) { return $n; }\" >$n.c; done; make -sj4 1.o 2.o 3.o 4.o",
    ),
    (
        "python",
        "/usr/bin/python3 -c 'import json, tempfile; tempfile.TemporaryDirectory(dir=\".\").cleanup()'",
    ),
];

#[derive(Clone, Copy, Default)]
struct Score {
    flips: usize,
    found: usize,
    /// Flips of judged calls that overlap no other.
    sure: usize,
    sure_found: usize,
}

impl Score {
    fn add(&mut self, sure: bool, found: bool) {
        self.flips += 1;
        self.found += usize::from(found);
        self.sure += usize::from(sure);
        self.sure_found += usize::from(sure && found);
    }

    fn print(self, name: &str) {
        let Self { flips, found, sure, sure_found } = self;
        let share = 100.0 * found as f64 / flips as f64;
        println!(
            "{name:<24} {found:>5} of {flips:>5} ({share:5.1}%)   judged and alone: {sure_found:>5} of {sure:>5}"
        );
    }
}

/// Records while following the clock that stamps files, as a live run does for its second looks.
fn specimen(target: &Target<'_>) -> Specimen {
    thread::scope(|threads| {
        let recording = threads.spawn(|| target.record());
        while !recording.is_finished() {
            sample_file_clock();
            thread::sleep(Duration::from_millis(2));
        }
        Specimen::read(&recording.join().expect("the recording").path)
    })
}

#[test]
fn flipped_results_are_found() {
    let (mut total, mut missed) = (Score::default(), BTreeMap::<_, usize>::new());
    let mut run = |name: String, specimen: Specimen| {
        let mut score = Score::default();
        for site in spread(specimen.sites(), FLIPS) {
            let Aftermath { violations, suspect } = specimen.aftermath(&site, flip);
            let sure = site.judged && site.alone;
            let found = violations.iter().any(|violation| violation.seq == site.operation.seq);
            score.add(sure, found);
            total.add(sure, found);
            if !found {
                let op = site.operation.call.syscall.row().map_or("?", |row| row.name);
                let fate = match (site.judged, violations.is_empty()) {
                    (false, _) => "undetermined",
                    (true, false) => "blamed on another call",
                    (true, true) => suspect.map_or("judged", |suspect| suspect.reason.name()),
                };
                *missed.entry((fate, op)).or_default() += 1;
            }
            if sure && !found {
                println!("missed in {name}, excused by {suspect:?}: {:?}", site.operation);
            }
        }
        score.print(&name);
    };
    for (who, user, filesystem) in [("root", 0, Filesystem::Ext4), ("user", USER, Filesystem::Tmpfs)] {
        for (name, script) in SCRIPTS {
            let scratch = Scratch::on(filesystem);
            let target = scratch.shell(script).env("TMPDIR", scratch.path()).user(user).scope(scratch.path());
            run(format!("{name} as {who}"), specimen(&target));
        }
        let scratch = Scratch::on(filesystem);
        let race = scratch.command(program("race")).args(["4", "8000", "8"]).user(user).scope(scratch.path());
        run(format!("race as {who}"), specimen(&race));
    }
    total.print("all");
    println!("missed: {missed:?}");
    assert_eq!(total.sure_found, total.sure, "flips of judged calls that overlap no other");
    assert!(total.found * 100 >= total.flips * 97, "under 97% of all flips were found");
}
