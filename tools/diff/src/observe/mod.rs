//! Reduces a trace to a [`Run`].
//!
//! A call of a case is identified by the case's name and its position in the program. A command has no such
//! fixed list of calls: threads, children and the order of directory entries put them in another order each
//! time. So a command's call is identified by its *place*, a digest of:
//!
//! - the caller's *lineage*: the programs that it and its ancestors ran, and how they changed their
//!   credentials;
//! - the call's arguments;
//! - what the run had done until then to the files that the call names.
//!
//! Calls with the same place are compared. After a race or an earlier difference, a call has another place in
//! the other run, and so is not compared.

mod closing;
mod fields;
mod history;
mod listings;
mod names;
mod settings;
mod verdicts;

use std::mem;
use std::sync::Arc;

use bstr::ByteSlice;
use model::Reason;
use report::calls::{Descriptors, TaskPaths};
use rustc_hash::{FxHashMap, FxHashSet};
use support::escape::{Escaped, Quoted};
use trace::op::MountOp;
use trace::text::{CallText, SyscallName};
use trace::{CallResult, Case, Classes, Errno, Initial, Op, Operation, Output, Record, Return, Tid, Time};

use self::fields::{Lens, is_link_text, only_reads, varies_by_run};
use self::history::{Deed, History, digest};
use self::listings::{First, OpenListing};
use self::names::Speller;
pub use self::names::Vocabulary;
pub use self::verdicts::Verdicts;
use self::verdicts::{Interner, Part};
use super::census::{Counted, Selection};
use super::run::{CaseRun, CaseStep, Change, ENTRY, Field, Observation, PlacedCall, RETURNS, Run, Sighting};

/// Reads the records of one trace.
pub struct Observer<'a> {
    run: Run,
    speller: Speller<'a>,
    verdicts: &'a Verdicts,
    /// The verdicts on the parts to come, and on the present one.
    parts: std::slice::Iter<'a, Part>,
    part: Option<&'a Part>,
    /// The calls of a command to keep. Without one, only their census is taken.
    selection: Option<&'a Selection>,
    /// The part's first record, kept until the first task has been seen.
    initial: Option<Initial>,
    descriptors: Descriptors,
    /// For each task, a digest of its lineage.
    lineages: FxHashMap<Tid, u64>,
    /// The history of the command, or of the latest case.
    history: History,
    /// The paths that are known to be symbolic links, or one of several names of a file.
    links: FxHashSet<Vec<u8>>,
    /// The files that the first tasks had open. They are shared with whoever started the run, so their state
    /// is not compared.
    inherited: FxHashSet<Vec<u8>>,
    /// The cases of this part. They are the last of the run's.
    cases: Vec<OpenCase>,
    /// The directories that are being read, by process and descriptor.
    listings: FxHashMap<(u32, u32), OpenListing>,
    texts: Interner<str>,
    paths: Interner<[u8]>,
    outcomes: Interner<Observation>,
}

struct OpenCase {
    record: Case,
    /// The case's history, once the next case has begun. Until then it is in `Observer::history`.
    history: History,
    /// The latest call of the program to have returned, and when it did.
    latest: Option<(usize, Time)>,
}

impl<'a> Observer<'a> {
    /// For the trace with the vocabulary `own`, which is to be compared with that of `other`. There is no `selection` at
    /// the first reading.
    pub fn new(
        own: &'a Vocabulary,
        other: &'a Vocabulary,
        verdicts: &'a Verdicts,
        selection: Option<&'a Selection>,
    ) -> Self {
        Self {
            run: Run {
                left_out: selection.map(|own| own.left_out.clone()).unwrap_or_default(),
                ..Run::default()
            },
            speller: Speller { vocabularies: [own, other], bases: Vec::new() },
            verdicts,
            parts: verdicts.parts.iter(),
            part: None,
            selection,
            initial: None,
            descriptors: Descriptors::default(),
            lineages: FxHashMap::default(),
            history: History::default(),
            links: FxHashSet::default(),
            inherited: FxHashSet::default(),
            cases: Vec::new(),
            listings: FxHashMap::default(),
            texts: Interner::default(),
            paths: Interner::default(),
            outcomes: Interner::default(),
        }
    }

