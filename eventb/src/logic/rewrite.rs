//! Going through formulas, and putting terms in the place of variables.

use super::{Comprehension, Formula, Term, Var, terms};

/// A formula or a term.
#[derive(Clone, Copy)]
pub(crate) enum Node<'a> {
    Formula(&'a Formula),
    Term(&'a Term),
}

impl<'a> From<&'a Formula> for Node<'a> {
    fn from(formula: &'a Formula) -> Self {
        Self::Formula(formula)
    }
}

impl<'a> From<&'a Term> for Node<'a> {
    fn from(term: &'a Term) -> Self {
        Self::Term(term)
    }
}

impl<'a> Node<'a> {
    /// Whether `test` holds of one of its direct parts.
    pub fn any_part(self, test: &mut dyn FnMut(Self) -> bool) -> bool {
        match self {
            Self::Formula(formula) => match formula {
                Formula::Constant(_) => false,
                Formula::And(parts) | Formula::Or(parts) => parts.iter().any(|part| test(part.into())),
                Formula::Iff(sides) => sides.iter().any(|side| test(side.into())),
                Formula::Not(inner) | Formula::Exists(_, inner, _) => test(Self::Formula(inner)),
                Formula::Equal(left, right)
                | Formula::AtMost(left, right)
                | Formula::Subset(left, right, _) => test(left.into()) || test(right.into()),
                Formula::In(row, set) => row.iter().chain([set]).any(|term| test(term.into())),
                Formula::Stored(row, _) => row.iter().any(|term| test(term.into())),
                Formula::Finite(set) => test(set.into()),
            },
            Self::Term(term) => match term {
                Term::Var(_) | Term::Literal(..) => false,
                Term::Arithmetic(_, sides, _) => sides.iter().any(|side| test(side.into())),
                Term::Bool(formula) => test(Self::Formula(formula)),
                Term::Set(set) | Term::The(set, _) => test(Self::Formula(&set.formula)),
                Term::Fold(_, set, _) => test(Self::Term(set)),
            },
        }
    }

    /// Whether `test` holds of it or of anything in it.
    pub fn any(self, test: &mut dyn FnMut(Self) -> bool) -> bool {
        test(self) || self.any_part(&mut |part| part.any(test))
    }

    pub fn mentions(self, vars: &[Var]) -> bool {
        self.any(
            &mut |node| matches!(node, Self::Term(Term::Var(var)) if vars.iter().any(|it| it.id == var.id)),
        )
    }

    /// Whether it reads a variable of the machine for which `test` holds.
    pub fn reads(self, test: impl Fn(usize) -> bool) -> bool {
        self.any(&mut |node| matches!(node, Self::Formula(Formula::Stored(_, variable)) if test(*variable)))
    }

    /// The variables that it binds itself.
    pub fn binds(self) -> &'a [Var] {
        match self {
            Self::Formula(Formula::Exists(vars, ..)) => vars,
            Self::Term(Term::Set(set) | Term::The(set, _)) => &set.row,
            _ => &[],
        }
    }

    /// Whether each variable in it is bound in it, or is among `outer`.
    pub fn needs_only(self, outer: &[Var]) -> bool {
        let mut bound = Vec::from_iter(outer.iter().map(|var| var.id));
        !self.any(&mut |node| {
            bound.extend(node.binds().iter().map(|var| var.id));
            matches!(node, Self::Term(Term::Var(var)) if !bound.contains(&var.id))
        })
    }

    pub fn is_larger_than(self, mut nodes: usize) -> bool {
        self.any(&mut |_| nodes.checked_sub(1).map(|left| nodes = left).is_none())
    }
}

/// Copies a formula with terms in the place of some variables. Those that it binds become new ones, so that two copies can
/// be part of one search.
#[derive(Default)]
pub(crate) struct Substitution<'a> {
    terms: Vec<(u64, Term)>,
    assumed: Option<(&'a Formula, bool)>,
    named: &'a [(Node<'a>, Var)],
}

