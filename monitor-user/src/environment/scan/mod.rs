//! Scans before and after a trace.
//!
//! A look comes too late for what a command removes or changes. So the places where it will most
//! likely work are read before it starts.

mod guesses;
mod scanner;

use std::time::Duration;

use trace::{Initial, Listing, TaskState};

use self::scanner::{Budget, Scanner};
use super::{EnvironmentError, View};

/// Outside the scopes, at most this many files are read in all.
const FILES: usize = 40_000;

/// The time for the directories that the command names.
const NAMED: Duration = Duration::from_millis(250);

/// The time for the working directory, which many commands never touch.
const WORKING: Duration = Duration::from_millis(20);

/// What the mediator should know before `task`, if there is one, makes its first call. A parent comes
/// before its children.
pub fn opening_scan(
    view: &View,
    initial: &Initial,
    task: Option<&TaskState>,
) -> Result<Vec<Listing>, EnvironmentError> {
    let mut scanner = Scanner::new(view.root(), &initial.mounts);
    for scope in &initial.scopes {
        if let Some(error) = scanner.whole(scope).into_iter().next() {
            return Err(error);
        }
    }
    let cwd = task.and_then(|task| task.cwd.as_deref());
    let named = guesses::named_paths(&initial.command, cwd);
    let left = scanner.bounded(named.iter().map(Vec::as_slice), Budget::new(FILES, NAMED));
    scanner.bounded(cwd, Budget::new(left, WORKING));
    named.iter().for_each(|path| scanner.with_siblings(path));
    guesses::busy_directories(view, &initial.mounts).iter().for_each(|path| scanner.names_only(path));
    Ok(scanner.into_listings())
}

/// The scopes as they are now, less what cannot be read any more.
pub fn closing_scan(view: &View, initial: &Initial) -> Vec<Listing> {
    let mut scanner = Scanner::new(view.root(), &initial.mounts);
    for scope in &initial.scopes {
        scanner.whole(scope);
    }
    scanner.into_bare_listings()
}
