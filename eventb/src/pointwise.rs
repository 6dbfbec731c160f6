//! Parameters that guards define point by point: `p ∈ A → B`, with `∀x · x ∈ A ⇒ p(x) = E` and `p(a) = F`.

use rossi::formula::tag::{BinaryExprOp, BinaryPredOp, QuantPredOp, RelationalOp};
use rossi::formula::{BoundIdentDecl, Expression, ExpressionKind, Predicate, PredicateKind};

use crate::builder::Builder;
use crate::constants::{conjuncts, is_named};
use crate::guard::Written;
use crate::logic::{Formula, Node, Term, terms};
use crate::source::Mistake;
use crate::{Event, Role};

/// `∀ declarations · range ⇒ p(argument) = value`.
struct Points<'a> {
    declarations: &'a [BoundIdentDecl],
    range: Option<&'a Predicate>,
    argument: &'a Expression,
    value: &'a Expression,
}

fn points<'a>(predicate: &'a Predicate, name: &str) -> Option<Points<'a>> {
    let (declarations, body) = match predicate.kind() {
        PredicateKind::Quantified { op: QuantPredOp::Forall, decls, pred } => (&decls[..], pred),
        _ => (&[][..], predicate),
    };
    let (range, equation) = match body.kind() {
        PredicateKind::Binary { op: BinaryPredOp::LImp, left, right } => (Some(left), right),
        _ => (None, body),
    };
    let PredicateKind::Relational { op: RelationalOp::Equal, left, right } = equation.kind() else {
        return None;
    };
    [(left, right), (right, left)].into_iter().find_map(|(applied, value)| match applied.kind() {
        ExpressionKind::Binary { op: BinaryExprOp::FunImage, left, right: argument }
            if is_named(left, name) =>
        {
            Some(Points { declarations, range, argument, value })
        }
        _ => None,
    })
}

/// The `A` of `p ∈ A → B`.
fn domain<'a>(predicate: &'a Predicate, name: &str) -> Option<&'a Expression> {
    use BinaryExprOp::{TBij, TFun, TInj, TSur};
    let PredicateKind::Relational { op: RelationalOp::In, left, right } = predicate.kind() else {
        return None;
    };
    let ExpressionKind::Binary { op: TFun | TInj | TSur | TBij, left: domain, .. } = right.kind() else {
        return None;
    };
    is_named(left, name).then_some(domain)
}

/// For each such parameter, a formula that says: if the points cover the domain, they are the parameter.
pub(crate) fn definitions(
    builder: &mut Builder<'_>,
    event: &Event,
    guards: &[Written<'_>],
) -> Result<Vec<Formula>, Mistake> {
    let guards = guards.iter().filter(|guard| guard.role == Role::Condition);
    let parts = Vec::from_iter(
        guards.flat_map(|guard| conjuncts(guard.predicate).into_iter().map(|it| (it, guard.origin))),
    );
    let mut hints = Vec::new();
    for (index, parameter) in event.parameters.iter().enumerate() {
        let (name, own) = (&*parameter.name, event.vars_of(index));
        let Some((domain, origin)) =
            parts.iter().find_map(|&(part, origin)| Some((domain(part, name)?, origin)))
        else {
            continue;
        };
        let (pair, site, mut pieces) = (parameter.ty.member(), origin.site, Vec::new());
        let domain = builder.lower(origin, name, |lowering| lowering.column(domain))?.0;
        for (points, origin) in parts.iter().filter_map(|&(part, origin)| Some((points(part, name)?, origin)))
        {
            let (piece, _) = builder.lower(origin, name, |lowering| {
                let vars = lowering.declare(points.declarations)?;
                let range =
                    points.range.map_or(Ok(Formula::Constant(true)), |range| lowering.predicate(range))?;
                let maplet =
                    [lowering.expression(points.argument)?, lowering.expression(points.value)?].concat();
                Ok(Term::set(pair, site, |row| {
                    Formula::exists(vars, Formula::and([range, Formula::same(row, &maplet)]), site)
                }))
            })?;
            pieces.extend((!Node::from(&piece).mentions(own)).then_some(piece));
        }
        if pieces.is_empty() {
            continue;
        }
        let all = Term::set(pair, site, |row| Formula::or(pieces.iter().map(|piece| piece.has(row))));
        let [from, to] = pair.sides();
        let has_gap = Formula::some(from, site, |from| {
            Formula::and([domain.has(from), !Formula::some(to, site, |to| all.has(&[from, to].concat()))])
        });
        hints.push(Formula::or([has_gap, Formula::same(&terms(own), &[all])]));
    }
    Ok(hints)
}
