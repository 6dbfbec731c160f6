//! Finds the values of the constants, and the members of the carrier sets that have a fixed few.
//!
//! A constant is, in this order: what the values file says; what an equation or a partition makes it; a new element, if
//! it is one of an open carrier set; the only value that satisfies its axioms; or what [`Setup::defaults`] says.

use rossi::formula::tag::{AssocPredOp, RelationalOp};
use rossi::formula::{Expression, ExpressionKind, Predicate, PredicateKind};
use rustc_hash::FxHashSet;
use support::diagnostic::Diagnostic;

use crate::logic::{Formula, Term, Var, terms};
use crate::lower::{Lowering, Names, constant_value, text};
use crate::notation::Constants;
use crate::source::{Mistake, Origin};
use crate::values_file::{ValuesFile, strings};
use crate::{Declaration, Elements, Row, Setup, Specification, Stop, Type, Value};

/// How long a chain of definitions is followed at once.
const DEEPEST: usize = 64;

/// One conjunct of an axiom.
struct Axiom<'a> {
    label: &'a str,
    predicate: &'a Predicate,
    origin: Origin,
}

/// A way to work out a constant or a carrier set.
enum Definition<'a> {
    /// The union of sets, or else one expression of any type.
    Union(Vec<&'a Expression>),
    /// What the other parts of a partition leave of the whole.
    Rest(&'a Expression, Vec<&'a Expression>),
}

struct Resolver<'a> {
    specification: &'a Specification,
    setup: &'a Setup<'a>,
    file: &'a ValuesFile<'a>,
    axioms: &'a [Axiom<'a>],
    elements: &'a mut Elements,
    names: Names,
    constants: Constants,
    /// Those that are being worked out, or have been given up for now.
    tried: FxHashSet<&'a str>,
}

/// The meanings of the carrier sets and constants, and the values of those that can be listed. `remarks` gets the axioms
/// that cannot be checked.
pub(crate) fn resolve(
    specification: &Specification,
    setup: &Setup<'_>,
    file: &ValuesFile<'_>,
    elements: &mut Elements,
    remarks: &mut Vec<Mistake>,
) -> Result<(Names, Constants), Diagnostic> {
    let mut axioms = Vec::new();
    for context in specification.contexts() {
        for axiom in &context.record.axioms {
            let (label, origin) =
                (&*axiom.label, specification.sources.origin(context.name(), &[&axiom.label]));
            axioms.extend(conjuncts(&axiom.typed).into_iter().map(|predicate| Axiom {
                label,
                predicate,
                origin,
            }));
        }
    }
    let whole =
        |index| vec![Term::set(&Type::Carrier(index), Default::default(), |_| Formula::Constant(true))];
    let names =
        elements.carriers.iter().zip(0..).map(|(set, index)| (set.name.clone(), whole(index))).collect();
    let (constants, tried) = Default::default();
    let mut resolver =
        Resolver { specification, setup, file, axioms: &axioms, elements, names, constants, tried };
    for index in 0..specification.elements.carriers.len() {
        resolver.close(index)?;
    }
    for constant in &specification.constants {
        resolver.tried.clear();
        resolver.resolve(&constant.name, 0)?;
    }
    for constant in &specification.constants {
        resolver.evaluate(constant);
    }
    axioms.iter().try_for_each(|axiom| resolver.check(axiom, remarks)).map_err(|it| resolver.located(it))?;
    Ok((resolver.names, resolver.constants))
}

pub(crate) fn conjuncts(predicate: &Predicate) -> Vec<&Predicate> {
    match predicate.kind() {
        PredicateKind::Associative { op: AssocPredOp::LAnd, children } => {
            children.iter().flat_map(conjuncts).collect()
        }
        _ => vec![predicate],
    }
}

pub(crate) fn is_named(expression: &Expression, name: &str) -> bool {
    matches!(expression.kind(), ExpressionKind::FreeIdentifier(own) if own == name)
}

impl<'a> Resolver<'a> {
    fn located(&self, mistake: Mistake) -> Diagnostic {
        self.specification.sources.diagnostic(mistake)
    }

