//! Guards, and the record of evaluating those of one event.

use crate::{Errno, Feature, File, Reason, Truth};

/// A named condition on a call.
#[derive(Debug)]
pub struct Guard {
    /// Its name.
    pub name: &'static str,
    /// What must hold, in one line.
    pub meaning: &'static str,
    /// What the call fails with if it is false. A guard without an errno checks a result.
    pub errno: Option<Errno>,
    /// Its atomic conditions, in the order of their numbers.
    pub atoms: &'static [&'static str],
    /// How they combine.
    pub formula: &'static str,
    /// The formula, on atoms given as bits.
    pub evaluate: fn(u16) -> bool,
}

impl Guard {
    /// The errno that it gives if it is false, or `result`.
    pub fn consequence(&self) -> String {
        self.errno.map_or("result".into(), |errno| errno.to_string())
    }

    /// The formula in one line, with each atom's number: `owner[1] | capable[2]`.
    pub fn numbered_formula(&self) -> String {
        let is_name = |character: char| character.is_alphanumeric() || character == '_';
        let text = self.formula.split_whitespace().collect::<Vec<_>>().join(" ");
        let numbered = text.split_inclusive(|character| !is_name(character)).map(|piece| {
            let (word, rest) = piece.split_at(piece.trim_end_matches(|character| !is_name(character)).len());
            match self.atoms.iter().position(|&atom| atom == word) {
                Some(index) => format!("{word}[{}]{rest}", index + 1),
                None => piece.into(),
            }
        });
        numbered.collect()
    }

    /// Whether it weighs who the caller is against who owns a file.
    pub fn is_about_rights(&self) -> bool {
        self.atoms.iter().any(|atom| *atom == "is_owner" || atom.starts_with("owns_"))
    }
}

/// Defines a guard and evaluates it, giving a [`Check`].
///
/// The arguments are its name, its errno (or `result`), its meaning, and either one condition or
/// `{ atom = condition, ... } => formula`.
macro_rules! guard {
    (@errno result) => { None };
    (@errno $errno:ident) => { Some($crate::Errno::$errno) };
    ($name:ident, $errno:ident, $meaning:literal, { $($atom:ident = $value:expr),+ $(,)? } => $formula:expr) => {{
        static GUARD: $crate::Guard = $crate::Guard {
            name: stringify!($name),
            meaning: $meaning,
            errno: guard!(@errno $errno),
            atoms: &[$(stringify!($atom)),+],
            formula: stringify!($formula),
            evaluate: |bits| {
                let [$($atom),+] = std::array::from_fn(|at| $crate::Truth::from(bits >> at & 1 == 1));
                $crate::Truth::is_true($formula)
            },
        };
        let atoms = [$($crate::Truth::from($value)),+];
        let [$($atom),+] = atoms;
        $crate::Check::new(&GUARD, $formula, atoms)
    }};
    ($name:ident, $errno:ident, $meaning:literal, $value:expr $(,)?) => {
        guard!($name, $errno, $meaning, { $name = $value } => $name)
    };
}
pub(crate) use guard;

const MAX_ATOMS: usize = 10;

/// One evaluation of a guard.
#[derive(Clone, Copy, Debug)]
pub struct Check {
    /// The guard.
    pub guard: &'static Guard,
    /// Its value.
    pub truth: Truth,
    /// It belongs to the walk of a path, not to the event that follows.
    pub in_walk: bool,
    /// The directory or link that a walk was at, or the file whose report is checked.
    pub subject: File,
    /// The filesystem does not enforce it: if it is false the call may fail, but need not.
    pub is_optional: bool,
    atoms: [Truth; MAX_ATOMS],
}

impl Check {
    #[inline]
    pub(crate) fn new<const N: usize>(guard: &'static Guard, truth: Truth, values: [Truth; N]) -> Self {
        let mut atoms = [Truth::FALSE; MAX_ATOMS];
        atoms[..N].copy_from_slice(&values);
        Self { guard, truth, in_walk: false, subject: File::default(), is_optional: false, atoms }
    }

    /// The values of the guard's atoms.
    pub fn atoms(&self) -> &[Truth] {
        &self.atoms[..self.guard.atoms.len()]
    }
}

/// A failure that the model cannot predict, and so neither expects nor blames.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Excuse {
    /// The errno.
    pub(crate) errno: Errno,
    /// What decides in the model's place.
    pub(crate) reason: Reason,
}

/// Everything that was evaluated for one call: its walks, then its event.
#[derive(Clone, Debug, Default)]
pub struct Guards {
    pub(crate) checks: Vec<Check>,
    /// The guards that are true are left out of [`checks`](Self::checks) until the next [`clear`](Self::clear). The
    /// verdict is the same.
    pub skips_true: bool,
    /// The subject of the last guard.
    last_subject: File,
    /// The index of the first guard that is false or unknown. The verdict need not look at those before it.
    pub(crate) first_open: Option<usize>,
    pub(crate) excuses: Vec<Excuse>,
    /// The errnos with which the call may be refused as unsupported.
    pub(crate) refusals: Vec<Errno>,
    /// Set if any result is possible, because the model could not follow a walk or something unseen decides.
    pub(crate) lost: Option<Reason>,
    /// The guards describe the usual case only, and something unseen may overrule them.
    pub(crate) overruled: Option<Reason>,
    /// Set if the model does not hold the call's file, so that whoever does, such as a server, may give any
    /// errno.
    pub(crate) owner: Option<Reason>,
    /// A walk ended in a scope, or the call's descriptor is of a file in one.
    pub(crate) in_scope: bool,
    /// The last file that a walk or a descriptor has led to.
    pub(crate) reached: File,
    /// The feature that the call needed and did not get.
    pub(crate) lacking: Option<Feature>,
    /// A walk ended at a false guard, so that the call never reached its object.
    pub(crate) stopped: bool,
    pub(crate) in_walk: bool,
    /// The call came from a 32-bit program, whose files may have to stay below 2 GiB.
    pub is_32_bit: bool,
    pub(crate) subject: File,
    /// Set while it is unknown whether the guards being added apply.
    maybe: Option<Reason>,
    /// Every guard is added, whether it applies or not.
    describing: bool,
}

