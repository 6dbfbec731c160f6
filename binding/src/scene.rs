//! The built-in state at one step, as a user's model sees it.

use std::cell::RefCell;

use eventb::{Rows, Stop, Value, World};
use mediator::Step;
use model::{Known, Proc, Reason};
use rustc_hash::FxHashMap;
use smallvec::SmallVec;

use crate::call::Datum;
use crate::forms::Form;
use crate::identities::{Identities, element, entity_of};
use crate::links::{Links, VariableLink};
use crate::mirrors::Found;
use crate::tracking::Tracking;

/// What a judge keeps from step to step for its scenes.
#[derive(Default)]
pub(crate) struct Backdrop {
    pub identities: Identities,
    pub tracking: Tracking,
    /// The elements that a constant stands for, each with that constant's own.
    pub aliases: Vec<(i64, i64)>,
    /// The sets that numbers have become, by [`Form::Bits`].
    bit_sets: RefCell<FxHashMap<(usize, i64), Value>>,
}

pub(crate) struct Scene<'a> {
    pub step: &'a Step<'a>,
    pub identities: &'a Identities,
    /// The number of the file that the call is about to make.
    pub unborn: Option<i64>,
    links: &'a Links,
    backdrop: &'a Backdrop,
}

pub(crate) fn stop(reason: Reason) -> Stop {
    Stop::Unknown(reason as u8)
}

impl Backdrop {
    pub fn scene<'a>(&'a self, step: &'a Step<'a>, links: &'a Links, unborn: Option<i64>) -> Scene<'a> {
        Scene { step, identities: &self.identities, unborn, links, backdrop: self }
    }
}

impl Scene<'_> {
    /// Visits a process if it is running, or else all that are. The result is the first error.
    #[inline]
    pub fn each_process(
        &self,
        given: Option<i64>,
        mut visit: impl FnMut(i64, Proc) -> Known<()>,
    ) -> Known<()> {
        let mut visit =
            |process| self.identities.thread(process).map_or(Ok(()), |thread| visit(process, thread));
        match given {
            Some(process) => visit(process),
            None => self.identities.processes().map(visit).fold(Ok(()), Result::and),
        }
    }

    #[inline]
    pub fn value(&self, datum: &Datum, form: Form) -> Value {
        let atom = |number| match form {
            Form::Element(entity) => {
                let element = element(entity, number);
                Value::Atom(
                    self.backdrop
                        .aliases
                        .iter()
                        .find(|alias| alias.0 == element)
                        .map_or(element, |alias| alias.1),
                )
            }
            Form::Plain | Form::Bits(_) => Value::Atom(number),
        };
        match (datum, form) {
            (&Datum::One(number), Form::Bits(index)) => {
                let flags = || {
                    self.links.bit_sets[index].iter().filter(|(flag, _)| flag.is_in(number.cast_unsigned()))
                };
                let make = || Value::set(1, &Vec::from_iter(flags().map(|(_, value)| value.clone())));
                self.backdrop.bit_sets.borrow_mut().entry((index, number)).or_insert_with(make).clone()
            }
            (&Datum::One(number), _) => atom(number),
            (Datum::Many(numbers), _) => {
                Value::set(1, &SmallVec::<[_; 8]>::from_iter(numbers.iter().copied().map(atom)))
            }
        }
    }

    /// The element that a value is, or that it stands for as a constant.
    #[inline]
    fn real(&self, value: &Value) -> i64 {
        let own = value.atom();
        self.backdrop.aliases.iter().find(|alias| alias.1 == own).map_or(own, |alias| alias.0)
    }

    /// Adds the rows of a mirrored variable that match the numbers which are given, and perhaps others.
    #[inline]
    pub fn read(&self, variable: usize, given: &[Option<i64>], rows: &mut Rows) -> Known<()> {
        let VariableLink::Mirror(mirror, forms) = &self.links.variables[variable] else { return Ok(()) };
        let mut found = Found::new();
        let is_whole = mirror.read(self, given, &mut found);
        for row in found.chunks(forms.len()) {
            row.iter().zip(forms).for_each(|(datum, &form)| rows.push(self.value(datum, form)));
        }
        is_whole
    }
}

impl World for Scene<'_> {
    fn rows(&self, variable: usize, given: &[Option<Value>], rows: &mut Rows) -> eventb::Known<()> {
        let VariableLink::Mirror(_, forms) = &self.links.variables[variable] else { return Ok(()) };
        let mut numbers = [None; 3];
        for ((number, given), form) in numbers.iter_mut().zip(given).zip(forms) {
            *number = match (given, form) {
                (Some(value @ Value::Atom(_)), Form::Element(_)) => match entity_of(self.real(value)) {
                    Some((_, number)) => Some(number),
                    // A constant that stands for nothing real.
                    None => return Ok(()),
                },
                (&Some(Value::Atom(number)), _) => Some(number),
                _ => None,
            };
        }
        self.read(variable, &numbers[..forms.len()], rows).map_err(stop)
    }

    #[inline]
    fn row_at(&self, variable: usize, key: &Value) -> Option<eventb::Known<Option<Value>>> {
        let VariableLink::Mirror(mirror, forms) = &self.links.variables[variable] else { return None };
        let (_, number) = entity_of(self.real(key)).filter(|_| mirror.is_keyed())?;
        let found = mirror.row_at(self, number).map_err(stop);
        Some(found.map(|last| last.map(|last| self.value(&last, forms[forms.len() - 1]))))
    }

    fn doubt(&self, variable: usize, given: &[Option<Value>]) -> Option<Stop> {
        let tracking = &self.backdrop.tracking;
        let of_columns = || {
            let VariableLink::Tracked(columns) = &self.links.variables[variable] else { return None };
            columns.first()?;
            tracking.doubt(
                columns
                    .iter()
                    .map(|&(column, entity)| (entity, given[column].as_ref().map(|it| self.real(it)))),
            )
        };
        tracking.is_lost.or_else(of_columns).map(stop)
    }

    fn name(&self, element: i64) -> String {
        entity_of(element)
            .map_or_else(String::new, |(entity, number)| self.identities.name(self.step, entity, number))
    }
}
