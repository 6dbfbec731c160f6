//! A file of either kind, and what can be done with it.

use std::io::{self, Write};
use std::str::FromStr;
use std::time::Duration;

use crate::automata::{self, Bound, Network};
use crate::budget::Deadline;
use crate::check::{Task, automata_task, run};
use crate::error::{Mistake, TextError};
use crate::interrupts::{self, Chosen, Compiled, PropertyTask, ResponseTask, System, Unit};
use crate::number::Number;
use crate::report::Report;
use crate::{DEFAULT_JUMPS, MAX_JUMPS};

const MAX_BYTES: usize = 1 << 20;
/// SMT-LIB spells out every jump.
const MAX_EXPORTED_JUMPS: usize = 100_000;

/// The kinds of file.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Language {
    /// An interrupt system, in TOML.
    System,
    /// Linear hybrid automata.
    Automata,
}

impl Language {
    /// That of a text, by its first word.
    pub fn of(text: &str) -> Self {
        let mut words = text.lines().filter_map(|line| line.split('#').next()?.split_whitespace().next());
        match words.next() {
            Some("const" | "clock" | "var" | "automaton") => Self::Automata,
            _ => Self::System,
        }
    }
}

/// A length of time, such as `40000` or `40s`. Without a unit it has that of the file.
#[derive(Clone, Debug)]
pub struct Horizon {
    amount: Number,
    unit: Option<Unit>,
}

impl FromStr for Horizon {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let wrong = "give a time such as 40000 or 40s; the units are s, ms, us and ns";
        let (amount, unit) = text.split_at(text.trim_end_matches(char::is_alphabetic).len());
        let unit = (!unit.is_empty()).then(|| Unit::named(unit).ok_or(wrong)).transpose()?;
        let amount = amount.trim().parse().ok().filter(|amount: &Number| !amount.is_negative());
        Ok(Self { amount: amount.ok_or(wrong)?, unit })
    }
}

/// Which questions to ask, in the place of what the file says.
#[derive(Clone, Debug, Default)]
pub struct Scope {
    /// Only runs that last at most this long.
    pub horizon: Option<Horizon>,
    /// Only runs of automata with at most this many jumps.
    pub jumps: Option<usize>,
    /// Only this property, and no responses.
    pub property: Option<String>,
}

/// A scope that does not fit the file.
#[derive(Debug, thiserror::Error)]
#[error("{0}")]
pub struct ScopeError(String);

/// The forms that a problem can be exported in.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Export {
    /// The automata, for Graphviz.
    Dot,
    /// Each property, for an SMT solver.
    Smtlib,
    /// The automata that a property of an interrupt system compiles to, as text.
    Automata,
}

/// An interrupt system or a network of automata, with its properties.
#[derive(Clone, Debug)]
pub struct Problem(Form);

#[derive(Clone, Debug)]
enum Form {
    System(System),
    Automata(Network, Vec<automata::Property>),
}

impl Scope {
    fn horizon(&self, unit: Option<Unit>) -> Result<Option<Number>, ScopeError> {
        let Some(Horizon { amount, unit: given }) = &self.horizon else { return Ok(None) };
        let Some(given) = given else { return Ok(Some(amount.clone())) };
        let wrong = || {
            ScopeError(format!(
                "the file's times cannot be compared with {given}; give the horizon without a unit"
            ))
        };
        unit.and_then(|unit| given.convert(amount, unit)).map(Some).ok_or_else(wrong)
    }

    fn select<'a, T>(&self, all: &'a [T], name: impl Fn(&T) -> &str) -> Result<Vec<&'a T>, ScopeError> {
        let Some(wanted) = &self.property else { return Ok(all.iter().collect()) };
        let names = || all.iter().map(&name).collect::<Vec<_>>();
        let unknown = || ScopeError(format!("there is no property {wanted:?}; there are {:?}", names()));
        all.iter().find(|each| name(each) == wanted).map(|found| vec![found]).ok_or_else(unknown)
    }

    /// The chosen properties of automata, each with its final bound.
    fn properties(&self, all: &[automata::Property]) -> Result<Vec<automata::Property>, ScopeError> {
        if self.jumps.is_some_and(|jumps| jumps > MAX_JUMPS) {
            return Err(ScopeError(format!("the bound is at most {MAX_JUMPS} jumps")));
        }
        let horizon = self.horizon(None)?;
        let bounded = self.select(all, |each| &each.name)?.into_iter().map(|property| {
            let time = horizon.clone().or(property.bound.time.clone());
            let jumps = self.jumps.or(property.bound.jumps).or(time.is_none().then_some(DEFAULT_JUMPS));
            let jumps = jumps.filter(|_| property.along.is_none());
            automata::Property { bound: Bound { jumps, time }, ..property.clone() }
        });
        Ok(bounded.collect())
    }

    /// The automata and the bound for a claim about `source`, or for its responses.
    fn compile(
        &self,
        system: &System,
        source: usize,
        claim: Option<&interrupts::Claim>,
    ) -> Result<(Compiled, Bound), ScopeError> {
        if self.jumps.is_some() {
            return Err(ScopeError(
                "an interrupt system is bounded by time, not by jumps; give a horizon".into(),
            ));
        }
        let horizon =
            self.horizon(Some(system.unit))?.unwrap_or_else(|| system.default_horizon(source, claim));
        Ok((Compiled::new(system, source, claim), Bound { jumps: None, time: Some(horizon) }))
    }
}

