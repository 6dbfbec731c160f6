//! Which typed method each operation goes to.

use model::events::{Arguments, Buffer, FlagSet, IdChange, OpenHow};
use model::{AtFlags, Fd, Group, Mode, OpenFlags, Reason, Start, User, Verdict};
use trace::op::{self, FlagKind, IdRequest, OpenRequest, XattrOp};
use trace::{Abi, Arg, Environment, Op};

use super::attributes::times;
use super::open::open_how;
use super::{CallContext, PathAt, Target, TraceTranslator};
use crate::{Judged, ModelTraceConsumer};

impl<'a> From<op::PathAt<'a>> for PathAt<'a> {
    #[inline]
    fn from(op::PathAt { start, path }: op::PathAt<'a>) -> Self {
        Self { start: start.map_or(Start::Cwd, |fd| Start::Descriptor(Fd(fd))), path }
    }
}

impl<'a> From<op::Target<'a>> for Target<'a> {
    #[inline]
    fn from(target: op::Target<'a>) -> Self {
        match target {
            op::Target::Path(path, flags) => Self::Path(path.into(), at_flags(flags)),
            op::Target::Descriptor(fd) => Self::Descriptor(Fd(fd)),
        }
    }
}

#[inline]
pub(super) fn at_flags(bits: u32) -> AtFlags {
    AtFlags::from_bits_retain(bits)
}

fn buffer(pointer: &Arg) -> Buffer {
    if *pointer == Arg::Null { Buffer::Null } else { Buffer::Address }
}

fn id_change<T>(request: IdRequest, id: fn(u32) -> T) -> IdChange<T> {
    match request {
        IdRequest::All(all) => IdChange::All(all.map(id)),
        IdRequest::Pair(real, effective) => IdChange::Pair(real.map(id), effective.map(id)),
        IdRequest::Triple(real, effective, saved) => {
            IdChange::Triple(real.map(id), effective.map(id), saved.map(id))
        }
        IdRequest::Filesystem(filesystem) => IdChange::Filesystem(filesystem.map(id)),
    }
}

fn flag_set(kind: FlagKind, value: u32) -> FlagSet {
    match kind {
        FlagKind::Descriptor => FlagSet::CloseOnExec(value & linux_raw_sys::general::FD_CLOEXEC != 0),
        FlagKind::Status => FlagSet::Status(OpenFlags::from_bits_truncate(value.into())),
    }
}

