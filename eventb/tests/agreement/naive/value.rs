//! The naive evaluator's values, and how they are written down.

use std::collections::BTreeSet;
use std::fmt;
use std::rc::Rc;

use serde_json::json;

pub type Set = BTreeSet<Value>;

#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
pub enum Value {
    Bool(bool),
    Int(i64),
    /// An element of a carrier set.
    Element(Rc<str>),
    Pair(Rc<(Value, Value)>),
    Set(Rc<Set>),
}

impl Value {
    pub fn element(name: &str) -> Self {
        Self::Element(name.into())
    }

    pub fn pair(left: &Self, right: &Self) -> Self {
        Self::Pair(Rc::new((left.clone(), right.clone())))
    }

    pub fn set(members: impl IntoIterator<Item = Self>) -> Self {
        Self::Set(Rc::new(members.into_iter().collect()))
    }

    pub fn int(&self) -> i64 {
        let Self::Int(number) = self else { panic!("{self:?} is not an integer") };
        *number
    }

    pub fn halves(&self) -> (&Self, &Self) {
        let Self::Pair(pair) = self else { panic!("{self:?} is not a pair") };
        (&pair.0, &pair.1)
    }

    pub fn members(&self) -> &Set {
        let Self::Set(members) = self else { panic!("{self:?} is not a set") };
        members
    }

    pub fn has(&self, member: &Self) -> bool {
        self.members().contains(member)
    }

    pub fn maplets(&self) -> impl Iterator<Item = (&Self, &Self)> {
        self.members().iter().map(Self::halves)
    }

    /// The value as a model trace gives it.
    pub fn to_json(&self) -> serde_json::Value {
        match self {
            Self::Bool(truth) => json!(truth),
            Self::Int(number) => json!(number),
            Self::Element(name) => json!(**name),
            Self::Pair(pair) => json!({ "pair": [pair.0.to_json(), pair.1.to_json()] }),
            Self::Set(members) => members.iter().map(Self::to_json).collect(),
        }
    }

    pub fn from_json(json: &serde_json::Value) -> Self {
        use serde_json::Value as Json;
        match json {
            Json::Bool(truth) => Self::Bool(*truth),
            Json::Number(number) => Self::Int(number.as_i64().expect("an integer")),
            Json::String(name) => Self::element(name),
            Json::Array(members) => Self::set(members.iter().map(Self::from_json)),
            Json::Object(_) => {
                Self::pair(&Self::from_json(&json["pair"][0]), &Self::from_json(&json["pair"][1]))
            }
            Json::Null => panic!("null is not a value"),
        }
    }

    /// The value as a values file gives it.
    pub fn to_toml(&self) -> String {
        self.to_json().to_string().replace("\"pair\":", "pair = ")
    }
}

/// Event-B's notation.
impl fmt::Debug for Value {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Bool(truth) => out.write_str(if *truth { "TRUE" } else { "FALSE" }),
            Self::Int(number) if *number < 0 => write!(out, "(−{})", -number),
            Self::Int(number) => write!(out, "{number}"),
            Self::Element(name) => out.write_str(name),
            Self::Pair(pair) => write!(out, "({:?} ↦ {:?})", pair.0, pair.1),
            Self::Set(members) if members.is_empty() => out.write_str("∅"),
            Self::Set(members) => out.debug_set().entries(members.iter()).finish(),
        }
    }
}
