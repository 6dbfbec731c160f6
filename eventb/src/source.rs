//! The files of a model: parsing and type-checking them, and pointing into them.

use std::path::{Path, PathBuf};

use rossi::ParseError;
use rossi_build::sc_model::ScModel;
use rossi_build::{Project, ProjectComponent, Severity};
use rustc_hash::FxHashMap;
use support::diagnostic::Diagnostic;
use support::escape::Escaped;

const TEXT_EXTENSIONS: [&str; 3] = ["eventb", "bm", "bc"];
const RODIN_EXTENSIONS: [&str; 2] = ["bum", "buc"];

/// A chain such as `a − b − c` is a tree as deep as it is long, and rossi goes through trees by recursion. So the length of a
/// formula is limited, and loading gets a stack that is enough for that. Its pages are taken only as they are used.
const LONGEST_FORMULA: usize = 32 << 10;
const STACK: usize = 512 << 20;

pub(crate) fn with_deep_stack<T>(work: impl FnOnce() -> T) -> T {
    stacker::grow(STACK, work)
}

/// A file.
#[derive(Clone, Debug)]
pub struct Source {
    /// Its path, for messages. The extension says whether it is text or Rodin's XML.
    pub path: PathBuf,
    /// What it holds.
    pub text: String,
}

fn has_extension(path: &Path, extensions: &[&str]) -> bool {
    path.extension().is_some_and(|own| extensions.iter().any(|known| own.eq_ignore_ascii_case(known)))
}

impl Source {
    /// Whether a file of this name holds machines or contexts as text.
    pub fn is_text(path: &Path) -> bool {
        has_extension(path, &TEXT_EXTENSIONS)
    }

    /// Whether it is a machine or a context of a Rodin project.
    pub fn is_rodin(path: &Path) -> bool {
        has_extension(path, &RODIN_EXTENSIONS)
    }

    /// A mistake at this byte.
    pub fn mistake(&self, offset: usize, message: impl Into<String>) -> Diagnostic {
        Diagnostic::new(&self.text, offset, message).in_file(&self.path)
    }

    fn components(&self) -> Result<Vec<ProjectComponent>, Diagnostic> {
        let mut start = 0;
        for piece in self.text.split(if Self::is_rodin(&self.path) { '"' } else { '@' }) {
            if piece.len() > LONGEST_FORMULA {
                return Err(self
                    .mistake(start, "more than 32 KiB follow without a label; split this formula")
                    .among_symbols());
            }
            start += piece.len() + 1;
        }
        let name = self.path.file_name().unwrap_or_default().to_string_lossy();
        let parsed = match Self::is_rodin(&self.path) {
            true => ProjectComponent::from_xml(name, &self.text).map(|component| vec![component]),
            false => ProjectComponent::from_eventb(name, &self.text),
        };
        parsed.map_err(|error| {
            let rossi_build::Error::Parse(error) = error else { return self.mistake(0, error.to_string()) };
            let message = match &error {
                // The message has an excerpt of its own, with the cause in its last line.
                ParseError::PestError { message, .. } => {
                    message.lines().last().unwrap_or_default().trim_start_matches([' ', '=']).to_owned()
                }
                other => other.to_string(),
            };
            let offset =
                error.position().filter(|_| !Self::is_rodin(&self.path)).map_or(0, |(line, column)| {
                    let start: usize =
                        self.text.split_inclusive('\n').take(line.saturating_sub(1)).map(str::len).sum();
                    let before = self.text[start..].chars().take(column.saturating_sub(1));
                    start + before.map(char::len_utf8).sum::<usize>()
                });
            self.mistake(offset, message).among_symbols()
        })
    }
}

/// A byte of a model's files, counted through all of them.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct Site(pub(crate) u32);

/// What is wrong with a model, and where.
#[derive(Debug)]
pub(crate) struct Mistake(pub Site, pub String);

