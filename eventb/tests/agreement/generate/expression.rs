//! Random expressions. Each is in parentheses unless it needs none.

use super::Generator;
use super::types::{A, B, Type, pair, relation, set};

/// The first three relation arrows have only private-use characters, so they are written in ASCII.
const ARROWS: [&str; 11] = ["<<->", "<->>", "<<->>", "↔", "⇸", "→", "⤔", "↣", "⤀", "↠", "⤖"];

impl Generator {
    /// An expression with a finite value.
    pub(super) fn expression(&mut self, ty: &Type, depth: u32) -> String {
        if depth == 0 || self.one_in(5) {
            return self.leaf(ty);
        }
        let depth = depth - 1;
        match ty {
            _ if self.one_in(10) => self.application(ty, depth),
            Type::Bool => format!("bool({})", self.predicate(depth)),
            Type::Int => self.integer(depth),
            Type::Carrier(_) if self.one_in(2) => self.application(ty, depth),
            Type::Carrier(_) => self.leaf(ty),
            Type::Pair(left, right) => self.infix(left, "↦", right, depth),
            Type::Set(member) => match &**member {
                Type::Pair(from, to) if !self.one_in(3) => self.relation(from, to, depth),
                Type::Set(inner) if self.one_in(2) => self.set_of_sets(inner, depth),
                Type::Int if self.one_in(3) => self.set_of_integers(depth),
                _ => self.set(member, depth),
            },
        }
    }

    pub(super) fn leaf(&mut self, ty: &Type) -> String {
        match (self.identifier(|found| found == ty), ty) {
            (Some((name, _)), _) if !self.one_in(7) => name,
            (_, Type::Pair(left, right)) => self.infix(left, "↦", right, 0),
            (_, Type::Set(member)) if member.is_within(8) && self.one_in(3) => member.to_string(),
            (_, Type::Set(member)) if self.one_in(2) => self.listed(member, 0),
            _ => ty.write(&ty.random_value(&mut self.rng)),
        }
    }

    pub(super) fn infix(&mut self, left: &Type, op: &str, right: &Type, depth: u32) -> String {
        format!("({} {op} {})", self.expression(left, depth), self.expression(right, depth))
    }

    /// Two or three operands of an associative operator.
    fn chain(&mut self, ty: &Type, op: &str, depth: u32) -> String {
        let operands: Vec<_> = (0..self.pick(&[2, 2, 2, 3])).map(|_| self.expression(ty, depth)).collect();
        format!("({})", operands.join(&format!(" {op} ")))
    }

    fn listed(&mut self, member: &Type, depth: u32) -> String {
        let members: Vec<_> = (0..self.pick(&[1, 1, 2, 3])).map(|_| self.expression(member, depth)).collect();
        format!("{{{}}}", members.join(", "))
    }

    /// A set that is seldom empty, for the operators that are ill-defined on an empty one.
    fn inhabited(&mut self, member: &Type, depth: u32) -> String {
        let some = self.expression(&set(member), depth);
        if self.one_in(3) { some } else { format!("({some} ∪ {})", self.listed(member, 0)) }
    }

    fn application(&mut self, result: &Type, depth: u32) -> String {
        let source = |ty: &Type| match ty {
            Type::Set(member)
                if let Type::Pair(from, to) = &**member
                    && **to == *result =>
            {
                Some((**from).clone())
            }
            _ => None,
        };
        let named = self.identifier(|ty| source(ty).is_some());
        let from = named.as_ref().and_then(|(_, ty)| source(ty)).unwrap_or_else(|| self.member_type());
        let argument = self.expression(&from, depth);
        match (self.rng.u8(..10), named) {
            (0, _) => format!("prj1({})", self.expression(&pair(result, &from), depth)),
            (1, _) => format!("prj2({})", self.expression(&pair(&from, result), depth)),
            (2, _) => format!("id({})", self.expression(result, depth)),
            (3, _) => format!("({})({argument})", self.expression(&relation(&from, result), depth)),
            (4, _) => format!("{}({argument})", self.lambda(&from, result, depth)),
            (5.., Some((name, _))) if !self.one_in(5) => format!("{name}({argument})"),
            _ => {
                let (old, new) = (self.expression(&relation(&from, result), depth), self.leaf(result));
                format!("({old} <+ {{{argument} ↦ {new}}})({argument})")
            }
        }
    }

