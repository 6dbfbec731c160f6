//! Brings the programs that a command's scripts name, and those that the scripts among them name in turn.

use std::collections::BTreeSet;
use std::ffi::OsStr;
use std::fs::File;
use std::io::Read;
use std::path::{Path, PathBuf};

use vm::Guest;

use super::mentions::{self, Mentions, Use, is_shell};
use crate::guest::files::{bring, bring_program, find_program, is_program, is_pseudo};

/// How much of a script is read. A larger one is likely to carry an archive.
const MOST_BYTES: u64 = 1 << 20;

/// The endings of scripts that need no `#!` line, since they are given to their interpreter.
const SHELL_ENDINGS: [&str; 2] = ["bash", "sh"];
const OTHER_ENDINGS: [&str; 3] = ["pl", "py", "rb"];

/// Starts from the words of the command and from the files of `--include`, which are in the guest already.
pub fn bring_named(guest: &mut Guest<'_>, command: &[&OsStr], included: &[PathBuf]) -> Mentions {
    let mut search =
        Search { guest, mentions: Mentions::default(), seen: BTreeSet::new(), unread: Vec::new() };
    let line: Vec<_> = command.iter().map(|word| word.to_string_lossy()).collect();
    search.follow(mentions::in_shell(&line.join(" ")), None);
    // The line has lost the bounds of these words, which matter if a path has a space.
    let files = command.iter().map(PathBuf::from).chain(included.iter().cloned());
    let files =
        files.filter_map(|path| if path.is_file() { Some(path) } else { find_program(path.as_ref()) });
    files.filter(|path| !is_pseudo(path)).for_each(|path| search.read_later(path, Use::Argument));
    while let Some((script, usage)) = search.unread.pop() {
        search.follow(words_of(&script, usage), script.parent());
    }
    search.mentions
}

struct Search<'a, 'k> {
    guest: &'a mut Guest<'k>,
    mentions: Mentions,
    /// The real paths of the files that have been in `unread`.
    seen: BTreeSet<PathBuf>,
    unread: Vec<(PathBuf, Use)>,
}

impl Search<'_, '_> {
    /// Brings what the words of a script name. `home` is the directory of its file.
    fn follow(&mut self, mut words: Vec<(String, Use)>, home: Option<&Path>) {
        words.iter().for_each(|(word, usage)| self.mentions.add(word, *usage));
        words.sort_by_key(|(word, usage)| (word.clone(), *usage != Use::Sourced));
        words.dedup_by(|a, b| a.0 == b.0);
        for (word, usage) in words {
            let word = word.trim_end_matches('}');
            if let Some(program) = bring_program(self.guest, word.as_ref()) {
                self.read_later(program, usage);
                continue;
            }
            // Scripts find one another by `$(dirname "$0")/name` or `$here/name`.
            let below = word.rsplit('$').next().and_then(|end| end.split_once('/')).map(|(_, below)| below);
            let beside = home
                .zip(below)
                .filter(|_| word.starts_with(['/', '$']))
                .map(|(home, below)| home.join(below));
            let is_code = |path: &PathBuf| {
                is_program(path)
                    || (path.is_file() && (usage == Use::Sourced || has_ending(path, &SHELL_ENDINGS)))
            };
            if let Some(path) =
                [word.into()].into_iter().chain(beside).filter(|path| !is_pseudo(path)).find(is_code)
            {
                // A file that a guest cannot hold at its path is noticed if the command comes to need it.
                if bring(self.guest, &path).is_ok() {
                    self.read_later(path, usage);
                }
            }
        }
    }

    fn read_later(&mut self, path: PathBuf, usage: Use) {
        if path.canonicalize().is_ok_and(|real| self.seen.insert(real)) {
            self.unread.push((path, usage));
        }
    }
}

/// The words of a file, if it is a script.
fn words_of(path: &Path, usage: Use) -> Vec<(String, Use)> {
    let mut bytes = Vec::new();
    // A file that cannot be read is reported when it is copied.
    let _ = File::open(path).and_then(|file| file.take(MOST_BYTES).read_to_end(&mut bytes));
    let text = String::from_utf8_lossy(bytes.split(|&byte| byte == 0).next().unwrap_or_default());
    // The line may be `#!/usr/bin/env bash`.
    let first_line = text.strip_prefix("#!").and_then(|rest| rest.lines().next());
    let interpreter: Vec<_> = first_line.unwrap_or_default().split_whitespace().collect();
    let is_for_shell = match first_line {
        Some(_) => interpreter.iter().any(|word| is_shell(word)),
        None if has_ending(path, &OTHER_ENDINGS) => false,
        None if text.starts_with("\x7fELF") => return Vec::new(),
        // A shell itself runs a program that the kernel refuses for its format.
        None if usage == Use::Sourced || has_ending(path, &SHELL_ENDINGS) || is_program(path) => true,
        None => return Vec::new(),
    };
    let words = if is_for_shell { mentions::in_shell(&text) } else { mentions::in_strings(&text) };
    interpreter.into_iter().map(|word| (word.into(), Use::Argument)).chain(words).collect()
}

fn has_ending(path: &Path, endings: &[&str]) -> bool {
    path.extension().is_some_and(|ending| endings.iter().any(|known| ending == *known))
}
