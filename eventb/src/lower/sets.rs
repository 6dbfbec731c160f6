//! Each operator that makes a set, defined by when a row is a member.

use std::sync::Arc;

use rossi::formula::tag::{AtomicOp, BinaryExprOp, UnaryExprOp};

use crate::logic::{Formula, Operator, Term};
use crate::{Site, Type, Value};

/// Makes a set with members of some type.
#[derive(Clone, Copy)]
pub(super) struct Maker<'a> {
    pub member: &'a Type,
    pub site: Site,
}

/// The types of a relation's domain and range.
fn sides(relation: &Term) -> [Type; 2] {
    relation.ty().member().sides().map(Type::clone)
}

fn maps(relation: &Term, from: &[Term], to: &[Term]) -> Formula {
    relation.has(&[from, to].concat())
}

fn in_domain(relation: &Term, from: &[Term], site: Site) -> Formula {
    Formula::some(&sides(relation)[1], site, |to| maps(relation, from, to))
}

fn in_range(relation: &Term, to: &[Term], site: Site) -> Formula {
    Formula::some(&sides(relation)[0], site, |from| maps(relation, from, to))
}

/// `first ; second`.
pub(super) fn composition(first: &Term, second: &Term, site: Site) -> Term {
    let ([from, between], [_, to]) = (sides(first), sides(second));
    Maker { member: &Type::Pair(Arc::new([from, to])), site }.relation(|from, to| {
        Formula::some(&between, site, |via| Formula::and([maps(first, from, via), maps(second, via, to)]))
    })
}