    fn integer(&mut self, depth: u32) -> String {
        let int = &Type::Int;
        match self.rng.u8(..15) {
            0 | 1 => self.chain(int, "+", depth),
            2 => self.chain(int, "∗", depth),
            3 | 4 => self.infix(int, "−", int, depth),
            5 => self.infix(int, "÷", int, depth),
            6 => self.infix(int, "mod", int, depth),
            7 => self.infix(int, "^", int, 0),
            8 => format!("(−{})", self.expression(int, depth)),
            9 => format!("{}({})", self.pick(&["succ", "pred"]), self.expression(int, depth)),
            10 | 11 => format!("{}({})", self.pick(&["min", "max"]), self.inhabited(int, depth)),
            _ => {
                let member = self.any_member_type();
                format!("card({})", self.expression(&set(&member), depth))
            }
        }
    }

    fn set_of_integers(&mut self, depth: u32) -> String {
        match self.rng.u8(..4) {
            0 => format!("{}[{}]", self.pick(&["succ", "pred"]), self.expression(&set(&Type::Int), depth)),
            _ => self.infix(&Type::Int, "‥", &Type::Int, 0),
        }
    }

    fn set(&mut self, member: &Type, depth: u32) -> String {
        let (ty, other) = (&set(member), &self.member_type());
        match self.rng.u8(..19) {
            0..3 => self.chain(ty, "∪", depth),
            3 | 4 => self.chain(ty, "∩", depth),
            5 | 6 => self.infix(ty, "∖", ty, depth),
            7 => format!(
                "({} {} {})",
                self.expression(ty, depth),
                self.pick(&["∩", "∖"]),
                self.space(member, depth)
            ),
            8 | 9 => self.listed(member, depth),
            10 => format!("dom({})", self.expression(&relation(member, other), depth)),
            11 => format!("ran({})", self.expression(&relation(other, member), depth)),
            12 | 13 => {
                let of = self.expression(&relation(other, member), depth);
                format!("({of})[{}]", self.expression(&set(other), depth))
            }
            14 => format!("{}({})", self.pick(&["union", "inter"]), self.inhabited(ty, depth)),
            15 => self.scoped(|this| {
                let (names, range) = this.binders(depth);
                format!("({}{names} · {range} ∣ {})", this.pick(&["⋃", "⋃", "⋂"]), this.expression(ty, depth))
            }),
            16 => self.scoped(|this| {
                let (names, range) = this.binders(depth);
                format!("{{{names} · {range} ∣ {}}}", this.expression(member, depth))
            }),
            _ => self.scoped(|this| {
                let (pattern, range) = this.pattern(member, depth);
                format!("{{{pattern} ∣ {range} ∧ {}}}", this.predicate(depth))
            }),
        }
    }

    fn set_of_sets(&mut self, inner: &Type, depth: u32) -> String {
        match inner {
            Type::Pair(from, to) if inner.is_within(6) => {
                let arrow = self.pick(&ARROWS);
                self.infix(&set(from), arrow, &set(to), depth)
            }
            _ if inner.is_within(6) => {
                format!("{}({})", self.pick(&["ℙ", "ℙ1"]), self.expression(&set(inner), depth))
            }
            _ => self.listed(&set(inner), depth),
        }
    }

    fn lambda(&mut self, from: &Type, to: &Type, depth: u32) -> String {
        self.scoped(|this| {
            let (pattern, range) = this.pattern(from, depth);
            format!("(λ{pattern} · {range} ∣ {})", this.expression(to, depth))
        })
    }

