//! Ties the events, variables and constants of a model to calls, to the built-in state and to Linux's bits.

use eventb::{Model, Residual, Setup, Source, Specification, Type, Value};
use model::{Errno, EventKind};
use support::diagnostic::Diagnostic;
use support::escape::Quoted;

use crate::bits::{self, Flag};
use crate::file::{BindingFile, Word};
use crate::forms::{Form, Forms};
use crate::mirrors::{MIRRORS, Mirror, Reading};
use crate::referents::{self, Referent};
use crate::tracking::Aspects;
use crate::vocabulary::{self, Entity, Parameter};

/// An event of the model, as one kind of call gives it.
pub(crate) struct EventLink {
    pub event: usize,
    /// For each of the event's own parameters, unless the guards are to define it.
    pub parameters: Vec<Option<(Parameter, Form)>>,
    /// If the call sets attributes, the guards on those that are its results.
    pub residual: Option<Residual>,
}

pub(crate) enum VariableLink {
    Mirror(&'static Mirror, Vec<Form>),
    /// Calls that have no event may change it. These are its columns of files, processes and descriptors, if it is a set.
    Tracked(Vec<(usize, Entity)>),
    /// Only the model's events change it.
    Own,
}

#[derive(Default)]
pub(crate) struct Links {
    /// By the kind of call. The first whose assumptions hold is taken.
    pub events: Vec<Vec<EventLink>>,
    pub variables: Vec<VariableLink>,
    /// By [`Form::Bits`].
    pub bit_sets: Vec<Vec<(&'static Flag, Value)>>,
    pub referents: Vec<(Referent, i64)>,
    /// The errnos that the guards are about, unless they are about all. Some count for only one event.
    pub refusals: Option<Vec<(Option<usize>, Errno)>>,
    pub describes_module: bool,
    pub remarks: Vec<String>,
    /// The events that stand for no call, although the user has not said so.
    pub idle_events: Vec<String>,
    /// By event, what the tracked variables that it reads are about without having a column for it.
    pub unkeyed: Vec<Aspects>,
    /// The same for those that invariants read.
    pub unkeyed_in_invariants: Aspects,
}

/// Makes the links, in two steps: before the model is built, and after.
pub(crate) struct Linker<'a> {
    file: &'a BindingFile,
    source: &'a Source,
    forms: Forms,
    links: Links,
    /// The model's constants, each with the flag that it stands for.
    constants: Vec<(eventb::Declaration, Option<&'static Flag>)>,
}

impl<'a> Linker<'a> {
    pub fn new(
        specification: &Specification,
        file: &'a BindingFile,
        source: &'a Source,
    ) -> Result<Self, eventb::Error> {
        let flag = |name: &str| bits::named(file.linux.get(name).map_or(name, |word| word.get_ref()));
        let constants = specification.constants.iter().map(|it| (it.clone(), flag(&it.name))).collect();
        let links = Links { describes_module: file.security_module, ..Links::default() };
        let mut linker = Self { file, source, forms: Forms::new(&specification.elements), links, constants };
        linker.link_events(specification)?;
        linker.link_variables(specification)?;
        let errno = |word: &Word| {
            let mistake = |message: &str| linker.mistake(word, message.into());
            let (event, name) = word
                .get_ref()
                .rsplit_once('.')
                .map_or((None, &**word.get_ref()), |(event, name)| (Some(event), name));
            let event = event.map(|event| specification.events.iter().position(|it| it.name == event));
            let event = event
                .map(|found| found.ok_or_else(|| mistake("the model has no such event; check its name")))
                .transpose()?;
            let errno = (1..512).map(Errno).find(|errno| errno.to_string() == name);
            Ok::<_, Diagnostic>((
                event,
                errno.ok_or_else(|| mistake("this errno is unknown; give a name, such as \"EPERM\""))?,
            ))
        };
        linker.links.refusals =
            file.refusals.as_ref().map(|all| all.iter().map(errno).collect()).transpose()?;
        Ok(linker)
    }

    fn mistake<T>(&self, word: &toml::Spanned<T>, message: String) -> Diagnostic {
        self.source.mistake(word.span().start, message)
    }

    /// What the model is to be built with.
    pub fn setup(&self) -> Setup<'static> {
        let mirrors = self.links.variables.iter().enumerate().filter_map(|(index, link)| match link {
            VariableLink::Mirror(Mirror { reading: Reading::FileSet(_) | Reading::OfFile(_), .. }, _) => {
                Some((index, eventb::Mirror::Lasting))
            }
            VariableLink::Mirror(..) => Some((index, eventb::Mirror::Exact)),
            VariableLink::Tracked(_) | VariableLink::Own => None,
        });
        let foreign =
            self.forms.entities.iter().enumerate().filter_map(|(carrier, entity)| entity.map(|_| carrier));
        Setup { values: None, mirrors: mirrors.collect(), foreign: foreign.collect(), defaults: None }
    }

