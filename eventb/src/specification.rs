//! A machine that has been parsed and type-checked, and what it declares.

use rossi_build::sc_model::{CheckedContext, CheckedMachine, EventDecl, ScModel};
use support::diagnostic::Diagnostic;
use support::escape::Quoted;

use crate::lower::lower_type;
use crate::source::{Mistake, Sources};
use crate::{Elements, Site, Source, Type};

pub(crate) const INITIALISATION: &str = "INITIALISATION";

/// Why a model cannot be loaded.
#[derive(Debug, thiserror::Error)]
pub enum Error {
    /// One of its files is wrong.
    #[error(transparent)]
    Mistake(#[from] Diagnostic),
    /// It is not clear which machine is meant.
    #[error("{0}")]
    Machine(String),
}

/// A constant, a variable or a parameter.
#[derive(Clone, Debug)]
pub struct Declaration {
    /// Its name.
    pub name: String,
    /// Its type.
    pub ty: Type,
    /// Where it is declared.
    pub site: Site,
}

/// An event's name and parameters.
#[derive(Clone, Debug)]
pub struct Signature {
    /// Its name.
    pub name: String,
    /// Its parameters, with those that it inherits.
    pub parameters: Vec<Declaration>,
    /// Where it is declared.
    pub site: Site,
}

/// One machine with its abstractions and contexts, from which a [`Model`](crate::Model) is built.
pub struct Specification {
    pub(crate) sources: Sources,
    pub(crate) checked: ScModel,
    /// The machine's name.
    pub machine: String,
    /// The carrier sets that it sees.
    pub elements: Elements,
    /// The constants that it sees.
    pub constants: Vec<Declaration>,
    /// Its variables, and those that it has refined away.
    pub variables: Vec<Declaration>,
    /// Its events but `INITIALISATION`, in the order of [`Model::events`](crate::Model::events).
    pub events: Vec<Signature>,
}

impl Specification {
    /// Reads the machine of this name, or else the last refinement.
    pub fn read(files: Vec<Source>, machine: Option<&str>) -> Result<Self, Error> {
        crate::source::with_deep_stack(|| Self::check(files, machine))
    }

    fn check(files: Vec<Source>, machine: Option<&str>) -> Result<Self, Error> {
        let (sources, checked) = Sources::check(files)?;
        let machine = choose(&checked, machine).map_err(Error::Machine)?;
        let (elements, constants, variables, events) = Default::default();
        let mut this = Self { sources, checked, machine, elements, constants, variables, events };
        let mut elements = Elements::default();
        let sets = this.contexts().into_iter().flat_map(|context| &context.record.carrier_sets);
        sets.for_each(|set| elements.add_carrier(&set.name));
        this.elements = elements;
        this.declare().map_err(|mistake| this.sources.diagnostic(mistake))?;
        Ok(this)
    }

    /// A mistake in the model's files.
    pub fn mistake(&self, site: Site, message: String) -> Diagnostic {
        self.sources.diagnostic(Mistake(site, message))
    }

    fn declare(&mut self) -> Result<(), Mistake> {
        let declare = |component: &str, labels: &[&str], name: &String, ty: &rossi_build::Type| {
            let site = self.sources.origin(component, &[labels, &[name]].concat()).site;
            Ok(Declaration { name: name.clone(), ty: lower_type(Some(ty), &self.elements, site)?, site })
        };
        let constants = self.contexts().into_iter().flat_map(|context| {
            context.record.constants.iter().map(move |it| declare(context.name(), &[], &it.name, &it.ty))
        });
        let mut variables = Vec::<Declaration>::new();
        for machine in self.machines() {
            for variable in &machine.record.variables {
                if variables.iter().all(|known| known.name != variable.name) {
                    variables.push(declare(machine.name(), &[], &variable.name, &variable.ty)?);
                }
            }
        }
        let signature = |event: &EventDecl| {
            let parameters = event.chain_parameters().into_iter();
            let parameters = parameters.map(|it| declare(&self.machine, &[&event.label], &it.name, &it.ty));
            let site = self.sources.origin(&self.machine, &[&event.label]).site;
            Ok(Signature {
                name: event.label.clone(),
                parameters: parameters.collect::<Result<_, _>>()?,
                site,
            })
        };
        let events = self.chosen().record.events.iter().filter(|event| event.label != INITIALISATION);
        let events = events.map(|event| signature(event)).collect::<Result<_, Mistake>>()?;
        (self.constants, self.variables, self.events) =
            (constants.collect::<Result<_, _>>()?, variables, events);
        Ok(())
    }

    pub(crate) fn chosen(&self) -> &CheckedMachine {
        &self.checked.machines[&self.machine]
    }

    /// The machine's abstractions, the oldest first, and then itself.
    pub(crate) fn machines(&self) -> impl Iterator<Item = &CheckedMachine> {
        let abstractions =
            self.chosen().ancestors().iter().filter_map(|name| self.checked.machines.get(name));
        abstractions.chain([self.chosen()])
    }

    pub(crate) fn contexts(&self) -> Vec<&CheckedContext> {
        let mut all = Vec::<&CheckedContext>::new();
        for context in self.machines().flat_map(|machine| self.checked.seen_contexts(machine)) {
            if all.iter().all(|known| known.name() != context.name()) {
                all.push(context);
            }
        }
        all
    }
}

fn choose(checked: &ScModel, wanted: Option<&str>) -> Result<String, String> {
    let mut names = Vec::from_iter(checked.machines.keys().map(String::as_str));
    names.sort_unstable();
    if let Some(name) = wanted {
        let missing = || {
            format!(
                "the model has no machine {}; {}",
                Quoted(name),
                crate::occurrence::choices(names.iter().copied())
            )
        };
        return names.contains(&name).then(|| name.into()).ok_or_else(missing);
    }
    names.retain(|name| checked.machines.values().all(|other| other.ancestors().iter().all(|it| it != name)));
    match names[..] {
        [last] => Ok(last.into()),
        [] => Err("the model has no machine; give the folder that holds its machines and contexts".into()),
        _ => Err(format!(
            "no machine is the last refinement; choose one of {} with --machine",
            names.join(", ")
        )),
    }
}
