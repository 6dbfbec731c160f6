//! Scans before and after a trace.
//!
//! A look happens after its call, which is too late for a file that the command removes or changes. So the places
//! where the command will most likely work are read before it starts.

mod guesses;
mod mount_table;
mod reachable;
mod scanner;
mod trees;

use std::time::Duration;

use trace::{Initial, Listing};

use self::reachable::ReachablePaths;
use self::scanner::{Budget, Scanner};
use self::trees::Trees;
use crate::environment::access::Viewer;
use crate::environment::error::EnvironmentError;
use crate::environment::paths::as_path;
use crate::environment::view::View;
use crate::readers;

/// Outside the scopes, at most this many files are read in all.
const FILES: usize = 40_000;

/// The time for the directories that the command names.
const NAMED: Duration = Duration::from_millis(250);

/// The time for the working directory, which many commands never touch.
const WORKING: Duration = Duration::from_millis(20);

/// The tasks that an opening scan is made for.
#[derive(Clone, Copy, Debug, Default)]
pub struct Traced<'a> {
    /// The working directory of a command that has yet to start.
    pub cwd: Option<&'a [u8]>,
    /// What they may see outside the scopes, unless that is everything.
    pub viewer: Option<&'a Viewer>,
    /// Whether they already run, so that a file may vanish between being listed and being read.
    pub are_running: bool,
}

/// What the mediator should know before the first call. A parent comes before its children. The scopes are read as the
/// listings are taken, so that a large one is never held whole.
pub fn opening_scan<'a>(
    view: &'a View,
    initial: &'a Initial,
    traced: Traced<'_>,
) -> impl Iterator<Item = Result<Listing, EnvironmentError>> + use<'a> {
    let outputs = if initial.scopes.is_empty() { &[][..] } else { readers::output_files() };
    let scopes =
        Trees::new(view.root(), &initial.mounts, &initial.scopes, traced.are_running, outputs).map(|found| {
            found.map_err(|(path, cause)| EnvironmentError::Scope {
                path: as_path(&path).into(),
                cause: cause.into(),
            })
        });
    outside_scopes(view, initial, traced).into_iter().map(Ok).chain(scopes)
}

/// The ways to the scopes, and the places where the command will probably work.
fn outside_scopes(view: &View, initial: &Initial, traced: Traced<'_>) -> Vec<Listing> {
    let mut scanner = Scanner::new(view.root(), initial);
    scanner.add_ancestors();

    let cwd = traced.cwd;
    let mut reachable = ReachablePaths::new(view.root(), traced.viewer, cwd);
    let named = guesses::named_paths(&initial.command, cwd, &mut reachable);
    scanner.keep_within(reachable);
    let left = scanner.bounded(named.iter().map(Vec::as_slice), Budget::new(FILES, NAMED));
    scanner.bounded(cwd, Budget::new(left, WORKING));
    named.iter().for_each(|path| scanner.with_siblings(path));
    guesses::busy_directories(view, &initial.mounts).iter().for_each(|path| scanner.names_only(path));
    scanner.add_ancestors();
    scanner.into_listings()
}

/// The scopes as they are now, without the parts that can no longer be read.
pub fn closing_scan<'a>(view: &'a View, initial: &'a Initial) -> impl Iterator<Item = Listing> {
    Trees::new(view.root(), &initial.mounts, &initial.scopes, false, &[]).flatten()
}
