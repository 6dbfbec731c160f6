//! Measures how well the quick suite and the fuzzer find the faults that are planted in what files hold.

use std::fs;

use kverdict_tests::{Run, Scratch, Value, planted_faults};

const MOST_SECONDS: f64 = 30.0;
const SEEDS: u32 = 3;

/// Whether a subcommand reports a violation on this filesystem. One that stops with an error has not.
fn finds(scratch: &Scratch, words: &[&str]) -> bool {
    let mut command = scratch.kverdict();
    command
        .args(words)
        .args(["--dir", ".", "--allow-known", "--format", "json", "-o"])
        .arg(scratch.aside("report"));
    command.outcome().status.code() == Some(1)
}

#[test]
fn the_quick_suite_finds_27_faults() {
    assert!(!finds(&Scratch::fuse("none"), &["suite", "--quick"]), "it has a finding without a fault");
    let (found, missed): (Vec<_>, Vec<_>) = planted_faults()
        .into_iter()
        .map(|(_, fault)| fault)
        .partition(|fault| finds(&Scratch::fuse(fault), &["suite", "--quick"]));
    println!("The quick suite finds {} faults, and misses {missed:?}", found.len());
    assert!(found.len() >= 27);
}

/// The faults of the test filesystem that are not in what files hold, and that leave its daemon running.
const OTHER_FAULTS: &str = "chmod-after-rename chown-after-link rmdir-after-rename extra-links link-not-counted one-number \
    false-limit rename-fails no-symlinks dies-in-rename keeps-fifos open-directories stores-acls";

#[test]
fn one_more_fault_fails_against_a_baseline() {
    const OLD: &str = "narrow-directories";
    let first = Scratch::fuse(OLD);
    let baseline = first.aside("baseline").to_str().unwrap().to_owned();
    assert!(!finds(&first, &["suite", "--quick", "--write-baseline", &baseline]));
    let fails = |faults: &str| {
        finds(&Scratch::fuse(faults), &["suite", "--quick", "--minimise-for=0", "--baseline", &baseline])
    };
    assert!(!fails(OLD), "it fails against its own baseline");
    let faults = planted_faults()
        .into_iter()
        .map(|(_, fault)| fault)
        .chain(OTHER_FAULTS.split_whitespace().map(String::from));
    let (found, missed): (Vec<_>, Vec<_>) = faults.partition(|fault| fails(&format!("{OLD},{fault}")));
    println!("{} faults fail against the baseline", found.len());
    assert_eq!(missed, [""; 0]);
}

/// What the fuzzer took until its first violation.
#[derive(Clone, Copy, Default)]
struct Effort {
    /// With start-up. A miss counts as the whole time.
    seconds: f64,
    /// To the end of that batch.
    programs: u64,
}

fn fuzz(fault: &str, signal: &str, seed: u32) -> Effort {
    let scratch = Scratch::fuse(fault);
    let words = format!(
        "fuzz --corpus ../aside/corpus --stats ../aside/stats --max-findings 1 \
         --signal {signal} --seed {seed} --duration {MOST_SECONDS}"
    );
    finds(&scratch, &Vec::from_iter(words.split(' ')));
    let stats = fs::read_to_string(scratch.aside("stats")).unwrap();
    let stats: Value = serde_json::from_str(stats.lines().last().unwrap()).unwrap();
    Effort {
        seconds: stats["first_finding"].as_f64().unwrap_or(MOST_SECONDS),
        programs: stats["runs"].as_u64().unwrap() - stats["origins"]["finding"].as_u64().unwrap(),
    }
}

#[test]
fn the_fuzzer_finds_each_fault() {
    assert!(fuzz("none", "model", 1).seconds == MOST_SECONDS, "it has a finding without a fault");
    let (mut totals, mut slowest) = ([Effort::default(); 2], 0.0_f64);
    let row = |name: &str, [model, none]: [Effort; 2]| {
        println!(
            "{name:<26}{:>9.1}{:>9.1}{:>9}{:>9}",
            model.seconds, none.seconds, model.programs, none.programs
        );
    };
    println!("Sums over {SEEDS} seeds: the seconds under `model` and `none`, and then the programs");
    for (_, fault) in planted_faults() {
        let mut sums = [Effort::default(); 2];
        for seed in 1..=SEEDS {
            let efforts = ["model", "none"].map(|signal| fuzz(&fault, signal, seed));
            slowest = slowest.max(efforts[0].seconds);
            for (sum, effort) in sums.iter_mut().zip(efforts).chain(totals.iter_mut().zip(efforts)) {
                (sum.seconds, sum.programs) = (sum.seconds + effort.seconds, sum.programs + effort.programs);
            }
        }
        row(&fault, sums);
    }
    row("In all", totals);
    println!("The slowest under `model` took {slowest:.1} s");
    assert!(slowest < MOST_SECONDS);
}
