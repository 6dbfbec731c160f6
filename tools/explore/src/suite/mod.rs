//! The built-in suite. Its cases hold no expected results: the model judges each call.

mod acl;
mod acts;
mod cases;
mod data;
mod families;
mod identity;
mod reduce;
mod run;
mod script;
mod users;

use std::collections::HashSet;
use std::str::FromStr;

use glob::Pattern;

use self::cases::Cases;
pub use self::cases::Written;
pub use self::reduce::Reducer;
pub use self::run::{run, run_again};

/// The names of the quick suite's cases, one to a line, as a [`Reducer`] chose them.
const QUICK: &str = include_str!("quick.txt");

/// Which cases are wanted: those that pass all these tests.
#[derive(Clone, Debug, Default)]
pub struct Selection {
    /// Only the small subset that has the whole suite's coverage.
    pub quick: bool,
    /// Only names that match one of these, if there are any. `*` matches slashes too.
    pub filters: Vec<Pattern>,
    /// No names that match one of these.
    pub excluded: Vec<Pattern>,
    /// Only one share of the rest.
    pub shard: Option<Shard>,
}

/// One of several equal shares: `2/5` is every fifth case, from the second on.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Shard {
    index: usize,
    count: usize,
}

impl FromStr for Shard {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let numbers =
            text.split_once('/').and_then(|(index, count)| index.parse().ok().zip(count.parse().ok()));
        let (index, count) = numbers
            .filter(|&(index, count)| (1..=count).contains(&index))
            .ok_or("give I/N with I from 1 to N, such as 2/5")?;
        Ok(Self { index: index - 1, count })
    }
}

impl Selection {
    /// A pattern that matches no case at all.
    pub fn idle_filter(&self) -> Option<&Pattern> {
        let mut idle: Vec<_> = self.filters.iter().chain(&self.excluded).collect();
        let wants = &mut |name: &str| {
            idle.retain(|filter| !filter.matches(name));
            false
        };
        families::add_all(&mut Cases { wants, written: Vec::new() });
        idle.first().copied()
    }

    /// The cases, in an order that never varies.
    pub fn cases(&self) -> Vec<Written> {
        let quick: HashSet<_> = QUICK.lines().collect();
        let mut position = 0..;
        let wants = &mut |name: &str| {
            (!self.quick || quick.contains(name))
                && (self.filters.is_empty() || self.filters.iter().any(|filter| filter.matches(name)))
                && !self.excluded.iter().any(|pattern| pattern.matches(name))
                && self
                    .shard
                    .is_none_or(|shard| position.next().is_some_and(|at| at % shard.count == shard.index))
        };
        let mut cases = Cases { wants, written: Vec::new() };
        families::add_all(&mut cases);
        cases.written
    }
}

/// The text of a program whose calls are written as a case's are.
pub(crate) fn text_of(calls: &[&str]) -> String {
    let mut script = script::Script::default();
    script.calls(calls);
    script.into_text()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn names(selection: &Selection) -> Vec<String> {
        selection.cases().into_iter().map(|case| case.name).collect()
    }

    #[test]
    fn every_case_parses_and_has_a_name_of_its_own() {
        let cases = Selection::default().cases();
        let mut names = HashSet::new();
        for written in &cases {
            assert!(names.insert(&written.name), "{} is there twice", written.name);
            assert!(!written.case().executable.calls.is_empty());
        }
        let programs: HashSet<_> = cases.iter().map(|case| &case.text).collect();
        assert!(programs.len() >= 25_000, "only {} programs differ", programs.len());
    }

    #[test]
    fn each_quick_name_is_a_case() {
        let mut found = names(&Selection { quick: true, ..Selection::default() });
        found.sort();
        assert_eq!(found, QUICK.lines().collect::<Vec<_>>());
    }

    #[test]
    fn shards_share_out_what_the_filter_leaves() {
        let whole = Selection { filters: vec!["*/unlink/*".parse().unwrap()], ..Selection::default() };
        let shard = |text: &str| names(&Selection { shard: text.parse().ok(), ..whole.clone() });
        let shards = ["1/3", "2/3", "3/3"].map(shard);
        assert!(shards[2].len() > 100 && shards[0].len() - shards[2].len() <= 1);
        let (mut joined, mut all) = (shards.concat(), names(&whole));
        joined.sort();
        all.sort();
        assert_eq!(joined, all);
    }

    #[test]
    fn a_shard_outside_its_count_is_refused() {
        for text in ["0/3", "4/3", "1/0", "1", "a/b", "-1/2"] {
            assert!(text.parse::<Shard>().is_err(), "{text}");
        }
    }
}
