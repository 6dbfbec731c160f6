//! The small logic into which Event-B is lowered.
//!
//! It has no operators on sets. Each becomes a formula that says when a row is a member, so that no set is built to ask
//! whether it holds something, and a formula about a large relation becomes a few lookups.

mod rewrite;

use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

pub(crate) use self::rewrite::{Node, Substitution};
use crate::{Site, Type, Value};

/// One column of a parameter or a bound variable.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Var {
    /// No other has it, so none can hide another.
    pub id: u64,
    pub ty: Type,
}

impl Var {
    pub fn new(ty: Type) -> Self {
        static NEXT: AtomicU64 = AtomicU64::new(0);
        Self { id: NEXT.fetch_add(1, Ordering::Relaxed), ty }
    }

    /// One for each column of a type.
    pub fn row(ty: &Type) -> Vec<Self> {
        ty.columns().into_iter().map(Self::new).collect()
    }
}

pub(crate) fn terms(vars: &[Var]) -> Vec<Term> {
    vars.iter().cloned().map(Term::Var).collect()
}

/// One column of an expression.
#[derive(Clone, Debug, PartialEq)]
pub(crate) enum Term {
    Var(Var),
    Literal(Value, Type),
    Arithmetic(Operator, Box<[Term; 2]>, Site),
    Bool(Box<Formula>),
    Set(Box<Comprehension>),
    /// A column of the one member of a set, which is how a function is applied.
    The(Box<Comprehension>, usize),
    Fold(Fold, Box<Term>, Site),
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Operator {
    Add,
    Subtract,
    Multiply,
    Divide,
    Modulo,
    Power,
}

/// What makes one value of a set.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Fold {
    Card,
    Min,
    Max,
    Inter,
}

/// The rows for which a formula holds.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Comprehension {
    pub row: Vec<Var>,
    pub formula: Formula,
    pub member: Type,
    pub site: Site,
}

/// A predicate. `Not` stands only before what is no connective.
#[derive(Clone, Debug, PartialEq)]
pub(crate) enum Formula {
    Constant(bool),
    And(Vec<Formula>),
    Or(Vec<Formula>),
    Not(Box<Formula>),
    Iff(Box<[Formula; 2]>),
    Exists(Vec<Var>, Box<Formula>, Site),
    Equal(Term, Term),
    AtMost(Term, Term),
    /// A row is in a set that is at hand as a value.
    In(Vec<Term>, Term),
    /// A row is in the table of the machine's variable with this index.
    Stored(Vec<Term>, usize),
    /// Kept for a variable on the left, which it may have to range over. See [`Formula::inclusion`].
    Subset(Term, Term, Site),
    /// The members of a set can be listed.
    Finite(Term),
}

impl Comprehension {
    pub fn new(member: &Type, site: Site, formula: impl FnOnce(&[Term]) -> Formula) -> Self {
        let row = Var::row(member);
        Self { formula: formula(&terms(&row)), row, member: member.clone(), site }
    }
}

impl Term {
    pub fn integer(value: i64) -> Self {
        Self::Literal(Value::Atom(value), Type::Integer)
    }

    pub fn set(member: &Type, site: Site, formula: impl FnOnce(&[Term]) -> Formula) -> Self {
        Self::Set(Comprehension::new(member, site, formula).into())
    }

    /// The columns of the one row for which a formula holds.
    pub fn the(ty: &Type, site: Site, formula: impl FnOnce(&[Term]) -> Formula) -> Vec<Self> {
        let set = Comprehension::new(ty, site, formula);
        (0..ty.width()).map(|column| Self::The(set.clone().into(), column)).collect()
    }

    pub fn ty(&self) -> Type {
        match self {
            Self::Var(Var { ty, .. }) | Self::Literal(_, ty) => ty.clone(),
            Self::Fold(Fold::Inter, sets, _) => sets.ty().member().clone(),
            Self::Arithmetic(..) | Self::Fold(..) => Type::Integer,
            Self::Bool(_) => Type::Boolean,
            Self::Set(set) => Type::Set(Arc::new(set.member.clone())),
            Self::The(set, column) => set.row[*column].ty.clone(),
        }
    }

    /// The formula that says that this set holds a row.
    pub fn has(&self, row: &[Term]) -> Formula {
        match self {
            Self::Set(set) => Substitution::new(&set.row, row).formula(&set.formula),
            _ if self.is_empty() => Formula::Constant(false),
            _ => Formula::In(row.into(), self.clone()),
        }
    }

    fn is_empty(&self) -> bool {
        matches!(self, Self::Literal(Value::Set(members), _) if members.is_empty())
    }
}