    fn relation(&mut self, from: &Type, to: &Type, depth: u32) -> String {
        let (ty, between) = (&relation(from, to), &self.member_type());
        match (self.rng.u8(..16), from, to) {
            (0..6, Type::Pair(a, b), Type::Pair(c, d)) => {
                self.infix(&relation(a, c), "∥", &relation(b, d), depth)
            }
            (0..5, _, Type::Pair(left, right)) => {
                self.infix(&relation(from, left), "⊗", &relation(from, right), depth)
            }
            (0..3, _, _) if let Some(generic) = self.generic_relation(from, to) => match self.rng.u8(..5) {
                0 if from.is_within(9) => generic,
                1 => format!("({} ∩ {generic})", self.expression(ty, depth)),
                2 => format!("({} ; {generic})", self.expression(&relation(from, from), depth)),
                _ => format!("({} ◁ {generic})", self.expression(&set(from), depth)),
            },
            (0 | 5, ..) => self.infix(&set(from), "×", &set(to), depth),
            (1 | 6, ..) => format!("(({})∼)", self.expression(&relation(to, from), depth)),
            (2 | 7, ..) => self.chain(ty, "<+", depth),
            (3 | 8 | 9, ..) => {
                let restriction =
                    if self.one_in(5) { self.space(from, depth) } else { self.expression(&set(from), depth) };
                format!("({restriction} {} {})", self.pick(&["◁", "⩤"]), self.expression(ty, depth))
            }
            (4 | 10 | 11, ..) => {
                let restriction =
                    if self.one_in(5) { self.space(to, depth) } else { self.expression(&set(to), depth) };
                format!("({} {} {restriction})", self.expression(ty, depth), self.pick(&["▷", "⩥"]))
            }
            (12, ..) => self.infix(&relation(from, between), ";", &relation(between, to), depth),
            (13, ..) => self.infix(&relation(between, to), "∘", &relation(from, between), depth),
            (14, ..) => {
                let links = [relation(from, &A), relation(&A, &B), relation(&B, to)];
                let [first, second, third] = links.map(|link| self.expression(&link, depth));
                self.pick(&[
                    format!("({first} ; {second} ; {third})"),
                    format!("({third} ∘ {second} ∘ {first})"),
                ])
            }
            _ => self.lambda(from, to, depth),
        }
    }

    /// One of the language's own relations, if one has this type.
    fn generic_relation(&mut self, from: &Type, to: &Type) -> Option<String> {
        let name = match from {
            Type::Int if *to == Type::Int => self.pick(&["id", "succ", "pred"]),
            _ if !from.is_within(9) => return None,
            Type::Pair(left, _) if **left == *to => "prj1",
            Type::Pair(_, right) if **right == *to => "prj2",
            _ if from == to => "id",
            _ => return None,
        };
        Some(format!("({name} ⦂ {})", relation(from, to)))
    }

    /// A set that may be infinite or huge, for a place where only membership matters.
    pub(super) fn space(&mut self, member: &Type, depth: u32) -> String {
        let inner = depth.saturating_sub(1);
        match member {
            Type::Int if self.one_in(2) => match self.rng.u8(..6) {
                0 => format!("(ℤ ∖ {})", self.expression(&set(member), inner)),
                1 => format!("(ℕ1 ∪ {})", self.expression(&set(member), inner)),
                _ => self.pick(&["ℕ", "ℕ", "ℕ1", "ℤ"]).to_owned(),
            },
            Type::Pair(from, to)
                if self.one_in(4)
                    && let Some(generic) = self.generic_relation(from, to) =>
            {
                generic
            }
            Type::Pair(from, to) if self.one_in(3) => {
                format!("({} × {})", self.space(from, inner), self.space(to, inner))
            }
            Type::Set(maplet)
                if let Type::Pair(from, to) = &**maplet
                    && !self.one_in(4) =>
            {
                let arrow = self.pick(&ARROWS);
                format!("({} {arrow} {})", self.side(from, arrow, inner), self.side(to, arrow, inner))
            }
            Type::Set(of) if !self.one_in(3) => {
                format!("{}({})", self.pick(&["ℙ", "ℙ1"]), self.space(of, inner))
            }
            _ => self.expression(&set(member), depth),
        }
    }

    /// One side of an arrow. Both evaluators list the sides of a total or surjective one, so those are finite.
    fn side(&mut self, member: &Type, arrow: &str, depth: u32) -> String {
        match member {
            _ if member.is_within(9) && self.one_in(2) => member.to_string(),
            _ if member.is_within(9) || ["↔", "⇸", "⤔"].contains(&arrow) => self.space(member, depth),
            _ => self.expression(&set(member), depth),
        }
    }

    /// `r ∈ dom(r) ARROW ran(r)` and its like, which hold far more often than random sides would.
    pub(super) fn fitted_arrow(&mut self, depth: u32) -> String {
        let (from, to) = (self.member_type(), self.member_type());
        let subject = self.expression(&relation(&from, &to), depth);
        let arrow = self.pick(&ARROWS);
        let from = if self.one_in(3) { self.side(&from, arrow, 0) } else { format!("dom({subject})") };
        let to = if self.one_in(3) { self.side(&to, arrow, 0) } else { format!("ran({subject})") };
        format!("({subject} ∈ {from} {arrow} {to})")
    }
}
