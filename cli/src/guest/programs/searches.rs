//! Finds the searches for programs that failed, among a command's calls.
//!
//! A search is a run of calls by one thread that try one name in several directories: by `execve` as `execvp` does,
//! or by `stat` and `access` as shells and `make` do.

use std::collections::{BTreeMap, BTreeSet};
use std::mem;

use linux_raw_sys::errno::ENOENT;
use linux_raw_sys::general::{S_IFDIR, S_IFMT, X_OK};
use serde::{Deserialize, Serialize};
use trace::op::{Op, Target};
use trace::{Operation, Output, Return, Tid};

use super::mentions::last_name;

/// A search that found nothing.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct FailedSearch {
    /// The paths that it tried, which end in the same name.
    pub paths: Vec<String>,
    /// It tried to execute them, so it was no mere probe.
    pub executes: bool,
}

impl FailedSearch {
    pub fn name(&self) -> &str {
        self.paths.first().map_or("", |path| last_name(path))
    }
}

/// One call of a search.
#[derive(Clone, Copy)]
struct Attempt<'a> {
    path: &'a str,
    executes: bool,
    is_found: bool,
}

pub struct Searches {
    /// Where programs are kept. A look anywhere else is taken to be for some other file.
    directories: BTreeSet<String>,
    /// The search that each thread is at, and whether it has found the program.
    current: BTreeMap<Tid, (FailedSearch, bool)>,
    failed: BTreeSet<FailedSearch>,
}

impl Searches {
    pub fn new(directories: BTreeSet<String>) -> Self {
        Self { directories, current: BTreeMap::new(), failed: BTreeSet::new() }
    }

    pub fn see(&mut self, operation: &Operation) {
        let (tid, Return::Value(result)) = (operation.call.tid, operation.ret) else { return };
        let (path, executes, shows_program) = match (operation.call.op(), &operation.output) {
            (Op::Exec { path, .. }, _) => (path, true, true),
            (Op::Access { path, mode, .. }, _) => (path, false, mode & X_OK != 0),
            (Op::Stat { target: Target::Path(path, _), .. }, Output::Stat(stat)) => {
                (path, false, stat.attributes.mode & S_IFMT != S_IFDIR && stat.attributes.mode & 0o111 != 0)
            }
            (Op::Stat { target: Target::Path(path, _), .. }, _) => (path, false, false),
            _ if self.current.get(&tid).is_some_and(|&(_, has_found)| has_found) => return self.end(tid),
            _ => return,
        };
        let is_found = result >= 0 && shows_program;
        if let Some(path) = path.text().filter(|_| is_found || result == -i64::from(ENOENT)) {
            self.add(tid, Attempt { path: &String::from_utf8_lossy(path), executes, is_found });
        }
    }

    pub fn absorb(&mut self, other: Self) {
        self.failed.extend(other.finish());
    }

    pub fn finish(mut self) -> BTreeSet<FailedSearch> {
        let unfinished = mem::take(&mut self.current).into_values();
        self.failed.extend(unfinished.filter_map(failure));
        self.failed
    }

    fn add(&mut self, tid: Tid, Attempt { path, executes, is_found }: Attempt<'_>) {
        let goes_on = self.current.get(&tid).is_some_and(|(search, _)| search.name() == last_name(path));
        if !goes_on {
            self.end(tid);
        }
        let is_among_programs =
            path.rsplit_once('/').is_some_and(|(above, _)| self.directories.contains(above));
        if goes_on || executes || is_among_programs {
            let (search, has_found) = self.current.entry(tid).or_default();
            // A directory may be on `PATH` twice.
            if search.paths.iter().all(|tried| tried != path) {
                search.paths.push(path.into());
            }
            search.executes |= executes;
            *has_found |= is_found;
        }
        // The thread now runs another program.
        if executes && is_found {
            self.end(tid);
        }
    }

    fn end(&mut self, tid: Tid) {
        self.failed.extend(self.current.remove(&tid).and_then(failure));
    }
}

fn failure((search, has_found): (FailedSearch, bool)) -> Option<FailedSearch> {
    (!has_found).then_some(search)
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The failed searches among attempts, each written as a thread's number, `stat` or `exec`, a path, and `found`.
    fn failed(attempts: &[&str]) -> Vec<String> {
        let mut searches = Searches::new(["/bin".into(), "/sbin".into()].into());
        for attempt in attempts {
            let words: Vec<_> = attempt.split(' ').collect();
            let attempt = Attempt { path: words[2], executes: words[1] == "exec", is_found: words.len() > 3 };
            searches.add(Tid(words[0].parse().unwrap()), attempt);
        }
        searches.finish().into_iter().map(|search| search.paths.join(" ")).collect()
    }

    #[test]
    fn the_steps_of_a_search_that_succeeds_are_no_failure() {
        let attempts = ["1 stat /sbin/a", "2 exec /sbin/b", "1 stat /opt/a found", "2 exec /bin/b found"];
        assert_eq!(failed(&attempts), [""; 0]);
        assert_eq!(failed(&["1 stat /bin/a", "1 stat /bin/a", "1 stat /sbin/a found"]), [""; 0]);
        assert_eq!(failed(&["1 stat /bin/a found", "1 stat /sbin/a", "1 stat /etc/no-program"]), [""; 0]);
    }

    #[test]
    fn a_search_fails_whatever_other_searches_find() {
        let attempts =
            ["1 stat /sbin/a", "2 exec /opt/a found", "1 stat /bin/a", "1 stat /bin/b found", "1 exec ./c"];
        assert_eq!(failed(&attempts), ["./c", "/sbin/a /bin/a"]);
    }
}
