//! A machine that is ready to run.

use rustc_hash::FxHashMap;
use support::diagnostic::Diagnostic;

use crate::builder::Builder;
use crate::invariant::Trigger;
use crate::logic::{Formula, Term};
use crate::notation::Constants;
use crate::source::{Mistake, Sources};
use crate::specification::INITIALISATION;
use crate::values_file::ValuesFile;
use crate::{Elements, Event, Invariant, Row, Site, Source, Specification, Type, Value, constants};

/// What a model is built with, beside its own files.
#[derive(Default)]
pub struct Setup<'a> {
    /// A TOML file. `[sets]` lists the elements of carrier sets, `[constants]` gives values to constants, and `[initial]`
    /// to variables, in place of those of `INITIALISATION`. Other tables are left to the caller.
    pub values: Option<&'a Source>,
    /// The variables that the [`World`](crate::World) holds, by their indexes.
    pub mirrors: Vec<(usize, Mirror)>,
    /// The carrier sets of which the world has elements.
    pub foreign: Vec<usize>,
    /// The value of an integer constant that nothing else settles, by its name.
    pub defaults: Option<fn(&str) -> Option<i64>>,
}

/// How a variable follows the world. After an event, the world must have the rows that the actions add.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Mirror {
    /// It must also lack those that they remove.
    Exact,
    /// It may keep those.
    Lasting,
}

/// A variable of the machine.
#[derive(Debug)]
pub struct Variable {
    /// Its name.
    pub name: String,
    /// Its type.
    pub ty: Type,
    /// Set if the world holds it.
    pub mirror: Option<Mirror>,
}

/// A compiled machine. Any number of [`Animator`](crate::Animator)s can run it at once.
pub struct Model {
    name: String,
    sources: Sources,
    pub(crate) elements: Elements,
    pub(crate) constants: Constants,
    variables: Vec<Variable>,
    /// `INITIALISATION` comes last.
    pub(crate) events: Vec<Event>,
    by_name: FxHashMap<String, usize>,
    invariants: Vec<Invariant>,
    /// By variable.
    pub(crate) triggers: Vec<Vec<Trigger>>,
    /// The values that the values file gives to variables.
    pub(crate) initial: Vec<(usize, Row)>,
    remarks: Vec<String>,
}

impl Model {
    /// Works out the constants, checks the axioms, and compiles the rest.
    pub fn new(specification: Specification, setup: &Setup<'_>) -> Result<Self, Diagnostic> {
        crate::source::with_deep_stack(|| Self::compile(specification, setup))
    }

    fn compile(specification: Specification, setup: &Setup<'_>) -> Result<Self, Diagnostic> {
        let Specification { sources, constants: declared, .. } = &specification;
        let (mut elements, mut remarks) = (specification.elements.clone(), Vec::new());
        setup.foreign.iter().for_each(|&carrier| elements.carriers[carrier].is_foreign = true);
        let read = |source| ValuesFile::read(source, declared, &specification.variables, &mut elements);
        let file = setup.values.map(read).transpose()?.unwrap_or_default();
        let (mut names, constants) =
            constants::resolve(&specification, setup, &file, &mut elements, &mut remarks)?;

        let (mut variables, mut initial) = (Vec::new(), Vec::new());
        for (index, variable) in specification.variables.iter().enumerate() {
            let (name, ty) = (variable.name.clone(), variable.ty.clone());
            let stored = |row: &[Term]| Formula::Stored(row.into(), index);
            names.insert(
                name.clone(),
                match &ty {
                    Type::Set(member) => vec![Term::set(member, variable.site, stored)],
                    _ => Term::the(&ty, variable.site, stored),
                },
            );
            if let Some(written) = file.initial.get(name.as_str()) {
                initial.push((index, file.value(written, &ty, &mut elements, &constants)?));
            }
            let mirror = setup.mirrors.iter().find(|mirror| mirror.0 == index).map(|mirror| mirror.1);
            variables.push(Variable { name, ty, mirror });
        }

        let mut builder = Builder {
            specification: &specification,
            elements: &elements,
            variables: &variables,
            names,
            remarks,
        };
        let mut triggers = Vec::from_iter(variables.iter().map(|_| Vec::new()));
        let (events, invariants) =
            build(&mut builder, &mut triggers).map_err(|mistake| sources.diagnostic(mistake))?;
        let mut remarks = builder.remarks;
        // A formula is compiled more than once, and one remark on it is enough.
        remarks.dedup_by(|later, earlier| later.1 == earlier.1);
        let remarks = remarks
            .iter()
            .map(|Mistake(site, message)| format!("{}: {message}", sources.position(*site)))
            .collect();
        let by_name = specification.events.iter().map(|event| event.name.clone()).zip(0..).collect();
        let Specification { machine: name, sources, .. } = specification;
        Ok(Self {
            name,
            sources,
            elements,
            constants,
            variables,
            events,
            by_name,
            invariants,
            triggers,
            initial,
            remarks,
        })
    }

    /// The machine's name.
    pub fn name(&self) -> &str {
        &self.name
    }

    /// Its events but `INITIALISATION`.
    pub fn events(&self) -> &[Event] {
        &self.events[..self.by_name.len()]
    }

    /// `INITIALISATION`, if the machine has one.
    pub fn initialisation(&self) -> Option<&Event> {
        self.events.get(self.by_name.len())
    }

    /// The index of an event.
    pub fn event_named(&self, name: &str) -> Option<usize> {
        self.by_name.get(name).copied()
    }

    /// Its variables, as the [`Specification`] has them.
    pub fn variables(&self) -> &[Variable] {
        &self.variables
    }

    /// Its invariants, those of the most abstract machine first.
    pub fn invariants(&self) -> &[Invariant] {
        &self.invariants
    }

    /// Whether some invariant reads the variable with this index.
    pub fn is_constrained(&self, variable: usize) -> bool {
        !self.triggers[variable].is_empty()
    }

    /// The carrier sets, and the elements that constants name.
    pub fn elements(&self) -> &Elements {
        &self.elements
    }

    /// A constant's type and value, unless it has none or is too large a set.
    pub fn constant(&self, name: &str) -> Option<(&Type, &[Value])> {
        self.constants.get(name).map(|(ty, row)| (ty, &row[..]))
    }

    /// What is known not to evaluate, each with its position and label.
    pub fn remarks(&self) -> &[String] {
        &self.remarks
    }

    /// `FILE:LINE:COLUMN`.
    pub fn position(&self, site: Site) -> String {
        self.sources.position(site)
    }

    /// A mistake in the model's files.
    pub fn mistake(&self, site: Site, message: String) -> Diagnostic {
        self.sources.diagnostic(Mistake(site, message))
    }
}

fn build(
    builder: &mut Builder<'_>,
    triggers: &mut [Vec<Trigger>],
) -> Result<(Vec<Event>, Vec<Invariant>), Mistake> {
    let specification = builder.specification;
    let mut invariants = Vec::new();
    for machine in specification.machines() {
        for declared in &machine.record.invariants {
            let origin = specification.sources.origin(machine.name(), &[&declared.label]);
            invariants.push(Invariant::new(builder, declared, (invariants.len(), origin), triggers)?);
        }
    }
    let mut events = Vec::from_iter(&specification.chosen().record.events);
    events.sort_by_key(|event| event.label == INITIALISATION);
    Ok((events.into_iter().map(|event| Event::new(builder, event)).collect::<Result<_, _>>()?, invariants))
}