    /// Takes in the next record.
    pub fn push(&mut self, record: &Record) {
        let paths = self.descriptors.follow(record);
        match record {
            Record::Initial(initial) => self.begin_part(initial),
            Record::Task(task) => {
                self.inherited
                    .extend(task.descriptors.iter().filter_map(|open| Some(open.path.as_ref()?.to_vec())));
                if let Some(initial) = self.initial.take() {
                    let bases = task.cwd.iter().chain(&initial.scopes).map(|path| path.to_vec());
                    self.speller.bases = bases.filter(|path| path != b"/").collect();
                    let directory = initial.scopes.first().or(task.cwd.as_ref());
                    self.run.settings = settings::read(&initial, task, directory.map_or(b"/", |path| path));
                }
            }
            Record::Spawn(spawn) => _ = self.lineages.insert(spawn.tid, self.lineage(spawn.parent)),
            Record::Exit { tid, .. } => _ = self.lineages.remove(tid),
            Record::Scanned(listing) => self.note_links(listing),
            Record::Case(case) => self.begin_case(case),
            Record::Operation(operation) => self.observe(operation, &paths),
            Record::Closing(listing) => self.observe_listing(listing),
            Record::End { status } => {
                self.run.status = *status;
                self.note_scanned_violations();
            }
            _ => {}
        }
    }

    /// The finished run. The caller must add whether the trace is complete.
    pub fn finish(self) -> Run {
        self.run
    }

    fn begin_part(&mut self, initial: &Initial) {
        let words: Vec<_> = initial.command.iter().map(|word| Quoted(word).to_string()).collect();
        (self.run.kernel, self.run.command) =
            (Escaped(initial.kernel.as_bytes()).to_string(), words.join(" "));
        self.run.scopes = initial.scopes.len();
        self.run.dialects.clone_from(&initial.dialects);
        self.initial = Some(initial.clone());
        self.part = self.parts.next();
        (self.history, self.cases, self.listings) = Default::default();
    }

    fn begin_case(&mut self, case: &Case) {
        let history = mem::take(&mut self.history);
        if let Some(previous) = self.cases.last_mut() {
            previous.history = history;
        }
        self.listings.clear();
        // Calls that were not traced, such as `read` under `--no-contents`, are known only from the case's own record.
        let mut untraced = |name: &str, result| {
            let is_count = ["read", "write", "pread64", "pwrite64", "lseek"].contains(&name);
            let (errno, count) = match result {
                CallResult::Returned(value) => (None, is_count.then(|| (RETURNS, value.to_string()))),
                CallResult::Failed(errno) => (Some(Errno(errno as u16)), None),
                _ => return None,
            };
            let op = Escaped(name.as_bytes()).to_string();
            let outcome = Observation { errno, fields: count.into_iter().collect() };
            let sighting = self.sighting(&op, &format!("{op}(...) = {result}"), outcome);
            Some(CaseStep { sighting, arguments: digest(name), only_reads: false })
        };
        let calls = case.calls.iter().map(|call| untraced(&call.name, call.result)).collect();
        let (name, ending) = (Escaped(case.name.as_bytes()).to_string(), case.ending);
        self.run.cases.push(CaseRun { name, calls, ending, has_races: false, files: Default::default() });
        self.cases.push(OpenCase { record: case.clone(), history: History::default(), latest: None });
    }

