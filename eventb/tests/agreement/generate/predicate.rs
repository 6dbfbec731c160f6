//! Random predicates, and the ranges of bound identifiers.

use super::Generator;
use super::types::{A, B, Type, relation, set};

impl Generator {
    pub(super) fn predicate(&mut self, depth: u32) -> String {
        if depth == 0 {
            return self.atom(0);
        }
        match self.rng.u8(..16) {
            0..3 => {
                let op = self.pick(&[" ∧ ", " ∨ "]);
                let operands: Vec<_> =
                    (0..self.pick(&[2, 2, 3])).map(|_| self.predicate(depth - 1)).collect();
                format!("({})", operands.join(op))
            }
            3 | 4 => {
                let op = self.pick(&["⇒", "⇒", "⇔"]);
                format!("({} {op} {})", self.predicate(depth - 1), self.predicate(depth - 1))
            }
            5 => format!("(¬{})", self.predicate(depth - 1)),
            6 | 7 => self.universal(depth - 1),
            8 | 9 => self.scoped(|this| {
                let (names, range) = this.binders(depth - 1);
                format!("(∃{names} · {range} ∧ {})", this.predicate(depth - 1))
            }),
            _ => self.atom(depth),
        }
    }

    pub(super) fn universal(&mut self, depth: u32) -> String {
        self.scoped(|this| {
            let (names, range) = this.binders(depth);
            format!("(∀{names} · {range} ⇒ {})", this.predicate(depth))
        })
    }

    pub(super) fn atom(&mut self, depth: u32) -> String {
        let member = &self.any_member_type();
        let sets = &set(member);
        match self.rng.u8(..40) {
            0..8 => {
                let (ty, op) = (self.any_type(), self.pick(&["=", "≠"]));
                self.infix(&ty, op, &ty, depth)
            }
            8..13 => {
                let op = self.pick(&["<", "≤", ">", "≥"]);
                self.infix(&Type::Int, op, &Type::Int, depth)
            }
            13..21 => {
                let op = self.pick(&["∈", "∉"]);
                self.infix(member, op, sets, depth)
            }
            21..26 => {
                let (ty, op) = (self.any_type(), self.pick(&["∈", "∈", "∉"]));
                format!("({} {op} {})", self.expression(&ty, depth), self.space(&ty, depth))
            }
            26..30 => {
                let op = self.pick(&["⊆", "⊆", "⊈"]);
                format!("({} {op} {})", self.expression(sets, depth), self.space(member, depth))
            }
            30 | 31 => {
                let op = self.pick(&["⊂", "⊄"]);
                self.infix(sets, op, sets, depth)
            }
            32 => format!("({} {} ∅)", self.expression(sets, depth), self.pick(&["=", "≠"])),
            33 | 34 => self.partition(sets, depth),
            35 | 36 => self.fitted_arrow(depth),
            37 => self.guarded_application(depth),
            38 if self.one_in(3) => format!("finite({})", self.pick(&["ℕ", "ℕ1", "ℤ", "A", "ℙ(B)"])),
            38 => format!("finite({})", self.expression(sets, depth)),
            _ if self.one_in(2) => self.pick(&["⊤", "⊥"]).to_owned(),
            _ => self.guarded_application(depth),
        }
    }

    fn partition(&mut self, ty: &Type, depth: u32) -> String {
        let parts: Vec<_> = (0..self.rng.usize(1..4)).map(|_| self.expression(ty, depth)).collect();
        let whole = if self.one_in(2) { self.expression(ty, depth) } else { parts.join(" ∪ ") };
        format!("partition({whole}, {})", parts.join(", "))
    }

    /// An application that is well-defined only because of the operand before it.
    fn guarded_application(&mut self, depth: u32) -> String {
        let (function, argument) = (self.expression(&relation(&A, &B), depth), self.leaf(&A));
        let (test, op) = self.pick(&[("∈", "∧"), ("∈", "⇒"), ("∉", "∨")]);
        format!("({argument} {test} dom({function}) {op} ({function})({argument}) = {})", self.leaf(&B))
    }

    /// Binds one to three identifiers. Returns their list, and conjuncts that give them finite ranges.
    pub(super) fn binders(&mut self, depth: u32) -> (String, String) {
        let outer = self.scope.len();
        let mut conjuncts = Vec::new();
        for _ in 0..self.pick(&[1, 1, 1, 2]) {
            let ty = if self.one_in(3) { self.member_type() } else { self.any_member_type() };
            if self.scope.len() - outer < 2 {
                conjuncts.push(self.pattern(&ty, depth.min(1)).1);
            }
        }
        if self.one_in(3) {
            conjuncts.push(self.predicate(depth.min(1)));
        }
        let mut names: Vec<_> = self.scope[outer..].iter().map(|(name, _)| name.as_str()).collect();
        // The oracle binds from left to right, but needs no range for an identifier of a small type.
        if self.scope[outer..].iter().all(|(_, ty)| ty.is_within(16)) {
            self.rng.shuffle(&mut names);
        }
        (names.join(", "), conjuncts.join(" ∧ "))
    }

    /// Binds `x` or `x ↦ y` to a value of the type. Returns it, and a predicate that gives its range.
    pub(super) fn pattern(&mut self, ty: &Type, depth: u32) -> (String, String) {
        let (op, right) = match (self.rng.u8(..12), ty) {
            (0, _) => ("=", self.expression(ty, depth)),
            (1 | 2, _) if ty.is_within(9) => ("∈", ty.to_string()),
            (3, _) if ty.is_within(9) => ("∉", self.expression(&set(ty), depth)),
            (4..8, Type::Set(member)) if member.is_within(3) => {
                (self.pick(&["⊆", "⊆", "⊂"]), self.expression(ty, depth))
            }
            _ => ("∈", self.expression(&set(ty), depth)),
        };
        let pattern = match ty {
            Type::Pair(left, right) if !self.one_in(4) => {
                format!("{} ↦ {}", self.bind(left), self.bind(right))
            }
            _ => self.bind(ty),
        };
        let range = format!("{pattern} {op} {right}");
        (pattern, range)
    }
}