impl std::ops::Not for Formula {
    type Output = Self;

    fn not(self) -> Self {
        match self {
            Self::Constant(value) => Self::Constant(!value),
            Self::And(parts) => Self::or(parts.into_iter().map(Self::not)),
            Self::Or(parts) => Self::and(parts.into_iter().map(Self::not)),
            Self::Not(inner) => *inner,
            Self::Iff(sides) => {
                let [left, right] = *sides;
                Self::Iff([left, !right].into())
            }
            other => Self::Not(other.into()),
        }
    }
}

impl Formula {
    pub fn and(parts: impl IntoIterator<Item = Self>) -> Self {
        Self::connect(true, parts)
    }

    pub fn or(parts: impl IntoIterator<Item = Self>) -> Self {
        Self::connect(false, parts)
    }

    fn connect(is_and: bool, parts: impl IntoIterator<Item = Self>) -> Self {
        let mut all = Vec::new();
        for part in parts {
            match part {
                Self::Constant(value) if value == is_and => {}
                Self::Constant(_) => return part,
                Self::And(inner) if is_and => all.extend(inner),
                Self::Or(inner) if !is_and => all.extend(inner),
                other => all.push(other),
            }
        }
        match all.len() {
            0 => Self::Constant(is_and),
            1 => all.remove(0),
            _ if is_and => Self::And(all),
            _ => Self::Or(all),
        }
    }

    pub fn conjuncts(self) -> Vec<Self> {
        match self {
            Self::Constant(true) => Vec::new(),
            Self::And(parts) => parts,
            other => vec![other],
        }
    }

    /// A variable that is said to equal another, or a literal, is replaced by that.
    pub fn exists(mut vars: Vec<Var>, body: Self, site: Site) -> Self {
        let mut parts = body.conjuncts();
        let mut index = 0;
        while let Some(part) = parts.get(index) {
            let defined = part.equations().find_map(|(var, term)| {
                let is_plain =
                    matches!(term, Term::Literal(..)) || matches!(term, Term::Var(it) if it != var);
                Some((vars.iter().position(|own| own == var).filter(|_| is_plain)?, term.clone()))
            });
            let Some((at, term)) = defined else {
                index += 1;
                continue;
            };
            parts.remove(index);
            parts = Substitution::new(&[vars.remove(at)], &[term]).formula(&Self::and(parts)).conjuncts();
            index = 0;
        }
        let body = Self::and(parts);
        // No type is empty.
        vars.retain(|var| Node::from(&body).mentions(std::slice::from_ref(var)));
        if vars.is_empty() { body } else { Self::Exists(vars, body.into(), site) }
    }

    /// Some row of this type satisfies a formula.
    pub fn some(ty: &Type, site: Site, formula: impl FnOnce(&[Term]) -> Self) -> Self {
        let Comprehension { row, formula, .. } = Comprehension::new(ty, site, formula);
        Self::exists(row, formula, site)
    }

    /// If it is an equation, each side that is a variable, with the other side.
    pub fn equations(&self) -> impl Iterator<Item = (&Var, &Term)> {
        let sides =
            if let Self::Equal(left, right) = self { Some([(left, right), (right, left)]) } else { None };
        (sides.into_iter().flatten())
            .filter_map(|(one, other)| if let Term::Var(var) = one { Some((var, other)) } else { None })
    }

    pub fn equal(left: Term, right: Term) -> Self {
        match (&left, &right) {
            (Term::Literal(left, _), Term::Literal(right, _)) => Self::Constant(left == right),
            (Term::Set(set), empty) | (empty, Term::Set(set)) if empty.is_empty() => {
                !Self::exists(set.row.clone(), set.formula.clone(), set.site)
            }
            _ => Self::Equal(left, right),
        }
    }

    pub fn same(left: &[Term], right: &[Term]) -> Self {
        Self::and(left.iter().zip(right).map(|(left, right)| Self::equal(left.clone(), right.clone())))
    }

    pub fn subset(part: Term, whole: Term, site: Site) -> Self {
        match Self::inclusion(&part, &whole, site) {
            Self::Not(_) if matches!(part, Term::Var(_)) => Self::Subset(part, whole, site),
            other => other,
        }
    }

    /// No member of `part` is outside `whole`.
    pub fn inclusion(part: &Term, whole: &Term, site: Site) -> Self {
        !Self::some(part.ty().member(), site, |row| Self::and([part.has(row), !whole.has(row)]))
    }

    /// Two sets have the same members.
    pub fn extensionality(left: &Term, right: &Term, site: Site) -> Self {
        Self::and([Self::inclusion(left, right, site), Self::inclusion(right, left, site)])
    }
}
