//! Compiles terms.

use super::scans::Key;
use super::{Compiler, Env};
use crate::logic::{Comprehension, Fold, Formula, Node, Operator, Term, terms};
use crate::{Flaw, Known, Site, Stop, Value};

type Compute = Box<dyn Fn(&mut Env<'_>) -> Known<Value> + Send + Sync>;

/// A compiled term.
pub(crate) enum Operand {
    Slot(usize),
    Literal(Value),
    Computed(Compute),
}

fn computed(compute: impl Fn(&mut Env<'_>) -> Known<Value> + Send + Sync + 'static) -> Operand {
    Operand::Computed(Box::new(compute))
}

impl Operand {
    #[inline]
    pub fn get(&self, env: &mut Env<'_>) -> Known<Value> {
        match self {
            Self::Slot(slot) => env.scratch.slots[*slot].clone(),
            Self::Literal(value) => Ok(value.clone()),
            Self::Computed(compute) => compute(env),
        }
    }

    /// Reads the value without a copy.
    #[inline]
    pub fn with<T>(&self, env: &mut Env<'_>, read: impl FnOnce(&Value) -> T) -> Known<T> {
        match self {
            Self::Slot(slot) => env.scratch.slots[*slot].as_ref().map(read).map_err(|&stop| stop),
            Self::Literal(value) => Ok(read(value)),
            Self::Computed(compute) => compute(env).map(|value| read(&value)),
        }
    }
}

impl Compiler<'_> {
    pub fn term(&mut self, term: &Term) -> Operand {
        match term {
            Term::Var(var) => Operand::Slot(self.slot(var)),
            Term::Literal(value, _) => Operand::Literal(value.clone()),
            &Term::Arithmetic(operator, ref sides, site) => {
                let [left, right] = sides.each_ref().map(|side| self.term(side));
                computed(move |env| {
                    let result = calculate(operator, left.get(env)?.atom(), right.get(env)?.atom());
                    result.map(Value::Atom).map_err(|flaw| Stop::Flawed(flaw, site))
                })
            }
            Term::Bool(formula) => {
                let formula = self.formula(formula);
                computed(move |env| formula(env).map(Value::from))
            }
            Term::Set(set) => {
                let (width, list) = (set.row.len(), self.list(&set.row, &set.formula, set.site));
                computed(move |env| env.listing(&list, |rows, whole| whole.map(|()| Value::set(width, rows))))
            }
            Term::The(set, column) => {
                self.lookup(set, *column).unwrap_or_else(|| self.only_member(set, *column))
            }
            Term::Fold(fold, set, site) => self.fold(*fold, set, *site),
        }
    }

    fn only_member(&mut self, set: &Comprehension, column: usize) -> Operand {
        let (width, site, list) = (set.row.len(), set.site, self.list(&set.row, &set.formula, set.site));
        computed(move |env| {
            env.listing(&list, |rows, whole| {
                whole?;
                let first = rows.get(..width).ok_or(Stop::Flawed(Flaw::OutsideDomain, site))?;
                let is_alone = rows.chunks(width).all(|row| row == first);
                is_alone.then(|| first[column].clone()).ok_or(Stop::Flawed(Flaw::NoFunction, site))
            })
        })
    }

    /// The same, faster, for the commonest term of all: a variable that is applied as a function.
    fn lookup(&mut self, set: &Comprehension, column: usize) -> Option<Operand> {
        let Formula::Stored(row, variable) = &set.formula else { return None };
        let argument = row.strip_suffix(&terms(&set.row)[..])?;
        if argument.iter().any(|term| Node::from(term).mentions(&set.row)) {
            return None;
        }
        let given = argument.iter().map(|term| Some(self.term(term)));
        let key = Key(given.chain(set.row.iter().map(|_| None)).collect());
        let (variable, column, site) = (*variable, argument.len() + column, set.site);
        Some(computed(move |env| {
            let mut value = None;
            let has_two = |env: &mut Env<'_>, given: &[Option<Value>]| {
                env.any_row(variable, given, |_, row| value.replace(row[column].clone()).is_some())
            };
            if key.with(env, has_two)?? {
                return Err(Stop::Flawed(Flaw::NoFunction, site));
            }
            value.ok_or(Stop::Flawed(Flaw::OutsideDomain, site))
        }))
    }

    fn fold(&mut self, fold: Fold, term: &Term, site: Site) -> Operand {
        let (ty, set, empty) = (term.ty(), self.term(term), Stop::Flawed(Flaw::Empty, site));
        match fold {
            Fold::Min => computed(move |env| set.get(env)?.members().first().cloned().ok_or(empty)),
            Fold::Max => computed(move |env| set.get(env)?.members().last().cloned().ok_or(empty)),
            Fold::Card => {
                let (width, whole) = (ty.member().width(), whole_variable(term));
                computed(move |env| {
                    let stored = whole.and_then(|variable| {
                        let table = env.tables[variable].as_ref()?;
                        let is_known = table.unknown.is_none() && table.unknown_at.is_empty();
                        (is_known && env.world.doubt(variable, &vec![None; width]).is_none()).then_some(table)
                    });
                    let count = match stored {
                        Some(table) => table.rows.len(),
                        None => set.get(env)?.members().len() / width,
                    };
                    Ok(Value::Atom(count as i64))
                })
            }
            Fold::Inter => {
                let width = ty.member().member().width();
                computed(move |env| {
                    let sets = set.get(env)?;
                    let (first, others) = sets.members().split_first().ok_or(empty)?;
                    let is_common = |row: &&[Value]| {
                        others.iter().all(|set| set.members().chunks(width).any(|it| it == *row))
                    };
                    Ok(Value::Set(
                        first.members().chunks(width).filter(is_common).flatten().cloned().collect(),
                    ))
                })
            }
        }
    }
}

/// The variable of the machine that a set is, if it is one.
fn whole_variable(term: &Term) -> Option<usize> {
    let Term::Set(set) = term else { return None };
    let Formula::Stored(row, variable) = &set.formula else { return None };
    (*row == terms(&set.row)).then_some(*variable)
}

fn calculate(operator: Operator, left: i64, right: i64) -> Result<i64, Flaw> {
    let result = match operator {
        Operator::Add => left.checked_add(right),
        Operator::Subtract => left.checked_sub(right),
        Operator::Multiply => left.checked_mul(right),
        Operator::Divide if right == 0 => return Err(Flaw::DivisionByZero),
        // Event-B rounds towards zero, as Rust does.
        Operator::Divide => left.checked_div(right),
        Operator::Modulo if left >= 0 && right > 0 => Some(left % right),
        // Any base but 0 and 1 overflows long before the exponent is cut.
        Operator::Power if left >= 0 && right >= 0 => left.checked_pow(right.try_into().unwrap_or(u32::MAX)),
        Operator::Modulo | Operator::Power => return Err(Flaw::Negative),
    };
    result.ok_or(Flaw::Overflow)
}
