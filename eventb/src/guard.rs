//! A guard, split into its atoms.

use rossi::formula::tag::{AssocPredOp, BinaryPredOp, RelationalOp};
use rossi::formula::{Predicate, PredicateKind};

use crate::builder::{Builder, Shown};
use crate::compile::Goal;
use crate::logic::{Formula, Node, Var};
use crate::lower::{Lowering, text};
use crate::source::{Mistake, Origin};
use crate::stop::{Any, all};
use crate::{Event, Known, Site};

/// What a guard is for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Role {
    /// It may be true or false.
    Condition,
    /// It only gives a parameter its type, and so is always true.
    Typing,
    /// It follows from the guards before it, and is not evaluated.
    Theorem,
    /// It is a witness, which gives a parameter of an abstract event its value.
    Witness,
}

/// A guard of an event.
pub struct Guard {
    /// Its label.
    pub label: String,
    /// Its predicate, on one line.
    pub text: String,
    /// Where it is.
    pub site: Site,
    /// What it is for.
    pub role: Role,
    /// The predicates that `¬`, `∧`, `∨`, `⇒` and `⇔` join to make it, each once. Those that never vary are left out.
    pub atoms: Vec<String>,
    pub(crate) formula: Formula,
    pub(crate) goal: Goal,
    pub(crate) atom_goals: Vec<Goal>,
    pub(crate) exhibits: Vec<Shown>,
    shape: Shape,
}

/// How atoms are joined.
enum Shape {
    Constant(bool),
    Atom(usize),
    Not(Box<Shape>),
    And(Vec<Shape>),
    Or(Vec<Shape>),
    Iff(Box<[Shape; 2]>),
}

impl Shape {
    fn of(
        predicate: &Predicate,
        lowering: &mut Lowering<'_>,
        atoms: &mut Vec<(String, Formula)>,
    ) -> Result<Self, Mistake> {
        let mut of = |part| Self::of(part, lowering, atoms);
        Ok(match predicate.kind() {
            PredicateKind::Not(inner) => Self::Not(of(inner)?.into()),
            PredicateKind::Binary { op: BinaryPredOp::LImp, left, right } => {
                Self::Or(vec![Self::Not(of(left)?.into()), of(right)?])
            }
            PredicateKind::Binary { left, right, .. } => Self::Iff([of(left)?, of(right)?].into()),
            PredicateKind::Associative { op, children } => {
                let parts = children.iter().map(of).collect::<Result<_, _>>()?;
                if *op == AssocPredOp::LAnd { Self::And(parts) } else { Self::Or(parts) }
            }
            _ => match (lowering.predicate(predicate)?, text(predicate)) {
                (Formula::Constant(value), _) => Self::Constant(value),
                (formula, text) => {
                    Self::Atom(atoms.iter().position(|atom| atom.0 == text).unwrap_or_else(|| {
                        atoms.push((text, formula));
                        atoms.len() - 1
                    }))
                }
            },
        })
    }

    fn value(&self, atom: &dyn Fn(usize) -> Known<bool>) -> Known<bool> {
        match self {
            Self::Constant(value) => Ok(*value),
            Self::Atom(index) => atom(*index),
            Self::Not(inner) => inner.value(atom).map(|value| !value),
            Self::And(parts) => all(parts.iter().map(|part| part.value(atom))),
            Self::Or(parts) => Any::of(parts.iter().map(|part| part.value(atom))),
            Self::Iff(sides) => Ok(sides[0].value(atom)? == sides[1].value(atom)?),
        }
    }
}

/// A guard as the model has it.
pub(crate) struct Written<'a> {
    pub label: &'a str,
    pub predicate: &'a Predicate,
    pub origin: Origin,
    pub role: Role,
}

impl Guard {
    pub(crate) fn new(
        builder: &mut Builder<'_>,
        written: &Written<'_>,
        event: &str,
        parameters: &[Var],
    ) -> Result<Self, Mistake> {
        let &Written { label, predicate, origin, mut role } = written;
        let (what, mut atoms) = (format!("guard `{label}` of {event}"), Vec::new());
        let ((formula, shape), exhibits) = builder.lower(origin, &what, |lowering| match role {
            Role::Theorem => Ok((Formula::Constant(true), Shape::Constant(true))),
            _ => Ok((lowering.predicate(predicate)?, Shape::of(predicate, lowering, &mut atoms)?)),
        })?;
        let gives_type = |part: &Predicate| {
            matches!(
                part.kind(),
                PredicateKind::Relational { op: RelationalOp::In | RelationalOp::SubsetEq, .. }
            )
        };
        if role == Role::Condition
            && formula == Formula::Constant(true)
            && crate::constants::conjuncts(predicate).into_iter().all(gives_type)
        {
            role = Role::Typing;
        }
        let (goal, atom_goals) = builder.compile(parameters, (&what, origin.site), |compiler| {
            (compiler.formula(&formula), atoms.iter().map(|atom| compiler.formula(&atom.1)).collect())
        })?;
        Ok(Self {
            label: label.into(),
            text: text(predicate),
            site: origin.site,
            role,
            atoms: atoms.into_iter().map(|atom| atom.0).collect(),
            exhibits: builder.exhibits(exhibits, parameters),
            formula,
            goal,
            atom_goals,
            shape,
        })
    }

    /// Whether, with its atoms at these values, changing one of them alone would change it.
    pub fn rests_on(&self, atom: usize, values: &[Known<bool>]) -> bool {
        let with = |value| self.shape.value(&|index| if index == atom { Ok(value) } else { values[index] });
        matches!((with(true), with(false)), (Ok(one), Ok(other)) if one != other)
    }

    /// Whether it mentions the parameter with this index of its event.
    pub fn mentions(&self, event: &Event, parameter: usize) -> bool {
        Node::from(&self.formula).mentions(event.vars_of(parameter))
    }
}
