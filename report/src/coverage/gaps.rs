//! Joins the counts with the model's outline, to find what was never seen.

use model::{Counts, Coverage, GuardCoverage, GuardOutline};

pub(super) struct EventGaps {
    pub name: String,
    pub meaning: String,
    pub calls: u64,
    pub rows: Vec<Row>,
}

/// A guard, or one atom of the guard before it.
pub(super) struct Row {
    /// `sticky_directory`, or `sticky_directory[2] owns_file`.
    pub label: String,
    pub name: String,
    pub is_atom: bool,
    /// The row has a gap, or is that of a guard one of whose atoms has a gap.
    pub is_shown_with_gaps: bool,
    pub meaning: String,
    pub formula: String,
    pub errno: String,
    /// How often it was true, false, decisive as true, and decisive as false. `None` where coverage does not
    /// ask for that.
    pub counts: [Option<u64>; 4],
}

pub(super) fn find_gaps(coverage: &Coverage) -> Vec<EventGaps> {
    let events = coverage.outline().events.into_iter().map(|event| {
        let seen = coverage.events.get(&event.name).cloned().unwrap_or_default();
        let rows =
            |guard: &GuardOutline| rows_of(guard, &seen.guards.get(&guard.name).cloned().unwrap_or_default());
        let rows = event.guards.iter().flat_map(rows).collect();
        EventGaps { name: event.name, meaning: event.meaning, calls: seen.calls, rows }
    });
    events.collect()
}

/// The rows of a guard and of its atoms. If it has only one atom, that gets no row of its own.
fn rows_of(guard: &GuardOutline, seen: &GuardCoverage) -> Vec<Row> {
    let all = |values: Counts, deciding: Counts| {
        [values.held, values.failed, deciding.held, deciding.failed].map(Some)
    };
    let has_atoms = guard.may_be_false && guard.atoms.len() > 1;
    let own = Row {
        label: guard.name.clone(),
        name: guard.name.clone(),
        is_atom: false,
        is_shown_with_gaps: false,
        meaning: guard.meaning.clone(),
        formula: if has_atoms { guard.formula.clone() } else { String::new() },
        errno: guard.consequence.clone(),
        counts: match guard.may_be_false {
            true => all(seen.values, seen.deciding),
            false => [Some(seen.values.held), None, None, None],
        },
    };
    let atoms = (1..).zip(&guard.atoms).filter(|_| has_atoms).map(|(number, atom)| {
        let seen = seen.atoms.get(atom).copied().unwrap_or_default();
        let (label, name) = (format!("{}[{number}] {atom}", guard.name), format!("[{number}] {atom}"));
        let (formula, errno, counts) = (String::new(), String::new(), all(seen.values, seen.deciding));
        Row {
            label,
            name,
            is_atom: true,
            is_shown_with_gaps: false,
            meaning: String::new(),
            formula,
            errno,
            counts,
        }
    });
    let mut rows: Vec<_> = [own].into_iter().chain(atoms).collect();
    rows.iter_mut().for_each(|row| row.is_shown_with_gaps = row.gap().is_some());
    rows[0].is_shown_with_gaps = rows.iter().any(|row| row.is_shown_with_gaps);
    rows
}

impl EventGaps {
    pub fn gaps(&self) -> usize {
        self.rows.iter().filter(|row| row.gap().is_some()).count()
    }

    pub fn is_complete(&self) -> bool {
        self.calls > 0 && self.gaps() == 0
    }

    /// What is missing, in words.
    pub fn lines(&self) -> impl Iterator<Item = String> {
        let rows = self.rows.iter().filter(|_| self.calls > 0);
        let gaps = rows.filter_map(|row| Some(format!("{}: {}", row.label, row.gap()?)));
        (self.calls == 0).then(|| "no call was judged".into()).into_iter().chain(gaps)
    }
}

impl Row {
    /// The most basic of its unmet obligations.
    pub fn gap(&self) -> Option<&'static str> {
        match self.counts.map(|count| count == Some(0)) {
            [true, true, ..] => Some("never known"),
            [true, ..] => Some("never true"),
            [_, true, ..] => Some("never false"),
            [.., true, true] => Some("never decides alone"),
            [.., true, _] => Some("never decides alone as true"),
            [.., true] => Some("never decides alone as false"),
            _ => None,
        }
    }
}