/// A state of [`Guards`] to go back to.
#[derive(Clone, Copy, Debug)]
pub struct GuardsMark {
    checks: usize,
    excuses: usize,
    lost: Option<Reason>,
    owner: Option<Reason>,
    stopped: bool,
}

impl Guards {
    pub(crate) fn describing() -> Self {
        Self { describing: true, ..Self::default() }
    }

    pub(crate) fn is_describing(&self) -> bool {
        self.describing
    }

    /// Makes it ready for the next call.
    pub fn clear(&mut self) {
        self.checks.clear();
        self.excuses.clear();
        self.refusals.clear();
        (self.lost, self.overruled, self.stopped, self.subject) = (None, None, false, File::default());
        (self.owner, self.in_scope, self.first_open, self.is_32_bit) = (None, false, None, false);
        (self.reached, self.lacking, self.last_subject) = (File::default(), None, File::default());
        self.skips_true = false;
    }

    /// The guards that applied, in the order of evaluation.
    pub fn checks(&self) -> &[Check] {
        &self.checks
    }

    /// Whether a walk ended at a false guard.
    pub fn walk_failed(&self) -> bool {
        self.stopped
    }

    /// Why any result is possible, as it is when the model could not follow a walk.
    pub fn walk_lost(&self) -> Option<Reason> {
        self.lost
    }

    /// The file that the call's last walk led to, or else the directory in which it ended.
    pub fn reached(&self) -> File {
        self.reached
    }

    /// The directory that a walk was last in.
    pub fn last_directory(&self) -> File {
        self.last_subject
    }

    /// Lets the event's guards be evaluated although a walk has failed, since the kernel checks them first.
    pub fn resume(&mut self) {
        self.stopped = false;
    }

    /// Goes back to an earlier state, to make a walk again.
    pub fn truncate(&mut self, mark: GuardsMark) {
        self.checks.truncate(mark.checks);
        self.first_open = self.first_open.filter(|&at| at < mark.checks);
        self.excuses.truncate(mark.excuses);
        (self.lost, self.owner, self.stopped) = (mark.lost, mark.owner, mark.stopped);
    }

    /// The present state.
    pub fn mark(&self) -> GuardsMark {
        GuardsMark {
            checks: self.checks.len(),
            excuses: self.excuses.len(),
            lost: self.lost,
            owner: self.owner,
            stopped: self.stopped,
        }
    }

    /// Adds a guard, and gives its value.
    #[inline(always)]
    pub(crate) fn require(&mut self, check: Check) -> Truth {
        self.last_subject = self.subject;
        if self.skips_true && check.truth.is_true() { Truth::TRUE } else { self.keep(check) }
    }

    #[inline]
    fn keep(&mut self, mut check: Check) -> Truth {
        if let Some(reason) = self.maybe {
            check.truth = check.truth | Truth::unknown(reason);
        }
        (check.in_walk, check.subject) = (self.in_walk, self.subject);
        if !check.truth.is_true() {
            self.first_open = self.first_open.or(Some(self.checks.len()));
        }
        self.checks.push(check);
        check.truth
    }

    /// Adds guards that apply only under a condition. If that is unknown, none of them can be false.
    #[inline]
    pub(crate) fn when(&mut self, condition: impl Into<Truth>, add: impl FnOnce(&mut Self)) {
        let condition = condition.into();
        if !condition.is_false() || self.describing {
            let outer = self.maybe;
            self.maybe = outer.or(condition.known().err());
            add(self);
            self.maybe = outer;
        }
    }

    /// Makes a failure with this errno undetermined, unless a false guard gives it.
    #[inline]
    pub fn excuse(&mut self, errno: Errno, reason: Reason) {
        self.excuses.push(Excuse { errno, reason });
    }

    /// Lets a filesystem refuse the call with this errno, as one that it does not support. That is no fault.
    pub(crate) fn allow_refusal(&mut self, errno: Errno) {
        self.refusals.push(errno);
    }

    /// Makes success and every failure undetermined, unless a false guard settles it.
    #[inline]
    pub(crate) fn excuse_any(&mut self, reason: Reason) {
        self.lost.get_or_insert(reason);
    }

    /// Notes that the call has reached this file. If the model cannot predict the file's state, any failure
    /// is undetermined.
    #[inline]
    pub(crate) fn reach(&mut self, machine: &crate::Machine, file: File) {
        self.owner = self.owner.or(machine.opacity(file));
        self.in_scope |= machine.is_in_scope(file);
        self.reached = file;
    }

    /// Makes a result that contradicts the guards undetermined.
    pub fn may_be_overruled(&mut self, reason: Reason) {
        self.overruled.get_or_insert(reason);
    }
}
