//! The parameters of an event, from those of the built-in one.

use mediator::{Judgement, Step};
use model::events::{FlagSet, IdChange, Object, XattrArgument};
use model::{
    CloneFlags, Credentials, Entry, Event, EventKind, Fd, File, Known, Machine, Mode, Name, Outcome, Proc,
    Reached, Reason,
};

use crate::identities::{Identities, descriptor_number, file_number, new_file_number};
use crate::vocabulary::Parameter;

/// The value of a parameter, or of a column of a mirror. Its [`Sort`](crate::vocabulary::Sort) says what the numbers mean.
#[derive(Clone, Debug, PartialEq)]
pub(crate) enum Datum {
    One(i64),
    Many(Vec<i64>),
}

/// What a successful call changes, of the things that variables can be about.
#[derive(Clone, Copy, Default, PartialEq)]
pub(crate) enum Effect {
    #[default]
    Nothing,
    /// The names or attributes of its files.
    Files,
    /// Its descriptors.
    Descriptors,
    /// Both.
    Creation,
    /// Any of the caller's descriptors.
    AllDescriptors,
    /// The caller's credentials, directories or umask.
    Caller,
    /// Both of those.
    Program,
}

impl Effect {
    pub fn of(kind: EventKind) -> Self {
        use EventKind::*;
        match kind {
            OpenCreate | OpenTemporary => Self::Creation,
            OpenExists | Close | Dup | DupOnto => Self::Descriptors,
            CloseRange => Self::AllDescriptors,
            Mkdir | Mknod | Symlink | Bind | HardLink | Unlink | Rmdir | Rename | Chmod | Chown
            | SetXattr | RemoveXattr => Self::Files,
            Chdir | Chroot | Umask | SetUser | SetGroup | SetGroups | Capset | Prctl | Exit => Self::Caller,
            Exec => Self::Program,
            GetFlags | SetFlags | Truncate | Ftruncate | Utimes | GetXattr | ListXattr | Stat
            | CheckAccess | Readlink | ReadDirectory | Read | Write | Seek | Allocate | CopyRange
            | CloneRange | SyncFile | SetLock | TestLock | Flock | Fork | Rescan => Self::Nothing,
        }
    }
}

/// What a call names. All events have the same few kinds of parts.
#[derive(Clone, Default)]
pub(crate) struct Call {
    pub thread: Proc,
    pub process: i64,
    pub file: Option<File>,
    pub entry: Option<(File, Name)>,
    pub new_entry: Option<(File, Name)>,
    pub target: Option<File>,
    pub fd: Option<Fd>,
    pub new_fd: Option<Fd>,
    /// The number of the file that it makes.
    pub made: Option<Known<i64>>,
    pub child: Option<i64>,
    /// It is an exec that leaves the caller who it was.
    pub keeps_credentials: bool,
    flags: Option<u64>,
    mode: Option<Mode>,
    /// The user and the group that it asks for.
    ids: [Option<u32>; 2],
    number: Option<i64>,
    text: Option<Name>,
}

fn asked<T: Copy>(change: IdChange<T>) -> Option<T> {
    match change {
        IdChange::All(id) | IdChange::Filesystem(id) | IdChange::Pair(_, id) | IdChange::Triple(_, id, _) => {
            id
        }
    }
}

impl Call {
    /// A call that names nothing.
    pub fn by(thread: Proc, identities: &Identities) -> Self {
        Self { thread, process: identities.process(thread), ..Self::default() }
    }

    pub fn fork(parent: Proc, flags: CloneFlags, identities: &Identities) -> Self {
        Self {
            flags: Some(flags.bits()),
            child: Some(identities.next_process()),
            ..Self::by(parent, identities)
        }
    }

