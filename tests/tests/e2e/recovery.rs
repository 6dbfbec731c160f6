//! After lost events the check is inconclusive, blames nothing on the gap, and judges again.

use kverdict_tests::{Scratch, Verdict, program};

#[test]
fn a_directory_that_keeps_changing_is_judged_again_after_a_gap() {
    let scratch = Scratch::new();

    let report =
        scratch.command(program("overflow")).scope(scratch.path()).options(["--buffer", "128K"]).check();

    assert!(
        report.verdict == Verdict::Inconclusive && report.lost > 0 && report.violations.is_empty(),
        "{report}"
    );
    let judged = report.json["by_op"]["symlink"]["judged"].as_u64();
    assert!(judged >= Some(20), "{report}");
}
