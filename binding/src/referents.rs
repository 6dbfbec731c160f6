//! The real users, groups, strings, files and processes that a model's named elements stand for.

use eventb::{Declaration, Model, Source, Type};
use support::diagnostic::Diagnostic;
use support::escape::Quoted;

use crate::bits::Flag;
use crate::file::BindingFile;
use crate::vocabulary::Entity;

const FORMS: &str = r#""user 0", "group 0", "string TEXT", "root directory", "first process" or "nothing""#;

/// The real thing that an element stands for.
#[derive(PartialEq)]
pub(crate) enum Referent {
    Numbered(Entity, i64),
    Text(Vec<u8>),
    RootDirectory,
    FirstProcess,
    /// It is unlike every real thing.
    Nothing,
}

impl Referent {
    fn parse(text: &str) -> Option<Self> {
        let numbered =
            |entity, number: &str| Some(Self::Numbered(entity, number.parse::<u32>().ok()?.into()));
        match text.split_once(' ') {
            Some(("user", number)) => numbered(Entity::User, number),
            Some(("group", number)) => numbered(Entity::Group, number),
            Some(("string", text)) => Some(Self::Text(text.into())),
            Some(("root", "directory")) => Some(Self::RootDirectory),
            Some(("first", "process")) => Some(Self::FirstProcess),
            _ => (text == "nothing").then_some(Self::Nothing),
        }
    }

    fn fits(&self, entity: Entity) -> bool {
        match self {
            Self::Numbered(own, _) => *own == entity,
            Self::Text(_) => entity == Entity::Text,
            Self::RootDirectory => entity == Entity::File,
            Self::FirstProcess => entity == Entity::Process,
            Self::Nothing => true,
        }
    }
}

/// A referent for each named element of the carrier sets that stand for `entities`. An element without one would differ from
/// everything in a run, so that a guard on it would hold or fail for no reason.
pub(crate) fn of(
    model: &Model,
    file: &BindingFile,
    source: &Source,
    constants: &[(Declaration, Option<&Flag>)],
    entities: &[Option<Entity>],
) -> Result<Vec<(Referent, i64)>, Diagnostic> {
    let element_of = |constant: &Declaration| Some(model.constant(&constant.name)?.1[0].atom());
    let mut all = Vec::<(Referent, i64)>::new();
    let add = |all: &mut Vec<(Referent, i64)>, referent: Referent, element: i64, offset: usize| {
        let clashes = |(other, own): &(Referent, i64)| {
            (*other == referent) != (*own == element) && referent != Referent::Nothing
        };
        if all.iter().any(clashes) {
            return Err(source.mistake(offset, "two elements stand for one thing, or one for two; make the constants equal, or bind only one"));
        }
        all.push((referent, element));
        Ok(())
    };
    for (key, word) in &file.linux {
        let (constant, flag) =
            &constants[source.find(key, "constant", constants.iter().map(|it| &*it.0.name))?];
        if flag.is_some() {
            continue;
        }
        let mistake = |message: String| source.mistake(word.span().start, message);
        let referent = Referent::parse(word.get_ref()).ok_or_else(|| {
            mistake(format!(
                "{} is not known; give a bit such as \"S_IWOTH\", or {FORMS}",
                Quoted(word.get_ref())
            ))
        })?;
        let fits = matches!(constant.ty, Type::Carrier(carrier) if entities[carrier].is_none_or(|entity| referent.fits(entity)));
        let element = element_of(constant).filter(|_| fits);
        let element = element.ok_or_else(|| {
            mistake("this constant is no element of the set that stands for such things".into())
        })?;
        add(&mut all, referent, element, word.span().start)?;
    }
    let carriers = model
        .elements()
        .carriers()
        .iter()
        .zip(entities)
        .filter_map(|(carrier, entity)| Some((carrier, (*entity)?)));
    // No call has a descriptor that a constant could stand for.
    for (carrier, entity) in carriers.filter(|(_, entity)| *entity != Entity::Descriptor) {
        for &element in carrier.named() {
            if all.iter().any(|(_, own)| *own == element) {
                continue;
            }
            let name = model.elements().name(element).unwrap_or_default();
            if let Some((constant, _)) = constants
                .iter()
                .find(|(it, _)| it.name.as_bytes() == name && matches!(it.ty, Type::Carrier(_)))
            {
                let (name, plural) = (&constant.name, entity.plural());
                let message = format!(
                    "`{name}` stands for none of the {plural} of a run; say what it is under [linux] in the binding: {FORMS}"
                );
                return Err(model.mistake(constant.site, message));
            }
            // It is a string in a value of the binding.
            let text = String::from_utf8_lossy(name);
            let offset = source.text.find(&*text).unwrap_or(0);
            let referent = if entity == Entity::Text {
                Some(Referent::Text(name.into()))
            } else {
                Referent::parse(&text)
            };
            let unknown = || {
                source.mistake(
                    offset,
                    format!("{} is none of the {} of a run; give {FORMS}", Quoted(name), entity.plural()),
                )
            };
            add(&mut all, referent.filter(|it| it.fits(entity)).ok_or_else(unknown)?, element, offset)?;
        }
    }
    Ok(all)
}
