//! The TOML file that gives what the axioms leave open, and the state to start from.

use std::collections::BTreeMap;

use serde::Deserialize;
use serde::de::DeserializeSeed;
use support::diagnostic::Diagnostic;
use support::escape::Quoted;
use toml::Spanned;

use crate::notation::{Constants, Reader};
use crate::occurrence::choices;
use crate::{Declaration, Elements, Row, Source, Type, Value};

pub(crate) type Given = BTreeMap<Spanned<String>, Spanned<toml::Value>>;

/// The tables of the file that are about the model alone.
#[derive(Default, Deserialize)]
#[serde(default)]
pub(crate) struct ValuesFile<'a> {
    #[serde(skip)]
    source: Option<&'a Source>,
    sets: BTreeMap<Spanned<String>, Vec<String>>,
    pub constants: Given,
    pub initial: Given,
}

impl Source {
    /// Reads the file as TOML.
    pub fn toml<T: serde::de::DeserializeOwned>(&self) -> Result<T, Diagnostic> {
        toml::from_str(&self.text)
            .map_err(|error| self.mistake(error.span().map_or(0, |span| span.start), error.message()))
    }

    /// The index of what a key of a TOML table names. `what` is the kind of those things.
    pub fn find<'a>(
        &self,
        key: &Spanned<String>,
        what: &str,
        names: impl Iterator<Item = &'a str> + Clone,
    ) -> Result<usize, Diagnostic> {
        names.clone().position(|name| name == key.get_ref()).ok_or_else(|| {
            let message = format!("the model has no {what} {}; {}", Quoted(key.get_ref()), choices(names));
            self.mistake(key.span().start, message)
        })
    }
}

impl<'a> ValuesFile<'a> {
    /// Reads the file, checks its names, and closes the carrier sets that it lists.
    pub fn read(
        source: &'a Source,
        constants: &[Declaration],
        variables: &[Declaration],
        elements: &mut Elements,
    ) -> Result<Self, Diagnostic> {
        let file: ValuesFile<'static> = source.toml()?;
        for (given, what, declared) in
            [(&file.constants, "constant", constants), (&file.initial, "variable", variables)]
        {
            given
                .keys()
                .try_for_each(|key| source.find(key, what, declared.iter().map(|it| &*it.name)).map(drop))?;
        }
        for (key, names) in &file.sets {
            let carrier =
                source.find(key, "carrier set", elements.carriers.iter().map(|carrier| &*carrier.name))?;
            if names.is_empty() {
                return Err(
                    source.mistake(key.span().start, "a carrier set is never empty; list its elements")
                );
            }
            let members = names.iter().filter_map(|name| elements.named(carrier, name.as_bytes()));
            elements.carriers[carrier].members =
                Some(Value::set(1, &Vec::from_iter(members.map(Value::Atom))));
        }
        Ok(ValuesFile { source: Some(source), ..file })
    }

    /// Reads one of its values.
    pub fn value(
        &self,
        written: &Spanned<toml::Value>,
        ty: &Type,
        elements: &mut Elements,
        constants: &Constants,
    ) -> Result<Row, Diagnostic> {
        let mut row = Row::new();
        match (
            Reader { elements, constants, ty, row: &mut row }.deserialize(written.get_ref().clone()),
            self.source,
        ) {
            (Err(error), Some(source)) => Err(source.mistake(written.span().start, error.message())),
            _ => Ok(row),
        }
    }
}

/// The strings in a value, which may name constants.
pub(crate) fn strings(value: &toml::Value) -> Vec<&str> {
    match value {
        toml::Value::String(text) => vec![text],
        toml::Value::Array(members) => members.iter().flat_map(strings).collect(),
        toml::Value::Table(table) => table.values().flat_map(strings).collect(),
        _ => Vec::new(),
    }
}
