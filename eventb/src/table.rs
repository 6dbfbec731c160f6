//! The value of a variable: its rows, with an index for each way in which they have been looked up.

use std::collections::hash_map::Entry;
use std::sync::OnceLock;

use rustc_hash::{FxHashMap, FxHashSet};

use crate::{Row, Stop, Value};

/// Later columns are compared row by row.
const INDEXED_COLUMNS: usize = 4;

/// The members of a set, or the one row of a variable that is no set.
#[derive(Debug, Default)]
pub(crate) struct Table {
    pub rows: FxHashSet<Row>,
    /// By the columns that are given, as bits. Each is built when it is first needed.
    indexes: [OnceLock<Index>; 1 << INDEXED_COLUMNS],
    /// Why no row is known.
    pub unknown: Option<Stop>,
    /// Why the rows that begin with some value are not.
    pub unknown_at: FxHashMap<Value, Stop>,
}

#[derive(Debug, Default)]
struct Index(FxHashMap<Row, Bucket>);

#[derive(Debug)]
enum Bucket {
    One(Row),
    Many(FxHashSet<Row>),
}

fn key(mask: usize, row: &[Value]) -> Row {
    row.iter()
        .take(INDEXED_COLUMNS)
        .zip(0..)
        .filter(|(_, at)| mask >> at & 1 == 1)
        .map(|it| it.0.clone())
        .collect()
}

impl Index {
    fn insert(&mut self, mask: usize, row: &Row) {
        match self.0.entry(key(mask, row)) {
            Entry::Vacant(entry) => _ = entry.insert(Bucket::One(row.clone())),
            Entry::Occupied(mut entry) => match entry.get_mut() {
                Bucket::Many(rows) => _ = rows.insert(row.clone()),
                Bucket::One(first) => {
                    let both = [std::mem::take(first), row.clone()];
                    entry.insert(Bucket::Many(both.into_iter().collect()));
                }
            },
        }
    }

    fn remove(&mut self, mask: usize, row: &[Value]) {
        let Entry::Occupied(mut entry) = self.0.entry(key(mask, row)) else { return };
        match entry.get_mut() {
            Bucket::Many(rows) if rows.len() > 1 => _ = take(rows, row),
            Bucket::Many(_) | Bucket::One(_) => _ = entry.remove(),
        }
    }
}

/// Going through a hash set takes as long as its capacity, so one that has emptied is made small again.
fn take(rows: &mut FxHashSet<Row>, row: &[Value]) -> bool {
    let was_there = rows.remove(row);
    if rows.capacity() > 64 + 8 * rows.len() {
        rows.shrink_to_fit();
    }
    was_there
}

impl Table {
    pub fn unknown(stop: Stop) -> Self {
        Self { unknown: Some(stop), ..Self::default() }
    }

    /// Says whether the row is new.
    pub fn insert(&mut self, row: &[Value]) -> bool {
        let row = Row::from(row);
        let is_new = self.rows.insert(row.clone());
        self.built().filter(|_| is_new).for_each(|(mask, index)| index.insert(mask, &row));
        is_new
    }

    /// Says whether the row was there.
    pub fn remove(&mut self, row: &[Value]) -> bool {
        let was_there = take(&mut self.rows, row);
        self.built().filter(|_| was_there).for_each(|(mask, index)| index.remove(mask, row));
        was_there
    }

    fn built(&mut self) -> impl Iterator<Item = (usize, &mut Index)> {
        self.indexes.iter_mut().enumerate().filter_map(|(mask, index)| Some((mask, index.get_mut()?)))
    }

    /// Whether `test` holds of a row. It gets at least those that match what is given.
    #[inline]
    pub fn any(&self, given: &[Option<Value>], mut test: impl FnMut(&[Value]) -> bool) -> bool {
        if given.iter().all(Option::is_some) {
            let row: Row = given.iter().flatten().cloned().collect();
            return self.rows.contains(&row) && test(&row);
        }
        let given = &given[..given.len().min(INDEXED_COLUMNS)];
        let mask = given.iter().rev().fold(0, |mask, column| mask << 1 | usize::from(column.is_some()));
        if mask == 0 {
            return self.rows.iter().any(|row| test(row));
        }
        let index = self.indexes[mask].get_or_init(|| {
            let mut index = Index::default();
            self.rows.iter().for_each(|row| index.insert(mask, row));
            index
        });
        match index.0.get(&given.iter().flatten().cloned().collect::<Row>()) {
            None => false,
            Some(Bucket::One(row)) => test(row),
            Some(Bucket::Many(rows)) => rows.iter().any(|row| test(row)),
        }
    }
}
