//! What `kverdict replay` costs. Each time is that of the whole command, start-up and saving included.

use std::fs::{self, File};
use std::io::Read;
use std::process::Stdio;
use std::time::Instant;

use anyhow::{Result, ensure};
use xshell::cmd;

use super::lab::{KVERDICT, Lab, OUTPUT};
use super::row;
use super::sample::Sample;
use super::tool::Tool;
use crate::host;

const RECORDING: &str = "/run/out/recording";
const PRINTED: &str = "/run/out/printed";

/// Each prints something that depends on all its work, which the replay must print too.
const WORKS: [(&str, &str); 3] = [
    ("gzip", "gzip </run/include.tar >/run/out/gz; tail -c 8 /run/out/gz | cksum"),
    (
        "gcc",
        "for c in /run/programs/rules_*.c; do gcc -O2 -D_GNU_SOURCE -o /run/out/a.out $c; cksum /run/out/a.out; done",
    ),
    ("tar", "tar xvf /run/include.tar >/run/out/names && rm -r include && cksum /run/out/names"),
];

/// Seconds, and what the command printed.
fn timed(lab: &Lab, words: &[&str]) -> Result<(f64, Vec<u8>)> {
    let mut command = lab.command(&words.iter().map(|&word| word.into()).collect::<Vec<_>>());
    command.stdin(File::open("/run/line")?).stdout(File::create(PRINTED)?).stderr(Stdio::inherit());
    let began = Instant::now();
    let status = command.status()?;
    let seconds = began.elapsed().as_secs_f64();
    ensure!(status.success(), "{} ended with {status}", words.join(" "));
    Ok((seconds, fs::read(PRINTED)?))
}

fn record(lab: &Lab, words: &[&str]) -> Result<(f64, Vec<u8>)> {
    host::shell()?.remove_path(RECORDING)?;
    timed(lab, &[&[KVERDICT, "replay", "record", "-o", RECORDING], words].concat())
}

fn prepare() -> Result<()> {
    let sh = host::shell()?;
    cmd!(sh, "cp -rT tests/programs /run/programs").quiet().run()?;
    Ok(sh.write_file("/run/line", "")?)
}

pub fn slowdown(lab: &Lab) -> Result<()> {
    prepare()?;
    for (name, script) in WORKS {
        let work = ["sh", "-ec", script];
        // The first run fills the kernel's caches.
        timed(lab, &work)?;
        let (mut plain, mut recording, mut replaying, mut strace) = (vec![], vec![], vec![], vec![]);
        for round in 0..lab.rounds(Tool::Record) {
            let (seconds, _) = timed(lab, &work)?;
            let (recorded, printed) = record(lab, &[&["--"], &work[..]].concat())?;
            plain.push(seconds);
            recording.push(recorded / seconds);
            if round < lab.rounds(Tool::Strace) {
                let (replayed, again) = timed(lab, &[KVERDICT, "replay", "run", RECORDING])?;
                ensure!(
                    again == printed && !printed.is_empty(),
                    "the replay of {name} printed something else"
                );
                replaying.push(replayed / seconds);
                let pinned = ["taskset", "--cpu-list", "0", "strace", "-f", "-o", OUTPUT];
                strace.push(timed(lab, &[&pinned[..], &work].concat())?.0 / seconds);
            }
        }
        let sh = host::shell()?;
        let size = cmd!(sh, "du -sm {RECORDING}").read()?;
        let size = size.split_whitespace().next().unwrap_or_default();
        row(format_args!("{name}, alone"), format_args!("{:.3} s", Sample::from_iter(plain)));
        row("  kverdict replay record", format_args!("{} x   {size} MiB", Sample::from_iter(recording)));
        row("  kverdict replay run", format_args!("{} x", Sample::from_iter(replaying)));
        row(format_args!("  {}", Tool::Strace), format_args!("{} x", Sample::from_iter(strace)));
    }
    Ok(())
}

pub fn restore(lab: &Lab) -> Result<()> {
    prepare()?;
    let sh = host::shell()?;
    cmd!(sh, "cc -O2 -o /run/long /run/programs/replay_long.c").quiet().run()?;
    // The program ends with the first byte of its line as its status.
    sh.write_file("/run/line", "\0\n")?;
    sh.write_file("/run/work/input", "")?;
    let (seconds, printed) =
        record(lab, &["--first-checkpoint", "5", "--interval", "6", "--", "/run/long", "30"])?;
    row("recording", format_args!("{seconds:.1} s"));
    let restore = [KVERDICT, "replay", "run", RECORDING, "--restore", "last"];
    let mut times = Vec::new();
    for _ in 0..lab.rounds(Tool::Record) {
        let (began, mut tail) = (Instant::now(), vec![0]);
        let mut child = lab.command(&restore.map(Into::into)).stdout(Stdio::piped()).spawn()?;
        let mut output = child.stdout.take().expect("it is piped");
        output.read_exact(&mut tail)?;
        let first = began.elapsed().as_secs_f64();
        output.read_to_end(&mut tail)?;
        ensure!(
            child.wait()?.success() && printed.ends_with(&tail),
            "the restored run printed something else"
        );
        times.push((first, began.elapsed().as_secs_f64()));
    }
    row(
        "last checkpoint, to first output",
        format_args!("{:.3} s", times.iter().map(|it| it.0).collect::<Sample>()),
    );
    row(
        "last checkpoint, to the end",
        format_args!("{:.3} s", times.iter().map(|it| it.1).collect::<Sample>()),
    );
    Ok(sh.remove_path("/run/work/input")?)
}
