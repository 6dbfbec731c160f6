//! Values as users write them in JSON and TOML, and as reports show them.

use std::fmt::{self, Write};

use rustc_hash::FxHashMap;
use serde::de::{self, DeserializeSeed, Deserializer, IgnoredAny, MapAccess, SeqAccess, Visitor};
use serde_json::json;
use support::escape::{Escaped, Quoted};

use crate::{Elements, Row, Type, Value, World};

/// How many members of a set are shown.
const SHOWN: usize = 12;

/// The constants that have values at hand.
pub(crate) type Constants = FxHashMap<String, (Type, Row)>;

/// Reads a value of some type, and adds its columns to `row`.
pub(crate) struct Reader<'a> {
    pub elements: &'a mut Elements,
    pub constants: &'a Constants,
    pub ty: &'a Type,
    pub row: &'a mut Row,
}

impl Reader<'_> {
    fn part<'b>(&'b mut self, ty: &'b Type) -> Reader<'b> {
        Reader { elements: self.elements, constants: self.constants, ty, row: self.row }
    }

    fn push<E: de::Error>(self, ty: &Type, value: Value, written: de::Unexpected<'_>) -> Result<(), E> {
        if self.ty != ty {
            return Err(E::invalid_type(written, &self));
        }
        self.row.push(value);
        Ok(())
    }
}

impl<'de> DeserializeSeed<'de> for Reader<'_> {
    type Value = ();

    fn deserialize<D: Deserializer<'de>>(self, input: D) -> Result<(), D::Error> {
        input.deserialize_any(self)
    }
}

impl<'de> Visitor<'de> for Reader<'_> {
    type Value = ();

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let ty = self.elements.type_name(self.ty);
        match self.ty {
            Type::Integer => f.write_str("an integer, or the name of a constant that is one"),
            Type::Boolean => f.write_str("true or false"),
            Type::Carrier(_) => write!(f, "a string that names an element of {ty}"),
            Type::Set(_) => write!(f, "an array, for a set of type {ty}"),
            Type::Pair(_) => write!(f, "a \"pair\" of two values, for a maplet of type {ty}"),
        }
    }

    fn visit_bool<E: de::Error>(self, value: bool) -> Result<(), E> {
        self.push(&Type::Boolean, value.into(), de::Unexpected::Bool(value))
    }

    fn visit_i64<E: de::Error>(self, value: i64) -> Result<(), E> {
        self.push(&Type::Integer, Value::Atom(value), de::Unexpected::Signed(value))
    }

    fn visit_u64<E: de::Error>(self, value: u64) -> Result<(), E> {
        self.visit_i64(value.try_into().map_err(|_| E::custom("this integer needs more than 64 bits"))?)
    }

    fn visit_str<E: de::Error>(self, name: &str) -> Result<(), E> {
        match (self.ty, name) {
            (&Type::Carrier(carrier), _) => {
                let element = self.elements.named(carrier, name.as_bytes()).ok_or_else(|| {
                    let members = self.elements.carriers[carrier].members.as_slice();
                    let all = self.elements.show(members, &Type::Set(self.ty.clone().into()), &());
                    E::custom(format!(
                        "{} is not in {}, which is {all}",
                        Quoted(name),
                        self.elements.type_name(self.ty)
                    ))
                })?;
                self.row.push(Value::Atom(element));
            }
            (Type::Boolean, "TRUE" | "FALSE") => self.row.push((name == "TRUE").into()),
            _ => match self.constants.get(name) {
                Some((ty, value)) if ty == self.ty => self.row.extend(value.iter().cloned()),
                _ => return Err(E::invalid_value(de::Unexpected::Str(name), &self)),
            },
        }
        Ok(())
    }

    fn visit_seq<A: SeqAccess<'de>>(mut self, mut members: A) -> Result<(), A::Error> {
        let Type::Set(member) = self.ty else {
            return Err(de::Error::invalid_type(de::Unexpected::Seq, &self));
        };
        let start = self.row.len();
        while members.next_element_seed(self.part(member))?.is_some() {}
        let set = Value::set(member.width(), &self.row[start..]);
        self.row.truncate(start);
        self.row.push(set);
        Ok(())
    }

    fn visit_map<A: MapAccess<'de>>(self, mut map: A) -> Result<(), A::Error> {
        #[derive(serde::Deserialize)]
        #[serde(field_identifier, rename_all = "lowercase")]
        enum Key {
            Pair,
        }
        if !matches!(self.ty, Type::Pair(_)) || map.next_key::<Key>()?.is_none() {
            return Err(de::Error::invalid_type(de::Unexpected::Map, &self));
        }
        map.next_value_seed(Sides(self))?;
        map.next_key::<Key>()?.map_or(Ok(()), |_| Err(de::Error::duplicate_field("pair")))
    }
}

