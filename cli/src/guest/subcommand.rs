//! A subcommand that is to run in a guest.
//!
//! It is parsed on the host, so that bad usage costs no boot, and so that the files which it names are known.

use std::ffi::{OsStr, OsString};
use std::path::{Path, PathBuf};
use std::str::FromStr;
use std::time::Duration;

use anyhow::{Result, ensure};
use clap::parser::ValueSource;
use clap::{Arg, ArgAction, ArgMatches, Command, CommandFactory};
use vm::{Guest, REMOUNT, SCRATCH};

use super::files;
use crate::Cli;
use crate::clashes::{is_same_file, refuse_overwriting};
use crate::sandbox::read_catalogue;

/// What a subcommand does with the value of an argument.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Role {
    Reads,
    /// The subcommand reads the file, and names a case after it.
    Programs,
    Writes,
    /// The subcommand reads the directory, and adds to it.
    Fills,
    /// The subcommand runs it.
    Runs,
    /// The value is no path, or is a path in the guest.
    None,
}

impl Role {
    fn of(arg: &Arg) -> Self {
        let is_path = arg.get_value_parser().type_id() == clap::value_parser!(PathBuf).type_id();
        let is_directory = arg.get_value_names().is_some_and(|names| names == ["DIR"]);
        match arg.get_id().as_str() {
            "command" => Self::Runs,
            _ if !is_path => Self::None,
            "programs" => Self::Programs,
            "cgroup" | "dir" | "exclude_program" | "path" | "program" | "reproduce_in" | "scope" => {
                Self::None
            }
            "corpus" | "output" | "reproducers" if is_directory => Self::Fills,
            "c_output" | "coverage" | "emit_guards" | "output" | "reduce" | "save" | "stats"
            | "write_baseline" | "write_profile" => Self::Writes,
            _ => Self::Reads,
        }
    }
}

pub struct Subcommand {
    /// The parsed command line at each level: kverdict, the subcommand, and any nested subcommand.
    levels: Vec<(Command, ArgMatches)>,
}

impl Subcommand {
    /// The error is clap's if `words` ask for help or are bad usage.
    pub fn parse(words: &[OsString]) -> Result<Self> {
        let mut root = Cli::command();
        root.build();
        let matches = root.clone().try_get_matches_from([&["kverdict".into()], words].concat())?;
        let below = |(command, matches): &(Command, ArgMatches)| {
            let (name, matches) = matches.subcommand()?;
            Some((command.find_subcommand(name)?.clone(), matches.clone()))
        };
        let subcommand = Self { levels: std::iter::successors(Some((root, matches)), below).collect() };
        let name = subcommand.name();
        ensure!(!["vm", "regress"].contains(&name), "`{name}` cannot run in a guest; run it on the host");
        Ok(subcommand)
    }

    /// Refuses an output that is one of its inputs, a file that its command names, or one of `included`.
    pub fn refuse_overwriting(&self, included: &[PathBuf]) -> Result<()> {
        let inputs = self
            .paths(Role::Reads)
            .chain(self.paths(Role::Programs))
            .chain(included.iter().map(|path| &**path));
        let mut inputs: Vec<_> = inputs.chain(self.paths(Role::Runs).filter(|path| path.is_file())).collect();
        // A baseline may be replaced by a new one.
        let path = |id| self.levels.last()?.1.try_get_one::<PathBuf>(id).ok()?;
        if let Some((old, _)) =
            path("baseline").zip(path("write_baseline")).filter(|(old, new)| is_same_file(old, new))
        {
            inputs.retain(|input| input != old);
        }
        refuse_overwriting(&inputs, &self.paths(Role::Writes).map(Some).collect::<Vec<_>>())
    }

    pub fn name(&self) -> &str {
        self.levels.get(1).map_or("", |(command, _)| command.get_name())
    }