    fn lowering(&self, origin: Origin) -> Lowering<'_> {
        let mut lowering = Lowering::new(&self.specification.sources, self.elements, &self.names, origin);
        lowering.folds = false;
        lowering
    }

    /// The definitions of a name, those with it on the left first.
    fn definitions(&self, name: &str) -> Vec<(Definition<'a>, Origin)> {
        let mut found = Vec::new();
        for &Axiom { predicate, origin, .. } in self.axioms {
            let sides = match predicate.kind() {
                PredicateKind::Relational { op: RelationalOp::Equal, left, right } => vec![left, right],
                PredicateKind::Multiple(sets) if sets.len() > 1 => sets.iter().collect(),
                _ => continue,
            };
            let Some(at) = sides.iter().position(|side| is_named(side, name)) else { continue };
            let mut others = sides;
            others.remove(at);
            found.push(match at == 0 || others.len() == 1 {
                true => (at.min(1), Definition::Union(others), origin),
                false => (2, Definition::Rest(others.remove(0), others), origin),
            });
        }
        found.sort_by_key(|(rank, ..)| *rank);
        found.into_iter().map(|(_, definition, origin)| (definition, origin)).collect()
    }

    /// What a definition gives, if all that it needs can be worked out.
    fn apply(
        &mut self,
        definition: &Definition<'a>,
        origin: Origin,
        depth: usize,
    ) -> Result<Option<Vec<Term>>, Diagnostic> {
        let (whole, parts) = match definition {
            Definition::Union(parts) => (None, parts),
            Definition::Rest(whole, parts) => (Some(*whole), parts),
        };
        if !self.resolve_all(parts.iter().chain(&whole).flat_map(|part| part.free_identifiers()), depth)? {
            return Ok(None);
        }
        let mut lowering = self.lowering(origin);
        let lowered =
            whole.iter().chain(parts).map(|part| lowering.expression(part)).collect::<Result<Vec<_>, _>>();
        let mut lowered = lowered.map_err(|mistake| self.located(mistake))?;
        if lowered.len() == 1 {
            return Ok(lowered.pop());
        }
        let sets = lowered.concat();
        let (whole, parts) = sets.split_at(whole.iter().len());
        Ok(Some(vec![Term::set(sets[0].ty().member(), origin.site, |row| {
            let is_in_a_part = Formula::or(parts.iter().map(|part| part.has(row)));
            match whole.first() {
                Some(whole) => Formula::and([whole.has(row), !is_in_a_part]),
                None => is_in_a_part,
            }
        })]))
    }

    /// Fixes the members of a carrier set, if an axiom lists them.
    fn close(&mut self, index: usize) -> Result<(), Diagnostic> {
        for (definition, origin) in self.definitions(&self.specification.elements.carriers[index].name) {
            self.tried.clear();
            if self.elements.carriers[index].members.is_none()
                && let Some(set) = self.apply(&definition, origin, 0)?
            {
                self.elements.carriers[index].members = constant_value(&set[0], self.elements).ok();
            }
        }
        Ok(())
    }

    fn resolve_all(
        &mut self,
        names: impl IntoIterator<Item = impl AsRef<str>>,
        depth: usize,
    ) -> Result<bool, Diagnostic> {
        names.into_iter().try_fold(true, |so_far, name| Ok(so_far && self.resolve(name.as_ref(), depth + 1)?))
    }

    /// Says whether a name has a meaning now.
    fn resolve(&mut self, name: &str, depth: usize) -> Result<bool, Diagnostic> {
        let constant = self.specification.constants.iter().find(|constant| constant.name == name);
        if let Some(constant) = constant.filter(|_| !self.names.contains_key(name) && depth < DEEPEST)
            && self.tried.insert(&constant.name)
            && let Some(columns) = self.meaning(constant, depth)?
        {
            self.names.insert(name.into(), columns);
            // A formula that uses an open carrier set may yet change its value, but no literal does.
            if self.names[name].iter().all(|column| matches!(column, Term::Literal(..))) {
                self.evaluate(constant);
            }
        }
        Ok(self.names.contains_key(name))
    }

    fn meaning(&mut self, constant: &'a Declaration, depth: usize) -> Result<Option<Vec<Term>>, Diagnostic> {
        let Declaration { name, ty, .. } = constant;
        if let Some(written) = self.file.constants.get(name.as_str()) {
            for other in strings(written.get_ref()) {
                self.resolve(other, depth + 1)?;
                let declared = self.specification.constants.iter().find(|constant| constant.name == other);
                declared.into_iter().for_each(|other| self.evaluate(other));
            }
            return Ok(Some(literals(self.file.value(written, ty, self.elements, &self.constants)?, ty)));
        }
        for (definition, origin) in self.definitions(name) {
            if let Some(columns) = self.apply(&definition, origin, depth)? {
                return Ok(Some(columns));
            }
        }
        if let Type::Carrier(carrier) = ty
            && let Some(element) = self.elements.named(*carrier, name.as_bytes())
        {
            return Ok(Some(vec![Term::Literal(Value::Atom(element), ty.clone())]));
        }
        let default =
            self.setup.defaults.filter(|_| *ty == Type::Integer).and_then(|value_of| value_of(name));
        Ok(self.only_value(constant, depth)?.or(default.map(|value| vec![Term::integer(value)])))
    }

    /// The value that the axioms on a constant allow, if there is just one.
    fn only_value(
        &mut self,
        constant: &'a Declaration,
        depth: usize,
    ) -> Result<Option<Vec<Term>>, Diagnostic> {
        let Declaration { name, ty, site } = constant;
        let mut usable = Vec::new();
        for axiom in self.axioms.iter().filter(|axiom| axiom.predicate.free_identifiers().contains(name)) {
            if self.resolve_all(
                axiom.predicate.free_identifiers().iter().filter(|other| *other != name),
                depth,
            )? {
                usable.push(axiom);
            }
        }
        let vars = Var::row(ty);
        self.names.insert(name.clone(), terms(&vars));
        let lowered = usable.iter().map(|axiom| self.lowering(axiom.origin).predicate(axiom.predicate));
        let lowered = lowered.collect::<Result<Vec<_>, _>>();
        self.names.remove(name);
        let formula = Formula::and(lowered.map_err(|mistake| self.located(mistake))?);
        let solutions = Term::Set(
            crate::logic::Comprehension { row: vars, formula, member: ty.clone(), site: *site }.into(),
        );
        let solutions =
            constant_value(&solutions, self.elements).ok().filter(|all| all.members().len() == ty.width());
        Ok(solutions.map(|all| literals(all.members().into(), ty)))
    }

    /// Puts a constant's value in the place of its formula, unless that is an infinite or a very large set.
    fn evaluate(&mut self, Declaration { name, ty, .. }: &Declaration) {
        let Some(columns) = self.names.get(name) else { return };
        let Ok(row) =
            columns.iter().map(|column| constant_value(column, self.elements)).collect::<Result<Row, _>>()
        else {
            return;
        };
        if let Type::Carrier(carrier) = ty {
            self.elements.alias(*carrier, name, row[0].atom());
        }
        self.names.insert(name.clone(), literals(row.clone(), ty));
        self.constants.insert(name.clone(), (ty.clone(), row));
    }

    fn check(&self, axiom: &Axiom<'_>, remarks: &mut Vec<Mistake>) -> Result<(), Mistake> {
        let &Axiom { label, predicate, origin } = axiom;
        if let Some(name) = predicate.free_identifiers().iter().find(|name| !self.names.contains_key(*name)) {
            let is_carrier =
                |set| self.elements.carriers.iter().any(|it| it.members.is_some() && is_named(set, &it.name));
            let lists_a_set = match predicate.kind() {
                PredicateKind::Multiple(sets) => sets.iter().any(is_carrier),
                PredicateKind::Relational { op: RelationalOp::Equal, left, right } => {
                    is_carrier(left) || is_carrier(right)
                }
                _ => false,
            };
            // Any other constant that has no value is an error where the machine uses it.
            let message = format!(
                "axiom `{label}` needs `{name}`, which is not among the elements that [sets] lists; add it"
            );
            return if lists_a_set { Err(Mistake(origin.site, message)) } else { Ok(()) };
        }
        let formula = self.lowering(origin).predicate(predicate)?;
        match constant_value(&Term::Bool(formula.into()), self.elements) {
            Ok(Value::Atom(0)) => {
                let value = |name: &String| {
                    let (ty, row) = self.constants.get(name)?;
                    Some(format!(", {name} = {}", self.elements.show(row, ty, &())))
                };
                let values: String = predicate.free_identifiers().iter().filter_map(value).collect();
                let message = format!(
                    "axiom `{label}` is false: {}{values}; mend it, or give its constants and sets values in a --bind file",
                    text(predicate)
                );
                return Err(Mistake(origin.of(predicate.span()), message));
            }
            Err(Stop::Flawed(flaw, _)) if flaw.is_ill_defined() => {
                return Err(Mistake(origin.of(predicate.span()), format!("axiom `{label}` {flaw}")));
            }
            Err(_) => remarks.push(Mistake(
                origin.site,
                format!("axiom `{label}` cannot be evaluated, and is taken as true"),
            )),
            Ok(_) => {}
        }
        Ok(())
    }
}

fn literals(row: Row, ty: &Type) -> Vec<Term> {
    row.into_iter().zip(ty.columns()).map(|(value, ty)| Term::Literal(value, ty)).collect()
}
