//! One event of a model trace, and its line of JSON.

use std::borrow::Cow;
use std::fmt;

use serde::Deserialize;
use serde::de::{self, DeserializeSeed, Deserializer, MapAccess, Visitor};
use serde_json::value::RawValue;
use support::diagnostic::Diagnostic;
use support::escape::Quoted;

use crate::notation::Reader;
use crate::{Elements, Event, Model, Row};

/// What a trace says of a parameter.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub enum Argument {
    /// Nothing. The guards may define it.
    #[default]
    Omitted,
    /// A failed call lacks it. The guards on it are left out, unless they define it or no value satisfies them.
    Absent,
    /// The call has no such thing. The guards on it are left out, unless an equation defines it.
    Inapplicable,
    /// The world does not know it, for the reason that it numbers so.
    Unknown(u8),
    /// Its value.
    Given(Row),
}

/// An event with its parameters, and whether it took place.
#[derive(Clone, Debug, Default)]
pub struct Occurrence {
    /// The index of the event in the model.
    pub event: usize,
    /// One for each of its parameters.
    pub arguments: Vec<Argument>,
    /// The value that its guard should have: false if the system refused.
    pub expected: bool,
    /// It only sets the scene, and does not count for coverage.
    pub skips_coverage: bool,
    /// The number of the call that it stands for, if the line has one.
    pub seq: Option<u64>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields, expecting = "an object with \"event\", \"parameters\" and \"expected\"")]
struct Line<'a> {
    #[serde(borrow)]
    event: &'a RawValue,
    #[serde(borrow)]
    parameters: Option<&'a RawValue>,
    expected: bool,
    #[serde(default)]
    skip_coverage: bool,
    seq: Option<u64>,
}

/// A string that is copied only if it has escapes.
#[derive(Deserialize)]
struct Name<'a>(#[serde(borrow)] Cow<'a, str>);

/// The names in a list, for a message.
pub(crate) fn choices<'a>(names: impl Iterator<Item = &'a str>) -> String {
    match Vec::from_iter(names).join(", ") {
        list if list.is_empty() => "it has none".into(),
        list => format!("it has {list}"),
    }
}

impl Occurrence {
    /// Becomes what a line says.
    pub(crate) fn read(
        &mut self,
        line: &[u8],
        model: &Model,
        elements: &mut Elements,
    ) -> Result<(), Diagnostic> {
        let parsed: Line<'_> =
            serde_json::from_slice(line).map_err(|error| Diagnostic::of_json(line, &error))?;
        let start = |part: &RawValue| part.get().as_ptr().addr() - line.as_ptr().addr();
        let in_part = |part: &RawValue, error: serde_json::Error| {
            let message = Diagnostic::of_json(part.get(), &error).message;
            Diagnostic::new(line, start(part) + error.column().saturating_sub(1), message)
        };
        let Name(name) =
            serde_json::from_str(parsed.event.get()).map_err(|error| in_part(parsed.event, error))?;
        self.event = model.event_named(&name).ok_or_else(|| {
            let names = choices(model.events().iter().map(|event| &*event.name));
            let message = format!("machine {} has no event {}; {names}", model.name(), Quoted(&*name));
            Diagnostic::new(line, start(parsed.event), message)
        })?;
        (self.expected, self.skips_coverage, self.seq) = (parsed.expected, parsed.skip_coverage, parsed.seq);
        let event = &model.events()[self.event];
        self.arguments.clear();
        self.arguments.resize(event.parameters.len(), Argument::Omitted);
        let Some(parameters) = parsed.parameters else { return Ok(()) };
        let visitor = Parameters { event, model, elements, arguments: &mut self.arguments };
        let mut input = serde_json::Deserializer::from_str(parameters.get());
        input.deserialize_map(visitor).map_err(|error| in_part(parameters, error))
    }
}

struct Parameters<'a> {
    event: &'a Event,
    model: &'a Model,
    elements: &'a mut Elements,
    arguments: &'a mut [Argument],
}

impl<'de> Visitor<'de> for Parameters<'_> {
    type Value = ();

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("an object with the parameters by their names")
    }

    fn visit_map<A: MapAccess<'de>>(self, mut map: A) -> Result<(), A::Error> {
        let Self { event, model, elements, arguments } = self;
        while let Some(Name(name)) = map.next_key()? {
            let index =
                event.parameters.iter().position(|parameter| parameter.name == name).ok_or_else(|| {
                    let names = choices(event.parameters.iter().map(|parameter| &*parameter.name));
                    de::Error::custom(format!(
                        "event {} has no parameter {}; {names}",
                        event.name,
                        Quoted(&*name)
                    ))
                })?;
            if arguments[index] != Argument::Omitted {
                return Err(de::Error::custom(format!("parameter {} is given twice", Quoted(&*name))));
            }
            let (mut row, ty) = (Row::new(), &event.parameters[index].ty);
            let is_given = map.next_value_seed(Nullable(Reader {
                elements,
                constants: &model.constants,
                ty,
                row: &mut row,
            }))?;
            arguments[index] = if is_given { Argument::Given(row) } else { Argument::Absent };
        }
        Ok(())
    }
}

/// Reads a value or `null`, and says whether it was a value.
struct Nullable<'a>(Reader<'a>);

impl<'de> DeserializeSeed<'de> for Nullable<'_> {
    type Value = bool;

    fn deserialize<D: Deserializer<'de>>(self, input: D) -> Result<bool, D::Error> {
        input.deserialize_option(self)
    }
}

impl<'de> Visitor<'de> for Nullable<'_> {
    type Value = bool;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.expecting(f)
    }

    fn visit_none<E: de::Error>(self) -> Result<bool, E> {
        Ok(false)
    }

    fn visit_some<D: Deserializer<'de>>(self, input: D) -> Result<bool, D::Error> {
        self.0.deserialize(input).map(|()| true)
    }
}