    fn link_events(&mut self, specification: &Specification) -> Result<(), eventb::Error> {
        let (file, events) = (self.file, &specification.events);
        let kind = |name: &str| vocabulary::events().find(|kind| kind.name() == name);
        file.events.keys().try_for_each(|key| {
            self.source.find(key, "event", events.iter().map(|it| &*it.name)).map(drop)
        })?;
        self.links.events.resize_with(EventKind::ALL.len(), Vec::new);
        let mut renamed = Vec::new();
        for (index, event) in events.iter().enumerate() {
            let kinds = match file.events.get(event.name.as_str()) {
                None => Vec::from_iter(kind(&event.name)),
                Some(calls) => {
                    let unknown = |name: &String| {
                        let message = format!(
                            "kverdict has no event {}; `kverdict model --vocabulary` lists them",
                            Quoted(name)
                        );
                        self.mistake(calls, message)
                    };
                    calls
                        .get_ref()
                        .names()
                        .iter()
                        .map(|name| kind(name).ok_or_else(|| unknown(name)))
                        .collect::<Result<_, _>>()?
                }
            };
            if kinds.is_empty() && !file.events.contains_key(event.name.as_str()) {
                self.links.idle_events.push(event.name.clone());
            }
            for kind in kinds {
                let mut parameters = Vec::new();
                for declared in &event.parameters {
                    let keys = [format!("{}.{}", event.name, declared.name), declared.name.clone()];
                    let entry = keys.iter().find_map(|key| file.parameters.get_key_value(key.as_str()));
                    let name = entry.map_or(&declared.name, |(_, word)| word.get_ref());
                    let parameter = vocabulary::parameters(kind).find(|parameter| parameter.name() == name);
                    renamed.extend(entry.filter(|_| parameter.is_some()).map(|(key, _)| key));
                    if parameter.is_none() {
                        let (name, event, call) = (&declared.name, &event.name, kind.name());
                        self.links.remarks.push(format!("`{name}` of {event} is no parameter of kverdict's {call}, so the guards have to define it"));
                    }
                    let link = parameter.map(|parameter| {
                        let form = self.forms.fit(parameter.sort(), &declared.ty, &specification.elements);
                        form.map(|form| (parameter, form)).map_err(|cause| {
                            let message = format!(
                                "parameter `{}` of {} cannot be kverdict's `{name}`: {cause}",
                                declared.name, event.name
                            );
                            specification.mistake(declared.site, message)
                        })
                    });
                    parameters.push(link.transpose()?);
                }
                self.links.events[kind as usize].push(EventLink { event: index, parameters, residual: None });
            }
        }
        if let Some((key, word)) = file.parameters.iter().find(|(key, _)| !renamed.contains(key)) {
            let (own, theirs) = (Quoted(key.get_ref()), Quoted(word.get_ref()));
            let message = format!(
                "no event has a parameter {own} for which its call has {theirs}; `kverdict model --vocabulary` lists those"
            );
            return Err(self.mistake(key, message).into());
        }
        if self.links.events.iter().all(Vec::is_empty) {
            return Err(eventb::Error::Machine(format!(
                "no event of machine {} stands for a call; name them as `kverdict model --vocabulary` does, map them under \
                 [events] in a --bind file, or give --events or --mediator",
                specification.machine
            )));
        }
        Ok(())
    }

