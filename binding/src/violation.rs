//! Puts a violation of a user's model into words.

use eventb::{Animator, Argument, Breach, Event, Occurrence, Part, Site, World};
use mediator::{Blame, StateLine, Violation};
use model::{Outcome, Reason, Truth};
use report::check::UNEXPECTED_REFUSAL;

use crate::Binding;

/// What an event stands for.
#[derive(Clone, Copy)]
pub(crate) struct Subject {
    /// The name of its call, or else its own.
    pub op: &'static str,
    /// Its event in the model, or else the name of its call's built-in one.
    pub event: Result<&'static Event, &'static str>,
    pub outcome: Outcome,
}

pub(crate) fn line(role: &'static str, state: String) -> StateLine {
    StateLine { role, what: String::new(), state, since: None }
}

/// The kind of a part, its label, its text and its place.
pub(crate) fn describe(
    binding: &'static Binding,
    event: Option<&'static Event>,
    part: Part,
) -> (&'static str, &'static str, &'static str, Site) {
    match (part, event) {
        (Part::Guard(index), Some(Event { guards, .. })) => {
            ("guard", &guards[index].label, &guards[index].text, guards[index].site)
        }
        (Part::Action(index), Some(Event { actions, .. })) => {
            ("action", &actions[index].label, &actions[index].text, actions[index].site)
        }
        (Part::Guard(index) | Part::Action(index) | Part::Invariant(index), _) => {
            let invariant = &binding.model.invariants()[index];
            ("invariant", &invariant.label, &invariant.text, invariant.site)
        }
    }
}

impl Subject {
    fn name(self) -> &'static str {
        self.event.map_or_else(|name| name, |event| &event.name)
    }

    fn violation(
        self,
        binding: &Binding,
        (label, text, site): (&'static str, &'static str, Site),
        [headline, symptom]: [String; 2],
        values: Vec<String>,
    ) -> Violation {
        let mut state = Vec::from_iter(values.into_iter().map(|value| line("value", value)));
        state.push(line("source", binding.model.position(site)));
        let result = match self.outcome {
            Outcome::Succeeded => "succeeds".into(),
            Outcome::Failed(errno) => errno.to_string(),
            Outcome::Unseen(_) => "refused".into(),
        };
        let bare = Violation::beside_calls(self.op, self.name(), label, text, headline, symptom);
        Violation { result, state, outcome: self.outcome, blame: Blame::Own, ..bare }
    }

    /// For a guard that is false, right after the event has been decided.
    pub fn false_guard(
        self,
        binding: &'static Binding,
        animator: &mut Animator<'_>,
        index: usize,
        world: &dyn World,
    ) -> Violation {
        let (_, label, text, site) = describe(binding, self.event.ok(), Part::Guard(index));
        let words = [
            format!("{} succeeded, but guard `{label}` is false", self.op),
            format!("{} succeeds although guard `{label}` is false", self.name()),
        ];
        let mut values = Vec::new();
        animator.atoms(index, world, &mut values);
        let atoms = self.event.iter().flat_map(|event| &event.guards[index].atoms).zip(values);
        let atoms = atoms
            .map(|(atom, value)| (atom.as_str(), Truth::from(value.map_err(|_| Reason::UnknownState))))
            .collect();
        Violation {
            atoms,
            ..self.violation(binding, (label, text, site), words, animator.explain(index, world))
        }
    }

    /// For a refusal that no guard explains, right after the event has been decided.
    pub fn refusal(
        self,
        binding: &'static Binding,
        animator: &mut Animator<'_>,
        world: &dyn World,
    ) -> Violation {
        let how = self.outcome.errno().map_or("was refused".into(), |errno| format!("failed with {errno}"));
        let words = [
            format!("{} {how}, but no guard is false", self.op),
            format!("{} {how} although its guards hold", self.name()),
        ];
        let mut values = Vec::new();
        for value in (0..animator.guards().len()).flat_map(|guard| animator.explain(guard, world)) {
            if !values.contains(&value) {
                values.push(value);
            }
        }
        let rule = (
            UNEXPECTED_REFUSAL,
            "An event is refused only if one of its guards is false.",
            self.event.map(|it| it.site).unwrap_or_default(),
        );
        self.violation(binding, rule, words, values)
    }

    /// For a guard or an action that a later report, which is given in words, contradicts.
    pub fn shown_later(self, binding: &'static Binding, part: Part, report: &str) -> Violation {
        let (kind, label, text, site) = describe(binding, self.event.ok(), part);
        let report = report.split(" pid ").next().unwrap_or_default();
        let words = [
            format!("{} succeeded, but {report} shows that {kind} `{label}` does not hold", self.op),
            format!("{} leaves a file that contradicts {kind} `{label}`", self.name()),
        ];
        Violation {
            blame: Blame::LaterCall,
            ..self.violation(binding, (label, text, site), words, Vec::new())
        }
    }

    pub fn breach(self, binding: &'static Binding, Breach { part, values }: &Breach) -> Violation {
        let (kind, label, text, site) = describe(binding, self.event.ok(), *part);
        let words = match part {
            Part::Invariant(_) => [
                format!("{} succeeded, and breaks invariant `{label}`", self.op),
                format!("{} breaks invariant `{label}`", self.name()),
            ],
            _ => [
                format!("{} succeeded, but did not do what {kind} `{label}` says", self.op),
                format!("{} does not do what {kind} `{label}` says", self.name()),
            ],
        };
        self.violation(binding, (label, text, site), words, values.clone())
    }
}

/// The line that shows the parameters of an event. Those that were solved are known only until it is applied.
pub(crate) fn parameters(
    event: &Event,
    occurrence: &Occurrence,
    animator: &mut Animator<'_>,
    is_applied: bool,
    world: &dyn World,
) -> Option<StateLine> {
    let shown = event.parameters.iter().zip(&occurrence.arguments).enumerate().filter_map(
        |(index, (parameter, argument))| {
            let row = match argument {
                Argument::Given(row) => row.clone(),
                _ => animator.parameter(index).ok().filter(|_| !is_applied)?,
            };
            Some(format!("{} = {}", parameter.name, animator.elements().show(&row, &parameter.ty, world)))
        },
    );
    Some(Vec::from_iter(shown)).filter(|all| !all.is_empty()).map(|all| line("with", all.join(", ")))
}
