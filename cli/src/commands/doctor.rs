//! `kverdict doctor`.

use std::ffi::OsStr;
use std::io::{self, Write};
use std::process::Command;
use std::{env, fs};

use anyhow::Result;
use serde::Serialize;
use support::escape::Quoted;
use support::output::Audience;
use vm::Filesystem;
use workload::extract::TARGETS;

use crate::output::{FormatOptions, TextOrJson};
use crate::status::Status;

#[derive(clap::Args)]
pub struct Options {
    #[command(flatten)]
    result: FormatOptions,
}

#[derive(Serialize)]
struct Diagnosis {
    kernel: String,
    features: Vec<Feature>,
}

#[derive(Serialize)]
struct Feature {
    name: String,
    /// What it is good for.
    serves: &'static str,
    /// What is missing, and how to get it.
    problem: Option<String>,
}

impl Feature {
    fn new(name: impl Into<String>, serves: &'static str, works: Result<(), String>) -> Self {
        Self { name: name.into(), serves, problem: works.err() }
    }
}

pub fn run(options: &Options) -> Result<Status> {
    let output = options.result.output.open(Audience::Usual)?;
    let (own, scratch) = (env::current_exe()?, tempfile::tempdir()?);
    fs::write(scratch.path().join("program"), "umask(0x0)")?;
    // Each of these is tried, since a container or a security module can refuse what the kernel has.
    let attempt = |words: &[&dyn AsRef<OsStr>]| {
        let outcome = Command::new(&own).args(words).current_dir(&scratch).output();
        let outcome = outcome.map_err(|cause| format!("cannot start {}: {cause}", Quoted(&own)))?;
        let said = String::from_utf8_lossy(&outcome.stderr);
        outcome.status.success().then_some(()).ok_or(said.trim().trim_start_matches("kverdict: ").to_owned())
    };
    let tracing = attempt(&[&"check", &"--", &own, &"--version"]);
    let status = if tracing.is_ok() { Status::Success } else { Status::Inconclusive };
    let replay = attempt(&[&"replay", &"record", &"-o", &"log", &"--", &own, &"--version"])
        .and_then(|()| attempt(&[&"replay", &"run", &"log"]));
    let mut features = vec![
        Feature::new("tracing", "check, trace, record", tracing),
        Feature::new("sandbox", "run, suite, robust, fuzz, repro", attempt(&[&"run", &"program"])),
        Feature::new("libraries", "robust on C functions", workload::sandbox::can_load_libraries()),
        Feature::new("replay", "replay", replay),
        Feature::new("guests", "vm, regress", install(&vm::missing_packages(&Filesystem::default()))),
        Feature::new("kvm", "faster guests; they run without", kvm()),
    ];
    for filesystem in ["ext4", "xfs", "btrfs"] {
        let works = install(&vm::missing_packages(&filesystem.parse().map_err(anyhow::Error::msg)?));
        features.push(Feature::new(format!("{filesystem} guests"), "--fs", works));
    }
    for target in TARGETS {
        let works = target.extractor.prepare(target).map_err(|error| error.to_string());
        features.push(Feature::new(format!("{} headers", target.arch), "extract", works));
    }
    let diagnosis = Diagnosis { kernel: vm::Kernel::host().release(), features };
    output.deliver(|out| match options.result.format {
        TextOrJson::Text => write_text(out, &diagnosis),
        TextOrJson::Json => support::json::write_json_document(out, &diagnosis),
    })?;
    Ok(status)
}

fn install(packages: &[&str]) -> Result<(), String> {
    if packages.is_empty() { Ok(()) } else { Err(format!("run `apt-get install {}`", packages.join(" "))) }
}

fn kvm() -> Result<(), String> {
    vm::open_kvm().map(drop).map_err(|cause| match cause.kind() {
        io::ErrorKind::PermissionDenied => "you may not open /dev/kvm; join the group `kvm`".into(),
        _ => {
            format!("cannot open /dev/kvm: {cause}; turn on virtualisation in the firmware or the hypervisor")
        }
    })
}

fn write_text(out: &mut impl Write, diagnosis: &Diagnosis) -> io::Result<()> {
    writeln!(out, "kverdict {} on Linux {}\n", env!("CARGO_PKG_VERSION"), diagnosis.kernel)?;
    for Feature { name, serves, problem } in &diagnosis.features {
        writeln!(out, "{:<4} {name:<14} {serves}", if problem.is_some() { "no" } else { "yes" })?;
        problem.iter().flat_map(|text| text.lines()).try_for_each(|line| writeln!(out, "     {line}"))?;
    }
    Ok(())
}