impl<'a> Substitution<'a> {
    pub fn new(vars: &[Var], terms: &[Term]) -> Self {
        Self { terms: vars.iter().map(|var| var.id).zip(terms.iter().cloned()).collect(), ..Self::default() }
    }

    /// Puts a truth value in the place of a formula.
    pub fn assuming(formula: &'a Formula, value: bool) -> Self {
        Self { assumed: Some((formula, value)), ..Self::default() }
    }

    /// Puts variables in the place of these very nodes. One for a formula is a boolean.
    pub fn naming(named: &'a [(Node<'a>, Var)]) -> Self {
        Self { named, ..Self::default() }
    }

    fn name(&self, is_it: impl Fn(Node<'a>) -> bool) -> Option<Term> {
        self.named.iter().find(|(node, _)| is_it(*node)).map(|(_, var)| Term::Var(var.clone()))
    }

    pub fn formula(&mut self, formula: &Formula) -> Formula {
        if let Some((_, value)) = self.assumed.filter(|assumed| assumed.0 == formula) {
            return Formula::Constant(value);
        }
        if let Some(name) = self.name(|node| matches!(node, Node::Formula(it) if std::ptr::eq(it, formula))) {
            return Formula::Equal(name, Term::Literal(true.into(), crate::Type::Boolean));
        }
        match formula {
            Formula::Constant(_) => formula.clone(),
            Formula::And(parts) => Formula::and(parts.iter().map(|part| self.formula(part))),
            Formula::Or(parts) => Formula::or(parts.iter().map(|part| self.formula(part))),
            Formula::Not(inner) => !self.formula(inner),
            Formula::Iff(sides) => Formula::Iff(sides.each_ref().map(|side| self.formula(side)).into()),
            Formula::Exists(vars, body, site) => match self.under(vars, body) {
                (_, body @ Formula::Constant(_)) => body,
                (vars, body) => Formula::Exists(vars, body.into(), *site),
            },
            Formula::Equal(left, right) => Formula::equal(self.term(left), self.term(right)),
            Formula::AtMost(left, right) => Formula::AtMost(self.term(left), self.term(right)),
            Formula::In(row, set) => self.term(set).has(&self.row(row)),
            Formula::Stored(row, variable) => Formula::Stored(self.row(row), *variable),
            Formula::Subset(part, whole, site) => Formula::subset(self.term(part), self.term(whole), *site),
            Formula::Finite(set) => Formula::Finite(self.term(set)),
        }
    }

    fn row(&mut self, row: &[Term]) -> Vec<Term> {
        row.iter().map(|term| self.term(term)).collect()
    }

    pub fn term(&mut self, term: &Term) -> Term {
        if let Some(name) = self.name(|node| matches!(node, Node::Term(it) if std::ptr::eq(it, term))) {
            return name;
        }
        match term {
            Term::Var(var) => {
                self.terms.iter().rfind(|(id, _)| *id == var.id).map_or(term, |it| &it.1).clone()
            }
            Term::Literal(..) => term.clone(),
            Term::Arithmetic(operator, sides, site) => {
                Term::Arithmetic(*operator, sides.each_ref().map(|side| self.term(side)).into(), *site)
            }
            Term::Bool(formula) => Term::Bool(self.formula(formula).into()),
            Term::Set(set) => Term::Set(self.comprehension(set)),
            Term::The(set, column) => Term::The(self.comprehension(set), *column),
            Term::Fold(fold, set, site) => Term::Fold(*fold, self.term(set).into(), *site),
        }
    }

    fn comprehension(&mut self, set: &Comprehension) -> Box<Comprehension> {
        let (row, formula) = self.under(&set.row, &set.formula);
        Comprehension { row, formula, member: set.member.clone(), site: set.site }.into()
    }

    fn under(&mut self, vars: &[Var], body: &Formula) -> (Vec<Var>, Formula) {
        let (outer, fresh) =
            (self.terms.len(), Vec::from_iter(vars.iter().map(|var| Var::new(var.ty.clone()))));
        self.terms.extend(vars.iter().map(|var| var.id).zip(terms(&fresh)));
        let body = self.formula(body);
        self.terms.truncate(outer);
        (fresh, body)
    }
}