    pub fn new(thread: Proc, event: &Event, machine: &Machine, identities: &Identities) -> Self {
        let none = Self::by(thread, identities);
        let entry = |at: &Reached| Some((at.parent.file, at.name));
        let named =
            |at: &Reached| Self { file: at.target.map(|it| it.file), entry: entry(at), ..none.clone() };
        // The name by which the call came is not kept, and may be `..` or a mount point. Any of the file's own will do.
        let on = |file: File| {
            let own = machine
                .inode(file)
                .name
                .filter(|&(parent, name)| machine.entry(parent, name) == Entry::File(file));
            Self {
                file: Some(file),
                entry: own.or(file.known().is_err().then_some((file, Name::NONE))),
                ..none.clone()
            }
        };
        let through = |fd: Fd| {
            let is_open = !machine.descriptor(thread, fd).is_open().is_false();
            Self {
                fd: Some(fd),
                ..if is_open { on(machine.open_file(thread, fd).place.file) } else { none.clone() }
            }
        };
        let of = |object: Object| match object {
            Object::Path(place) => on(place.file),
            Object::Descriptor(fd) => through(fd),
        };
        let making = |entry: Option<(File, Name)>, mode| {
            let parent = entry.map_or_else(File::default, |entry| entry.0);
            let made = file_number(machine, parent).map(|_| new_file_number(machine, machine.next_file()));
            Self { entry, mode, made: Some(made), ..none.clone() }
        };
        let attribute = |name: XattrArgument| match name {
            XattrArgument::Name(xattr) | XattrArgument::Prefix(xattr) => Some(xattr.name),
            XattrArgument::OutOfRange | XattrArgument::Unreadable => None,
        };
        let at_flags = |flags: model::AtFlags| Some(flags.bits().into());
        match event {
            Event::OpenExists(open) => {
                let is_by_name = open.at.target.is_none_or(|it| {
                    machine.entry(open.at.parent.file, open.at.name) == Entry::File(it.file)
                });
                let base = if is_by_name { named(&open.at) } else { on(open.at.place().file) };
                Self { flags: Some(open.how.flags.bits()), fd: open.fd, ..base }
            }
            Event::OpenCreate(open) => Self {
                flags: Some(open.how.flags.bits()),
                fd: open.fd,
                ..making(entry(&open.at), Some(Mode::new(open.how.mode as u32)))
            },
            Event::OpenTemporary(open) => Self {
                flags: Some(open.how.flags.bits()),
                fd: open.fd,
                ..making(Some((open.directory.file, Name::NONE)), Some(Mode::new(open.how.mode as u32)))
            },
            Event::Mkdir(it) => making(entry(&it.at), Some(it.mode)),
            Event::Mknod(it) => making(entry(&it.at), Some(it.mode)),
            Event::Bind(it) => making(entry(&it.at), it.mode),
            Event::Symlink(it) => Self { text: Some(it.text), ..making(entry(&it.at), None) },
            Event::HardLink(it) => {
                Self { new_entry: entry(&it.at), flags: at_flags(it.flags), ..on(it.old.file) }
            }
            Event::Unlink(it) => named(&it.at),
            Event::Rmdir(it) => named(&it.at),
            Event::Rename(it) => Self {
                new_entry: entry(&it.new),
                target: it.new.target.map(|place| place.file),
                flags: Some(it.flags.bits().into()),
                ..named(&it.old)
            },
            Event::Chmod(it) => Self { mode: Some(it.mode), ..of(it.object) },
            Event::Chown(it) => {
                Self { ids: [it.owner.map(|id| id.0), it.group.map(|id| id.0)], ..of(it.object) }
            }
            Event::Truncate(it) => Self { number: Some(it.length), ..on(it.place.file) },
            Event::Ftruncate(it) => Self { number: Some(it.length), ..through(it.fd) },
            Event::Utimes(it) => Self { flags: at_flags(it.flags), ..of(it.object) },
            Event::Stat(it) => Self { flags: at_flags(it.flags), ..of(it.object) },
            Event::SetXattr(it) => {
                Self { text: attribute(it.name), flags: Some(it.flags.bits().into()), ..of(it.object) }
            }
            Event::GetXattr(it) => Self { text: attribute(it.name), ..of(it.object) },
            Event::RemoveXattr(it) => Self { text: attribute(it.name), ..of(it.object) },
            Event::ListXattr(it) => of(it.object),
            Event::Chdir(it) => of(it.object),
            Event::CheckAccess(it) => {
                Self { number: Some(it.want.bits().into()), flags: at_flags(it.flags), ..on(it.place.file) }
            }
            Event::Readlink(it) => on(it.place.file),
            Event::Chroot(it) => on(it.place.file),
            Event::Exec(it) => Self {
                keeps_credentials: it.seen.as_deref().is_some_and(|after| {
                    machine.credentials(thread).is_ok_and(|before| {
                        (before.users, before.groups, before.effective)
                            == (after.users, after.groups, after.effective)
                    })
                }),
                ..on(it.images.first().map_or_else(File::default, |image| image.place.file))
            },
            Event::Close(it) => through(it.fd),
            Event::Dup(it) => Self { new_fd: it.new, ..through(it.old) },
            Event::DupOnto(it) => Self { new_fd: Some(it.new), ..through(it.old) },
            Event::GetFlags(it) => through(it.fd),
            Event::SetFlags(it) => Self {
                flags: Some(match it.flags {
                    FlagSet::Status(flags) => flags.bits(),
                    FlagSet::CloseOnExec(is_set) => u64::from(is_set) * model::OpenFlags::CLOEXEC.bits(),
                }),
                ..through(it.fd)
            },
            Event::ReadDirectory(it) => through(it.fd),
            Event::Read(it) => {
                Self { number: it.request.count.map(u64::cast_signed), ..through(it.channel.fd) }
            }
            Event::Write(it) => {
                Self { number: it.request.count.map(u64::cast_signed), ..through(it.channel.fd) }
            }
            Event::Allocate(it) => Self { number: Some(it.length), ..through(it.channel.fd) },
            Event::CopyRange(it) => Self { target: Some(it.to.channel.file), ..through(it.from.channel.fd) },
            Event::CloneRange(it) => Self { target: Some(it.to.file), ..through(it.from.fd) },
            Event::Seek(it) => through(it.channel.fd),
            Event::SyncFile(it) => through(it.channel.fd),
            Event::SetLock(it) => through(it.channel.fd),
            Event::TestLock(it) => through(it.channel.fd),
            Event::Flock(it) => through(it.channel.fd),
            Event::Umask(it) => Self { mode: Some(it.mask), ..none },
            Event::SetUser(it) => Self { ids: [asked(it.change).map(|id| id.0), None], ..none },
            Event::SetGroup(it) => Self { ids: [None, asked(it.change).map(|id| id.0)], ..none },
            Event::Fork(it) => Self { flags: it.flags.map(|flags| flags.bits()), ..none },
            Event::Rescan(it) => Self {
                entry: Some((it.directory, it.name)),
                file: Some(machine.entry(it.directory, it.name).file()),
                ..none
            },
            Event::SetGroups(_)
            | Event::CloseRange(_)
            | Event::Capset(_)
            | Event::Prctl(_)
            | Event::Exit(_) => none,
        }
    }

