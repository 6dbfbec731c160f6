//! The events that kverdict makes of calls, and their parameters.

use std::io::{self, Write};

use model::EventKind;

use crate::bits::Family;
use crate::mirrors::MIRRORS;

/// What a carrier set's elements stand for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Entity {
    Process,
    File,
    Text,
    User,
    Group,
    Descriptor,
}

impl Entity {
    pub const ALL: [Self; 6] =
        [Self::Process, Self::File, Self::Text, Self::User, Self::Group, Self::Descriptor];

    pub fn plural(self) -> &'static str {
        ["processes", "files", "strings", "users", "groups", "descriptors"][self as usize]
    }

    /// The name that its carrier set has by custom.
    pub fn carrier(self) -> &'static str {
        ["PROCS", "FILES", "STRINGS", "USERS", "GROUPS", "FILE_DESCRIPTORS_EXTENDED"][self as usize]
    }
}

/// What a parameter, or a column of a mirror, holds.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Sort {
    One(Entity),
    Many(Entity),
    Bits(Family),
    Number,
    Boolean,
}

impl Sort {
    /// A type that fits it.
    pub fn example(self) -> String {
        match self {
            Self::One(entity) => entity.carrier().into(),
            Self::Many(entity) => format!("ℙ({})", entity.carrier()),
            Self::Bits(Family::Mode) => "ℙ(PERMISSIONS)".into(),
            Self::Bits(Family::Capability) => "ℙ(CAPABILITIES)".into(),
            Self::Bits(_) => "ℙ(ℤ)".into(),
            Self::Number => "ℤ".into(),
            Self::Boolean => "BOOL".into(),
        }
    }
}

macro_rules! parameters {
    (@is_result argument) => { false };
    (@is_result result) => { true };
    ($($variant:ident $name:literal $role:ident $sort:expr, $meaning:literal;)*) => {
        /// A parameter of some events.
        #[derive(Clone, Copy, Debug, PartialEq, Eq)]
        pub(crate) enum Parameter {
            $($variant,)*
        }

        impl Parameter {
            const ALL: &[Self] = &[$(Self::$variant),*];

            pub fn name(self) -> &'static str {
                match self { $(Self::$variant => $name,)* }
            }

            /// A failed call lacks it.
            pub fn is_result(self) -> bool {
                match self { $(Self::$variant => parameters!(@is_result $role),)* }
            }

            pub fn sort(self) -> Sort {
                use {Entity::*, Sort::*};
                match self { $(Self::$variant => $sort,)* }
            }

            fn meaning(self) -> &'static str {
                match self { $(Self::$variant => $meaning,)* }
            }
        }
    };
}

parameters! {
    Proc "proc" argument One(Process), "The caller. Its threads are one process";
    Searched "searched" argument Many(File), "The directories that the call's paths lead through";
    Parent "parent" argument One(File), "The directory that holds the file, or is to";
    Name "name" argument One(Text), "The name in that directory";
    File "file" argument One(File), "The file that the path or the descriptor leads to. It is absent if there is none";
    MadeFile "file" result One(File), "The new file";
    NewParent "newParent" argument One(File), "The directory of the new name";
    NewName "newName" argument One(Text), "The new name";
    Target "target" argument One(File), "The file that has the new name already, or that bytes are copied to";
    OpenFlags "flags" argument Bits(Family::Open), "In opens, and in `set_flags`, the `O_*` flags";
    AtFlags "flags" argument Bits(Family::At), "In other calls with a path, the `AT_*` flags";
    RenameFlags "flags" argument Bits(Family::Rename), "In `rename`, the `RENAME_*` flags";
    XattrFlags "flags" argument Bits(Family::Xattr), "In `set_xattr`, the `XATTR_*` flags";
    CloneFlags "flags" argument Bits(Family::Clone), "In `fork`, the `CLONE_*` flags";
    Protected "protected" argument Boolean, "`fs.protected_hardlinks` is set";
    Access "access" argument Bits(Family::Access), "`R_OK`, `W_OK` and `X_OK`";
    Mode "mode" argument Bits(Family::Mode), "The mode or the mask that was asked for";
    Perms "perms" result Bits(Family::Mode), "The file's mode afterwards";
    Owner "owner" argument One(User), "The owner that was asked for, or else the present one";
    Group "group" argument One(Group), "The same for the group";
    SetsOwner "setsOwner" argument Boolean, "An owner was asked for";
    SetsGroup "setsGroup" argument Boolean, "A group was asked for";
    MadeOwner "owner" result One(User), "The new file's owner";
    MadeGroup "group" result One(Group), "The new file's group";
    Fd "fd" argument One(Descriptor), "The descriptor, as a pair of a process and a number. It is absent if the call took a path";
    FdNumber "fdNumber" argument Number, "Its number";
    MadeFd "fd" result One(Descriptor), "The descriptor that an open returned";
    MadeFdNumber "fdNumber" result Number, "Its number";
    NewFd "newFd" result One(Descriptor), "The duplicate";
    NewFdNumber "newFdNumber" result Number, "Its number";
    Length "length" argument Number, "The size or the count of bytes that was asked for";
    Text "text" argument One(Text), "What a symbolic link is to hold";
    Attribute "attribute" argument One(Text), "The name of an extended attribute";
    Child "child" result One(Process), "The new process";
    AskedUser "user" argument One(User), "The effective user that was asked for, or in `setfsuid` its argument, or else the present one";
    AskedGroup "group" argument One(Group), "In `set_group`, the same for the group";
    FsUser "fsUser" result One(User), "The caller's filesystem user afterwards";
    FsGroup "fsGroup" result One(Group), "Its filesystem group afterwards";
    Groups "groups" argument Many(Group), "The supplementary groups that were asked for";
}

