//! Finds the words of a script that may name programs, and what the script does with them.
//!
//! This is no parser. It looks inside quotations, since `sh -c`, `eval` and `trap` run them, and would rather find a
//! word too many: the cost is a program that is copied for nothing.

use std::collections::BTreeSet;

/// The words after which a command's name is still to come.
const PREFIXES: [&str; 14] = [
    "!", "{", "command", "do", "elif", "else", "eval", "exec", "if", "then", "time", "trap", "until", "while",
];

/// The characters at which a simple command begins or ends.
const BOUNDS: [char; 6] = [';', '&', '|', '`', '(', ')'];

/// What a shell script does with a word.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Use {
    /// It is the name of a command.
    #[default]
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
    let mut found = Vec::new();
    for line in text.lines().filter(|line| !line.trim_start().starts_with('#')) {
        // The commands that `$(` or a backquote has interrupted, each with the character that resumes it.
        let mut interrupted: Vec<(char, Command<'_>)> = Vec::new();
        let (mut command, mut is_resumed) = (Command::default(), false);
        for piece in pieces(line) {
            let mut text = piece.strip_suffix(BOUNDS).unwrap_or(piece);
            if std::mem::take(&mut is_resumed) {
                let (rest_of_token, after) = text.split_once(char::is_whitespace).unwrap_or((text, ""));
                found.extend(words_in(rest_of_token).map(|word| (word.into(), command.last)));
                text = after;
            }
            text.split_whitespace().for_each(|token| command.take(token, &mut found));
            let ended = std::mem::take(&mut command);
            match interrupted.pop_if(|(closer, _)| piece.ends_with(*closer)) {
                Some((_, outer)) => (command, is_resumed) = (outer, true),
                None if piece.ends_with("$(") => interrupted.push((')', ended)),
                None if piece.ends_with('`') => interrupted.push(('`', ended)),
                None => {}
            }
        }
    }
    found
}

/// How far a simple command has been read.
#[derive(Default)]
struct Command<'a> {
    /// Its last token, and what that was used for.
    previous: &'a str,
    last: Use,
    next: Use,
}

impl<'a> Command<'a> {
    fn take(&mut self, token: &'a str, found: &mut Vec<(String, Use)>) {
        let token = token.trim_matches(['\'', '"']);
        self.last = match self.next {
            Use::Run if token.contains('(') => Use::Argument,
            Use::Run if token.contains('=') => Use::Assigned,
            next => next,
        };
        found.extend(words_in(token).map(|word| (word.into(), self.last)));
        self.next = match (self.last, self.previous, token) {
            (Use::Run, "command", "-v" | "-V" | "-pv") | (Use::Probed, ..) => Use::Probed,
            (Use::Run, "command", "-p") => return,
            (Use::Assigned, ..) => Use::Run,
            (Use::Run, ..) if PREFIXES.contains(&token) => Use::Run,
            (Use::Run, _, "hash" | "type" | "test" | "[" | "[[") => Use::Probed,
            _ if ["whereis", "which"].contains(&last_name(token)) => Use::Probed,
            (Use::Run, _, "." | "source") => Use::Sourced,
            _ if is_shell(token) => Use::Sourced,
            (Use::Sourced, ..) if token.starts_with('-') && token.ends_with('c') => Use::Run,
            (Use::Sourced, ..) if token.starts_with('-') => Use::Sourced,
            _ => Use::Argument,
        };
        self.previous = token;
    }
}

/// The words of a script in another language. It starts a program by a string, so only the first word of each counts.
pub fn in_strings(text: &str) -> Vec<(String, Use)> {
    let strings = text.lines().flat_map(|line| line.split(['\'', '"', '`']).skip(1).step_by(2));
    strings.filter_map(|string| Some((string.split_whitespace().next()?.into(), Use::Argument))).collect()
}

/// Splits a line after each of the [`BOUNDS`]. A parenthesis right after a name is a call in some other language.
fn pieces(line: &str) -> impl Iterator<Item = &str> {
    let mut previous = ' ';
    line.split_inclusive(move |letter| {
        let follows_name = std::mem::replace(&mut previous, letter).is_alphanumeric();
        BOUNDS.contains(&letter) && !(letter == '(' && follows_name)
    })
}

fn words_in(token: &str) -> impl Iterator<Item = &str> {
    token.split(|letter| "'\"\\<>=,:([]".contains(letter)).filter(|word| !word.is_empty())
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
            "echo $(date) foo `date` foo",
            "/usr/bin/which foo && foo",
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
