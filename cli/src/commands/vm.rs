//! `kverdict vm`.

use std::ffi::OsString;
use std::io;
use std::time::Instant;

use anyhow::Result;
use support::escape::Escaped;
use trace::CommandStatus;
use vm::{Finished, GuestEnding, Incident, Streams};

use crate::guest::{
    CrashOptions, GuestOptions, Investigator, Prepared, Subcommand, Watch, find_kernel, show_text,
};
use crate::status::Status;

/// What a shell reports for a process that SIGKILL ended, as the OOM killer does.
const KILLED: u8 = 128 + 9;

#[derive(clap::Args)]
pub struct Options {
    /// A bzImage, a build tree, a Debian package, 6.1 or 6.12 for Debian's own, or host
    #[arg(long)]
    kernel: OsString,

    /// What kverdict is to do in the guest, as in `suite --quick` or `check -- make`
    #[arg(required = true, trailing_var_arg = true, value_name = "SUBCOMMAND")]
    subcommand: Vec<OsString>,

    #[command(flatten)]
    guest: GuestOptions,

    #[command(flatten)]
    crashes: CrashOptions,
}

pub fn run(options: &Options) -> Result<Status> {
    let subcommand = Subcommand::parse(&options.subcommand).inspect_err(|error| {
        error.downcast_ref::<clap::Error>().inspect(|usage| usage.exit());
    })?;
    let kernel = find_kernel(&options.kernel)?;
    let Prepared { mut guest, mut words, mut watch } = options.guest.prepare(&kernel, &subcommand)?;
    if subcommand.runs_programs() {
        guest.take_notes();
    }
    let mut investigator =
        Investigator::new(&options.crashes, &subcommand, kernel.release(), options.guest.silence)?;
    let mut time_left = subcommand.duration();
    let mut has_incidents = false;
    loop {
        let (started, mut errors) = (Instant::now(), Watch::reading(io::stderr()));
        let finished = guest.run_with(&words, Streams { stdout: &mut io::stdout(), stderr: &mut errors })?;
        time_left = time_left.map(|left| left.saturating_sub(started.elapsed()));
        let incidents = finished.incidents();
        has_incidents |= !incidents.is_empty();
        for incident in &incidents {
            log::error!("finding: Linux {} reports: {}", kernel.release(), Escaped(&incident.title));
            show_text(&incident.text);
        }
        let mut status = status_of(&finished, &incidents);
        let may_pass = finished.ending == GuestEnding::Exited(0);
        if let Some(gap) = watch.take().map_or(Ok(None), |watch| watch.finish(errors, may_pass))? {
            log::error!("inconclusive: {gap}");
            status = despite_missing_programs(&subcommand, &finished, status);
        }
        investigator.look_into(&finished, &guest, &words);

        // The fuzzer's corpus has come back, so it can go on in a new guest for the rest of its time.
        let has_crashed = finished.booted
            && matches!(finished.ending, GuestEnding::Stopped | GuestEnding::Killed | GuestEnding::Silent(_));
        let left = time_left.map(|left| left.as_secs());
        if !has_crashed || subcommand.name() != "fuzz" || subcommand.is_given("runs") || left == Some(0) {
            return Ok(if has_incidents || investigator.has_confirmed() {
                Status::Violation
            } else {
                status
            });
        }
        log::warn!("the fuzzer goes on in a new guest");
        let duration = words.iter_mut().find(|word| word.as_encoded_bytes().starts_with(b"--duration="));
        if let Some((word, left)) = duration.zip(left) {
            *word = format!("--duration={left}").into();
        }
    }
}

/// The subcommand's status, or else says why there is none.
fn status_of(finished: &Finished, incidents: &[Incident]) -> Status {
    match finished.ending {
        GuestEnding::Exited(KILLED) if finished.console.contains("Out of memory: Killed") => {
            log::error!("the guest ran out of memory; raise --memory");
        }
        GuestEnding::Exited(code) => return Status::PassOn(Some(CommandStatus::Exited(code))),
        _ if !incidents.is_empty() || finished.last_words().trim().is_empty() => log::error!("{finished}"),
        _ => {
            log::error!("{finished}; its console ends:");
            show_text(&finished.last_words());
        }
    }
    if finished.refusal.is_some() { Status::BadInput } else { Status::Inconclusive }
}

/// A violation that `check` has found stands, as does its failure to write a file. `record` passes on the command's
/// status, which says nothing then.
fn despite_missing_programs(subcommand: &Subcommand, finished: &Finished, status: Status) -> Status {
    let stands = subcommand.name() == "check" && matches!(finished.ending, GuestEnding::Exited(1 | 2));
    if stands { status } else { Status::Inconclusive }
}