/// Reads the two sides of a maplet.
struct Sides<'a>(Reader<'a>);

impl<'de> DeserializeSeed<'de> for Sides<'_> {
    type Value = ();

    fn deserialize<D: Deserializer<'de>>(self, input: D) -> Result<(), D::Error> {
        input.deserialize_seq(self)
    }
}

impl<'de> Visitor<'de> for Sides<'_> {
    type Value = ();

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("an array of two values")
    }

    fn visit_seq<A: SeqAccess<'de>>(mut self, mut sides: A) -> Result<(), A::Error> {
        for (count, side) in self.0.ty.sides().into_iter().enumerate() {
            sides
                .next_element_seed(self.0.part(side))?
                .ok_or_else(|| de::Error::invalid_length(count, &self))?;
        }
        sides.next_element::<IgnoredAny>()?.map_or(Ok(()), |_| Err(de::Error::invalid_length(3, &self)))
    }
}

impl Elements {
    /// A type as Event-B writes it.
    pub fn type_name(&self, ty: &Type) -> String {
        match ty {
            Type::Integer => "ℤ".into(),
            Type::Boolean => "BOOL".into(),
            Type::Carrier(carrier) => self.carriers[*carrier].name.clone(),
            Type::Set(member) => format!("ℙ({})", self.type_name(member)),
            Type::Pair(sides) => match sides.each_ref().map(|side| self.type_name(side)) {
                [left, right] if sides[1].width() > 1 => format!("{left} × ({right})"),
                [left, right] => format!("{left} × {right}"),
            },
        }
    }

    /// A value as Event-B writes it, escaped. A large set is cut short.
    pub fn show(&self, row: &[Value], ty: &Type, world: &dyn World) -> String {
        let atom = row[0].atom();
        match ty {
            Type::Integer => atom.to_string(),
            Type::Boolean => if atom == 0 { "FALSE" } else { "TRUE" }.into(),
            Type::Carrier(_) if atom < 0 => "(any other element)".into(),
            Type::Carrier(_) => {
                self.name(atom).map_or_else(|| world.name(atom), |name| Escaped(name).to_string())
            }
            Type::Set(_) if row[0].members().is_empty() => "∅".into(),
            Type::Set(member) => {
                let rows = row[0].members().chunks(member.width());
                let more = rows.len().saturating_sub(SHOWN);
                let mut text =
                    Vec::from_iter(rows.take(SHOWN).map(|row| self.show(row, member, world))).join(", ");
                if more > 0 {
                    _ = write!(text, ", and {more} more");
                }
                format!("{{{text}}}")
            }
            Type::Pair(sides) => {
                let (left, right) = row.split_at(sides[0].width());
                match (self.show(left, &sides[0], world), self.show(right, &sides[1], world)) {
                    (left, text) if right.len() > 1 => format!("{left} ↦ ({text})"),
                    (left, text) => format!("{left} ↦ {text}"),
                }
            }
        }
    }

    /// A value as a trace has it.
    pub fn json(&self, row: &[Value], ty: &Type) -> serde_json::Value {
        match ty {
            Type::Integer => json!(row[0].atom()),
            Type::Boolean => json!(row[0].atom() != 0),
            Type::Carrier(_) => json!(self.name(row[0].atom()).map(String::from_utf8_lossy)),
            Type::Set(member) => {
                row[0].members().chunks(member.width()).map(|row| self.json(row, member)).collect()
            }
            Type::Pair(sides) => {
                let (left, right) = row.split_at(sides[0].width());
                json!({ "pair": [self.json(left, &sides[0]), self.json(right, &sides[1])] })
            }
        }
    }
}
