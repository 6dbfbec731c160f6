//! A user's model, loaded and tied to what feeds it.

use eventb::{Error, Model, Role, Setup, Source, Specification};
use model::{EventOutline, GuardOutline, Outline};
use support::escape::{Quoted, is_shown};

use crate::bits;
use crate::file::BindingFile;
use crate::links::{Linker, Links, VariableLink};

/// Where a model's events come from.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Feed {
    /// kverdict makes them of calls.
    #[default]
    Calls,
    /// They are given as lines of JSON.
    Events,
}

/// How a model is to be used.
#[derive(Default)]
pub struct Options<'a> {
    /// The machine, unless it is the last refinement.
    pub machine: Option<&'a str>,
    /// The binding file.
    pub file: Option<&'a Source>,
    /// Where the events come from.
    pub feed: Feed,
    /// A refusal is never a violation.
    pub safety_only: bool,
}

/// A model, and what its names stand for.
pub struct Binding {
    pub(crate) model: Model,
    pub(crate) links: Links,
    pub(crate) feed: Feed,
    pub(crate) safety_only: bool,
    /// By event, the guards that say whether it applies at all.
    pub(crate) assumptions: Vec<Vec<usize>>,
}

impl Binding {
    /// Loads a model. It is never freed, since violations refer to its labels as they do to those of the built-in model.
    pub fn load(files: Vec<Source>, options: &Options<'_>) -> Result<&'static Self, Error> {
        Self::new(files, options).map(|binding| &*Box::leak(Box::new(binding)))
    }

    /// Only checks that a model can be loaded.
    pub fn check(files: Vec<Source>, options: &Options<'_>) -> Result<(), Error> {
        Self::new(files, options).map(drop)
    }

    fn new(files: Vec<Source>, options: &Options<'_>) -> Result<Self, Error> {
        let empty = Source { path: Default::default(), text: String::new() };
        let (specification, source) =
            (Specification::read(files, options.machine)?, options.file.unwrap_or(&empty));
        let file: BindingFile = source.toml()?;
        let linker =
            (options.feed == Feed::Calls).then(|| Linker::new(&specification, &file, source)).transpose()?;
        let setup = linker.as_ref().map(Linker::setup).unwrap_or_default();
        let model = Model::new(
            specification,
            &Setup { values: Some(source), defaults: Some(bits::value_of), ..setup },
        )?;
        let links = linker.map(|linker| linker.finish(&model)).transpose()?.unwrap_or_default();
        refuse_odd_labels(&model)?;

        let mut assumptions = vec![Vec::new(); model.events().len()];
        for word in &file.assumptions {
            let mut is_used = false;
            for (event, found) in model.events().iter().zip(&mut assumptions) {
                let guard = event.guards.iter().position(|guard| guard.label == *word.get_ref());
                is_used |= guard.is_some();
                found.extend(guard);
            }
            if !is_used {
                let message = format!(
                    "machine {} has no guard {}; give its label",
                    model.name(),
                    Quoted(word.get_ref())
                );
                return Err(source.mistake(word.span().start, message).into());
            }
        }
        Ok(Self { model, links, feed: options.feed, safety_only: options.safety_only, assumptions })
    }

    /// What is worth knowing of the model before it is run.
    pub fn remarks(&self) -> impl Iterator<Item = &String> {
        self.model.remarks().iter().chain(&self.links.remarks)
    }

    /// Whether it has variables that mirror nothing.
    pub(crate) fn has_own_state(&self) -> bool {
        self.links.variables.iter().any(|link| !matches!(link, VariableLink::Mirror(..)))
    }

    /// What the fuzzer is to reach: that, and a false value of each guard on a result, which would be a violation.
    pub fn goals(&self) -> Outline {
        let mut outline = self.outline();
        let guards = outline.events.iter_mut().flat_map(|event| &mut event.guards);
        guards.for_each(|guard| guard.may_be_false |= guard.consequence == "result");
        outline
    }

    /// Its events, and those of their guards that there is something to cover of.
    pub fn outline(&self) -> Outline {
        let event = |(index, event): (usize, &eventb::Event)| {
            let links = self.links.events.iter().flatten().filter(|link| link.event == index);
            let parameters = links.flat_map(|link| link.parameters.iter().enumerate());
            let results = Vec::from_iter(
                parameters.filter(|(_, it)| it.is_some_and(|it| it.0.is_result())).map(|it| it.0),
            );
            let guards = event
                .guards
                .iter()
                .enumerate()
                .filter(|(_, guard)| guard.role == Role::Condition)
                .map(|(at, guard)| {
                    let consequence = match () {
                        () if self.assumptions[index].contains(&at) => "left out",
                        () if results.iter().any(|&parameter| guard.mentions(event, parameter)) => "result",
                        () => "refusal",
                    };
                    GuardOutline {
                        name: guard.label.clone(),
                        meaning: guard.text.clone(),
                        formula: String::new(),
                        consequence: consequence.into(),
                        may_be_false: consequence == "refusal",
                        atoms: guard.atoms.clone(),
                    }
                });
            let names = Vec::from_iter(event.parameters.iter().map(|parameter| &*parameter.name));
            EventOutline {
                name: event.name.clone(),
                meaning: format!("`{}({})`.", event.name, names.join(", ")),
                guards: guards.collect(),
            }
        };
        Outline {
            name: self.model.name().into(),
            events: self.model.events().iter().enumerate().map(event).collect(),
        }
    }
}

/// Labels go into reports, baselines and the names of files as they are.
fn refuse_odd_labels(model: &Model) -> Result<(), Error> {
    let events = model.events().iter().chain(model.initialisation());
    let of_events = events.flat_map(|event| {
        let guards = event.guards.iter().map(|it| (&*it.label, it.site));
        guards.chain(event.actions.iter().map(|it| (&*it.label, it.site))).chain([(&*event.name, event.site)])
    });
    let labels = of_events.chain(model.invariants().iter().map(|it| (&*it.label, it.site)));
    let is_odd = |character: char| !is_shown(character) || character.is_whitespace();
    match labels.chain([(model.name(), Default::default())]).find(|(label, _)| label.contains(is_odd)) {
        Some((label, site)) => Err(model
            .mistake(site, format!("{} has a space or an invisible character; rename it", Quoted(label)))
            .into()),
        None => Ok(()),
    }
}
