//! Lowers expressions, leaving the operators that make sets to [`sets`](super::sets).

use std::sync::Arc;

use rossi::PrettyPrinter;
use rossi::formula::tag::{AssocExprOp, AtomicOp, BinaryExprOp, QuantExprOp, UnaryExprOp};
use rossi::formula::{Expression, ExpressionKind};

use super::sets::{self, Maker};
use super::{Exhibit, Lowered, Lowering, unsupported};
use crate::logic::{Fold, Formula, Node, Operator, Substitution, Term};
use crate::source::Mistake;
use crate::{Site, Type, Value};

impl Lowering<'_> {
    /// The columns of an expression.
    pub fn expression(&mut self, expression: &Expression) -> Lowered<Vec<Term>> {
        let (site, ty) = (self.origin.of(expression.span()), self.type_of(expression)?);
        let columns = self.nested(site, |this| this.expression_at(expression, &ty, site))?;
        columns.iter().try_for_each(|column| Self::limit(column, site))?;
        let columns = Vec::from_iter(columns.into_iter().map(|column| self.fold(column)));
        self.exhibit(expression, &columns, ty);
        Ok(columns)
    }

    /// An expression that is no maplet.
    pub fn column(&mut self, expression: &Expression) -> Lowered<Term> {
        Ok(self.expression(expression)?.swap_remove(0))
    }

    /// Notes the variables, applications and counts that a formula reads.
    fn exhibit(&mut self, expression: &Expression, columns: &[Term], ty: Type) {
        let is_telling = match expression.kind() {
            ExpressionKind::FreeIdentifier(_) => Node::from(&columns[0]).reads(|_| true),
            ExpressionKind::Binary { op: BinaryExprOp::FunImage | BinaryExprOp::RelImage, .. }
            | ExpressionKind::Unary { op: UnaryExprOp::KCard, .. } => true,
            _ => false,
        };
        let text = match expression.dangling_bound_indices() {
            _ if !is_telling => None,
            [] => Some(PrettyPrinter::new().print_formula_expression(expression)),
            _ => self.sources.text(self.origin, expression.span()).map(str::to_owned),
        };
        self.exhibits.extend(text.map(|text| Exhibit { text, columns: columns.into(), ty }));
    }

    /// A function or relation that is applied. Only the result is worth showing.
    fn applied(&mut self, function: &Expression) -> Lowered<Term> {
        let shown = self.exhibits.len();
        let function = self.column(function)?;
        self.exhibits.truncate(shown);
        Ok(function)
    }

    fn expression_at(&mut self, expression: &Expression, ty: &Type, site: Site) -> Lowered<Vec<Term>> {
        let make = Maker { member: ty.member(), site };
        let arithmetic = |operator, left, right| Term::Arithmetic(operator, [left, right].into(), site);
        let column = match expression.kind() {
            ExpressionKind::FreeIdentifier(name) => {
                let missing = || {
                    Mistake(
                        site,
                        format!("`{name}` has no value: no axiom settles it; give it in a --bind file"),
                    )
                };
                let columns = self.names.get(name).ok_or_else(missing)?;
                let mut columns =
                    Vec::from_iter(columns.iter().map(|column| Substitution::default().term(column)));
                // What goes wrong with it is reported where it is used.
                for column in &mut columns {
                    if let Term::Set(set) | Term::The(set, _) = column {
                        set.site = site;
                    }
                }
                return Ok(columns);
            }
            &ExpressionKind::BoundIdentifier(index) => {
                return self.bound.iter().rev().nth(index as usize).cloned().ok_or_else(|| unsupported(site));
            }
            ExpressionKind::Ascription { expr, .. } => return self.expression(expr),
            ExpressionKind::IntegerLiteral(number) => Term::integer(
                number
                    .try_into()
                    .map_err(|_| Mistake(site, "this integer needs more than 64 bits".into()))?,
            ),
            ExpressionKind::Bool(predicate) => Term::Bool(self.predicate(predicate)?.into()),
            ExpressionKind::Atomic(AtomicOp::True) => Term::Literal(true.into(), Type::Boolean),
            ExpressionKind::Atomic(AtomicOp::False) => Term::Literal(false.into(), Type::Boolean),
            ExpressionKind::Atomic(AtomicOp::EmptySet) => {
                Term::Literal(Value::Set(Arc::default()), ty.clone())
            }
            ExpressionKind::Atomic(op) => make.atomic(*op),
            ExpressionKind::SetExtension(members) => {
                make.extension(&members.iter().map(|it| self.expression(it)).collect::<Lowered<Vec<_>>>()?)
            }
            ExpressionKind::Binary { op: BinaryExprOp::Mapsto, left, right } => {
                return Ok([self.expression(left)?, self.expression(right)?].concat());
            }
            ExpressionKind::Binary { op: BinaryExprOp::FunImage, left, right } => {
                let (function, argument) = (self.applied(left)?, self.expression(right)?);
                return Ok(Term::the(ty, site, |value| function.has(&[&argument, value].concat())));
            }
            ExpressionKind::Binary { op, left, right } => {
                let left =
                    if *op == BinaryExprOp::RelImage { self.applied(left)? } else { self.column(left)? };
                let right = self.column(right)?;
                match op {
                    BinaryExprOp::Minus => arithmetic(Operator::Subtract, left, right),
                    BinaryExprOp::Div => arithmetic(Operator::Divide, left, right),
                    BinaryExprOp::Mod => arithmetic(Operator::Modulo, left, right),
                    BinaryExprOp::Expn => arithmetic(Operator::Power, left, right),
                    _ => make.binary(*op, &left, &right),
                }
            }
            ExpressionKind::Associative { children, .. } if children.len() > super::DEEPEST => {
                return Err(super::too_complex(site));
            }
            ExpressionKind::Associative { op, children } => {
                let mut parts =
                    children.iter().map(|child| self.column(child)).collect::<Lowered<Vec<_>>>()?;
                if *op == AssocExprOp::BComp {
                    parts.reverse();
                }
                let mut whole = parts.remove(0);
                for part in parts {
                    whole = match op {
                        AssocExprOp::Plus => arithmetic(Operator::Add, whole, part),
                        AssocExprOp::Mul => arithmetic(Operator::Multiply, whole, part),
                        AssocExprOp::BUnion => make.set(|row| Formula::or([whole.has(row), part.has(row)])),
                        AssocExprOp::BInter => make.set(|row| Formula::and([whole.has(row), part.has(row)])),
                        AssocExprOp::Ovr => make.overridden(&whole, &part),
                        AssocExprOp::BComp | AssocExprOp::FComp => sets::composition(&whole, &part, site),
                    };
                    Self::limit(&whole, site)?;
                }
                whole
            }
            ExpressionKind::Unary { op, child } => {
                let child = self.column(child)?;
                match op {
                    UnaryExprOp::UnMinus => arithmetic(Operator::Subtract, Term::integer(0), child),
                    UnaryExprOp::KCard => Term::Fold(Fold::Card, child.into(), site),
                    UnaryExprOp::KMin => Term::Fold(Fold::Min, child.into(), site),
                    UnaryExprOp::KMax => Term::Fold(Fold::Max, child.into(), site),
                    UnaryExprOp::KInter => Term::Fold(Fold::Inter, child.into(), site),
                    _ => make.unary(*op, &child),
                }
            }
            ExpressionKind::Quantified { op, decls, pred, expr, .. } => {
                let (vars, (range, value)) =
                    self.under(decls, |this| Ok((this.predicate(pred)?, this.expression(expr)?)))?;
                let some = |last| Formula::exists(vars, Formula::and([range, last]), site);
                match op {
                    QuantExprOp::CSet => make.set(|row| some(Formula::same(row, &value))),
                    QuantExprOp::QUnion => make.set(|row| some(value[0].has(row))),
                    QuantExprOp::QInter => {
                        let sets = Term::set(ty, site, |row| some(Formula::same(row, &value)));
                        Term::Fold(Fold::Inter, sets.into(), site)
                    }
                }
            }
            ExpressionKind::Extended { .. } => return Err(unsupported(site)),
        };
        Ok(vec![column])
    }
}
