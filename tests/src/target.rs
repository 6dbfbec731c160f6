//! A command to be traced.

use std::ffi::{OsStr, OsString};
use std::path::Path;
use std::process::Command;

use crate::{Recording, Report, Run, Scratch};

/// An unprivileged user and group: Debian's `nobody` and `nogroup`.
pub const USER: u32 = 65534;

/// A command, and the options of the `kverdict` that will trace it.
#[derive(Clone, Debug)]
#[must_use = "nothing runs before `record` or `check`"]
pub struct Target<'a> {
    scratch: &'a Scratch,
    options: Vec<OsString>,
    command: Vec<OsString>,
    environment: Vec<(OsString, OsString)>,
}

impl<'a> Target<'a> {
    pub(crate) fn new(scratch: &'a Scratch, program: &OsStr) -> Self {
        Self { scratch, options: Vec::new(), command: vec![program.into()], environment: Vec::new() }
    }

    /// Adds an argument of the command.
    pub fn arg(self, argument: impl AsRef<OsStr>) -> Self {
        self.args([argument])
    }

    /// Adds arguments of the command.
    pub fn args(mut self, arguments: impl IntoIterator<Item: AsRef<OsStr>>) -> Self {
        self.command.extend(arguments.into_iter().map(|argument| argument.as_ref().into()));
        self
    }

    /// Sets a variable for kverdict, and so for the command.
    pub fn env(mut self, name: &str, value: impl AsRef<OsStr>) -> Self {
        self.environment.push((name.into(), value.as_ref().into()));
        self
    }

    /// Adds options of kverdict.
    pub fn options(mut self, options: impl IntoIterator<Item: AsRef<OsStr>>) -> Self {
        self.options.extend(options.into_iter().map(|option| option.as_ref().into()));
        self
    }

    /// Runs the command with `id` as its user and group.
    pub fn user(self, id: u32) -> Self {
        self.options(["--user", &format!("{id}:{id}")])
    }

    /// Makes `directory` a scope.
    pub fn scope(self, directory: impl AsRef<Path>) -> Self {
        self.options([Path::new("--scope"), directory.as_ref()])
    }

    /// Asks for no judged share. It is for a few calls that test an excuse, of which the test asserts the exact number.
    pub fn any_share(self) -> Self {
        self.options(["--min-judged", "0"])
    }

    /// `kverdict LEADING... OPTIONS... -- COMMAND...`, for a test that runs it in its own way.
    pub fn kverdict(&self, leading: impl IntoIterator<Item: AsRef<OsStr>>) -> Command {
        let mut kverdict = self.scratch.kverdict();
        kverdict.envs(self.environment.iter().cloned());
        kverdict.args(leading).args(&self.options).arg("--").args(&self.command);
        kverdict
    }

    /// Runs `kverdict record`, and fails unless the command exits with 0.
    #[track_caller]
    pub fn record(&self) -> Recording {
        self.record_exiting(0)
    }

    /// Runs `kverdict record`, and fails unless it exits with `code`.
    #[track_caller]
    pub fn record_exiting(&self, code: i32) -> Recording {
        let path = self.scratch.fresh("trace");
        let outcome = self.kverdict([Path::new("record"), Path::new("-o"), &path]).outcome();
        outcome.assert_code(code);
        Recording::read(path, outcome)
    }

    /// Runs `kverdict check`, whatever its verdict.
    #[track_caller]
    pub fn check(&self) -> Report {
        let path = self.scratch.fresh("report");
        let leading = ["check", "--format", "json", "-o"].map(Path::new);
        Report::read(&path, self.kverdict(leading.into_iter().chain([&*path])).outcome())
    }
}
