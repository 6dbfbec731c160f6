//! What a run must show to pass, and what it has shown.

use mediator::Summary;
use pipeline::Run;
use report::evidence::{Demands, Evidence, Gap};

use crate::parsers::parse_percent;
use crate::waivers::WaiverOptions;

/// The options of every command that gives a verdict.
#[derive(clap::Args)]
pub struct DemandOptions {
    #[command(flatten)]
    pub waivers: WaiverOptions,
    /// Be inconclusive if less than this share is judged: of the calls with a path, of those that change
    /// state, or of those in a scope. Calls on pseudo filesystems do not count
    #[arg(long, value_name = "PERCENT", value_parser = parse_percent, default_value_t = Demands::default().min_judged)]
    min_judged: f64,
}

/// For the commands whose traces may have scopes that the user chose.
#[derive(clap::Args)]
pub struct IdleScopeOption {
    /// Do not be inconclusive because no call touched a scope
    #[arg(long)]
    allow_idle_scope: bool,
}

impl DemandOptions {
    /// The demands on a run whose scope the user did not choose, such as the sandbox's or a guest's. No call has to
    /// touch that scope.
    pub fn demands(&self) -> Demands {
        Demands {
            min_judged: self.min_judged,
            touches_every_scope: false,
            uses_every_waiver: self.waivers.fail_on_unused_waivers,
        }
    }
}

impl IdleScopeOption {
    pub fn added_to(&self, demands: Demands) -> Demands {
        Demands { touches_every_scope: !self.allow_idle_scope, ..demands }
    }
}

pub fn gather(mut summary: Summary, run: &Run) -> Evidence {
    // The sandbox's root is its scope, and a case need not use any file.
    summary.idle_scopes.retain(|scope| run.cases == 0 || scope != "/");
    Evidence { gaps: gaps(&summary, run), summary, has_scopes: run.has_scopes, own_model: None }
}

fn gaps(summary: &Summary, run: &Run) -> Vec<Gap> {
    let unread = run.closing_scans.unread();
    let gaps = [
        run.has_gaps.then_some(Gap::LostEvents),
        run.was_interrupted.then_some(Gap::Interrupted),
        run.stopped_by.clone().map(Gap::Stopped),
        run.is_cut.then_some(if run.cases > 0 { Gap::CutCases } else { Gap::Cut }),
        (!run.untraced.is_empty()).then(|| Gap::Untraced(run.untraced.iter().copied().collect())),
        (summary.skipped_closing_scan || run.closing_scans.is_any_skipped())
            .then_some(Gap::ClosingScanSkipped),
        unread
            .first()
            .map(|path| Gap::ClosingScanIncomplete { count: unread.len() as u64, example: path.clone() }),
        run.broken_invariant.map(|(seq, how)| {
            Gap::BrokenInvariant(format!("the model broke an invariant at #{}: {how}", seq.0))
        }),
    ];
    gaps.into_iter().flatten().collect()
}