/// The events that a model can have.
pub(crate) fn events() -> impl Iterator<Item = EventKind> + Clone {
    EventKind::ALL.iter().copied().filter(|&kind| kind != EventKind::Rescan)
}

/// The parameters of an event, beside `proc`.
fn others(kind: EventKind) -> &'static [Parameter] {
    use EventKind as Kind;
    use Parameter::*;
    match kind {
        Kind::OpenExists => &[Searched, Parent, Name, File, OpenFlags, MadeFd, MadeFdNumber],
        Kind::OpenCreate => &[
            Searched,
            Parent,
            Name,
            OpenFlags,
            Mode,
            MadeFile,
            MadeFd,
            MadeFdNumber,
            MadeOwner,
            MadeGroup,
            Perms,
        ],
        Kind::OpenTemporary => {
            &[Searched, Parent, OpenFlags, Mode, MadeFile, MadeFd, MadeFdNumber, MadeOwner, MadeGroup, Perms]
        }
        Kind::Mkdir | Kind::Mknod | Kind::Bind => {
            &[Searched, Parent, Name, Mode, MadeFile, MadeOwner, MadeGroup, Perms]
        }
        Kind::Symlink => &[Searched, Parent, Name, Text, MadeFile, MadeOwner, MadeGroup, Perms],
        Kind::HardLink => &[Searched, Parent, Name, File, NewParent, NewName, AtFlags, Protected],
        Kind::Rename => &[Searched, Parent, Name, File, NewParent, NewName, Target, RenameFlags],
        Kind::Unlink | Kind::Rmdir | Kind::Readlink | Kind::Chroot => &[Searched, Parent, Name, File],
        Kind::Chmod => &[Searched, Parent, Name, File, Fd, FdNumber, Mode, Perms],
        Kind::Chown => {
            &[Searched, Parent, Name, File, Fd, FdNumber, Owner, Group, SetsOwner, SetsGroup, Perms]
        }
        Kind::Truncate => &[Searched, Parent, Name, File, Length],
        Kind::Utimes | Kind::Stat => &[Searched, Parent, Name, File, Fd, FdNumber, AtFlags],
        Kind::ListXattr | Kind::Chdir => &[Searched, Parent, Name, File, Fd, FdNumber],
        Kind::SetXattr => &[Searched, Parent, Name, File, Fd, FdNumber, Attribute, XattrFlags],
        Kind::GetXattr | Kind::RemoveXattr => &[Searched, Parent, Name, File, Fd, FdNumber, Attribute],
        Kind::CheckAccess => &[Searched, Parent, Name, File, Access, AtFlags],
        Kind::Exec => &[Searched, Parent, Name, File, FsUser, FsGroup],
        Kind::Dup | Kind::DupOnto => &[Fd, FdNumber, File, NewFd, NewFdNumber],
        Kind::SetFlags => &[Fd, FdNumber, File, OpenFlags],
        Kind::Ftruncate | Kind::Read | Kind::Write | Kind::Allocate => &[Fd, FdNumber, File, Length],
        Kind::CopyRange | Kind::CloneRange => &[Fd, FdNumber, File, Target],
        Kind::Close
        | Kind::GetFlags
        | Kind::ReadDirectory
        | Kind::Seek
        | Kind::SyncFile
        | Kind::SetLock
        | Kind::TestLock
        | Kind::Flock => &[Fd, FdNumber, File],
        Kind::Umask => &[Mode],
        Kind::SetUser => &[AskedUser, FsUser],
        Kind::SetGroup => &[AskedGroup, FsGroup],
        Kind::SetGroups => &[Groups],
        Kind::Fork => &[CloneFlags, Child],
        Kind::CloseRange | Kind::Capset | Kind::Prctl | Kind::Exit | Kind::Rescan => &[],
    }
}

pub(crate) fn parameters(kind: EventKind) -> impl Iterator<Item = Parameter> + Clone {
    [Parameter::Proc].into_iter().chain(others(kind).iter().copied())
}

/// Writes the page of the manual that lists the events, their parameters, and what a variable can mirror.
pub fn write_markdown(out: &mut impl Write) -> io::Result<()> {
    writeln!(out, "# The vocabulary for your own model\n")?;
    writeln!(
        out,
        "This page is generated by `kverdict model --vocabulary`. [Own models](own-models.md) says how it is used.\n"
    )?;
    writeln!(
        out,
        "## Events\n\nEach has `proc` too. A parameter in italics is a *result*, which a failed call lacks.\n"
    )?;
    writeln!(out, "| Events | Parameters |\n|---|---|")?;
    let shown =
        |it: &Parameter| if it.is_result() { format!("*{}*", it.name()) } else { it.name().to_owned() };
    for kind in events() {
        let alike = Vec::from_iter(events().filter(|&other| others(other) == others(kind)));
        if alike[0] == kind {
            let names = Vec::from_iter(alike.iter().map(|kind| format!("`{}`", kind.name())));
            writeln!(
                out,
                "| {} | {} |",
                names.join(", "),
                Vec::from_iter(others(kind).iter().map(shown)).join(", ")
            )?;
        }
    }
    writeln!(out, "\n## Parameters\n\n| Parameter | Type | Is |\n|---|---|---|")?;
    for parameter in Parameter::ALL {
        writeln!(out, "| {} | {} | {} |", shown(parameter), parameter.sort().example(), parameter.meaning())?;
    }
    writeln!(out, "\n## What a variable can mirror\n\n| Name | Members | Holds |\n|---|---|---|")?;
    MIRRORS.iter().try_for_each(|mirror| {
        writeln!(out, "| `{}` | {} | {} |", mirror.name, mirror.example(), mirror.meaning)
    })
}
