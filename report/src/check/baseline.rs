//! A baseline: the violations that a filesystem has today, so that only new ones fail a run.

use std::collections::BTreeSet;
use std::fmt::{self, Display};
use std::io::{self, Write};
use std::str::FromStr;

use serde::{Serialize, Serializer};
use support::diagnostic::Diagnostic;
use support::escape::Escaped;

/// The case of a violation that is in none, or in one that will not run again.
const NO_CASE: &str = "-";

/// In place of a case, a call or a result: any.
const ANY: &str = "*";

/// A line of a baseline. No field but the last has white space in it, and that has only single spaces.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Entry {
    case: String,
    /// Which of the case's calls it is, from 1.
    number: Option<usize>,
    op: String,
    guard: String,
    result: String,
    /// The file that no call was looking at, from the case's directory.
    file: Option<String>,
}

fn one_word(text: &str) -> String {
    text.replace(' ', r"\x20").replace('#', r"\x23").replace('*', r"\x2a")
}

/// A case's name as a baseline has it.
pub(super) fn case_word(name: &str) -> String {
    one_word(&Escaped(name).to_string())
}

impl Entry {
    /// A violation outside any case.
    pub(super) fn new(found: &mediator::Violation) -> Self {
        let (op, guard, result) = (found.op.into(), one_word(found.guard), found.result.clone());
        Self { case: NO_CASE.into(), number: None, op, guard, result, file: None }
    }

    /// The same in a case. `file` is escaped already.
    pub(super) fn in_case(self, name: &str, number: Option<usize>, file: Option<&str>) -> Self {
        // Some cases make paths of thousands of bytes.
        let file = file.map(|file| one_word(&format!("{file:.60}")));
        Self { case: case_word(name), number, file, ..self }
    }

    fn without_case(&self) -> Self {
        Self { case: NO_CASE.into(), number: None, file: None, ..self.clone() }
    }

    /// The case's name as a baseline has it, unless it has none.
    pub(super) fn case(&self) -> Option<&str> {
        (self.case != NO_CASE).then_some(&self.case)
    }

    /// Whether it stands for violations that come and go, in any case.
    pub(super) fn varies(&self) -> bool {
        self.case == ANY
    }

    /// Whether it is such an entry, and stands for this one.
    pub(super) fn covers(&self, other: &Self) -> bool {
        let fits = |own: &str, other: &str| own == ANY || own == other;
        self.varies()
            && self.guard == other.guard
            && fits(&self.op, &other.op)
            && fits(&self.result, &other.result)
    }

    /// Such an entry for each of these, with the call and the result left open unless they all share it.
    pub(super) fn patterns(alike: &[&Self]) -> impl Iterator<Item = Self> {
        let shared = |field: fn(&Self) -> &String| {
            let first = field(alike[0]);
            if alike.iter().all(|entry| field(entry) == first) { first.clone() } else { ANY.into() }
        };
        let (op, result) = (shared(|entry| &entry.op), shared(|entry| &entry.result));
        alike.iter().map(move |entry| Self {
            case: ANY.into(),
            op: op.clone(),
            result: result.clone(),
            ..entry.without_case()
        })
    }

    fn parse(line: &str) -> Option<Self> {
        let words: Vec<_> = line.split_ascii_whitespace().take_while(|word| !word.starts_with('#')).collect();
        let [case, call, guard, rest @ ..] = &words[..] else { return None };
        let (number, op) = match call.split_once(':') {
            Some((number, op)) => (Some(number.parse().ok()?), op),
            None => (None, *call),
        };
        let (result, file) = match rest {
            [result @ .., "at", file] => (result, Some((*file).into())),
            result => (result, None),
        };
        let is_name = |word: &str| {
            !word.is_empty() && word.bytes().all(|byte| matches!(byte, b'a'..=b'z' | b'0'..=b'9' | b'_'))
        };
        let is_call = trace::Syscall::named(op).is_some() || ["sandbox", "closing_scan"].contains(&op);
        // A star stands only for a whole field, and only in a line on any case.
        let has_star = [*case, op].iter().chain(result).any(|word| word.contains(ANY));
        ((is_call || op == ANY) && is_name(guard) && !result.is_empty() && (*case == ANY || !has_star)).then(
            || Self {
                case: (*case).into(),
                number,
                op: op.into(),
                guard: (*guard).into(),
                result: result.join(" "),
                file,
            },
        )
    }
}

impl Display for Entry {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}  ", self.case)?;
        self.number.iter().try_for_each(|number| write!(f, "{number}:"))?;
        write!(f, "{}  {}  {}", self.op, self.guard, self.result)?;
        self.file.iter().try_for_each(|file| write!(f, " at {file}"))
    }
}

