//! `cargo xtask fuzz-parsers`: each reader of tests/parsers under cargo-fuzz.

use std::path::Path;

use anyhow::{Result, bail, ensure};
use xshell::{Shell, cmd};

use crate::host::{self, Profile};
use crate::packages;

/// Each reader, and a script that puts samples of its format into the working directory.
const READERS: [(&str, &str); 10] = [
    ("program", "cp $TOP/docs/deviations/*.syz $TOP/tests/fuzzed/*.syz ."),
    ("descriptions", "cat $TOP/tools/workload/descriptions/*.txt | split -C 2000"),
    ("values", "cp $TOP/tests/libraries/*.toml ."),
    ("automata", "cp $TOP/tools/timing/examples/*.lha ."),
    ("system", "cp $TOP/tools/timing/examples/*.toml ."),
    (
        "tables",
        "cp $TOP/docs/deviations/*.toml .; cat $TOP/tools/workload/descriptions/*.const | head -c 2000 >constants",
    ),
    (
        "lines",
        "$KVERDICT show --json ../trace.kvt >../trace.jsonl; export header=\"$(head -1 ../trace.jsonl)\"
         tail -n +2 ../trace.jsonl | split -C 3000 --filter '{ printf \"%s\\n\" \"$header\"; cat; } >$FILE'",
    ),
    ("frame", "tail -c +17 ../trace.kvt | zstd -dc >content || test -s content"),
    ("event", "true"),
    (
        "eventb",
        r#"e=$TOP/examples; { cat $e/access/*.eventb; echo %%; cat $e/access/binding.toml; } >access
        { cat $e/policy/*; printf '%%%%\n%%%%\n{"event": "open_create", "parameters": {"perms": ["a"]}, "expected": true}'; } >policy"#,
    ),
];

/// What the sample trace is of. A static shell in an empty directory keeps it small, and so the runs quick.
const TRACED: &str = "umask 7; mkdir d; cd d; >a; ln -s a b; chmod 0 b; mv a c; rm b c; rmdir ../d";

#[derive(clap::Args)]
pub struct Options {
    /// How long each reader is fuzzed
    #[arg(long, value_name = "SECS", default_value = "600")]
    duration: u32,
    /// Only these
    readers: Vec<String>,
}

pub fn run(options: &Options) -> Result<()> {
    let names = READERS.map(|(name, _)| name);
    if let Some(unknown) = options.readers.iter().find(|name| !names.contains(&name.as_str())) {
        bail!("there is no reader {unknown:?}; choose from {names:?}");
    }
    packages::ensure(packages::FUZZING)?;
    let (sh, top) = (host::shell()?, host::workspace().join("target/parsers"));
    if cmd!(sh, "cargo fuzz --version").quiet().ignore_stderr().read().is_err() {
        cmd!(sh, "cargo install --debug --locked cargo-fuzz").run()?;
    }
    let (kverdict, trace) = (host::build_kverdict(Profile::Checked)?, sh.create_dir(&top)?.join("trace.kvt"));
    sh.write_file(&trace, "")?;
    let empty = tempfile::tempdir_in("/dev/shm")?;
    let in_empty = sh.push_dir(empty.path());
    host::as_root(&sh, &kverdict)?
        .args(["record", "-o"])
        .arg(&trace)
        .args(["--", "busybox", "sh", "-c", TRACED])
        .run()?;
    drop(in_empty);
    let mut failed = Vec::new();
    for (name, samples) in READERS {
        if options.readers.is_empty() || options.readers.iter().any(|chosen| chosen == name) {
            let corpus = sh.create_dir(top.join(name))?;
            let copy = format!("cd {name}; {samples}");
            let copy = cmd!(sh, "env -C {top} sh -ec {copy}").env("TOP", host::workspace());
            copy.env("KVERDICT", &kverdict).run()?;
            failed.extend(fuzz(&sh, name, &corpus, options.duration).is_err().then_some(name));
        }
    }
    ensure!(failed.is_empty(), "{failed:?} failed; the inputs are in tests/parsers/failures");
    Ok(())
}

fn fuzz(sh: &Shell, name: &str, corpus: &Path, duration: u32) -> Result<()> {
    let (failures, duration) = (sh.create_dir("tests/parsers/failures")?, duration.to_string());
    // The readers hold no unsafe code, and stable Rust has no sanitiser.
    let run = cmd!(
        sh,
        "cargo fuzz run --fuzz-dir tests/parsers --features libfuzzer-sys --sanitizer none --release
         --codegen-units 16 parsers {corpus}
         -- -max_total_time={duration} -timeout=10 -max_len=8192 -artifact_prefix={failures}/{name}-"
    );
    Ok(run.env("KVERDICT_READER", name).run()?)
}
