//! Runs a model, one event at a time.

mod changes;
mod guards;
mod parameters;

use std::sync::Arc;

use rustc_hash::FxHashMap;
use support::diagnostic::Diagnostic;

use crate::action::Delta;
use crate::compile::{Env, MOST_STEPS, Scratch};
use crate::solver::{Search, Solver};
use crate::table::Table;
use crate::{Argument, Elements, Event, Known, Model, Occurrence, Stop, Type, Value, World};

/// A labelled formula, by its index in the event or the model.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Part {
    /// One of [`Event::guards`].
    Guard(usize),
    /// One of [`Event::actions`].
    Action(usize),
    /// One of [`Model::invariants`].
    Invariant(usize),
}

/// Whether an event fits the model.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Verdict {
    /// It does.
    Conforms,
    /// A part has no value.
    Undetermined(Part, Stop),
    /// The system refused it, although no guard is false.
    Refused,
    /// It took place, although a guard is false, an action cannot have done what happened, or it breaks an invariant.
    Breaks(Part),
}

impl Verdict {
    /// The graver of two verdicts, or else the first. A flaw of the model outweighs what is merely not known.
    pub fn and(self, later: Self) -> Self {
        let gravity = |verdict| match verdict {
            Self::Conforms => 0,
            Self::Undetermined(_, Stop::Flawed(..)) => 2,
            Self::Undetermined(..) => 1,
            Self::Refused | Self::Breaks(_) => 3,
        };
        if gravity(later) > gravity(self) { later } else { self }
    }
}

/// An action or an invariant that the last event broke.
#[derive(Clone, Debug)]
pub struct Breach {
    /// Which.
    pub part: Part,
    /// The values behind it, such as `Owner(f) = ann`.
    pub values: Vec<String>,
}

/// What formulas are evaluated in.
struct State {
    tables: Vec<Option<Table>>,
    elements: Elements,
    scratch: Scratch,
}

impl State {
    #[inline]
    fn env<'a>(&'a mut self, world: &'a dyn World) -> Env<'a> {
        let Self { tables, elements, scratch } = self;
        Env { scratch, tables, elements, world, steps: MOST_STEPS, invented: 0 }
    }
}

/// The state of a machine.
///
/// [`judge`](Self::judge) takes an event in one go. A caller whose world changes with the event takes three steps:
/// [`decide`](Self::decide) before it, and [`apply`](Self::apply) and [`recheck`](Self::recheck) after it.
pub struct Animator<'m> {
    model: &'m Model,
    state: State,
    /// By the event, and by the parameters that it lacks as bits.
    solvers: FxHashMap<(usize, [u128; 2]), Arc<Solver>>,
    /// The same, for each of its choices.
    choosers: FxHashMap<(usize, usize, u128), Arc<Search>>,
    /// The last event, and its guards.
    event: Option<&'m Event>,
    guards: Vec<Known<bool>>,
    /// Its actions are still to be applied.
    is_pending: bool,
    /// By variable. Only those in `changed` hold anything.
    deltas: Vec<Delta>,
    changed: Vec<usize>,
    breaches: Vec<Breach>,
}

impl<'m> Animator<'m> {
    /// Runs `INITIALISATION`, and checks the invariants that read no mirrored variable.
    pub fn start(model: &'m Model) -> (Self, Verdict) {
        let unset = || Table::unknown(Stop::Unchosen);
        let tables = model.variables().iter().map(|variable| variable.mirror.is_none().then(unset)).collect();
        let state = State { tables, elements: model.elements.clone(), scratch: Scratch::default() };
        let (solvers, choosers, guards, changed, breaches) = Default::default();
        let deltas = model.variables().iter().map(|_| Delta::default()).collect();
        let mut animator = Self {
            model,
            state,
            solvers,
            choosers,
            event: None,
            guards,
            is_pending: false,
            deltas,
            changed,
            breaches,
        };
        let mut verdict = Verdict::Conforms;
        if let Some(event) = model.initialisation() {
            let arguments = vec![Argument::Omitted; event.parameters.len()];
            let occurrence = Occurrence {
                event: model.events().len(),
                arguments,
                expected: true,
                ..Occurrence::default()
            };
            verdict = animator.decide(&occurrence, &());
        }
        let verdict = verdict.and(animator.initialise());
        (animator, verdict)
    }

    /// Reads a line of a model trace into `occurrence`. Its new names become elements.
    pub fn read(&mut self, line: &[u8], occurrence: &mut Occurrence) -> Result<(), Diagnostic> {
        occurrence.read(line, self.model, &mut self.state.elements)
    }

    /// Evaluates the guards. If the event took place, applies its actions whatever the guards say, and checks the
    /// invariants that they can break.
    pub fn judge(&mut self, occurrence: &Occurrence) -> Verdict {
        self.decide(occurrence, &()).and(self.apply(&())).and(self.recheck(&()))
    }

    /// The carrier sets, as far as they have grown.
    pub fn elements(&mut self) -> &mut Elements {
        &mut self.state.elements
    }

    /// The values of the last event's guards.
    pub fn guards(&self) -> &[Known<bool>] {
        &self.guards
    }

    /// The actions and invariants that it broke, each once.
    pub fn breaches(&self) -> &[Breach] {
        &self.breaches
    }

    /// The variable with this index as a trace would write it, unless it is mirrored or not wholly known.
    pub fn variable(&self, index: usize) -> Option<serde_json::Value> {
        let table = self.state.tables[index]
            .as_ref()
            .filter(|it| it.unknown.is_none() && it.unknown_at.is_empty())?;
        let (ty, columns) =
            (&self.model.variables()[index].ty, Vec::from_iter(table.rows.iter().flatten().cloned()));
        Some(match ty {
            Type::Set(member) => self.state.elements.json(&[Value::set(member.width(), &columns)], ty),
            _ => self.state.elements.json(&columns, ty),
        })
    }
}
