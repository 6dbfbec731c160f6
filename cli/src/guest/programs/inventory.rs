//! Decides which failed searches for programs make a run inconclusive.

use std::collections::BTreeSet;
use std::fs;

use report::evidence::Gap;
use serde::{Deserialize, Serialize};
use vm::LAST_SEARCHED;

use super::mentions::last_name;
use super::searches::FailedSearch;
use crate::guest::files::{is_program, search_path};

/// Where a guest has the inventory, and where it leaves the searches that failed.
pub const INVENTORY: &str = "/.kverdict/programs/inventory.json";
pub const FAILED_SEARCHES: &str = "/.kverdict/programs/failed.json";

/// What the host knows of the programs that a command may want.
#[derive(Default, Serialize, Deserialize)]
pub struct Inventory {
    /// The directories on the host's `PATH` or on a guest's.
    pub directories: BTreeSet<String>,
    /// The paths of the host's programs in those.
    pub programs: BTreeSet<String>,
    /// The names that the command is known to run, and not just probe for.
    pub run: BTreeSet<String>,
    /// The names that the user expects to be missing.
    pub allowed: BTreeSet<String>,
}

impl Inventory {
    pub fn of_host(run: BTreeSet<String>, allowed: BTreeSet<String>) -> Self {
        let mut inventory = Self { run, allowed, ..Self::default() };
        for directory in search_path() {
            let entries = fs::read_dir(&directory).into_iter().flatten().flatten().map(|entry| entry.path());
            inventory
                .programs
                .extend(entries.filter(|path| is_program(path)).map(|path| path.to_string_lossy().into()));
            inventory.directories.insert(directory.to_string_lossy().trim_end_matches('/').into());
        }
        inventory
    }

    /// The programs that the command tried to run in vain, or looked for and would have found on the host.
    pub fn gap(&self, searches: &BTreeSet<FailedSearch>) -> Option<Gap> {
        let names: BTreeSet<_> = self.programs.iter().map(|path| last_name(path)).collect();
        let mut missing = BTreeSet::new();
        for search in searches.iter().filter(|search| !self.allowed.contains(search.name())) {
            let (name, paths) = (search.name(), &search.paths);
            let is_whole = paths.iter().any(|path| path.starts_with(LAST_SEARCHED));
            let is_on_host =
                (is_whole && names.contains(name)) || paths.iter().any(|path| self.programs.contains(path));
            let is_of_path = is_whole || paths.len() > 1;
            if search.executes || is_on_host || (is_of_path && self.run.contains(name)) {
                missing.insert(if is_of_path { name } else { &paths[0] }.to_owned());
            }
        }
        (!missing.is_empty()).then(|| Gap::MissingPrograms(missing.into_iter().collect()))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn is_missing(paths: &str, executes: bool) -> bool {
        let set = |names: &[&str]| names.iter().map(|&name| name.into()).collect();
        let inventory = Inventory {
            programs: set(&["/opt/bin/here", "/bin/allowed"]),
            run: set(&["run"]),
            allowed: set(&["allowed"]),
            ..Inventory::default()
        };
        let search = FailedSearch { paths: paths.split(' ').map(Into::into).collect(), executes };
        inventory.gap(&[search].into()).is_some()
    }

    #[test]
    fn a_probe_counts_only_if_it_would_succeed_on_the_host() {
        assert!(is_missing("/bin/here /.busybox/here", false));
        assert!(is_missing("/opt/bin/here", false));
        assert!(!is_missing("/bin/here", false));
        assert!(!is_missing("/bin/nowhere /.busybox/nowhere", false));
    }

    #[test]
    fn an_attempt_to_run_counts_unless_it_is_allowed() {
        assert!(is_missing("./nowhere", true));
        assert!(is_missing("/sbin/run /bin/run", false));
        assert!(!is_missing("/bin/allowed /.busybox/allowed", true));
    }
}
