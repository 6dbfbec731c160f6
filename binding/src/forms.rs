//! How the types that a model gives its parameters and variables hold what Linux has.

use eventb::{Elements, Type};

use crate::bits::Family;
use crate::vocabulary::{Entity, Sort};

/// How a [`Datum`](crate::call::Datum) becomes a value.
#[derive(Clone, Copy, Debug)]
pub(crate) enum Form {
    /// A number or a boolean, or a set of numbers, as it is.
    Plain,
    /// An element, or a set of them.
    Element(Entity),
    /// The set of those constants whose bits a number has, by the index of their list in [`Forms::bit_sets`].
    Bits(usize),
}

/// What the carrier sets have been found to stand for.
pub(crate) struct Forms {
    /// By carrier set.
    pub entities: Vec<Option<Entity>>,
    /// Each family of bits that is held as a set, with the type of its members.
    pub bit_sets: Vec<(Family, Type)>,
}

impl Forms {
    pub fn new(elements: &Elements) -> Self {
        Self { entities: vec![None; elements.carriers().len()], bit_sets: Vec::new() }
    }

    /// The form in which a type holds a sort. The error says why it cannot.
    pub fn fit(&mut self, sort: Sort, ty: &Type, elements: &Elements) -> Result<Form, String> {
        let has_number = |entity| matches!(entity, Entity::User | Entity::Group);
        match (sort, ty) {
            (Sort::Number | Sort::Bits(_), Type::Integer) | (Sort::Boolean, Type::Boolean) => Ok(Form::Plain),
            (Sort::One(entity), Type::Integer) if has_number(entity) => Ok(Form::Plain),
            (Sort::One(entity), &Type::Carrier(carrier)) => {
                match *self.entities[carrier].get_or_insert(entity) {
                    other if other == entity => Ok(Form::Element(entity)),
                    other => Err(format!(
                        "it holds {}, but {} stands for {} elsewhere",
                        entity.plural(),
                        elements.type_name(ty),
                        other.plural()
                    )),
                }
            }
            (Sort::Many(entity), Type::Set(member)) => self.fit(Sort::One(entity), member, elements),
            (Sort::Bits(family), Type::Set(member))
                if matches!(**member, Type::Integer | Type::Carrier(_)) =>
            {
                let set = (family, (**member).clone());
                Ok(Form::Bits(self.bit_sets.iter().position(|known| *known == set).unwrap_or_else(|| {
                    self.bit_sets.push(set);
                    self.bit_sets.len() - 1
                })))
            }
            _ => Err(format!(
                "it has {} where it needs a type like {}",
                elements.type_name(ty),
                sort.example()
            )),
        }
    }
}
