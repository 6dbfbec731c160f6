//! Small models, each of which shows one behaviour.

mod constants;
mod mistakes;
mod parameters;
mod refinement;

use kverdict_eventb::{Animator, Model, Occurrence, Setup, Source, Specification, Verdict};
use serde_json::{Value, json};

/// Loads the files that have these names and texts, with a values file.
fn load_files(files: &[(&str, &str)], values: &str) -> Result<Model, String> {
    let source = |&(path, text): &(&str, &str)| Source { path: path.into(), text: text.into() };
    let specification =
        Specification::read(files.iter().map(source).collect(), None).map_err(|error| error.to_string())?;
    let values = source(&("values.toml", values));
    Model::new(specification, &Setup { values: Some(&values), ..Setup::default() })
        .map_err(|error| error.to_string())
}

#[track_caller]
fn load(text: &str) -> Model {
    load_files(&[("m.eventb", text)], "").unwrap_or_else(|error| panic!("{error}"))
}

struct Run<'m> {
    model: &'m Model,
    animator: Animator<'m>,
}

impl<'m> Run<'m> {
    #[track_caller]
    fn new(model: &'m Model) -> Self {
        let (animator, verdict) = Animator::start(model);
        assert_eq!(verdict, Verdict::Conforms);
        Self { model, animator }
    }

    #[track_caller]
    fn judge(&mut self, event: &str, parameters: Value, expected: bool) -> Verdict {
        let (line, mut occurrence) =
            (json!({"event": event, "parameters": parameters, "expected": expected}), Occurrence::default());
        self.animator
            .read(line.to_string().as_bytes(), &mut occurrence)
            .unwrap_or_else(|error| panic!("{error}"));
        self.animator.judge(&occurrence)
    }

    /// It is null if it is not known.
    fn variable(&self, name: &str) -> Value {
        json!(self.animator.variable(self.model.variables().iter().position(|it| it.name == name).unwrap()))
    }
}
