//! Following the calls that reach mounts and namespaces through descriptors.

use linux_raw_sys::general as linux;
use model::events::{MountChange, Setup};
use model::{AtFlags, MountFlags, Place, Reason};
use trace::{Environment, Syscall};

use super::files::Target;
use super::mounts::{propagation, unknown_mount};
use super::{Args, Occasion, TraceTranslator};
use crate::ModelTraceConsumer;

/// The options that `MOUNT_ATTR_*` bits stand for.
fn mount_flags(attributes: i64) -> MountFlags {
    let flags = [
        (linux::MOUNT_ATTR_RDONLY, MountFlags::READ_ONLY),
        (linux::MOUNT_ATTR_NOSUID, MountFlags::NOSUID),
        (linux::MOUNT_ATTR_NODEV, MountFlags::NODEV),
        (linux::MOUNT_ATTR_NOEXEC, MountFlags::NOEXEC),
        (linux::MOUNT_ATTR_NOSYMFOLLOW, MountFlags::NOSYMFOLLOW),
    ];
    flags.into_iter().filter_map(|(bit, flag)| (attributes as u32 & bit != 0).then_some(flag)).collect()
}

impl<C: ModelTraceConsumer, E: Environment> TraceTranslator<C, E> {
    pub(super) fn follow_mount_handles(&mut self, on: &Occasion<'_>) {
        let a = Args(&on.operation.call.args);
        match on.operation.call.syscall {
            Syscall::SETNS => {
                self.learn_credentials(on);
                if a.int(1) == 0 || a.int(1) as u32 & linux::CLONE_NEWNS != 0 {
                    self.set_up(Setup::LeaveNamespace(on.proc));
                }
            }
            // The model does not know which filesystem the descriptor stands for.
            Syscall::FSCONFIG if a.int(1) == linux::fsconfig_command::FSCONFIG_CMD_RECONFIGURE as i64 => {
                self.set_up(Setup::Mounts(MountChange::Unseen(None)));
            }
            Syscall::FSCONFIG => {}
            Syscall::MOVE_MOUNT if on.succeeded() => self.move_mount(on, a),
            Syscall::MOUNT_SETATTR if on.succeeded() => self.set_mount_attributes(on, a),
            _ => self.lose_mounts(on),
        }
    }

    /// The place that a new descriptor of `open_tree` is on.
    pub(super) fn open_tree(&mut self, on: &Occasion<'_>) -> Place {
        let a = Args(&on.operation.call.args);
        let (source, bits) = (self.find(on, Target::Path(a.at(0), a.flags(2))).place, a.int(2) as u32);
        if bits & linux::OPEN_TREE_CLONE == 0 {
            return source;
        }
        let mount = self.machine().next_mount();
        self.set_up(Setup::Mounts(MountChange::Copy { source, recursive: bits & linux::AT_RECURSIVE != 0 }));
        source.file.known().map_or(Place::unknown(Reason::MountChange), |file| Place { mount, file })
    }

    fn move_mount(&mut self, on: &Occasion<'_>, a: Args<'_>) {
        let bits = a.int(4) as u32;
        if bits & (linux::MOVE_MOUNT_SET_GROUP | linux::MOVE_MOUNT_BENEATH) != 0 {
            return self.lose_mounts(on);
        }
        let flags = |follows: u32, empty: u32| {
            let mut flags = AtFlags::empty();
            flags.set(AtFlags::SYMLINK_NOFOLLOW, bits & follows == 0);
            flags.set(AtFlags::EMPTY_PATH, bits & empty != 0);
            flags
        };
        let source = self.mount_place(
            on,
            a.at(0),
            flags(linux::MOVE_MOUNT_F_SYMLINKS, linux::MOVE_MOUNT_F_EMPTY_PATH),
        );
        let point = self.mount_place(
            on,
            a.at(2),
            flags(linux::MOVE_MOUNT_T_SYMLINKS, linux::MOVE_MOUNT_T_EMPTY_PATH),
        );
        self.set_up(Setup::Mounts(match (source, point) {
            (Some(source), Some(point)) => MountChange::Move { mount: source.mount, point, name: None },
            (Some(source), None) => MountChange::Unmount(source.mount),
            (None, Some(point)) => unknown_mount(point, None),
            (None, None) => return,
        }));
    }

    fn set_mount_attributes(&mut self, on: &Occasion<'_>, a: Args<'_>) {
        let Some(Place { mount, .. }) = self.mount_place(on, a.at(0), a.flags(2)) else { return };
        let recursive = a.int(2) as u32 & linux::AT_RECURSIVE != 0;
        let (flags, propagation) = match a.numbers(3) {
            Some(&[set, ..]) if set as u32 & linux::MOUNT_ATTR_IDMAP != 0 => {
                (Err(Reason::IdmappedMount), None)
            }
            Some(&[set, clear, kind]) => {
                (Ok((mount_flags(clear), mount_flags(set))), propagation(kind as u32))
            }
            _ => (Err(Reason::MountChange), None),
        };
        self.set_up(Setup::Mounts(MountChange::SetFlags { mount, flags, recursive }));
        if let Some(propagation) = propagation {
            self.set_up(Setup::Mounts(MountChange::Propagate { mount, propagation, recursive }));
        }
    }
}
