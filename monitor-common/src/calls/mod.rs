//! The one table of system calls: their numbers, parameters and effect on the model.

mod table;

/// A system call, by its x86-64 number. The table names the known ones: [`Syscall::OPENAT`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Syscall(pub u32);

/// Everything kverdict knows about one system call.
#[derive(Debug)]
pub struct Row {
    /// Its number.
    pub syscall: Syscall,
    /// Its name, as strace prints it.
    pub name: &'static str,
    /// Its parameters in register order, named as in the man page.
    pub params: &'static [Param],
    /// What it means to the model.
    pub effect: Effect,
}

/// One parameter of a call.
#[derive(Debug)]
pub struct Param {
    /// The name in the man page.
    pub name: &'static str,
    /// How it is captured and shown.
    pub kind: Kind,
}

/// How a parameter is captured and shown.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    /// A C `int`, sign-extended.
    Int,
    /// A NUL-terminated path.
    Path,
}

/// What a call means to the model.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Effect {
    /// It has an event, and is judged.
    Modelled,
    /// It changes nothing that the model holds, so `record` omits it.
    Harmless,
    /// On success it makes descriptors that name no path: those of the operation's output if it
    /// has some (`pipe`), else its return value.
    Opens(CloseOnExec),
    /// It is not judged, but the mediator follows what it changes from its arguments.
    Followed,
    /// It may change this state in a way that the trace does not show.
    Invalidates(Stale),
}

/// Whether the descriptors that a call makes close on exec.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum CloseOnExec {
    /// They never do.
    Never,
    /// They always do.
    Always,
    /// They do if the parameter at this index has this bit.
    Flag(u8, u32),
}

/// State that an unmodelled call may have changed.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Stale {
    /// Descriptors that were free may be open now.
    FreeDescriptors,
    /// The task's mount namespace, root and working directory.
    Mounts,
    /// The attributes of any file.
    Attributes,
    /// A security module confines the task from now on.
    Confinement,
    /// The task can change files and descriptors without system calls from now on.
    IoUring,
    /// Everything about the task.
    Task,
}

impl Syscall {
    /// The call's row, unless its number is unknown.
    pub fn row(self) -> Option<&'static Row> {
        table::ROWS.iter().find(|row| row.syscall == self)
    }
}