    /// How long it means to run. A subcommand that runs until it is interrupted has no such time.
    pub fn planned_duration(&self) -> Option<Duration> {
        let endless = self.name() == "fuzz" && !self.is_given("runs");
        self.duration().or((!endless).then_some(Duration::ZERO))
    }

    /// Its `--duration`.
    pub fn duration(&self) -> Option<Duration> {
        self.seconds("duration")
    }

    /// The value of an option that takes seconds.
    pub fn seconds(&self, id: &str) -> Option<Duration> {
        Duration::try_from_secs_f64(self.value(id)?).ok()
    }

    /// How many sandboxes it runs at once.
    pub fn jobs(&self) -> usize {
        self.value("jobs").unwrap_or(1)
    }

    /// Whether it is one of those whose programs a crash is traced to.
    pub fn runs_programs(&self) -> bool {
        ["fuzz", "run", "suite"].contains(&self.name())
    }

    /// The files of its `--values`, but for pipes, which cannot be read a second time.
    pub fn values_files(&self) -> Vec<PathBuf> {
        let values = self.innermost().1.try_get_raw("values").ok().flatten().into_iter().flatten();
        values.map(PathBuf::from).filter(|path| path.is_file()).collect()
    }

    /// The directories that it adds to.
    pub fn directories(&self) -> impl Iterator<Item = &Path> {
        self.paths(Role::Fills)
    }

    /// The words of the user's command that it runs, if any.
    pub fn command(&self) -> Vec<&OsStr> {
        self.paths(Role::Runs).map(Path::as_os_str).collect()
    }

    pub fn is_given(&self, id: &str) -> bool {
        let matches = &self.innermost().1;
        matches.ids().any(|known| known == id) && matches.value_source(id) == Some(ValueSource::CommandLine)
    }

    /// Gives the guest the subcommand's files, and returns the words that run it there. A command is checked
    /// with the scratch directory as its scope, and programs run there if its filesystem was chosen.
    pub fn furnish(&self, guest: &mut Guest<'_>, has_filesystem: bool) -> Result<Vec<OsString>> {
        let (mut words, mut positionals) = (Vec::new(), Vec::new());
        for (depth, (command, matches)) in self.levels.iter().enumerate() {
            words.extend((depth > 0).then(|| command.get_name().into()));
            let takes_last = command.get_arguments().any(Arg::is_last_set);
            for arg in command.get_arguments().filter(|arg| depth == 0 || !arg.is_global_set()) {
                let id = arg.get_id().as_str();
                let Ok(Some(occurrences)) = matches.try_get_raw_occurrences(id) else { continue };
                if matches.value_source(id) != Some(ValueSource::CommandLine) && Role::of(arg) == Role::None {
                    continue;
                }
                if !arg.is_positional() {
                    for values in occurrences {
                        words.extend(option(arg, matches, translate(guest, arg, values.collect())?));
                    }
                    continue;
                }
                if arg.is_last_set() || (!takes_last && positionals.is_empty()) {
                    positionals.push("--".into());
                }
                positionals.extend(translate(guest, arg, occurrences.flatten().collect())?);
            }
        }
        // A file of `--values` may name a library, which the guest needs too.
        let values = self.values_files();
        if !values.is_empty() {
            let catalogue = read_catalogue(&values)?;
            // A bare name is for the dynamic linker to find.
            guest.include(
                catalogue.libraries.iter().map(|library| &library.path).filter(|path| path.exists()),
            );
        }
        let lacks =
            |id| self.innermost().0.get_arguments().any(|arg| arg.get_id() == id) && !self.is_given(id);
        let (is_dir, is_scope) = (
            lacks("dir") && has_filesystem,
            // A run in parts cannot keep a scope.
            lacks("scope") && self.is_given("command") && !self.is_given("last") && !self.is_given("rotate"),
        );
        // Several jobs would keep the filesystem busy.
        if (is_dir || is_scope) && lacks("remount") && !self.is_given("jobs") {
            words.push(format!("--remount={REMOUNT}").into());
        }
        if is_dir {
            words.push(format!("--dir={SCRATCH}").into());
        }
        if is_scope {
            words.push(format!("--scope={SCRATCH}").into());
            // The user did not choose that scope, so no call has to touch it.
            words.extend(lacks("allow_idle_scope").then(|| "--allow-idle-scope".into()));
        }
        Ok([words, positionals].concat())
    }

