//! From a file of the model back to a path on the real system.

use model::{Entry, File, Machine, Mount, Name, Namespace, Place, Reason};

use super::Entities;

/// A bound on the depth of a path. A deeper one would exceed `PATH_MAX`, so no look could use it.
const DEEPEST: usize = 2048;

/// The directory and name of a file, unless it is known to have lost that name.
fn named(machine: &Machine, file: File) -> Option<(File, Name)> {
    machine.inode(file).name.filter(|&(directory, name)| match machine.entry(directory, name) {
        Entry::File(found) => found == file,
        Entry::Absent => false,
        Entry::Listed(_) | Entry::Unknown(_) => true,
    })
}

/// A file and the directories above it. The length is bounded, since outside changes can leave a cycle in the
/// model.
pub(crate) fn upwards(machine: &Machine, file: File) -> impl Iterator<Item = File> {
    std::iter::successors(Some(file), |&file| machine.inode(file).parent()).take(2 * DEEPEST)
}

/// A mount that shows a file, among those of one namespace or of all.
fn mount_showing(machine: &Machine, namespace: Option<Namespace>, mut file: File) -> Option<Mount> {
    let mut best = None;
    for _ in 0..DEEPEST {
        if machine.inode(file).landmark || machine.superblock_of(file).root == file {
            let shows = |(_, state): &(Mount, &model::MountState)| {
                // A mount that maps ids shows other owners than the file has.
                state.doubt != Some(Reason::IdmappedMount)
                    && state.namespace.is_some_and(|own| namespace.is_none_or(|wanted| wanted == own))
            };
            let on_top = |&mount: &Mount| machine.mounts_at(Place { mount, file }).next().is_none();
            // The mount of the highest directory is the least likely to be a temporary bind.
            best = machine.mounts_showing(file).filter(shows).map(|found| found.0).find(on_top).or(best);
        }
        match named(machine, file) {
            Some((directory, _)) => file = directory,
            None => break,
        }
    }
    best
}

impl Entities {
    /// A path to a file for people to read, if it has one.
    pub fn path(&self, machine: &Machine, file: File) -> Option<Vec<u8>> {
        let found = self.path_in(machine, Some(Namespace::INITIAL), None, file);
        found.or_else(|| self.path_in(machine, None, None, file)).map(|found| found.0)
    }

    /// A path to a file from a root, or else from the top of a namespace, and the mount that it ends on.
    pub(crate) fn path_in(
        &self,
        machine: &Machine,
        namespace: Option<Namespace>,
        root: Option<Place>,
        file: File,
    ) -> Option<(Vec<u8>, Mount)> {
        let mount = mount_showing(machine, namespace, file.known().ok()?)?;
        let (mut here, mut names) = (Place { mount, file }, Vec::new());
        while Some(here) != root {
            let state = machine.mount(here.mount);
            if here.file != state.root {
                let (directory, name) = named(machine, here.file).filter(|_| names.len() < DEEPEST)?;
                names.push(name);
                here.file = directory;
            } else if let Some(point) = state.point {
                here = point;
            } else if root.is_some() {
                return None;
            } else {
                break;
            }
        }
        let mut path = Vec::new();
        names.iter().rev().for_each(|&name| self.append(&mut path, name));
        Some((if path.is_empty() { b"/".to_vec() } else { path }, mount))
    }

    pub(crate) fn append(&self, path: &mut Vec<u8>, name: Name) {
        if !path.ends_with(b"/") {
            path.push(b'/');
        }
        path.extend_from_slice(&self.text(name));
    }
}
