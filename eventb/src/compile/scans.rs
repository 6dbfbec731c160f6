//! The loops of a search: over the rows of a table or a set, a range, subsets, or a carrier set.

use super::env::matches;
use super::{Compiler, Env, Goal, Operand, goal};
use crate::logic::Term;
use crate::plan::{Column, Source};
use crate::stop::Any;
use crate::{Flaw, Known, Site, Stop, Value};

/// The columns that are looked for.
pub(super) struct Key(pub Vec<Option<Operand>>);

impl Key {
    /// Works out their values, and reads them.
    #[inline]
    pub fn with<T>(
        &self,
        env: &mut Env<'_>,
        read: impl FnOnce(&mut Env<'_>, &[Option<Value>]) -> T,
    ) -> Known<T> {
        let mut get = |column: &Option<Operand>| column.as_ref().map(|column| column.get(env)).transpose();
        let (one, two, three, more);
        let given: &[Option<Value>] = match &self.0[..] {
            [a] => {
                one = [get(a)?];
                &one
            }
            [a, b] => {
                two = [get(a)?, get(b)?];
                &two
            }
            [a, b, c] => {
                three = [get(a)?, get(b)?, get(c)?];
                &three
            }
            all => {
                more = all.iter().map(get).collect::<Known<Vec<_>>>()?;
                &more
            }
        };
        Ok(read(env, given))
    }
}

/// What a loop does with each candidate.
struct Body {
    /// The columns that are open, each with its slot.
    open: Vec<(usize, usize)>,
    site: Site,
    next: Goal,
}

impl Body {
    /// Says whether the loop is to end.
    #[inline]
    fn visit(&self, env: &mut Env<'_>, row: &[Value], result: &mut Outcome) -> bool {
        if let Err(stop) = env.step(self.site) {
            result.any.take(Err(stop));
            return true;
        }
        self.open.iter().for_each(|&(column, slot)| env.scratch.slots[slot] = Ok(row[column].clone()));
        result.is_found = result.any.take((self.next)(env));
        result.is_found
    }

    #[inline]
    fn run<R: AsRef<[Value]>>(&self, env: &mut Env<'_>, rows: impl IntoIterator<Item = R>) -> Known<bool> {
        let mut result = Outcome::default();
        rows.into_iter().any(|row| self.visit(env, row.as_ref(), &mut result));
        result.get()
    }

    /// The candidates are not known. The rest of the search may fail whatever they are.
    #[cold]
    fn blindly(&self, env: &mut Env<'_>, stop: Stop) -> Known<bool> {
        self.open.iter().for_each(|&(_, slot)| env.scratch.slots[slot] = Err(stop));
        env.perhaps(stop, &self.next)
    }
}

#[derive(Default)]
struct Outcome {
    is_found: bool,
    any: Any,
}

impl Outcome {
    #[inline]
    fn get(self) -> Known<bool> {
        if self.is_found { Ok(true) } else { self.any.otherwise() }
    }
}

/// The members of a set that match, found by the columns at the front that are given.
#[inline]
fn matching<'a>(set: &'a Value, given: &'a [Option<Value>]) -> impl Iterator<Item = &'a [Value]> {
    let (columns, width) = (set.members(), given.len());
    let front = move || given.iter().map_while(Option::as_ref);
    let order = move |row: &[Value]| {
        row.iter().zip(front()).map(|(own, given)| own.cmp(given)).find(|order| order.is_ne())
    };
    let (mut low, mut high) = (0, columns.len() / width);
    while low < high {
        let middle = (low + high) / 2;
        match order(&columns[middle * width..][..width]) {
            Some(std::cmp::Ordering::Less) => low = middle + 1,
            _ => high = middle,
        }
    }
    let rows = columns[low * width..].chunks(width).take_while(move |row| order(row).is_none());
    rows.filter(move |row| matches(given, row))
}

impl Compiler<'_> {
    fn whole_key(&mut self, row: &[Term]) -> Key {
        Key(row.iter().map(|term| Some(self.term(term))).collect())
    }