    fn value<T: FromStr>(&self, id: &str) -> Option<T> {
        self.innermost().1.try_get_raw(id).ok()??.next()?.to_str()?.parse().ok()
    }

    fn innermost(&self) -> &(Command, ArgMatches) {
        &self.levels[self.levels.len() - 1]
    }

    fn paths(&self, role: Role) -> impl Iterator<Item = &Path> {
        let (command, matches) = self.innermost();
        let args = command.get_arguments().filter(move |arg| Role::of(arg) == role);
        args.filter_map(|arg| matches.get_raw(arg.get_id().as_str())).flatten().map(Path::new)
    }
}

/// The values of an argument as the guest is to see them.
fn translate(guest: &mut Guest<'_>, arg: &Arg, values: Vec<&OsStr>) -> Result<Vec<OsString>> {
    let place = match Role::of(arg) {
        Role::Runs => return files::command(guest, &values),
        Role::None => return Ok(values.into_iter().map(Into::into).collect()),
        Role::Reads => files::input,
        Role::Programs => files::named_input,
        Role::Writes => files::output,
        Role::Fills => files::output_directory,
    };
    values.into_iter().map(|path| Ok(place(guest, path.as_ref())?.into())).collect()
}

/// The words of one occurrence of an option.
fn option(arg: &Arg, matches: &ArgMatches, values: Vec<OsString>) -> Vec<OsString> {
    let name = OsString::from(match arg.get_long() {
        Some(long) => format!("--{long}"),
        None => format!("-{}", arg.get_short().unwrap_or_default()),
    });
    match (arg.get_action(), arg.get_value_delimiter()) {
        (ArgAction::Count, _) => vec![name; matches.get_count(arg.get_id().as_str()).into()],
        (action, _) if !action.takes_values() => vec![name],
        (_, None) if values.len() != 1 => [vec![name], values].concat(),
        (_, delimiter) => {
            let joined = values.join(OsStr::new(&delimiter.unwrap_or_default().to_string()));
            vec![[name, joined].join(OsStr::new("="))]
        }
    }
}

#[cfg(test)]
mod tests {
    use vm::Kernel;

    use super::*;

    fn in_guest(line: &str, has_filesystem: bool) -> String {
        let words: Vec<_> = line.split(' ').map(OsString::from).collect();
        let kernel = Kernel::host();
        let words =
            Subcommand::parse(&words).unwrap().furnish(&mut Guest::new(&kernel), has_filesystem).unwrap();
        // It must still be good usage.
        Cli::command().try_get_matches_from([&["kverdict".into()], &words[..]].concat()).unwrap();
        words.join(OsStr::new(" ")).into_string().unwrap()
    }

    #[test]
    fn options_and_commands_survive_with_the_scratch_directory_as_scope() {
        assert_eq!(
            in_guest("check -v --user 7 --format json -o - -- sh -c -x", false),
            "--verbose check --format=json --user=7 --output=- --remount=/.kverdict/remount --scope=/scratch --allow-idle-scope -- sh -c -x"
        );
        assert_eq!(in_guest("model --json", false), "model --json");
        let traced = in_guest("trace -ttt -Z -e open,close -e !stat sh -e", false);
        assert!(traced.contains("-t -t -t") && traced.ends_with(" -- sh -e"), "{traced}");
    }

    #[test]
    fn the_files_of_kverdict_itself_get_absolute_paths() {
        let here = std::env::current_dir().unwrap();
        let expected = format!("show --output={0}/shown -- {0}/Cargo.toml", here.display());
        assert_eq!(in_guest("show Cargo.toml -o shown", true), expected);
    }
}
