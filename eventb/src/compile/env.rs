//! What compiled formulas run in.

use super::{Goal, MOST_SLOTS};
use crate::table::Table;
use crate::world::Rows;
use crate::{Elements, Flaw, Known, Site, Stop, Value, World};

/// How many candidates one evaluation may try.
pub(crate) const MOST_STEPS: u32 = 1 << 24;

/// The memory that evaluations use, one after another.
pub(crate) struct Scratch {
    pub slots: Vec<Known<Value>>,
    /// The rows that the searches under way have listed, the innermost last.
    pub found: Vec<Value>,
}

impl Default for Scratch {
    fn default() -> Self {
        Self { slots: vec![Err(Stop::Absent); MOST_SLOTS], found: Vec::new() }
    }
}

pub(crate) struct Env<'a> {
    pub scratch: &'a mut Scratch,
    /// There is none for a variable that mirrors the world.
    pub tables: &'a [Option<Table>],
    pub elements: &'a Elements,
    pub world: &'a dyn World,
    pub steps: u32,
    /// How many new elements the searches under way have made up. They are numbered from -1 down.
    pub invented: i64,
}

impl<'a> Env<'a> {
    /// For formulas that read no variable of the machine.
    pub fn stateless(scratch: &'a mut Scratch, elements: &'a Elements, steps: u32) -> Self {
        Self { scratch, tables: &[], elements, world: &(), steps, invented: 0 }
    }

    #[inline]
    pub fn step(&mut self, site: Site) -> Known<()> {
        self.steps = self.steps.checked_sub(1).ok_or(Stop::Flawed(Flaw::TooLong, site))?;
        Ok(())
    }

    #[inline]
    pub fn keep(&mut self, slots: &[usize]) -> Known<()> {
        let Scratch { slots: values, found } = &mut *self.scratch;
        slots.iter().try_for_each(|&slot| values[slot].clone().map(|value| found.push(value)))
    }

    /// Goes on with a candidate that may be none. That does not matter if it would fail anyway.
    #[cold]
    pub fn perhaps(&mut self, stop: Stop, next: &Goal) -> Known<bool> {
        let before = self.scratch.found.len();
        let outcome = next(self);
        let was_listed = self.scratch.found.len() > before;
        self.scratch.found.truncate(before);
        match outcome {
            Ok(false) if !was_listed => Ok(false),
            Ok(_) => Err(stop),
            Err(other) => Err(stop.min(other)),
        }
    }

    /// Runs a goal from [`Compiler::list`](super::Compiler::list), and reads its rows. An error says that there may be more.
    #[inline]
    pub fn listing<T>(&mut self, list: &Goal, read: impl FnOnce(&[Value], Known<()>) -> T) -> T {
        let start = self.scratch.found.len();
        let outcome = list(self).map(drop);
        let result = read(&self.scratch.found[start..], outcome);
        self.scratch.found.truncate(start);
        result
    }

    /// Whether `test` holds of a row of a variable that matches what is given.
    #[inline]
    pub fn any_row(
        &mut self,
        variable: usize,
        given: &[Option<Value>],
        mut test: impl FnMut(&mut Self, &[Value]) -> bool,
    ) -> Known<bool> {
        let Some(table) = &self.tables[variable] else {
            if let [Some(key), rest @ ..] = given
                && let Some(found) = self.world.row_at(variable, key)
            {
                return Ok(found?.is_some_and(|last| {
                    matches(rest, std::slice::from_ref(&last))
                        && test(self, &[key.clone(), last][..given.len()])
                }));
            }
            let mut rows = Rows::new();
            let is_whole = self.world.rows(variable, given, &mut rows);
            let is_found = rows.chunks(given.len()).any(|row| matches(given, row) && test(self, row));
            return if is_found { Ok(true) } else { is_whole.map(|()| false) };
        };
        table.unknown.or_else(|| self.world.doubt(variable, given)).map_or(Ok(()), Err)?;
        if table.unknown_at.is_empty() {
            return Ok(table.any(given, |row| matches(given, row) && test(self, row)));
        }
        let is_known = |row: &[Value]| !table.unknown_at.contains_key(&row[0]);
        let doubt = match &given[0] {
            Some(first) => table.unknown_at.get(first),
            None => table.unknown_at.values().next(),
        };
        let is_found = table.any(given, |row| is_known(row) && matches(given, row) && test(self, row));
        doubt.filter(|_| !is_found).map_or(Ok(is_found), |&stop| Err(stop))
    }
}

#[inline]
pub(super) fn matches(given: &[Option<Value>], row: &[Value]) -> bool {
    given.iter().zip(row).all(|(given, value)| given.as_ref().is_none_or(|given| given == value))
}
