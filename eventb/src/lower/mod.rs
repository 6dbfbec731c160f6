//! Lowers rossi's typed formulas into the [logic](crate::logic).

mod expressions;
mod predicates;
mod sets;

use std::sync::Arc;

use rossi::PrettyPrinter;
use rossi::formula::{self, BoundIdentDecl, Expression, Predicate};
use rustc_hash::FxHashMap;

use crate::compile::{Compiler, Env, Scratch};
use crate::logic::{Node, Term, Var, terms};
use crate::source::{Mistake, Origin, Sources};
use crate::{Elements, Flaw, Known, Site, Stop, Type, Value};

const DEEPEST: usize = 128;
const MOST_NODES: usize = 50_000;
/// How long the evaluation of a constant may take. A larger set stays a formula.
const CONSTANT_STEPS: u32 = 1 << 16;

/// What the names of a model stand for, column by column.
pub(crate) type Names = FxHashMap<String, Vec<Term>>;

/// A part of a formula whose value helps to explain it.
pub(crate) struct Exhibit {
    pub text: String,
    pub columns: Vec<Term>,
    pub ty: Type,
}

/// Lowers the formulas of one label.
pub(crate) struct Lowering<'a> {
    sources: &'a Sources,
    elements: &'a Elements,
    names: &'a Names,
    origin: Origin,
    /// The bound variables, the innermost last.
    bound: Vec<Vec<Term>>,
    depth: usize,
    /// Terms that are constant are evaluated at once. That is right only when the carrier sets are settled.
    pub folds: bool,
    pub exhibits: Vec<Exhibit>,
    /// The first constant term that has no value.
    pub flaw: Option<(Flaw, Site)>,
}

type Lowered<T> = Result<T, Mistake>;

pub(crate) fn too_complex(site: Site) -> Mistake {
    Mistake(site, "this formula is too complex to evaluate; split it, or name its parts as parameters".into())
}

/// A predicate on one line.
pub(crate) fn text(predicate: &Predicate) -> String {
    PrettyPrinter::new().print_formula_predicate(predicate)
}

/// The value of a term that reads nothing but constants.
pub(crate) fn constant_value(term: &Term, elements: &Elements) -> Known<Value> {
    let mut compiler = Compiler::new(elements, &[]);
    let operand = compiler.term(term);
    if compiler.is_exhausted() {
        return Err(Stop::Flawed(Flaw::TooLong, Site::default()));
    }
    operand.get(&mut Env::stateless(&mut Scratch::default(), elements, CONSTANT_STEPS))
}

pub(crate) fn lower_type(ty: Option<&formula::Type>, elements: &Elements, site: Site) -> Lowered<Type> {
    let inner = |ty: &formula::Type| lower_type(Some(ty), elements, site);
    let carrier = |name: &str| elements.carriers.iter().position(|carrier| carrier.name == name);
    Ok(match ty {
        Some(formula::Type::Bool) => Type::Boolean,
        Some(formula::Type::Int) => Type::Integer,
        Some(formula::Type::Given(name)) if let Some(index) = carrier(name) => Type::Carrier(index),
        Some(formula::Type::Pow(member)) => Type::Set(Arc::new(inner(member)?)),
        Some(formula::Type::Prod(left, right)) => Type::Pair(Arc::new([inner(left)?, inner(right)?])),
        _ => return Err(unsupported(site)),
    })
}

fn unsupported(site: Site) -> Mistake {
    Mistake(site, "theories and their operators cannot be evaluated; write this in plain Event-B".into())
}

impl<'a> Lowering<'a> {
    pub fn new(sources: &'a Sources, elements: &'a Elements, names: &'a Names, origin: Origin) -> Self {
        let (bound, exhibits) = Default::default();
        Self { sources, elements, names, origin, bound, depth: 0, folds: true, exhibits, flaw: None }
    }

    pub fn type_of(&self, expression: &Expression) -> Lowered<Type> {
        lower_type(expression.ty(), self.elements, self.origin.of(expression.span()))
    }

    /// Brings variables into scope, and gives their columns.
    pub fn declare(&mut self, declarations: &[BoundIdentDecl]) -> Lowered<Vec<Var>> {
        let mut all = Vec::new();
        for declaration in declarations {
            let ty = lower_type(declaration.ty(), self.elements, self.origin.site)?;
            let vars = Var::row(&ty);
            self.exhibits.push(Exhibit { text: declaration.name().into(), columns: terms(&vars), ty });
            self.bind(&vars);
            all.extend(vars);
        }
        Ok(all)
    }

    /// Brings one variable with these columns into scope.
    pub fn bind(&mut self, vars: &[Var]) {
        self.bound.push(terms(vars));
    }

    /// Lowers something in the scope of variables.
    fn under<T>(
        &mut self,
        declarations: &[BoundIdentDecl],
        lower: impl FnOnce(&mut Self) -> Lowered<T>,
    ) -> Lowered<(Vec<Var>, T)> {
        let (outer, vars) = (self.bound.len(), self.declare(declarations)?);
        let lowered = lower(self)?;
        self.bound.truncate(outer);
        Ok((vars, lowered))
    }

    fn nested<T>(&mut self, site: Site, lower: impl FnOnce(&mut Self) -> Lowered<T>) -> Lowered<T> {
        if self.depth == DEEPEST {
            return Err(too_complex(site));
        }
        self.depth += 1;
        let lowered = lower(self);
        self.depth -= 1;
        lowered
    }

    fn limit<'n>(node: impl Into<Node<'n>>, site: Site) -> Lowered<()> {
        if node.into().is_larger_than(MOST_NODES) { Err(too_complex(site)) } else { Ok(()) }
    }

    fn fold(&mut self, term: Term) -> Term {
        let node = Node::from(&term);
        let is_computed = !matches!(term, Term::Var(_) | Term::Literal(..) | Term::Set(_));
        if !(self.folds && is_computed && node.needs_only(&[]) && !node.reads(|_| true)) {
            return term;
        }
        match constant_value(&term, self.elements) {
            Ok(value) => return Term::Literal(value, term.ty()),
            Err(Stop::Flawed(flaw, site)) if flaw != Flaw::TooLong => {
                _ = self.flaw.get_or_insert((flaw, site))
            }
            Err(_) => {}
        }
        term
    }
}