impl Problem {
    /// Reads a file's text.
    pub fn parse(text: &str, language: Language) -> Result<Self, TextError> {
        let form = match language {
            _ if text.len() > MAX_BYTES => {
                Err(Mistake::at(MAX_BYTES, "a file has at most 1 MiB, which ends here"))
            }
            Language::System => interrupts::parse(text).map(Form::System),
            Language::Automata => automata::parse(text).map(|(network, all)| Form::Automata(network, all)),
        };
        form.map(Self).map_err(|mistake| mistake.locate(text))
    }

    /// Decides the properties and finds the responses. What is open after `time_limit` is inconclusive.
    pub fn check(&self, scope: &Scope, time_limit: Duration) -> Result<Report, ScopeError> {
        let deadline = Deadline::after(time_limit);
        match &self.0 {
            Form::Automata(_, all) if all.is_empty() => Err(no_property()),
            Form::Automata(network, all) => {
                let chosen = scope.properties(all)?;
                Ok(run(
                    chosen.iter().map(|each| automata_task(network, each, deadline)).collect(),
                    None,
                    deadline,
                ))
            }
            Form::System(system) => {
                let chosen = scope.select(&system.properties, |each| &each.name)?;
                let claims = chosen.iter().map(|each| scope.compile(system, each.source, Some(&each.claim)));
                let sources = (0..system.sources.len()).filter(|_| scope.property.is_none());
                let responses = sources.map(|source| scope.compile(system, source, None));
                let compiled: Vec<_> = claims.chain(responses).collect::<Result<_, _>>()?;
                let by = if scope.horizon.is_some() { Chosen::ByUser } else { Chosen::ByDefault };
                let tasks = compiled.iter().enumerate().map(|(index, (compiled, bound))| -> Box<dyn Task> {
                    match chosen.get(index) {
                        Some(property) => {
                            Box::new(PropertyTask::new(system, property, compiled, bound, by, deadline))
                        }
                        None => Box::new(ResponseTask::new(
                            system,
                            index - chosen.len(),
                            compiled,
                            bound,
                            by,
                            deadline,
                        )),
                    }
                });
                Ok(run(tasks.collect(), Some(system.unit.name), deadline))
            }
        }
    }

    /// Prepares an export, so that a wrong scope is found before anything is written.
    pub fn export(&self, scope: &Scope, format: Export) -> Result<Exported, ScopeError> {
        let parts = match &self.0 {
            Form::Automata(..) if format == Export::Automata => {
                return Err(ScopeError(
                    "this file already holds automata; export it as DOT or SMT-LIB".into(),
                ));
            }
            Form::Automata(network, all) => vec![(network.clone(), scope.properties(all)?)],
            Form::System(system) if format == Export::Dot && scope.property.is_none() => {
                let lowest = (0..system.sources.len()).min_by_key(|&index| system.sources[index].priority);
                vec![(
                    scope.compile(system, lowest.expect("a system has a source"), None)?.0.network,
                    Vec::new(),
                )]
            }
            Form::System(system) => {
                let compile = |property: &interrupts::Property| {
                    let (compiled, mut bound) =
                        scope.compile(system, property.source, Some(&property.claim))?;
                    if format == Export::Smtlib {
                        let jumps =
                            bound.time.as_ref().map(|horizon| system.most_jumps(property.source, horizon));
                        bound.jumps = Some(jumps.and_then(|jumps| jumps.to_count()).unwrap_or(usize::MAX));
                    }
                    let never = compiled.broken.into_iter().map(|question| question.condition).collect();
                    let name = property.name.clone();
                    Ok((compiled.network, vec![automata::Property { name, never, bound, along: None }]))
                };
                scope
                    .select(&system.properties, |each| &each.name)?
                    .into_iter()
                    .map(compile)
                    .collect::<Result<_, _>>()?
            }
        };
        let properties: Vec<_> = parts.iter().flat_map(|(_, properties)| properties).collect();
        let is_too_long = |each: &&automata::Property| {
            each.along.is_none() && each.bound.jumps.is_none_or(|jumps| jumps > MAX_EXPORTED_JUMPS)
        };
        match format {
            Export::Smtlib | Export::Automata if properties.is_empty() => Err(no_property()),
            Export::Automata if properties.len() > 1 => Err(ScopeError(
                "each property compiles to automata of its own; choose one with --property".into(),
            )),
            Export::Smtlib if properties.iter().any(is_too_long) => Err(ScopeError(format!(
                "SMT-LIB needs a bound of at most {MAX_EXPORTED_JUMPS} jumps; \
                 give automata such a --bound, and an interrupt system a shorter --horizon"
            ))),
            _ => Ok(Exported { format, parts }),
        }
    }
}

fn no_property() -> ScopeError {
    ScopeError("the file states no property; add one, as `kverdict timing example` shows".into())
}

/// An export that is ready to be written.
#[derive(Debug)]
pub struct Exported {
    format: Export,
    parts: Vec<(Network, Vec<automata::Property>)>,
}

impl Exported {
    /// Writes it. In SMT-LIB, `(reset)` separates the properties.
    pub fn write(&self, out: &mut impl Write) -> io::Result<()> {
        let (network, properties) = &self.parts[0];
        match self.format {
            Export::Dot => automata::write_dot(out, network),
            Export::Automata => automata::write_text(out, network, properties),
            Export::Smtlib => {
                let all =
                    self.parts.iter().flat_map(|(network, all)| all.iter().map(move |each| (network, each)));
                all.enumerate().try_for_each(|(index, (network, property))| {
                    out.write_all(if index == 0 { b"" } else { b"(reset)\n" })?;
                    automata::write_smtlib(out, network, property)
                })
            }
        }
    }
}
