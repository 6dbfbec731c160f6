//! `kverdict record`.

use std::ffi::OsString;
use std::path::PathBuf;

use anyhow::Result;
use mediator::{ModelTraceConsumer, Step};
use pipeline::{Consumer, Files, Invariants, LiveRun, Target};

use crate::clashes::refuse_numbered_files;
use crate::guest::Lookout;
use crate::parsers::parse_size;
use crate::status::Status;
use crate::target::{ContentsOption, RemountOption, TargetOptions};

#[derive(clap::Args)]
#[command(mut_arg("remount", |remount| remount.requires("scope").conflicts_with("running")))]
pub struct Options {
    /// The command to run and trace
    #[arg(trailing_var_arg = true)]
    command: Vec<OsString>,

    /// Where the trace goes
    #[arg(short, long, value_name = "TRACE")]
    output: PathBuf,

    /// A tree that only traced tasks change: it is read whole, and judged strictly on any filesystem
    #[arg(long, value_name = "DIR")]
    scope: Vec<PathBuf>,

    #[command(flatten)]
    contents: ContentsOption,

    #[command(flatten)]
    remount: RemountOption,

    /// Go on in TRACE.1, TRACE.2... whenever a file has about this size. Each can be checked alone
    #[arg(long, value_name = "SIZE", value_parser = parse_part_size)]
    rotate: Option<u64>,

    #[command(flatten)]
    target: TargetOptions,
}

pub fn run(options: &Options) -> Result<Status> {
    let target = options.target.target(&options.command)?;
    if options.rotate.is_some() {
        refuse_numbered_files(&options.output, &options.scope)?;
    }
    let remount = options.remount.get();
    let live = LiveRun {
        target: &target,
        monitor: options.target.monitor_for(&options.contents),
        scopes: &options.scope,
        features: &[],
        remount: remount.as_ref(),
        store: Some(Box::new(Files::create(&options.output, options.rotate)?)),
        // If the trace cannot be written, only an attached run stops. Stopping would leave a command that kverdict
        // started running in the background.
        needs_store: matches!(target, Target::Running { .. }),
        invariants: Invariants::Trusted,
    };
    let mut seen = Seen { lost: 0, lookout: Lookout::new() };
    let run = pipeline::judge_live(live, &mut seen)?;
    // In a guest, the host reports the programs that were missing.
    seen.lookout.finish();
    if seen.lost > 0 {
        log::warn!(
            "events were lost ({}), so a check of this trace will be inconclusive at best; \
             record again with a larger --buffer",
            seen.lost
        );
    }
    Ok(if run.store_failed { Status::BadInput } else { Status::PassOn(run.status) })
}

/// What a recording notes beside its trace.
struct Seen {
    /// How many events found no room in the kernel's buffer.
    lost: u64,
    lookout: Lookout,
}

impl ModelTraceConsumer for Seen {
    fn consume(&mut self, step: &Step<'_>) {
        self.lookout.see(step);
    }

    fn lost(&mut self, count: u64) {
        self.lost = self.lost.saturating_add(count);
    }

    fn reads_true_guards(&self) -> bool {
        false
    }
}

impl Consumer for Seen {}

fn parse_part_size(text: &str) -> Result<u64, String> {
    Some(parse_size(text)?).filter(|&size| size >= 32 << 10).ok_or("give 32K or more".into())
}
