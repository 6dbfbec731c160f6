//! Seeded random machines, as well-typed Event-B text.

mod expression;
mod machine;
mod predicate;
mod types;

use fastrand::Rng;

pub use machine::{RandomMachine, Shape};
use types::{A, B, Type, pair, set};

/// Writes formulas over the identifiers in scope. A `depth` is how many more operators may nest.
struct Generator {
    rng: Rng,
    /// Constants, variables, parameters and bound identifiers, in that order.
    scope: Vec<(String, Type)>,
    /// How many identifiers have been bound, so that each gets a new name.
    bound: usize,
}

impl Generator {
    fn one_in(&mut self, chances: u32) -> bool {
        self.rng.u32(..chances) == 0
    }

    fn pick<T: Clone>(&mut self, choices: &[T]) -> T {
        choices[self.rng.usize(..choices.len())].clone()
    }

    /// An identifier whose type fits. The later ones are likelier, so that bound identifiers get used.
    fn identifier(&mut self, fits: impl Fn(&Type) -> bool) -> Option<(String, Type)> {
        let fitting: Vec<_> = self.scope.iter().filter(|(_, ty)| fits(ty)).collect();
        let last = fitting.len().checked_sub(1)?;
        Some(fitting[self.rng.usize(..=last).max(self.rng.usize(..=last))].clone())
    }

    /// A type for members of sets and for the sides of relations.
    fn member_type(&mut self) -> Type {
        match self.rng.u8(..16) {
            0..6 => A,
            6..9 => B,
            9..12 => Type::Int,
            12 => Type::Bool,
            13 => pair(&A, &B),
            14 => set(&A),
            _ => set(&B),
        }
    }

    /// Mostly the type of an identifier, so that formulas depend on the state.
    fn any_type(&mut self) -> Type {
        match self.rng.u8(..8) {
            0 => self.member_type(),
            1 => set(&pair(&self.member_type(), &self.member_type())),
            _ => self.identifier(|_| true).expect("an identifier").1,
        }
    }

    /// The member type of a set, chosen as in [`Self::any_type`].
    fn any_member_type(&mut self) -> Type {
        loop {
            if let Type::Set(member) = self.any_type() {
                return *member;
            }
        }
    }

    /// Runs `write`, and then takes the identifiers that it bound out of scope.
    fn scoped<T>(&mut self, write: impl FnOnce(&mut Self) -> T) -> T {
        let outer = self.scope.len();
        let written = write(self);
        self.scope.truncate(outer);
        written
    }

    fn bind(&mut self, ty: &Type) -> String {
        self.bound += 1;
        let name = format!("v{}", self.bound);
        self.scope.push((name.clone(), ty.clone()));
        name
    }
}
