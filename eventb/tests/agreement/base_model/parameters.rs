//! Draws an event's parameters by its recipe, and spoils them so that guards fail too.

use fastrand::Rng;
use rossi::formula::tag::RelationalOp;
use rossi::formula::{Predicate, PredicateKind, Type};
use rossi_build::sc_model::EventDecl;

use super::recipes::ACTOR;
use crate::naive::{Names, Value, evaluate};

pub struct Recipe {
    steps: Vec<Predicate>,
}

fn any_member(set: &Value, rng: &mut Rng) -> Option<Value> {
    rng.choice(set.members()).cloned()
}

impl Recipe {
    pub fn parse(parts: &[&str]) -> Self {
        let steps = [ACTOR].iter().chain(parts).flat_map(|part| part.split('|'));
        let parse = |step: &str| {
            rossi::parse_predicate_str(step.trim()).unwrap_or_else(|error| panic!("{step}: {error}"))
        };
        Self { steps: steps.map(parse).collect() }
    }

    /// Leaves out `depth`, an infinite function. Gives nothing if a step has nothing to choose from.
    pub fn draw(&self, event: &EventDecl, state: &Names, rng: &mut Rng) -> Option<Names> {
        let mut names = state.clone();
        for step in &self.steps {
            let PredicateKind::Relational { op, left, right } = step.kind() else {
                panic!("not a step: {step:?}")
            };
            let value = evaluate(&names, |it| it.value(right)).value?;
            let value = if *op == RelationalOp::In { any_member(&value, rng)? } else { value };
            names.insert(left.free_identifiers()[0].clone(), value);
        }
        let given = event.parameters.iter().filter(|parameter| parameter.name != "depth");
        Some(given.map(|parameter| (parameter.name.clone(), names[&parameter.name].clone())).collect())
    }
}

/// Changes one parameter a little.
pub fn spoil(event: &EventDecl, parameters: &mut Names, state: &Names, rng: &mut Rng) {
    let parameter = rng.choice(&event.parameters).expect("every event has a parameter");
    if let Some(value) = parameters.get_mut(&parameter.name) {
        *value = altered(value, &parameter.ty, state, rng);
    }
}

fn altered(value: &Value, ty: &Type, state: &Names, rng: &mut Rng) -> Value {
    match ty {
        Type::Given(set) => any_member(&state[set], rng).expect("a carrier set is not empty"),
        Type::Prod(left, _) if rng.u8(..3) == 0 => {
            Value::pair(&altered(value.halves().0, left, state, rng), value.halves().1)
        }
        Type::Prod(_, right) => Value::pair(value.halves().0, &altered(value.halves().1, right, state, rng)),
        Type::Pow(member_type) => {
            let Some(member) = any_member(value, rng) else { return value.clone() };
            let (mut members, action) = (value.members().clone(), rng.u8(..4));
            if action != 0 {
                members.remove(&member);
            }
            if action != 1 {
                members.insert(altered(&member, member_type, state, rng));
            }
            Value::set(members)
        }
        _ => Value::Bool(rng.bool()),
    }
}