    fn observe(&mut self, operation: &Operation, known: &TaskPaths) {
        let call = &operation.call;
        let (Return::Value(value) | Return::Intercepted(value)) = operation.ret else { return };
        let errno = Errno::of(value);
        let paths = self.paths_of(operation, known);
        let (arguments, fields) = self.with_lens(|lens| {
            let is_shown = errno.is_none() && self.is_about_own_files(operation, &paths);
            let mut fields = if is_shown { lens.of_call(operation, value) } else { Vec::new() };
            fields.extend(
                operation.credentials.iter().flat_map(|credentials| lens.of_credentials(credentials)),
            );
            (lens.arguments(call), fields)
        });
        let spelt: Vec<_> = paths.iter().map(|path| self.spell(path)).collect();
        let request = digest((arguments, &spelt));
        let before: Vec<_> = paths.iter().map(|path| self.history.leading_to(path)).collect();
        let place = digest((self.lineage(call.tid), request, before));
        let is_kept = !self.cases.is_empty() || self.selection.is_some_and(|selection| selection.has(place));
        let names_stranger = is_kept && paths.iter().any(|path| self.is_stranger(path));

        let is_paired = !self.cases.is_empty() || !varies_by_run(call.op());
        let deed = Deed::of(operation).filter(|_| errno.is_none() && is_paired);
        let op = call.syscall.row().map_or("", |row| row.name);
        if let Some(deed) = deed {
            self.history.note(deed, op, request, &paths, |name| digest(self.speller.name(name)));
        }
        let mut outcome = Observation { errno, fields };
        let counted = (!is_kept && self.selection.is_none()).then(|| census_digest(&mut outcome));
        let is_broken =
            self.verdicts.of_call(self.part, operation.seq).is_some_and(|own| own.broken.is_some());
        let sighting =
            (is_kept || is_broken).then(|| self.sight(operation, known, &paths, outcome)).filter(|_| is_kept);
        if !is_paired {
            return;
        }
        if errno.is_none() {
            self.follow_lineage(operation, request, &spelt);
        }

        let (span, only_reads) = ((call.entered, operation.exited), only_reads(call.op()));
        if let Some((open, case)) = self.cases.last_mut().zip(self.run.cases.last_mut()) {
            let Some(index) = open.record.call_of(operation.seq) else { return };
            case.has_races |= open.latest.is_some_and(|(latest, exited)| latest > index || exited > span.0);
            open.latest = Some((index, span.1));
            case.calls[index] = sighting.map(|sighting| CaseStep { sighting, arguments, only_reads });
            return self.follow_listing(operation, value, Some(First::Step(index)), None);
        }
        self.follow_changes(operation, deed, &paths);
        // Skip the later calls of a listing, whose number depends on the filesystem, and calls that a signal
        // interrupted.
        let goes_on = matches!(&operation.output, Output::Entries(listed) if listed.from != 0);
        let is_compared =
            !goes_on && !errno.is_some_and(|errno| errno == Errno::EINTR || errno.asks_for_restart());
        let first = match (sighting, counted) {
            _ if !is_compared => None,
            (Some(sighting), _) => {
                self.run.calls.push(PlacedCall {
                    sighting,
                    place,
                    span,
                    paths: paths.iter().map(|path| self.paths.get(&path[..])).collect(),
                    names_stranger,
                    may_be_aliased: paths.is_empty() || paths.iter().any(|path| self.is_aliased(path)),
                    lasting_path: None,
                    is_leaf: false,
                    changes_file: deed.is_some(),
                    only_reads,
                });
                Some(First::Kept(self.run.calls.len() - 1))
            }
            (None, None) => None,
            (None, Some(outcome)) => {
                let calls = &mut self.run.census.calls;
                let change = deed.map_or(u32::MAX, |_| calls.len().min(u32::MAX as usize - 1) as u32);
                calls.push(Counted { place, outcome, syscall: call.syscall, change });
                Some(First::Counted(calls.len() - 1))
            }
        };
        self.follow_listing(operation, value, first, paths.last().map(Vec::as_slice));
    }

    /// The sighting of a call, whose violation is noted if it is one.
    fn sight(
        &mut self,
        operation: &Operation,
        known: &TaskPaths,
        paths: &[Vec<u8>],
        outcome: Observation,
    ) -> Sighting {
        let text = CallText::of(operation).with_paths(known).to_string();
        let mut sighting = self.sighting(&SyscallName(operation.call.syscall).text(), &text, outcome);
        sighting.seq = Some(operation.seq.0);
        sighting.judgement = self.verdicts.of_call(self.part, operation.seq).cloned();
        sighting.names = self.names_in(paths.last().map(Vec::as_slice));
        if operation.credentials.is_none() {
            sighting.changed_by = paths.last().and_then(|path| self.history.mark(path).changed_by);
        }
        let case = self.run.cases.last().filter(|_| !self.cases.is_empty());
        self.note_violation(&sighting, case.map(|case| case.name.clone()));
        sighting
    }

    /// Notes the links that a call of a command has made, and the changes with which other calls may have raced.
    fn follow_changes(&mut self, operation: &Operation, deed: Option<Deed>, paths: &[Vec<u8>]) {
        let moves_link = matches!(deed, Some(Deed::Moves | Deed::Exchanges))
            && paths.iter().any(|path| self.links.contains(path));
        if moves_link || deed == Some(Deed::Links) || (deed.is_some() && is_link_text(&operation.call, 0)) {
            self.links.extend(paths.iter().cloned());
        }
        let (seq, span) = (operation.seq.0, (operation.call.entered, operation.exited));
        match self.selection {
            None => self.run.census.note_span(span),
            Some(selection) if deed.is_some() && selection.may_overlap(span) => {
                self.run.changes.extend(paths.iter().map(|path| Change {
                    seq,
                    span,
                    path: self.paths.get(&path[..]),
                }));
            }
            Some(_) => {}
        }
    }

    /// The files that a call names, by their absolute paths. Those of a case start at its directory.
    fn paths_of(&self, operation: &Operation, known: &TaskPaths) -> Vec<Vec<u8>> {
        let call = &operation.call;
        let mut paths = known.named(call);
        if is_link_text(call, 0) && paths.len() > 1 {
            paths.remove(0);
        }
        if let Op::Bind { path, .. } = call.op()
            && let Some(path) = path.text()
        {
            // Its directory is not known here. Most programs give an absolute path.
            paths = vec![path.to_vec()];
        }
        let directory = self.cases.last().map_or(&[][..], |case| case.record.directory.as_bytes());
        paths.iter().map(|path| path.strip_prefix(directory).unwrap_or(path).into()).collect()
    }

