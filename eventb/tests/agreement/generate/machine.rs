//! A random machine: fixed variables and parameters, with random guards, actions and invariants.

use std::fmt::Write;

use fastrand::Rng;

use super::Generator;
use super::types::{A, B, CARRIER_SETS, Type, pair, relation, set};
use crate::naive::{Names, Value};

/// How much of each kind of formula a machine has.
#[derive(Clone, Copy)]
pub struct Shape {
    pub invariants: usize,
    pub events: usize,
    /// In each event, beside those that give the parameters their types.
    pub guards: usize,
    /// Of a hundred actions, how many change only a member or two of a set.
    pub small_changes: u32,
    pub depth: u32,
}

pub struct RandomMachine {
    pub text: String,
    /// The carrier sets, the constants, and the variables after INITIALISATION.
    pub initial: Names,
    /// Every event has them all.
    pub parameters: Vec<(String, Type)>,
}

fn named<const N: usize>(list: [(&str, Type); N]) -> Vec<(String, Type)> {
    list.map(|(name, ty)| (name.to_owned(), ty)).into()
}

fn constants() -> Vec<(String, Type)> {
    named([("limit", Type::Int), ("some", set(&A)), ("table", relation(&A, &B))])
}

fn variables() -> Vec<(String, Type)> {
    let int = &Type::Int;
    named([
        ("flag", Type::Bool),
        ("n", Type::Int),
        ("e", A),
        ("both", pair(&A, &B)),
        ("family", set(&set(&A))),
        ("fork", relation(&A, &pair(&A, &B))),
        ("cross", relation(&pair(&A, &A), &pair(&B, &A))),
        ("fun_pair", relation(&pair(&A, &B), &A)),
        ("fun_steps", relation(int, int)),
        ("fun_slots", relation(int, &A)),
        ("fun_rights", relation(&B, &relation(&A, &B))),
        ("fun_sets", relation(&A, &set(&B))),
        ("fun_int", relation(&A, int)),
        ("back", relation(&B, &A)),
        ("q", relation(&A, &B)),
        ("fun", relation(&A, &B)),
        ("r", relation(&A, &A)),
        ("z", set(int)),
        ("u", set(&B)),
        ("s", set(&A)),
        ("t", set(&A)),
    ])
}

fn parameters() -> Vec<(String, Type)> {
    named([("pairs", relation(&A, &B)), ("part", set(&A)), ("i", Type::Int), ("x", A), ("x2", A), ("y", B)])
}

/// The two sides of a relation's type.
fn sides(ty: &Type) -> Option<(&Type, &Type)> {
    let Type::Set(member) = ty else { return None };
    let Type::Pair(from, to) = &**member else { return None };
    Some((from, to))
}

/// The variables whose names start so begin as functions, and most actions keep them so.
fn is_meant_as_function(name: &str) -> bool {
    name.starts_with("fun")
}

fn names_of(list: &[(String, Type)]) -> String {
    list.iter().map(|(name, _)| name.as_str()).collect::<Vec<_>>().join(" ")
}

impl RandomMachine {
    pub fn new(seed: u64, shape: Shape) -> Self {
        let mut generator = Generator { rng: Rng::with_seed(seed), scope: constants(), bound: 0 };
        let mut machine = Self { text: String::new(), initial: Names::new(), parameters: parameters() };
        machine.write_context(&mut generator).expect("a string takes any text");
        machine.write_machine(&mut generator, shape).expect("a string takes any text");
        machine
    }

    fn write_context(&mut self, generator: &mut Generator) -> std::fmt::Result {
        let elements = CARRIER_SETS.map(|(_, elements)| elements.join(" ")).join(" ");
        writeln!(self.text, "context C\nsets A B\nconstants {elements} {}\naxioms", names_of(&constants()))?;
        for (name, elements) in CARRIER_SETS {
            writeln!(self.text, "  @all_{name} partition({name}, {{{}}})", elements.join("}, {"))?;
            self.initial.insert(name.to_owned(), Value::set(elements.iter().map(|it| Value::element(it))));
            self.initial.extend(elements.iter().map(|it| (it.to_string(), Value::element(it))));
        }
        for (name, ty) in constants() {
            let value = ty.random_value(&mut generator.rng);
            writeln!(self.text, "  @is_{name} {name} = {}", ty.write(&value))?;
            self.initial.insert(name, value);
        }
        writeln!(self.text, "end")
    }

    fn write_machine(&mut self, generator: &mut Generator, shape: Shape) -> std::fmt::Result {
        writeln!(self.text, "machine M\nsees C\nvariables {}\ninvariants", names_of(&variables()))?;
        generator.scope.extend(variables());
        for (name, ty) in variables() {
            let range = match sides(&ty) {
                Some((from, to)) if is_meant_as_function(&name) => format!("{from} ⇸ {to}"),
                _ => ty.to_string(),
            };
            writeln!(self.text, "  @type_{name} {name} ∈ {range}")?;
        }
        for number in 0..shape.invariants {
            writeln!(self.text, "  @inv{number} {}", generator.invariant(shape.depth))?;
        }
        writeln!(self.text, "events\n  event INITIALISATION\n  then")?;
        for (name, ty) in variables() {
            let value = generator.initial_value(&name, &ty);
            writeln!(self.text, "    @set_{name} {name} ≔ {}", ty.write(&value))?;
            self.initial.insert(name, value);
        }
        writeln!(self.text, "  end")?;
        generator.scope.extend(parameters());
        (0..shape.events).try_for_each(|number| self.write_event(generator, number, shape))?;
        writeln!(self.text, "end")
    }