    fn link_variables(&mut self, specification: &Specification) -> Result<(), Diagnostic> {
        let (variables, elements) = (&specification.variables, &specification.elements);
        let find = |word| self.source.find(word, "variable", variables.iter().map(|it| &*it.name));
        let mut links = Vec::from_iter(variables.iter().map(|_| None));
        for word in &self.file.own {
            links[find(word)?] = Some(VariableLink::Own);
        }
        for (key, word) in &self.file.mirror {
            let (index, mistake) = (find(key)?, |message| self.source.mistake(word.span().start, message));
            let mirror = MIRRORS.iter().find(|mirror| mirror.name == word.get_ref()).ok_or_else(|| {
                let names = Vec::from_iter(MIRRORS.iter().map(|mirror| mirror.name)).join(", ");
                mistake(format!("there is no {} to mirror; choose one of: {names}", Quoted(word.get_ref())))
            })?;
            let (name, ty) = (key.get_ref(), &variables[index].ty);
            let columns = ty.member().columns();
            let forms = match matches!(ty, Type::Set(_)) && columns.len() == mirror.columns.len() {
                true => mirror
                    .columns
                    .iter()
                    .zip(&columns)
                    .map(|(&sort, ty)| self.forms.fit(sort, ty, elements))
                    .collect(),
                false => Err(format!(
                    "it has type {} where it needs one like ℙ({})",
                    elements.type_name(ty),
                    mirror.example()
                )),
            };
            let forms = forms
                .map_err(|cause| mistake(format!("`{name}` cannot mirror `{}`: {cause}", mirror.name)))?;
            if links[index].replace(VariableLink::Mirror(mirror, forms)).is_some() {
                return Err(mistake(format!("`{name}` is listed under `own` too; take it out of one")));
            }
        }
        let tracked = |ty: &Type| {
            let entity = |ty: &Type| {
                if let Type::Carrier(carrier) = ty { self.forms.entities[*carrier] } else { None }
            };
            let columns = ty
                .member()
                .columns()
                .into_iter()
                .enumerate()
                .filter_map(|(column, ty)| Some((column, entity(&ty)?)));
            let columns = Vec::from_iter(
                columns.filter(|it| matches!(it.1, Entity::File | Entity::Process | Entity::Descriptor)),
            );
            VariableLink::Tracked(if matches!(ty, Type::Set(_)) { columns } else { Vec::new() })
        };
        self.links.variables = links
            .into_iter()
            .zip(variables)
            .map(|(link, it)| link.unwrap_or_else(|| tracked(&it.ty)))
            .collect();
        Ok(())
    }

    /// Links the constants, which have values now.
    pub fn finish(mut self, model: &Model) -> Result<Links, eventb::Error> {
        let elements = model.elements();
        for (carrier, entity) in elements.carriers().iter().zip(&self.forms.entities) {
            if let Some(entity) = entity.filter(|_| carrier.members.is_some()) {
                let (name, plural) = (&carrier.name, entity.plural());
                return Err(eventb::Error::Machine(format!(
                    "{name} stands for the {plural} of a run, so nothing may list its elements"
                )));
            }
        }
        self.links.referents =
            referents::of(model, self.file, self.source, &self.constants, &self.forms.entities)?;
        Aspects::link(model, &mut self.links);
        for kind in
            vocabulary::events().filter(|&kind| vocabulary::parameters(kind).any(|it| it == Parameter::Perms))
        {
            for link in &mut self.links.events[kind as usize] {
                let is_attribute = |it| {
                    matches!(it, Some((Parameter::Perms | Parameter::MadeOwner | Parameter::MadeGroup, _)))
                };
                let results = Vec::from_iter(
                    (0..link.parameters.len()).filter(|&at| is_attribute(link.parameters[at])),
                );
                link.residual = Some(Residual::new(model, link.event, &results));
            }
        }
        let value = |name: &str| model.constant(name).map(|(_, row)| row[0].clone());
        for (family, member) in &self.forms.bit_sets {
            let constants = self.constants.iter().filter(|(constant, _)| constant.ty == *member);
            let flags =
                Vec::from_iter(constants.clone().filter_map(|(it, flag)| Some(((*flag)?, value(&it.name)?))));
            // A guard on a constant that no call ever sets would hold or fail for no reason.
            let is_unbound =
                |name: &str| value(name).is_some_and(|own| flags.iter().all(|flag| flag.1 != own));
            let unbound = constants.map(|it| &it.0).filter(|constant| is_unbound(&constant.name));
            let message = |name: &str| {
                format!(
                    "constant `{name}` stands for no bit; give it Linux's name, or name that under [linux] in the binding"
                )
            };
            for constant in unbound {
                match member {
                    Type::Carrier(_) => {
                        return Err(model.mistake(constant.site, message(&constant.name)).into());
                    }
                    _ if *family == bits::Family::Open && constant.name.starts_with("O_") => {
                        self.links.remarks.push(message(&constant.name))
                    }
                    _ => {}
                }
            }
            let flags = Vec::from_iter(flags.into_iter().filter(|(flag, _)| flag.family == *family));
            if flags.is_empty() {
                let example =
                    bits::FLAGS.iter().find(|flag| flag.family == *family).map_or("", |flag| flag.name);
                self.links.remarks.push(format!(
                    "a set of bits is always empty, since no constant has a name such as {example}"
                ));
            }
            self.links.bit_sets.push(flags);
        }
        Ok(self.links)
    }
}
