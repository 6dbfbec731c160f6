//! Finds how a call changes the mirrored variables that invariants read, by looking before and after it.

use std::ops::Range;

use eventb::{Animator, Rows};
use model::Name;

use crate::Binding;
use crate::call::{Call, Effect};
use crate::identities::{descriptor_number, file_number};
use crate::links::VariableLink;
use crate::mirrors::{Part, Reading};
use crate::scene::Scene;

type Key = [Option<i64>; 3];

/// The rows that a call may change, as they were before it.
#[derive(Default)]
pub(super) struct Snapshot {
    /// Each variable with its width, a key, and where the rows for that are.
    looks: Vec<(usize, usize, Key, Range<usize>)>,
    rows: Rows,
}

impl Snapshot {
    pub fn take(&mut self, scene: &Scene<'_>, binding: &Binding, call: &Call, effect: Effect) {
        self.looks.clear();
        self.rows.clear();
        if effect == Effect::Nothing {
            return;
        }
        let (machine, first) = (scene.step.machine, |number| [Some(number), None, None]);
        let changes_files = matches!(effect, Effect::Files | Effect::Creation);
        let process = call.child.unwrap_or(call.process);
        for (variable, link) in binding.links.variables.iter().enumerate() {
            let VariableLink::Mirror(mirror, forms) = link else { continue };
            if !binding.model.is_constrained(variable) {
                continue;
            }
            let mut look = |key: Key| {
                let start = self.rows.len();
                _ = scene.read(variable, &key[..forms.len()], &mut self.rows);
                self.looks.push((variable, forms.len(), key, start..self.rows.len()));
            };
            match (mirror.reading, effect) {
                (Reading::FileSet(_) | Reading::OfFile(_), _) if changes_files => {
                    let files = mirror
                        .changed_files(call)
                        .into_iter()
                        .flatten()
                        .map(|file| file_number(machine, file));
                    files.chain(call.made).flatten().map(first).for_each(look)
                }
                (Reading::Names, _) if changes_files => {
                    for (parent, name) in
                        [call.entry, call.new_entry].into_iter().flatten().filter(|it| it.1 != Name::NONE)
                    {
                        let text = scene.identities.text_number(&scene.step.entities.text(name));
                        file_number(machine, parent)
                            .into_iter()
                            .for_each(|parent| look([None, Some(parent), Some(text)]));
                    }
                }
                (Reading::Processes | Reading::OfProcess(_), Effect::Caller | Effect::Program) => {
                    look(first(process))
                }
                (
                    Reading::Descriptors(parts),
                    Effect::Descriptors | Effect::Creation | Effect::AllDescriptors | Effect::Program,
                ) => {
                    let mut look_at = |fd: model::Fd| {
                        look(std::array::from_fn(|column| match parts.get(column)? {
                            Part::Process => Some(process),
                            Part::Number => Some(fd.0.into()),
                            Part::Element => Some(descriptor_number(process, fd)),
                            Part::File => None,
                        }));
                    };
                    match effect {
                        Effect::AllDescriptors | Effect::Program => {
                            machine.descriptors(call.thread).for_each(look_at)
                        }
                        _ => [call.fd, call.new_fd].into_iter().flatten().for_each(&mut look_at),
                    }
                }
                _ => {}
            }
        }
    }

    /// Tells the animator what is different now.
    pub fn compare(&self, scene: &Scene<'_>, animator: &mut Animator<'_>) {
        let mut after = Rows::new();
        for (variable, width, key, before) in &self.looks {
            after.clear();
            _ = scene.read(*variable, &key[..*width], &mut after);
            if self.rows[before.clone()] != after[..] {
                animator.note_change(*variable, &self.rows[before.clone()], &after);
            }
        }
    }
}
