//! Second looks: asking the environment whether state that a call contradicted has changed behind the model's
//! back.

use model::{Cell, Entry, File, Kind, Name, Reason};
use trace::{Answer, Environment, MountId, Subject};

use super::looks::NoPath;
use super::{CallContext, TraceTranslator};
use crate::ModelTraceConsumer;
use crate::entities::{InodeIdentity, values};

impl<C: ModelTraceConsumer, E: Environment> TraceTranslator<C, E> {
    /// Asks about a file. If no path to the file is known, asks for that to be stored as a fact instead.
    pub(super) fn ask_again(
        &mut self,
        on: &CallContext<'_>,
        subject: Subject,
        file: File,
        name: Option<Name>,
    ) -> Option<Answer> {
        self.ask_by_path(on, subject, file, name)
            .unwrap_or_else(|NoPath| self.ask_plainly(on, Subject::Unreachable))
    }

    /// Whether the model too has the mount `id` on top of a file. Only the mounts that were there from the
    /// start have ids.
    fn is_covered_by(&self, file: File, id: MountId) -> bool {
        let machine = self.machine();
        let points = machine.mounts_covering(file).filter_map(|(_, state)| state.point);
        points
            .map(|point| machine.uncover(point).mount)
            .any(|top| self.entities.mounts.get(&top) == Some(&id))
    }

    /// Takes a second look at a cell that a contradiction rests on. Returns why the cell cannot be relied on,
    /// if the look gives a reason.
    pub(crate) fn look_again(&mut self, on: &CallContext<'_>, cell: Cell) -> Option<Reason> {
        let (subject, file, name) = match cell {
            Cell::Entry(directory, name) => (Subject::EntryAgain, directory, Some(name)),
            Cell::Parent(directory) => {
                let (parent, name) = self.machine().inode(directory).name?;
                return self.look_again(on, Cell::Entry(parent, name));
            }
            Cell::Attributes(file) | Cell::Links(file) => (Subject::FileAgain, file, None),
            Cell::Listing(directory) => (Subject::NamesAgain, directory, None),
            // The environment answers `Unsure` to a look once the mounts have changed, so any look will tell.
            Cell::Mount(mount) => {
                // No look is made at a pseudo filesystem, so the root directory stands in for one.
                let root = Some(self.machine().mount(mount).root)
                    .filter(|&root| self.machine().opacity(root) != Some(Reason::PseudoFilesystem));
                let answer = self.ask(on, Subject::FileAgain, root.unwrap_or(self.top().file), None)?;
                return (answer == Answer::Unsure).then_some(Reason::MountChange);
            }
            // Only traced tasks change these, so a look is due only after a change that the trace does not show.
            Cell::Data(_) | Cell::Times(_) | Cell::Locks(_) => return Some(Reason::Unconfirmed),
            _ => return None,
        };
        file.known().ok()?;
        let answer = self.ask_again(on, subject, file, name)?;
        let machine = &self.emitter.machine;
        let is = |entry: Entry, inode: trace::InodeId, mode: u32| match entry {
            Entry::File(file) => {
                self.entities.identity(file).is_none_or(|known| known.inode == inode)
                    && machine.inode(file).kind.ok().is_none_or(|kind| Some(kind) == Kind::of_mode(mode))
            }
            other => other != Entry::Absent,
        };
        let unchanged = match (cell, answer) {
            (Cell::Entry(directory, name), Answer::Absent) => {
                !machine.entry(directory, name).exists().is_true()
            }
            // A freed inode number may be reused at once, so a new file may pass for the old one.
            (Cell::Entry(directory, name), Answer::Changed { inode, kind })
                if is(machine.entry(directory, name), inode, kind) =>
            {
                return Some(Reason::Unconfirmed);
            }
            (Cell::Entry(..), Answer::Changed { .. }) => false,
            (Cell::Entry(directory, name), Answer::Covered { mount }) => {
                let file = machine.entry(directory, name).file();
                if machine.inode(file).mountpoint && !self.is_covered_by(file, mount) {
                    return Some(Reason::Unconfirmed);
                }
                machine.inode(file).mountpoint
            }
            (Cell::Entry(directory, name), Answer::File(facts)) => {
                let entry = machine.entry(directory, name);
                let file = entry.file();
                let (link, known) = (machine.inode(file).link.as_ref().ok(), self.entities.identity(file));
                let witnessed = on.operation.witness.map(InodeIdentity::from);
                is(entry, facts.inode, facts.attributes.mode)
                    && known
                        .zip(witnessed)
                        .is_none_or(|(known, seen)| known.inode != seen.inode || known.matches(seen))
                    && link.is_none_or(|link| facts.target.as_deref() == Some(&self.entities.text(link.text)))
            }
            (Cell::Links(file), Answer::File(facts)) => {
                machine.inode(file).links.ok().is_none_or(|links| links == facts.attributes.nlink)
            }
            (Cell::Attributes(file), Answer::File(facts)) => machine
                .inode(file)
                .attributes
                .allow(&values::attributes(&facts, &mut self.entities.names, machine.now)),
            (Cell::Listing(directory), Answer::Names(names)) => {
                let known = machine.entries(directory).filter(|entry| entry.1.exists().is_true()).count();
                let entries: Vec<_> = names
                    .iter()
                    .map(|text| machine.entry(directory, self.entities.names.name(text)))
                    .collect();
                !entries.contains(&Entry::Absent)
                    && entries.iter().filter(|entry| entry.exists().is_true()).count() == known
            }
            _ => return Some(Reason::Unconfirmed),
        };
        (!unchanged).then_some(Reason::OutsideChange)
    }
}