impl Maker<'_> {
    pub fn set(self, has: impl FnOnce(&[Term]) -> Formula) -> Term {
        Term::set(self.member, self.site, has)
    }

    fn relation(self, maps: impl FnOnce(&[Term], &[Term]) -> Formula) -> Term {
        self.set(|row| {
            let (from, to) = row.split_at(self.member.sides()[0].width());
            maps(from, to)
        })
    }

    pub fn extension(self, members: &[Vec<Term>]) -> Term {
        let literal =
            |term: &Term| if let Term::Literal(value, _) = term { Some(value.clone()) } else { None };
        match members.iter().flatten().map(literal).collect::<Option<Vec<_>>>() {
            Some(columns) => Term::Literal(
                Value::set(self.member.width(), &columns),
                Type::Set(self.member.clone().into()),
            ),
            None => self.set(|row| Formula::or(members.iter().map(|member| Formula::same(row, member)))),
        }
    }

    pub fn atomic(self, op: AtomicOp) -> Term {
        let from = |least| self.set(|row| Formula::AtMost(Term::integer(least), row[0].clone()));
        // It is said both ways, so that either side gives the other.
        let next = |less: &[Term], more: &[Term]| {
            let by_one = |operator, term: &[Term]| {
                [Term::Arithmetic(operator, [term[0].clone(), Term::integer(1)].into(), self.site)]
            };
            let (up, down) = (by_one(Operator::Add, less), by_one(Operator::Subtract, more));
            Formula::and([Formula::same(more, &up), Formula::same(less, &down)])
        };
        match op {
            AtomicOp::Natural => from(0),
            AtomicOp::Natural1 => from(1),
            AtomicOp::KSucc => self.relation(next),
            AtomicOp::KPred => self.relation(|from, to| next(to, from)),
            AtomicOp::KIdGen => self.relation(Formula::same),
            AtomicOp::KPrj1Gen => self.relation(|from, to| Formula::same(&from[..to.len()], to)),
            AtomicOp::KPrj2Gen => self.relation(|from, to| Formula::same(&from[from.len() - to.len()..], to)),
            _ => self.set(|_| Formula::Constant(true)),
        }
    }

    pub fn unary(self, op: UnaryExprOp, set: &Term) -> Term {
        let site = self.site;
        let subset = |row: &[Term]| Formula::subset(row[0].clone(), set.clone(), site);
        match op {
            UnaryExprOp::Pow => self.set(subset),
            UnaryExprOp::Pow1 => self.set(|row| {
                Formula::and([subset(row), Formula::some(self.member.member(), site, |it| row[0].has(it))])
            }),
            UnaryExprOp::KUnion => self.set(|row| {
                Formula::some(set.ty().member(), site, |part| Formula::and([set.has(part), part[0].has(row)]))
            }),
            UnaryExprOp::KDom => self.set(|row| in_domain(set, row, site)),
            UnaryExprOp::KRan => self.set(|row| in_range(set, row, site)),
            _ => self.relation(|from, to| maps(set, to, from)),
        }
    }

    pub fn overridden(self, old: &Term, new: &Term) -> Term {
        self.relation(|from, to| {
            let is_kept = Formula::and([maps(old, from, to), !in_domain(new, from, self.site)]);
            Formula::or([maps(new, from, to), is_kept])
        })
    }

    pub fn binary(self, op: BinaryExprOp, left: &Term, right: &Term) -> Term {
        use BinaryExprOp as Op;
        let both = |one, other| Formula::and([one, other]);
        match op {
            Op::UpTo => self.set(|row| {
                both(
                    Formula::AtMost(left.clone(), row[0].clone()),
                    Formula::AtMost(row[0].clone(), right.clone()),
                )
            }),
            Op::SetMinus => self.set(|row| both(left.has(row), !right.has(row))),
            Op::CProd => self.relation(|from, to| both(left.has(from), right.has(to))),
            Op::DomRes => self.relation(|from, to| both(left.has(from), maps(right, from, to))),
            Op::DomSub => self.relation(|from, to| both(!left.has(from), maps(right, from, to))),
            Op::RanRes => self.relation(|from, to| both(maps(left, from, to), right.has(to))),
            Op::RanSub => self.relation(|from, to| both(maps(left, from, to), !right.has(to))),
            Op::RelImage => self.set(|to| {
                Formula::some(right.ty().member(), self.site, |from| {
                    both(right.has(from), maps(left, from, to))
                })
            }),
            Op::DProd => self.relation(|from, to| {
                let to = to.split_at(sides(left)[1].width());
                both(maps(left, from, to.0), maps(right, from, to.1))
            }),
            Op::PProd => self.relation(|from, to| {
                let [first, second] = sides(left);
                let (from, to) = (from.split_at(first.width()), to.split_at(second.width()));
                both(maps(left, from.0, to.0), maps(right, from.1, to.1))
            }),
            arrow => self.set(|row| self.arrow(arrow, &row[0], left, right)),
        }
    }

    /// Whether a relation is in `domain ↔ range`, or in one of the other ten sets that an arrow makes.
    fn arrow(self, op: BinaryExprOp, relation: &Term, domain: &Term, range: &Term) -> Formula {
        use BinaryExprOp as Op;
        let (site, pair) = (self.site, self.member.member());
        let [left, right] = pair.sides();
        let product = Maker { member: pair, site }.binary(Op::CProd, domain, range);
        // Some value has two partners.
        let forks = |one: &Type, two: &Type, relates: &dyn Fn(&[Term], &[Term]) -> Formula| {
            Formula::some(one, site, |key| {
                Formula::some(two, site, |first| {
                    Formula::some(two, site, |second| {
                        Formula::and([
                            relates(key, first),
                            relates(key, second),
                            !Formula::same(first, second),
                        ])
                    })
                })
            })
        };
        let mut demands = vec![Formula::subset(relation.clone(), product, site)];
        if !matches!(op, Op::Rel | Op::TRel | Op::SRel | Op::STRel) {
            demands.push(!forks(left, right, &|from, to| maps(relation, from, to)));
        }
        if matches!(op, Op::PInj | Op::TInj | Op::TBij) {
            demands.push(!forks(right, left, &|to, from| maps(relation, from, to)));
        }
        if matches!(op, Op::TRel | Op::STRel | Op::TFun | Op::TInj | Op::TSur | Op::TBij) {
            let is_missed =
                |from: &[Term]| Formula::and([domain.has(from), !in_domain(relation, from, site)]);
            demands.push(!Formula::some(left, site, is_missed));
        }
        if matches!(op, Op::SRel | Op::STRel | Op::PSur | Op::TSur | Op::TBij) {
            let is_missed = |to: &[Term]| Formula::and([range.has(to), !in_range(relation, to, site)]);
            demands.push(!Formula::some(right, site, is_missed));
        }
        Formula::and(demands)
    }
}
