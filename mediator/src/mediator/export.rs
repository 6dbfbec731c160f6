//! From the model's tasks back to records, so that another trace can start where this one ends.

use linux_raw_sys::general as g;
use model::{Descriptor, Fd, Kind, Namespace, Place, Proc};
use trace::{Attributes, Bytes, Environment, InodeId, OpenDescriptor, Pid, TaskState, Tid};

use super::Mediator;
use crate::ModelTraceConsumer;

impl<C: ModelTraceConsumer, E: Environment> Mediator<C, E> {
    /// The state of a thread of process `pid`, as of the last [`flush`](Self::flush). There is none if
    /// the model does not know it, or if a record could not say it.
    pub fn task_state(&self, pid: Pid, tid: Tid) -> Option<TaskState> {
        let translator = &self.sequencer.translator;
        let (machine, proc) = (translator.machine(), translator.entities.proc(tid)?);
        let (task, context, own) =
            (machine.task(proc), machine.context(proc), machine.credentials(proc).ok()?);
        // A record says that the threads of a process share these, and that nobody else does.
        let shares_as_usual = machine.tasks().all(|(_, other)| {
            [other.table == task.table, other.context == task.context] == [other.process == task.process; 2]
        });
        let is_sayable = shares_as_usual
            && translator.entities.proc(Tid(pid.0)).is_some()
            && task.namespace == Ok(Namespace::INITIAL)
            && (own.no_new_privs || !task.confined)
            && !translator.io_uring;
        let (users, groups, cwd) = (own.users, own.groups, self.locate(context.cwd));
        Some(TaskState {
            pid,
            tid,
            credentials: trace::Credentials {
                uids: [users.real, users.effective, users.saved, users.filesystem].map(|user| user.0),
                gids: [groups.real, groups.effective, groups.saved, groups.filesystem].map(|group| group.0),
                groups: own.supplementary.as_ref().map(|groups| groups.iter().map(|group| group.0).collect()),
                inheritable: own.inheritable.bits(),
                permitted: own.permitted.bits(),
                effective: own.effective.bits(),
                bounding: own.bounding.bits(),
                ambient: own.ambient.bits(),
                securebits: own.securebits.bits(),
                no_new_privs: own.no_new_privs,
                namespaced: own.namespaced,
            },
            root: self.locate(context.root).filter(|_| is_sayable)?.0,
            cwd_inode: cwd.as_ref().and_then(|cwd| cwd.1),
            cwd: cwd.map(|cwd| cwd.0),
            umask: context.umask.ok()?.bits().into(),
            descriptor_limit: machine.process(proc).descriptor_limit.ok()?,
            descriptors: machine.descriptors(proc).filter_map(|fd| self.open_descriptor(proc, fd)).collect(),
            // Pipes and the like are left out, since the model does not have their flags.
            more_descriptors: true,
            was_running: task.confined || task.maybe_confined || !own.securebits_known,
        })
    }

    /// The path that leads to a place for kverdict, and the identity of what is there if that is known.
    fn locate(&self, place: Place) -> Option<(Bytes, Option<InodeId>)> {
        let translator = &self.sequencer.translator;
        let (machine, entities) = (translator.machine(), &translator.entities);
        let (path, mount) = entities.path_in(machine, Some(Namespace::INITIAL), None, place.file)?;
        (mount == place.mount)
            .then_some((path.into(), entities.identity(place.file).map(|known| known.inode)))
    }

    fn open_descriptor(&self, proc: Proc, fd: Fd) -> Option<OpenDescriptor> {
        let machine = self.sequencer.translator.machine();
        let Descriptor::Open { close_on_exec, .. } = machine.descriptor(proc, fd) else { return None };
        let open = machine.open_file(proc, fd);
        let ((path, inode), file) = (self.locate(open.place)?, machine.inode(open.place.file));
        let kind = match file.kind.ok()? {
            Kind::Regular => g::S_IFREG,
            Kind::Directory => g::S_IFDIR,
            _ => return None,
        };
        let known = &file.attributes;
        // A write, which is not traced, may have cleared these bits.
        let mode = Some(u32::from(known.mode.ok()?.bits()))
            .filter(|mode| kind == g::S_IFDIR || mode & (g::S_ISUID | g::S_ISGID) == 0)?;
        let (uid, gid, nlink) = (known.owner.ok()?.0, known.group.ok()?.0, file.links.ok()?);
        let flags = open.flags.ok()?.bits() as u32 & !g::O_CLOEXEC;
        Some(OpenDescriptor {
            fd: fd.0,
            flags: if close_on_exec.known().ok()? { flags | g::O_CLOEXEC } else { flags },
            path: Some(path),
            inode: inode?,
            attributes: Attributes { mode: kind | mode, uid, gid, nlink },
        })
    }
}