/// Where a labelled formula is.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Origin {
    /// The start of its file. Rodin's formulas have no positions of their own, and so lack this.
    start: Option<u32>,
    pub site: Site,
}

impl Origin {
    /// Where a part of the formula is.
    pub fn of(self, span: Option<rossi::ast::Span>) -> Site {
        self.start.zip(span).map_or(self.site, |(start, span)| Site(start + span.start as u32))
    }
}

pub(crate) struct Sources {
    /// Each with its first site.
    files: Vec<(u32, Source)>,
    /// The index of the file that holds each machine and context, and where in it that begins.
    components: FxHashMap<String, (usize, usize)>,
}

impl Sources {
    /// Parses and type-checks.
    pub fn check(files: Vec<Source>) -> Result<(Self, ScModel), Diagnostic> {
        let (mut sources, mut all) =
            (Self { files: Vec::new(), components: FxHashMap::default() }, Vec::new());
        for file in files {
            for parsed in file.components()? {
                let (name, start) =
                    (parsed.component.name(), parsed.component.span().map_or(0, |span| span.start));
                if sources.components.insert(name.into(), (sources.files.len(), start)).is_some() {
                    let message = format!("`{name}` is defined twice; take one of them out of the folder");
                    return Err(file.mistake(start, message).among_symbols());
                }
                all.push(parsed);
            }
            let start = sources.files.last().map_or(0, |(start, last)| start + last.text.len() as u32 + 1);
            sources.files.push((start, file));
        }
        let (result, checked) = rossi_build::check_with_model(&Project::new("model", all));
        let Some(error) = result.diagnostics.iter().find(|found| found.severity == Severity::Error) else {
            return Ok((sources, checked));
        };
        let labels = Vec::from_iter(error.origin.split('.').skip(1));
        let site = sources.origin(error.component(), &labels).of(error.span);
        Err(sources.diagnostic(Mistake(site, format!("{}: {}", error.origin, error.message))))
    }

    /// Finds something in a component by the names that lead to it, such as an event's and a guard's.
    pub fn origin(&self, component: &str, labels: &[&str]) -> Origin {
        let Some(&(index, mut offset)) = self.components.get(component) else { return Origin::default() };
        let (start, Source { path, text }) = &self.files[index];
        let is_in_word = |next: Option<char>| next.is_some_and(|next| next.is_alphanumeric() || next == '_');
        for label in labels {
            let mut found = text[offset..].match_indices(label).map(|(at, _)| offset + at);
            let is_word = |&at: &usize| {
                !is_in_word(text[..at].chars().next_back())
                    && !is_in_word(text[at + label.len()..].chars().next())
            };
            offset = found.find(is_word).unwrap_or(offset);
        }
        Origin { start: (!Source::is_rodin(path)).then_some(*start), site: Site(start + offset as u32) }
    }

    /// The text of a part of a formula, unless it is Rodin's.
    pub fn text(&self, origin: Origin, span: Option<rossi::ast::Span>) -> Option<&str> {
        let (start, span) = origin.start.zip(span)?;
        self.files.iter().find(|file| file.0 == start)?.1.text.get(span.start..span.end)
    }

    fn file_at(&self, Site(site): Site) -> Option<(&Source, usize)> {
        self.files
            .iter()
            .rfind(|(start, _)| *start <= site)
            .map(|(start, file)| (file, (site - start) as usize))
    }

    pub fn diagnostic(&self, Mistake(site, message): Mistake) -> Diagnostic {
        match self.file_at(site) {
            Some((file, offset)) => file.mistake(offset, message).among_symbols(),
            None => Diagnostic::new("", 0, message),
        }
    }

    /// `FILE:LINE:COLUMN`.
    pub fn position(&self, site: Site) -> String {
        let Diagnostic { file, line, column, .. } = self.diagnostic(Mistake(site, String::new()));
        format!("{}:{line}:{column}", Escaped(file.unwrap_or_default()))
    }
}
