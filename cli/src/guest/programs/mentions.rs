//! Finds the words of a script that may name programs, and what the script does with them.
//!
//! This is no parser. It looks inside quotations, since `sh -c`, `eval` and `trap` run them, and would rather find a
//! word too many: the cost is a program that is copied for nothing.

use std::collections::BTreeSet;

/// The words after which a command's name is still to come.
const PREFIXES: [&str; 14] = [
    "!", "{", "command", "do", "elif", "else", "eval", "exec", "if", "then", "time", "trap", "until", "while",
];

/// What a shell script does with a word.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Use {
    /// It is the name of a command.
    Run,
    /// The script asks whether there is such a program or file.
    Probed,
    /// It is the value of a variable.
    Assigned,
    /// It is a file that a shell reads.
    Sourced,
    /// Anything else.
    Argument,
}

/// Whether a program of this name or path is a shell.
pub fn is_shell(program: &str) -> bool {
    ["ash", "bash", "dash", "ksh", "mksh", "sh", "zsh"].contains(&last_name(program))
}

pub fn last_name(path: &str) -> &str {
    path.rsplit('/').next().unwrap_or(path)
}

/// The words of a shell script, but for lines of comment.
pub fn in_shell(text: &str) -> Vec<(String, Use)> {
    let text = text.replace("\\\n", " ").replace(":-", ":");
    let lines = text.lines().filter(|line| !line.trim_start().starts_with('#'));
    let mut found = Vec::new();
    for command in lines.flat_map(commands) {
        let (mut next, mut previous) = (Use::Run, "");
        for token in command.split_whitespace().map(|token| token.trim_matches(['\'', '"'])) {
            let is_assignment = next == Use::Run && token.contains('=');
            let usage = if is_assignment { Use::Assigned } else { next };
            found.extend(
                token.split(is_separator).filter(|word| !word.is_empty()).map(|word| (word.into(), usage)),
            );
            next = match (next, previous, token) {
                (Use::Run, "command", "-v" | "-V" | "-pv") => Use::Probed,
                (Use::Run, "command", "-p") => continue,
                (Use::Run, ..) if is_assignment || PREFIXES.contains(&token) => Use::Run,
                (.., "which" | "whereis") | (Use::Run, _, "hash" | "type" | "test" | "[" | "[[") => {
                    Use::Probed
                }
                (Use::Probed, ..) => Use::Probed,
                (Use::Run, _, "." | "source") => Use::Sourced,
                _ if is_shell(token) => Use::Sourced,
                (Use::Sourced, ..) if token.starts_with('-') && token.ends_with('c') => Use::Run,
                (Use::Sourced, ..) if token.starts_with('-') => Use::Sourced,
                _ => Use::Argument,
            };
            previous = token;
        }
    }
    found
}

/// The words of a script in another language. It starts a program by a string, so only the first word of each counts.
pub fn in_strings(text: &str) -> Vec<(String, Use)> {
    let strings = text.lines().flat_map(|line| line.split(['\'', '"', '`']).skip(1).step_by(2));
    strings.filter_map(|string| Some((string.split_whitespace().next()?.into(), Use::Argument))).collect()
}

/// The simple commands of a line. A parenthesis right after a name is a call in some other language, and starts none.
fn commands(line: &str) -> impl Iterator<Item = &str> {
    let mut previous = ' ';
    line.split(move |letter| {
        let follows_name = std::mem::replace(&mut previous, letter).is_alphanumeric();
        ";&|`)".contains(letter) || (letter == '(' && !follows_name)
    })
}

fn is_separator(letter: char) -> bool {
    "'\"\\<>=,:([]".contains(letter)
}

/// What all the scripts of a command do with the names in them.
#[derive(Default)]
pub struct Mentions {
    run: BTreeSet<String>,
    probed: BTreeSet<String>,
    /// The names that may get into a variable.
    passed: BTreeSet<String>,
    probes_variable: bool,
}

impl Mentions {
    pub fn add(&mut self, word: &str, usage: Use) {
        let name = last_name(word).trim_end_matches('}');
        if matches!(usage, Use::Run | Use::Assigned) {
            self.run.insert(name.into());
        }
        match usage {
            Use::Run => {}
            Use::Probed if name.contains('$') => self.probes_variable = true,
            Use::Probed => _ = self.probed.insert(name.into()),
            Use::Assigned | Use::Sourced | Use::Argument => _ = self.passed.insert(name.into()),
        }
    }

    /// The names that the scripts have no way to probe for, so that a search for one is an attempt to run it.
    pub fn only_run(mut self) -> BTreeSet<String> {
        let may_probe = |name: &String| {
            self.probed.contains(name) || (self.probes_variable && self.passed.contains(name))
        };
        self.run.retain(|name| !may_probe(name));
        self.run
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn only_runs_foo(script: &str) -> bool {
        let mut mentions = Mentions::default();
        in_shell(script).iter().for_each(|(word, usage)| mentions.add(word, *usage));
        mentions.only_run().contains("foo")
    }

    #[test]
    fn a_command_is_found_wherever_a_shell_may_run_it() {
        for script in [
            "foo -n x 2>/dev/null || true",
            "if ! LANG=C foo; then :; fi",
            "x=$(foo a)",
            "echo `foo`",
            "echo foo; cat a |\\\n foo",
            "bash -ec 'foo a'",
            "trap \"foo\" EXIT",
            "command -p foo",
            "tool=${TOOL:-foo}; $tool",
            "command -v bar; [ -x \"$1\" ]; foo",
        ] {
            assert!(only_runs_foo(script), "{script}");
        }
    }

    #[test]
    fn a_name_that_may_be_probed_for_is_not_only_run() {
        for script in [
            "command -v foo",
            "if command -v foo >/dev/null; then foo; fi",
            "type foo && foo",
            "/bin/env which foo && foo",
            "have() { command -v \"$1\"; }; have foo && foo",
            "for d in $dirs; do test -x $d/foo && foo; done",
            "tool=foo; hash $tool && $tool",
            "python3 -c 'import shutil; shutil.which(\"foo\")'",
            "# foo\n  # a; foo",
        ] {
            assert!(!only_runs_foo(script), "{script}");
        }
    }

    #[test]
    fn another_language_names_programs_in_its_strings() {
        let found = in_strings("import os\nos.system('chattr +i f'); run([\"/bin/ls\"])");
        assert_eq!(found, [("chattr".into(), Use::Argument), ("/bin/ls".into(), Use::Argument)]);
    }
}
