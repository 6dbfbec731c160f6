//! Overlapping calls conform if some order does, and hide no fault in a call that overlaps nothing.

use kverdict_tests::{Filesystem, Scratch, Specimen, Target, USER, flip, program, spread};

/// What a race leaves undecided. The C library also reads /proc/self/exe.
const OF_RACES: &[&str] = &["race", "unknown state", "pseudo filesystem"];

fn race<'a>(scratch: &'a Scratch, threads: &str, calls: &str, names: &str) -> Target<'a> {
    scratch.command(program("race")).args([threads, calls, names]).scope(scratch.path())
}

#[track_caller]
fn assert_conforms_and_mostly_judged(target: &Target<'_>) {
    let report = target.check();
    report.assert_conforms().assert_undetermined_only_for(OF_RACES);
    assert!(report.judged * 10 >= report.calls * 9, "{report}");
}

#[test]
fn a_million_racing_calls_raise_no_false_alarm_on_host() {
    let scratch = Scratch::on(Filesystem::Tmpfs);
    // The buffer holds the whole run, so that the result does not depend on how much time the checker gets.
    assert_conforms_and_mostly_judged(&race(&scratch, "4", "1000000", "4").options(["--buffer", "256M"]));
}

#[test]
fn racing_threads_raise_no_false_alarm_on_any_filesystem_on_host() {
    for filesystem in Filesystem::ALL {
        let scratch = Scratch::on(filesystem);
        assert_conforms_and_mostly_judged(&race(&scratch, "3", "60000", "4").user(USER));
    }
}

#[test]
fn races_on_directories_links_and_descriptors_raise_no_false_alarm_on_host() {
    for (threads, names, user) in [("2", "3", USER), ("5", "2", 0)] {
        let scratch = Scratch::new();
        let race = scratch.command(program("race_tree")).args([threads, "60000", names]).user(user);
        // Nearly every call has a rival. A look at a name that the threads have changed since finds an outside change.
        let report = race.any_share().scope(scratch.path()).check();
        report.assert_conforms().assert_undetermined_only_for(&[OF_RACES, &["outside change"]].concat());
    }
}

#[test]
fn two_threads_racing_on_one_name_raise_no_false_alarm() {
    let scratch = Scratch::new();
    race(&scratch, "2", "6000", "1")
        .user(USER)
        .check()
        .assert_conforms()
        .assert_undetermined_only_for(OF_RACES);
}

#[test]
fn a_fault_in_a_call_that_overlaps_nothing_is_found_among_races_on_host() {
    let scratch = Scratch::new();
    let specimen = Specimen::read(&race(&scratch, "3", "10000", "4").record().path);
    let mut sites = specimen.sites();
    sites.retain(|site| site.alone && site.judged);
    assert!(!sites.is_empty());
    for site in spread(sites, 60) {
        let blamed: Vec<_> = specimen.plant(&site, flip).iter().map(|violation| violation.seq).collect();
        assert!(blamed.contains(&site.operation.seq), "{site:?} was flipped, and {blamed:?} blamed");
    }
}