    pub(super) fn membership(&mut self, row: &[Term], set: &Term) -> Goal {
        let set = self.term(set);
        if let [member] = row {
            let member = self.term(member);
            return goal(move |env| {
                let member = member.get(env)?;
                set.with(env, |set| set.members().binary_search(&member).is_ok())
            });
        }
        let key = self.whole_key(row);
        goal(move |env| {
            key.with(env, |env, given| set.with(env, |set| matching(set, given).next().is_some()))?
        })
    }

    pub(super) fn stored(&mut self, row: &[Term], variable: usize) -> Goal {
        let key = self.whole_key(row);
        goal(move |env| key.with(env, |env, given| env.any_row(variable, given, |_, _| true))?)
    }

    pub(super) fn scan(&mut self, source: &Source, columns: &[Column], site: Site, next: Goal) -> Goal {
        let (mut key, mut open) = (Key(Vec::new()), Vec::new());
        for (index, column) in columns.iter().enumerate() {
            key.0.push(match column {
                Column::Given(term) => Some(self.term(term)),
                Column::Open(var) => {
                    open.push((index, self.slot(var)));
                    None
                }
            });
        }
        let body = Body { open, site, next };
        match source {
            Source::Exactly(term) => {
                let term = self.term(term);
                over(body, move |env| term.get(env), |body, env, value| body.run(env, [[value]]))
            }
            &Source::Table(variable) => goal(move |env| {
                let mut result = Outcome::default();
                let listed = key.with(env, |env, given| {
                    env.any_row(variable, given, |env, row| body.visit(env, row, &mut result))
                });
                if let Err(stop) = listed.flatten() {
                    result.any.take(body.blindly(env, stop));
                }
                result.get()
            }),
            Source::Members(set) => {
                let set = self.term(set);
                let run = move |body: &Body, env: &mut Env<'_>, set| {
                    key.with(env, |env, given| body.run(env, matching(&set, given)))
                        .unwrap_or_else(|stop| body.blindly(env, stop))
                };
                over(body, move |env| set.get(env), run)
            }
            Source::Range(low, high) => {
                let (low, high) = (self.term(low), self.term(high));
                let start = move |env: &mut Env<'_>| Ok(low.get(env)?.atom()..=high.get(env)?.atom());
                over(body, start, |body, env, range| body.run(env, range.map(|it| [Value::Atom(it)])))
            }
            Source::Subsets(whole) => {
                let (width, whole) = (whole.ty().member().width(), self.term(whole));
                over(
                    body,
                    move |env| whole.get(env),
                    move |body, env, whole| subsets(body, env, &whole, width),
                )
            }
            &Source::Carrier(carrier) => goal(move |env| {
                env.invented += 1;
                let (invented, seen) = (-env.invented..0, &env.elements.carriers[carrier].seen);
                let found = body.run(env, invented.chain(seen.iter().copied()).map(|it| [Value::Atom(it)]));
                env.invented -= 1;
                found
            }),
        }
    }
}

/// A loop over what `start` gives.
fn over<T>(
    body: Body,
    start: impl Fn(&mut Env<'_>) -> Known<T> + Send + Sync + 'static,
    run: impl Fn(&Body, &mut Env<'_>, T) -> Known<bool> + Send + Sync + 'static,
) -> Goal {
    goal(move |env| match start(env) {
        Ok(source) => run(&body, env, source),
        Err(stop) => body.blindly(env, stop),
    })
}

fn subsets(body: &Body, env: &mut Env<'_>, whole: &Value, width: usize) -> Known<bool> {
    let rows = Vec::from_iter(whole.members().chunks(width));
    if rows.len() > super::MOST_STEPS.ilog2() as usize {
        return body.blindly(env, Stop::Flawed(Flaw::TooLong, body.site));
    }
    let subset = |bits: u32| {
        let chosen = rows.iter().zip(0..).filter(|(_, at)| bits >> at & 1 == 1);
        [Value::Set(chosen.flat_map(|(row, _)| row.iter().cloned()).collect())]
    };
    body.run(env, (0..1 << rows.len()).map(subset))
}