    fn write_event(&mut self, generator: &mut Generator, number: usize, shape: Shape) -> std::fmt::Result {
        writeln!(self.text, "  event event{number}\n  any {}\n  where", names_of(&parameters()))?;
        for (name, ty) in parameters() {
            writeln!(self.text, "    @type_{name} {name} ∈ {ty}")?;
        }
        for number in 0..shape.guards {
            let depth = generator.rng.u32(1..=shape.depth);
            writeln!(self.text, "    @grd{number} {}", generator.predicate(depth))?;
        }
        writeln!(self.text, "  then")?;
        // The last variables are the likeliest in formulas, so they change most often too.
        let mut unassigned = variables();
        for number in 0..generator.pick(&[1, 1, 2, 3]) {
            let last = unassigned.len() - 1;
            let (name, ty) = unassigned.remove(generator.rng.usize(..=last).max(generator.rng.usize(..last)));
            let action = match &ty {
                Type::Set(member) if generator.rng.u32(..100) < shape.small_changes => {
                    generator.small_change(&name, member)
                }
                _ if generator.one_in(6) => {
                    let other = unassigned.remove(generator.rng.usize(..unassigned.len()));
                    generator.double_action([(name, ty), other], shape.depth)
                }
                _ => generator.action(&name, &ty, shape.depth),
            };
            writeln!(self.text, "    @act{number} {action}")?;
        }
        writeln!(self.text, "  end")
    }
}

impl Generator {
    fn initial_value(&mut self, name: &str, ty: &Type) -> Value {
        match sides(ty) {
            Some((from, to)) if is_meant_as_function(name) => {
                let arguments = Value::set((0..8).map(|_| from.random_value(&mut self.rng)));
                Value::set(
                    arguments.members().iter().map(|x| Value::pair(x, &to.random_value(&mut self.rng))),
                )
            }
            _ => ty.random_value(&mut self.rng),
        }
    }

    /// Mostly the forms that can be rechecked for a few instances only.
    fn invariant(&mut self, deepest: u32) -> String {
        let depth = self.rng.u32(..deepest);
        match self.rng.u8(..10) {
            0..5 => self.universal(depth),
            5..8 => self.atom(depth),
            8 => format!("{} ∧ {}", self.universal(depth), self.atom(0)),
            _ => self.predicate(depth + 1),
        }
    }

    fn small_change(&mut self, name: &str, member: &Type) -> String {
        let ty = set(member);
        let Some((from, to)) = sides(&ty).filter(|_| is_meant_as_function(name) || self.one_in(2)) else {
            let (one, other) = (self.leaf(member), self.leaf(member));
            return match self.rng.u8(..8) {
                0..3 => format!("{name} ≔ {name} ∪ {{{one}}}"),
                3..6 => format!("{name} ≔ {name} ∖ {{{one}}}"),
                6 => format!("{name} ≔ ({name} ∖ {{{one}}}) ∪ {{{other}}}"),
                _ => format!("{name} ≔ {name} {} {}", self.pick(&["∪", "∖", "∩"]), self.leaf(&ty)),
            };
        };
        let (argument, image) = (self.leaf(from), self.expression(to, 1));
        match self.rng.u8(..10) {
            0 | 1 => format!("{name} ≔ {{{argument}}} ⩤ {name}"),
            2 => format!("{name} ≔ {name} ⩥ {{{image}}}"),
            3 => format!("{name} ≔ {name} <+ {{{argument} ↦ {image}}}"),
            4 => format!("{name} ≔ ({{{}}} ⩤ {name}) <+ {{{argument} ↦ {image}}}", self.leaf(from)),
            5 | 6 if matches!(to, Type::Set(_)) => {
                format!("{name}({argument}) ≔ {name}({argument}) {} {image}", self.pick(&["∪", "∖"]))
            }
            _ => format!("{name}({argument}) ≔ {image}"),
        }
    }

    fn action(&mut self, name: &str, ty: &Type, depth: u32) -> String {
        let value = self.expression(ty, depth);
        match (self.rng.u8(..10), sides(ty)) {
            (0, _) => format!("{name} :∈ {{{value}}}"),
            (1, _) => format!("{name} :∈ {}", self.expression(&set(ty), depth - 1)),
            (2 | 3, _) => {
                let other = self.expression(ty, depth - 1);
                format!(
                    "{name} :∣ {}",
                    self.cases(&format!("{name}' = {value}"), &format!("{name}' = {other}"))
                )
            }
            (4, Some((from, to))) => {
                format!("{name}({}) ≔ {}", self.expression(from, depth - 1), self.expression(to, depth - 1))
            }
            _ => format!("{name} ≔ {value}"),
        }
    }

    fn double_action(
        &mut self,
        [(one, one_type), (other, other_type)]: [(String, Type); 2],
        depth: u32,
    ) -> String {
        let (first, second) =
            (self.expression(&one_type, depth - 1), self.expression(&other_type, depth - 1));
        if self.one_in(2) {
            return format!("{one}, {other} ≔ {first}, {second}");
        }
        let then = format!("{one}' = {first} ∧ {other}' = {other}");
        let otherwise = format!("{other}' = {second} ∧ {one}' = {one}");
        format!("{one}, {other} :∣ {}", self.cases(&then, &otherwise))
    }

    fn cases(&mut self, then: &str, otherwise: &str) -> String {
        let condition = self.predicate(1);
        if self.one_in(2) {
            format!("({condition} ∧ {then}) ∨ (¬{condition} ∧ {otherwise})")
        } else {
            format!("({condition} ⇒ {then}) ∧ (¬{condition} ⇒ {otherwise})")
        }
    }
}