    /// Whether what a call shows is the run's doing, and not that of its surroundings.
    fn is_about_own_files(&self, operation: &Operation, paths: &[Vec<u8>]) -> bool {
        let takes_descriptor =
            operation.call.syscall.row().is_some_and(|row| row.classes.contains(Classes::DESC));
        let is_own = |path: &Vec<u8>| is_stored(path) && !self.inherited.contains(path);
        if !self.cases.is_empty() {
            // A case may have a /proc anywhere, whose `self` holds its pid.
            let doubt = self.verdicts.of_call(self.part, operation.seq).and_then(|judgement| judgement.doubt);
            return doubt != Some(Reason::PseudoFilesystem)
                && !paths.iter().any(|path| path.ends_with(b"self"));
        }
        paths.iter().all(is_own) && !(takes_descriptor && paths.is_empty())
    }

    fn follow_lineage(&mut self, operation: &Operation, request: u64, spelt: &[Vec<u8>]) {
        let call = &operation.call;
        let (tid, step) = match call.op() {
            Op::Exec { .. } => {
                (Tid(call.pid.0), digest(spelt.last().and_then(|path| path.rsplit_str("/").next())))
            }
            Op::Chroot { .. } | Op::Mount(MountOp::PivotRoot { .. }) | Op::SetLimit { .. } => {
                (call.tid, request)
            }
            _ if operation.credentials.is_some() => (call.tid, request),
            _ => return,
        };
        self.lineages.insert(tid, digest((self.lineage(call.tid), step)));
    }

    fn lineage(&self, tid: Tid) -> u64 {
        self.lineages.get(&tid).copied().unwrap_or_default()
    }

    /// A path as it is compared. Those of a case stay as they are, since a case uses no temporary names.
    fn spell(&self, path: &[u8]) -> Vec<u8> {
        if self.cases.is_empty() { self.speller.path(path) } else { path.into() }
    }

    fn entry(&self, name: &[u8]) -> Field {
        let name = if self.cases.is_empty() { self.speller.name(name) } else { name };
        (ENTRY, Quoted(name).to_string())
    }

    /// Whether a path is a *stranger*: its last name looks temporary, but this run has done nothing to the
    /// file.
    fn is_stranger(&self, path: &[u8]) -> bool {
        let name = path.rsplit_str("/").next().unwrap_or_default();
        let is_base = self.speller.split(path).is_some_and(|(_, rest)| rest.is_empty());
        self.speller.name(name) != name && !is_base && self.history.mark(path).deeds == 0
    }

    fn is_aliased(&self, path: &[u8]) -> bool {
        path.find_iter("/").chain([path.len()]).any(|end| self.links.contains(&path[..end]))
    }

    /// See [`Sighting::names`].
    fn names_in(&self, path: Option<&[u8]>) -> Option<u64> {
        if !self.cases.is_empty() {
            return Some(0);
        }
        let (path, mark) = (path?, self.history.mark(path?));
        (mark.is_new || self.speller.split(path).is_some()).then_some(mark.names)
    }

    fn with_lens<T>(&self, look: impl FnOnce(&Lens<'_>) -> T) -> T {
        let [own, other] = self.speller.vocabularies.map(|known| known.capabilities.unwrap_or(u64::MAX));
        let has_fixed_contents = !self.cases.is_empty();
        look(&Lens { spell: &|path| self.spell(path), capabilities: own & other, has_fixed_contents })
    }

    fn outcome(&mut self, mut outcome: Observation) -> Arc<Observation> {
        outcome.fields.sort();
        self.outcomes.get(outcome)
    }

    fn sighting(&mut self, op: &str, text: &str, outcome: Observation) -> Sighting {
        let (op, text, outcome) = (self.texts.get(op), self.texts.get(text), self.outcome(outcome));
        Sighting { op, seq: None, text, outcome, judgement: None, changed_by: None, names: Some(0) }
    }

    fn note_violation(&mut self, sighting: &Sighting, case: Option<String>) {
        if let Some(broken) = sighting.broken() {
            self.run
                .violations
                .entry((broken.event, broken.guard))
                .or_insert_with(|| (sighting.clone(), case, 0))
                .2 += 1;
        }
    }
}

/// What the census keeps of an outcome.
fn census_digest(outcome: &mut Observation) -> u32 {
    outcome.fields.sort();
    digest(outcome) as u32
}

/// Whether a file is on a filesystem that stores it. Files that the kernel generates differ from run to run.
fn is_stored(path: &[u8]) -> bool {
    let is_below = |directory: &str| matches!(path.strip_prefix(directory.as_bytes()), Some([] | [b'/', ..]));
    path.starts_with(b"/") && (is_below("/dev/shm") || !["/proc", "/sys", "/dev"].into_iter().any(is_below))
}