    /// The files that exist and that it names, the directories last.
    pub fn files(&self) -> impl Iterator<Item = File> {
        [self.file, self.target, self.entry.map(|it| it.0), self.new_entry.map(|it| it.0)]
            .into_iter()
            .flatten()
    }

    /// The numbers of those files, and of the one that it makes.
    pub fn file_numbers(&self, machine: &Machine) -> impl Iterator<Item = i64> {
        self.files().map(|file| file_number(machine, file)).chain(self.made).flatten()
    }

    pub fn descriptor_numbers(&self) -> impl Iterator<Item = i64> {
        [self.fd, self.new_fd].into_iter().flatten().map(|fd| descriptor_number(self.process, fd))
    }

    /// The value of a parameter, unless it is absent.
    pub fn datum(
        &self,
        parameter: Parameter,
        step: &Step<'_>,
        identities: &Identities,
    ) -> Option<Known<Datum>> {
        use Parameter as P;
        let (machine, judgement) = (step.machine, step.judgement());
        let has_failed = judgement.is_some_and(|it| it.outcome != Outcome::Succeeded);
        if parameter.is_result() && has_failed {
            return None;
        }
        let is_stopped = judgement.is_some_and(|it| it.guards.walk_failed());
        let file = |file: Option<File>| file.filter(|_| !is_stopped).map(|file| file_number(machine, file));
        let text = |name| identities.text_number(&step.entities.text(name));
        let name = |entry: Option<(File, Name)>| {
            entry.filter(|_| !is_stopped).map(|(parent, name)| parent.known().map(|_| text(name)))
        };
        let or_unread = |value: Option<i64>| Some(value.ok_or(Reason::CallerMemory));
        let credentials = || machine.credentials(self.thread);
        // In a user namespace, an id that a call names is not the one that files have.
        let asked =
            |id: u32| if credentials()?.namespaced { Err(Reason::UserNamespace) } else { Ok(id.into()) };
        let attributes = || self.file.filter(|_| !is_stopped).map(|file| &machine.inode(file).attributes);
        let (seen, due) = (|| judgement?.event.seen(), || judgement?.event.attributes_due(machine));
        let after = |id: fn(&Credentials) -> u32| {
            credentials_after(judgement?).map(|it| Ok(id(it).into())).or(Some(Err(Reason::UnknownState)))
        };
        let one = match parameter {
            P::Searched => {
                return Some(judgement.map_or(Ok(Vec::new()), |it| searched(it, machine)).map(Datum::Many));
            }
            P::Groups => {
                let Event::SetGroups(call) = judgement?.event else { return None };
                let groups = call.groups.as_deref().ok_or(Reason::CallerMemory);
                return Some(
                    groups.and_then(|all| all.iter().map(|group| asked(group.0)).collect()).map(Datum::Many),
                );
            }
            P::Proc => Some(Ok(self.process)),
            P::Parent => file(self.entry.map(|it| it.0)),
            P::NewParent => file(self.new_entry.map(|it| it.0)),
            P::Name => name(self.entry),
            P::NewName => name(self.new_entry),
            P::File => file(self.file),
            P::Target => file(self.target),
            P::MadeFile => self.made,
            P::OpenFlags | P::AtFlags | P::RenameFlags | P::XattrFlags | P::CloneFlags => {
                or_unread(self.flags.map(u64::cast_signed))
            }
            P::Access | P::Length => or_unread(self.number),
            P::Mode => or_unread(self.mode.map(|mode| mode.bits().into())),
            P::Perms => Some(
                reported(seen().and_then(|it| it.mode), || due().map(|it| it.mode))
                    .map(|mode| mode.bits().into()),
            ),
            P::MadeOwner => Some(
                reported(seen().and_then(|it| it.owner), || due().map(|it| it.owner)).map(|id| id.0.into()),
            ),
            P::MadeGroup => Some(
                reported(seen().and_then(|it| it.group), || due().map(|it| it.group)).map(|id| id.0.into()),
            ),
            P::Owner => self.ids[0].map(asked).or_else(|| Some(attributes()?.owner.map(|id| id.0.into()))),
            P::Group => self.ids[1].map(asked).or_else(|| Some(attributes()?.group.map(|id| id.0.into()))),
            P::Protected => Some(Ok(machine.settings.protected_hardlinks.into())),
            P::SetsOwner => Some(Ok(self.ids[0].is_some().into())),
            P::SetsGroup => Some(Ok(self.ids[1].is_some().into())),
            P::AskedUser => {
                Some(self.ids[0].map_or_else(|| credentials().map(|it| it.users.effective.0.into()), asked))
            }
            P::AskedGroup => {
                Some(self.ids[1].map_or_else(|| credentials().map(|it| it.groups.effective.0.into()), asked))
            }
            P::FsUser => after(|it| it.users.filesystem.0),
            P::FsGroup => after(|it| it.groups.filesystem.0),
            P::Fd | P::MadeFd => self.fd.map(|fd| Ok(descriptor_number(self.process, fd))),
            P::NewFd => self.new_fd.map(|fd| Ok(descriptor_number(self.process, fd))),
            P::FdNumber | P::MadeFdNumber => self.fd.map(|fd| Ok(fd.0.into())),
            P::NewFdNumber => self.new_fd.map(|fd| Ok(fd.0.into())),
            P::Text | P::Attribute => or_unread(self.text.map(text)),
            P::Child => self.child.map(Ok),
        };
        one.map(|number| number.map(Datum::One))
    }
}

