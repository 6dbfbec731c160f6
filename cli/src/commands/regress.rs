//! `kverdict regress`.

use std::env;
use std::ffi::{OsStr, OsString};
use std::fs::File;
use std::io::{self, Read, Seek, SeekFrom};
use std::path::{Path, PathBuf};
use std::time::Instant;

use anyhow::{Result, bail};
use diff::{Crash, Run};
use monitor_user::User;
use report::evidence::Gap;
use support::escape::{Escaped, Quoted};
use support::output::Audience;
use trace::CommandStatus;
use vm::{Finished, GuestEnding, Kernel, Streams};

use crate::comparing::ComparisonOptions;
use crate::guest::{GuestOptions, Prepared, Subcommand, Watch, find_kernel, show_text};
use crate::output::{Output, make_directory};
use crate::parsers::parse_user;
use crate::runs::{for_both, read_runs};
use crate::status::Status;

/// What `git bisect run` takes for "this commit cannot be tested", and one that it takes for "stop".
const SKIP: Status = Status::PassOn(Some(CommandStatus::Exited(125)));
const ABORT: Status = Status::PassOn(Some(CommandStatus::Exited(128)));

/// How many bytes of a guest's output are shown when it fails.
const SHOWN_OUTPUT: u64 = 4000;

#[derive(clap::Args)]
pub struct Options {
    /// Twice, the old one first: a bzImage, a build tree, a Debian package, 6.1 or 6.12 for Debian's own, or host
    #[arg(long, required = true)]
    kernel: Vec<OsString>,

    /// The command to compare them by [default: the quick suite]
    #[arg(last = true)]
    command: Vec<OsString>,

    /// Run the whole suite
    #[arg(long, conflicts_with = "command")]
    full: bool,

    /// Run the cases of the whole suite whose names match, such as 'rename/*'. May be repeated
    #[arg(long, value_name = "GLOB", conflicts_with = "command")]
    filter: Vec<glob::Pattern>,

    /// Run the command with these ids and no other groups. GID is UID unless given
    #[arg(long, value_name = "UID[:GID]", value_parser = parse_user, requires = "command")]
    user: Option<User>,

    /// For `git bisect run`: end with 125 if the second kernel does not boot or nothing can be concluded, and
    /// with 128 if the fault is the first kernel's or the command line's
    #[arg(long)]
    bisect: bool,

    /// Keep the traces, as DIR/a.kvt and DIR/b.kvt
    #[arg(long, value_name = "DIR")]
    save: Option<PathBuf>,

    /// How many guests run at once
    #[arg(short, long, value_name = "N", default_value_t = 2, value_parser = clap::value_parser!(u8).range(1..=2))]
    jobs: u8,

    #[command(flatten)]
    comparison: ComparisonOptions,

    #[command(flatten)]
    guest: GuestOptions,
}

/// The run of the workload on one kernel.
struct Trial {
    release: String,
    finished: Finished,
    trace: Option<PathBuf>,
    missing_programs: Option<Gap>,
}

/// The status for a command line that is refused. The usual one would tell git that a commit is bad.
pub fn status_of_bad_usage() -> Status {
    let bisects = env::args_os().take_while(|word| word != "--").any(|word| word == "--bisect");
    if bisects { ABORT } else { Status::BadInput }
}

pub fn run(options: &Options) -> Result<Status> {
    match compare(options) {
        // Status 2 would tell git that the commit is bad.
        Err(error) if options.bisect => {
            log::error!("{error}");
            Ok(ABORT)
        }
        other => other,
    }
}