impl Serialize for Entry {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_str(self)
    }
}

/// The content of a baseline file.
#[derive(Debug, Default)]
pub struct Baseline {
    entries: BTreeSet<Entry>,
    /// The same, each without its case.
    anywhere: BTreeSet<Entry>,
    /// Those of them that vary.
    patterns: Vec<Entry>,
}

impl FromStr for Baseline {
    type Err = Diagnostic;

    fn from_str(text: &str) -> Result<Self, Diagnostic> {
        let (mut entries, mut offset) = (BTreeSet::new(), 0);
        for line in text.split_inclusive(['\n', '\r']) {
            if !matches!(line.trim_start().chars().next(), None | Some('#')) {
                entries.insert(Entry::parse(line).ok_or_else(|| {
                    let message = "this is not `CASE CALL GUARD RESULT`, in which `*` needs `*` as the case; mend it, \
                                   or use --write-baseline";
                    Diagnostic::new(text, offset, message)
                })?);
            }
            offset += line.len();
        }
        let patterns = entries.iter().filter(|entry| entry.varies()).cloned().collect();
        Ok(Self { anywhere: entries.iter().map(Entry::without_case).collect(), patterns, entries })
    }
}

impl Baseline {
    /// Whether it has this violation. One that is in no case may be listed under any.
    pub(super) fn has(&self, entry: &Entry) -> bool {
        let listed = if entry.case().is_some() { &self.entries } else { &self.anywhere };
        listed.contains(entry) || self.patterns.iter().any(|pattern| pattern.covers(entry))
    }

    pub(super) fn entries(&self) -> impl Iterator<Item = &Entry> {
        self.entries.iter()
    }
}

pub(super) fn write<'a>(
    out: &mut impl Write,
    entries: impl IntoIterator<Item = &'a Entry>,
) -> io::Result<()> {
    writeln!(
        out,
        "# The violations that `kverdict --baseline` accepts: the case, the call, the guard and the result."
    )?;
    writeln!(out, "# A * stands for what varied from one run to the next.")?;
    BTreeSet::from_iter(entries).into_iter().try_for_each(|entry| writeln!(out, "{entry}"))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn entry(line: &str) -> Entry {
        Entry::parse(line).unwrap()
    }

    #[test]
    fn any_name_of_a_case_reads_back() {
        for name in ["a/b", "#my program.syz", "line\nbreak\t.syz", "at"] {
            let written = entry("- mkdir file_mode mode 0777").in_case(name, Some(2), Some("a b/#c"));
            let mut text = Vec::new();
            write(&mut text, [&written]).unwrap();
            let read: Baseline = String::from_utf8(text).unwrap().replace('\n', " \r\n").parse().unwrap();
            assert_eq!(Vec::from_iter(read.entries), [written]);
        }
    }

    #[test]
    fn only_the_same_case_call_and_result_are_covered() {
        let baseline: Baseline = "a 1:mkdir file_mode mode 0700 # why".parse().unwrap();
        assert!(
            baseline.has(&entry("a 1:mkdir file_mode mode 0700"))
                && baseline.has(&entry("- mkdir file_mode mode 0700"))
        );
        for other in [
            "b 1:mkdir file_mode mode 0700",
            "a 2:mkdir file_mode mode 0700",
            "a 1:mkdir file_mode mode 0777",
        ] {
            assert!(!baseline.has(&entry(other)), "{other}");
        }
    }

    #[test]
    fn a_pattern_leaves_open_only_what_varied() {
        let seen = ["a 1:mkdir file_group group 1", "b 2:mkdir file_group group 2"].map(entry);
        let patterns =
            BTreeSet::from_iter(Entry::patterns(&seen.each_ref()).map(|pattern| pattern.to_string()));
        assert_eq!(Vec::from_iter(patterns), ["*  mkdir  file_group  *"]);
        let baseline: Baseline = "* mkdir file_group *".parse().unwrap();
        assert!(baseline.has(&entry("c 3:mkdir file_group group 3")));
        assert!(
            !baseline.has(&entry("a 1:mknod file_group group 1"))
                && !baseline.has(&entry("a 1:mkdir file_owner owner 1"))
        );
    }

    #[test]
    fn a_file_of_another_kind_is_refused_at_its_first_line() {
        let error = "# known\n\n[[waiver]]\n".parse::<Baseline>().unwrap_err().to_string();
        assert!(error.starts_with("3:1: this is not"), "{error}");
        for line in [
            "this is my note",
            "a/* 1:mkdir file_mode mode 0700",
            "a 1:mkdir file_mode *",
            "a mkdir file_mode",
        ] {
            assert_eq!(Entry::parse(line), None);
        }
    }
}