/// What the kernel reported, or else what the built-in model expects. A later report that contradicts that is noticed.
fn reported<T>(seen: Option<T>, due: impl FnOnce() -> Option<Known<T>>) -> Known<T> {
    seen.map(Ok).or_else(due).unwrap_or(Err(Reason::UnknownState))
}

fn credentials_after<'a>(judgement: &Judgement<'a>) -> Option<&'a Credentials> {
    match judgement.event {
        Event::SetUser(call) => call.seen.as_deref(),
        Event::SetGroup(call) => call.seen.as_deref(),
        Event::Exec(call) => call.seen.as_deref(),
        _ => None,
    }
}

const MAY_SEARCH: &str = "may_search";

fn searched(judgement: &Judgement<'_>, machine: &Machine) -> Known<Vec<i64>> {
    let checks = judgement.guards.checks().iter().filter(|check| check.in_walk);
    // If a walk was lost, some guard of it is not known, and so are the directories after that.
    checks
        .clone()
        .filter(|check| check.guard.name != MAY_SEARCH)
        .try_for_each(|check| check.truth.known().map(drop))?;
    checks
        .filter(|check| check.guard.name == MAY_SEARCH)
        .map(|check| file_number(machine, check.subject))
        .collect()
}

/// Whether a path ended at a directory that the built-in model does not let the caller search.
pub(crate) fn is_denied_search(judgement: &Judgement<'_>) -> bool {
    judgement.guards.checks().iter().any(|check| check.guard.name == MAY_SEARCH && check.truth.is_false())
}