fn compare(options: &Options) -> Result<Status> {
    let [old, new] = &options.kernel[..] else { bail!("give --kernel twice: the old one, then the new one") };
    let temporary = tempfile::tempdir()?;
    let directory = &make_directory(options.save.as_deref().unwrap_or(temporary.path()))?;
    let names = ["a.kvt", "b.kvt"];
    let kept = names.map(|name| directory.join(name));
    let named = options.command.iter().map(Path::new).filter(|path| path.is_file());
    let inputs: Vec<_> =
        [old, new].map(Path::new).into_iter().chain(named).chain(options.guest.included()).collect();
    let comparing = options.comparison.open(&inputs, &kept.each_ref().map(|path| Some(&**path)))?;

    let old = find_kernel(old)?;
    let new = match find_kernel(new) {
        Err(error) if options.bisect && is_unbuilt(new, &error) => {
            log::warn!("{error}");
            return Ok(SKIP);
        }
        other => other?,
    };
    // A trace of an earlier run must not pass for one of this.
    let fresh = tempfile::tempdir()?;
    let work = [(&old, names[0]), (&new, names[1])];
    let run_one = |(kernel, name)| try_kernel(options, kernel, &fresh.path().join::<&str>(name));
    let trials =
        if options.jobs > 1 { for_both(work, run_one)? } else { [run_one(work[0])?, run_one(work[1])?] };
    let Trial { trace, finished, .. } = &trials[0];
    if trace.is_none() && (finished.ending == GuestEnding::Exited(2) || finished.refusal.is_some()) {
        bail!("nothing could run on the first kernel, for the reason above");
    }
    for (trial, kept) in trials.iter().zip(&kept).filter(|_| options.save.is_some()) {
        match &trial.trace {
            Some(trace) => {
                let output = Output::file(kept, Audience::Owner)?;
                output.deliver(|out| io::copy(&mut File::open(trace)?, out).map(drop))?;
            }
            None if kept.exists() => log::warn!("{} is of an earlier run", Quoted(kept)),
            None => {}
        }
    }

    let mut runs = match &trials {
        [Trial { trace: Some(a), .. }, Trial { trace: Some(b), .. }] => read_runs([a, b])?,
        _ => [Run::default(), Run::default()],
    };
    for (run, trial) in runs.iter_mut().zip(&trials) {
        run.kernel = Escaped(&trial.release).to_string();
        let incidents = trial.finished.incidents().into_iter();
        run.crashes.extend(incidents.map(|incident| Crash { title: incident.title, console: incident.text }));
        run.evidence.gaps.extend(trial.missing_programs.clone());
        run.gaps.extend(
            trial
                .trace
                .is_none()
                .then(|| format!("gave no trace: {}; see why with `kverdict vm`", trial.finished)),
        );
    }
    let status = comparing.deliver(&runs)?;
    Ok(match status {
        _ if !options.bisect => status,
        _ if trials[0].trace.is_none() => ABORT,
        // Every commit would be skipped for the same reason.
        Status::Inconclusive if trials[0].missing_programs.is_some() => ABORT,
        _ if !trials[1].finished.booted => SKIP,
        Status::Inconclusive => SKIP,
        Status::CommandFailed => {
            bail!("the command fails on the first kernel too; mend it, or end it with `|| true`")
        }
        _ => status,
    })
}

fn is_unbuilt(name: &OsStr, error: &anyhow::Error) -> bool {
    match error.downcast_ref::<vm::Error>() {
        Some(error) => matches!(error, vm::Error::NotAKernel { .. }),
        None => !Path::new(name).exists(),
    }
}

fn try_kernel(options: &Options, kernel: &Kernel, trace: &Path) -> Result<Trial> {
    let Prepared { guest, words, watch } =
        options.guest.prepare(kernel, &Subcommand::parse(&options.subcommand(trace))?)?;
    let (release, started, output) = (kernel.release(), Instant::now(), tempfile::tempfile()?);
    log::warn!("starting Linux {release}");
    let mut errors = Watch::reading(&output);
    let finished = guest.run_with(words, Streams { stdout: &mut &output, stderr: &mut errors })?;
    let trace = trace.exists().then(|| trace.to_owned());
    let missing_programs = watch.map_or(Ok(None), |watch| watch.finish(errors, trace.is_some()))?;
    let has_failed =
        trace.is_none() || (!options.command.is_empty() && finished.ending != GuestEnding::Exited(0));
    if has_failed {
        log::warn!("on Linux {release}, {finished}");
        show_text(&end_of(&output)?);
        if finished.incidents().is_empty() && !matches!(finished.ending, GuestEnding::Exited(_)) {
            show_text(&finished.last_words());
        }
    } else {
        log::warn!("Linux {release} is done after {:.0?}", started.elapsed());
    }
    Ok(Trial { release, finished, trace, missing_programs })
}

impl Options {
    /// What each guest runs.
    fn subcommand(&self, trace: &Path) -> Vec<OsString> {
        let option = |name: &str, value: &OsStr| [name.as_ref(), value].join(OsStr::new("="));
        if self.command.is_empty() {
            let mut words = vec!["suite".into(), "--minimise-for=0".into(), option("--save", trace.as_ref())];
            words.extend((!self.full && self.filter.is_empty()).then(|| "--quick".into()));
            words.extend(self.filter.iter().map(|glob| option("--filter", glob.as_str().as_ref())));
            return words;
        }
        let mut words = vec!["record".into(), option("--output", trace.as_ref())];
        words.extend(self.user.iter().map(|user| format!("--user={}:{}", user.uid, user.gid).into()));
        [words, vec!["--".into()], self.command.clone()].concat()
    }
}

fn end_of(mut output: &File) -> Result<String> {
    let mut end = Vec::new();
    output.seek(SeekFrom::Start(output.metadata()?.len().saturating_sub(SHOWN_OUTPUT)))?;
    output.read_to_end(&mut end)?;
    Ok(String::from_utf8_lossy(&end).into_owned())
}