impl<C: ModelTraceConsumer, E: Environment> TraceTranslator<C, E> {
    /// Translates any operation. For an operation that gets no verdict, the result is `Conforms`.
    pub fn translate(&mut self, on: &CallContext<'_>) -> Judged {
        let call = &on.operation.call;
        if call.abi == Abi::I386 {
            // A size or an inode number may not fit in the old structures.
            self.emitter.guards.excuse(model::Errno::EOVERFLOW, Reason::Contents);
            self.emitter.guards.is_32_bit = true;
        }
        self.emitter.choose_guards(on.on_contradiction);
        let op = call.op();
        self.emitter.changes_state = crate::writes::changes_state(&op);
        match op {
            Op::Open { path, how: OpenRequest::Plain { flags, mode } } => {
                self.open(on, path.into(), OpenHow::legacy(flags, mode))
            }
            Op::Open { path, how: OpenRequest::Structure { fields, size } } => {
                self.open(on, path.into(), open_how(fields, size))
            }
            Op::Close { fd } => self.close(on, Fd(fd)),
            Op::CloseRange { first, last, flags } => self.close_range(on, first, last, flags),
            Op::Dup { old, from, close_on_exec } => self.dup(on, Fd(old), from, close_on_exec),
            Op::DupOnto { old, new, flags } => self.dup_onto(
                on,
                Fd(old),
                Fd(new),
                flags.map(|flags| OpenFlags::from_bits_retain(flags.into())),
            ),
            Op::GetFlags { fd, kind } => {
                self.get_flags(on, Fd(fd), on.value().map(|value| flag_set(kind, value as u32)))
            }
            Op::SetFlags { fd, kind, value } => self.set_flags(on, Fd(fd), flag_set(kind, value)),

            Op::Mkdir { path, mode } => self.mkdir(on, path.into(), Mode::new(mode)),
            Op::Mknod { path, mode, device } => self.mknod(on, path.into(), mode, device),
            Op::Symlink { target, path } => self.symlink(on, target, path.into()),
            Op::Bind { socket, path } => self.bind(on, Fd(socket), path.into()),
            Op::Link { old, new, flags } => self.link(on, old.into(), new.into(), at_flags(flags)),
            Op::Remove { path, flags } => self.remove(on, path.into(), at_flags(flags)),
            Op::Rename { old, new, flags } => self.rename(on, old.into(), new.into(), flags),

            Op::Chmod { target, mode } => self.chmod(on, target.into(), Mode::new(mode)),
            Op::Chown { target, owner, group } => {
                self.chown(on, target.into(), owner.map(User), group.map(Group))
            }
            Op::Truncate { target: op::Target::Path(path, _), length } => {
                self.truncate(on, path.into(), length)
            }
            Op::Truncate { target: op::Target::Descriptor(fd), length } => self.ftruncate(on, Fd(fd), length),
            Op::Utimes { target, times: given, unit, flags } => {
                self.utimes(on, target.into(), times(given, unit), at_flags(flags))
            }
            Op::Xattr { target, at_flags, request } => self.xattr(on, target, at_flags, request),

            Op::Stat { target, mask, buffer: pointer } => self.stat(on, target.into(), mask, buffer(pointer)),
            Op::Access { path, mode, flags } => self.access(on, path.into(), mode, at_flags(flags)),
            Op::Readlink { path, buffer: pointer, size } => {
                self.readlink(on, path.into(), buffer(pointer), size)
            }
            Op::ReadDirectory { fd, size } => self.read_directory(on, Fd(fd), size),

            Op::Data(request) => self.data(on, request),

            Op::Chdir { target } => self.chdir(on, target.into()),
            Op::Chroot { path } => self.chroot(on, path.into()),
            Op::Umask { mask } => self.umask(on, Mode::new(mask)),
            Op::Fork { flags, extended } => self.fork(on, flags, extended),
            Op::Exec { path, flags } => {
                self.note_unseen_reads();
                self.exec(on, path.into(), at_flags(flags))
            }
            Op::Exit => self.exit(on),

            Op::SetUser(request) => self.set_user(on, id_change(request, User)),
            Op::SetGroup(request) => self.set_group(on, id_change(request, Group)),
            Op::SetGroups { count, list } => self.set_groups(on, count, list),
            Op::Capset { header, data } => self.capset(on, header, data),
            Op::Prctl { option, arguments } => self.prctl(on, option, arguments),

            Op::Harmless => Ok(Verdict::Conforms),
            Op::OpenNameless { kind, close_on_exec } => self.open_nameless(on, kind, close_on_exec),
            Op::GetDescriptors { passed } => self.follow(on, |this| this.get_descriptors(on, passed)),
            Op::OpenByHandle { flags } => self.follow(on, |this| this.open_by_handle(on, flags)),
            Op::SetCloseOnExec { fd, set } => self.follow(on, |this| this.set_close_on_exec(on, Fd(fd), set)),
            Op::SetInodeFlags { target, flags, sets_all } => {
                self.set_inode_flags(on, target.into(), flags, sets_all)
            }
            Op::Ioctl { fd, request } => self.follow(on, |this| this.ioctl(on, Fd(fd), request)),
            Op::Watch { path, flags, mask } => {
                self.follow(on, |this| this.mark_for_listener(on, flags, mask, path.into()))
            }
            Op::Swap { path } => self.follow(on, |this| this.swap(on, path.into())),
            Op::SwitchQuotas { fd } => self.follow(on, |this| this.switch_quotas(on, fd.map(Fd))),
            Op::SetLimit { resource, pid, soft } => self.set_limit(on, resource, pid, soft),
            Op::Unshare { flags } => self.follow(on, |this| this.unshare(on, flags)),
            Op::EnterNamespaces { may_be_mounts } => {
                self.follow(on, |this| this.enter_namespaces(on, may_be_mounts))
            }
            Op::Mount(change) => {
                self.note_refused_overlay(on, &change);
                self.follow(on, |this| this.change_mounts(on, change))
            }
            Op::Confine { by, all_threads } => self.follow(on, |this| this.confine(on, by, all_threads)),
            Op::Ring(request) => self.follow(on, |this| this.ring(on, request)),
            Op::Unknown => self.unknown_call(on),
        }
    }

    fn xattr(
        &mut self,
        on: &CallContext<'_>,
        target: op::Target<'_>,
        flags: Option<u32>,
        request: XattrOp<'_>,
    ) -> Judged {
        let call_exists = self.call_exists(on);
        let arguments =
            flags.map_or_else(Arguments::default, |flags| Arguments { call_exists, flags: at_flags(flags) });
        let (mut target, empty) = (Target::from(target), Arg::Bytes(trace::Bytes::new()));
        if let Target::Path(path, _) = &mut target
            && arguments.flags.contains(AtFlags::EMPTY_PATH)
            && (*path.path == Arg::Null || *path.path == empty)
        {
            // With AT_EMPTY_PATH, the kernel takes a null path as an empty one (`getname_maybe_null`).
            path.path = &empty;
            // In some kernels, two of the four `*xattrat` calls then reject AT_FDCWD as a bad descriptor.
            self.emitter.guards.may_be_overruled(Reason::UnknownState);
        }
        if let XattrOp::Set { is_whole: false, .. } | XattrOp::Get { is_whole: false, .. } = request {
            self.emitter.guards.may_be_overruled(Reason::CallerMemory);
        }
        let file = (target, arguments);
        match request {
            XattrOp::Set { name, value, size, flags, .. } => {
                self.set_xattr(on, file, name, value, size, flags)
            }
            XattrOp::Get { name, size, .. } => self.get_xattr(on, file, name, size),
            XattrOp::List { size } => self.list_xattr(on, file, size),
            XattrOp::Remove { name } => self.remove_xattr(on, file, name),
        }
    }
}
