//! What a runner does between batches: it makes room for the next, and reports what keeps it from that.

use std::ffi::CString;
use std::io;

use mediator::is_disconnection;
use model::Errno;
use pipeline::Consumer;
use trace::{CallResult, Case, Ending, Incident, IncidentKind, Pid};
use workload::sandbox::{self, Leftover, Sandbox};

use super::{RunError, Runner, announcement};

/// A batch that has been judged.
#[derive(Clone, Copy)]
pub(super) struct Ran<'a> {
    /// There is at least one.
    pub cases: &'a [Case],
    /// The index of the first among all that the runner was given.
    pub first: usize,
}

impl Runner {
    /// Leaves an empty root for the next batch: the same one, a new one, or that of a new sandbox.
    pub(super) fn recover(&mut self, ran: Ran<'_>, consumer: &mut impl Consumer) -> Result<(), RunError> {
        let last = ran.cases.len() - 1;
        if self.sandbox.is_stuck()
            || (self.options.hangs_are_faults && ran.cases[last].ending == Ending::Hung)
        {
            self.report(ran, last, (IncidentKind::Hung, Vec::new(), None), consumer)?;
        }
        if self.sandbox.is_stuck() {
            return if announcement::is_heard() {
                Err(sandbox::Error::Stuck.into())
            } else {
                self.relaunch()
            };
        }
        let left = match self.clean() {
            Err(RunError::Sandbox(sandbox::Error::Unusable(cause))) => {
                self.report_death(ran, &cause, consumer)?;
                return Err(sandbox::Error::Unusable(cause).into());
            }
            other => other?,
        };
        // The files with which kverdict itself has tried the filesystem are no case's.
        for Leftover { names, errno } in
            left.into_iter().filter(|one| !one.names[0].as_bytes().starts_with(b".kverdict-"))
        {
            let is_its =
                |case: &Case| case.directory.as_bytes().strip_prefix(b"/") == Some(names[0].as_bytes());
            // A case that has left its directory may have made any name.
            let (index, names) =
                ran.cases.iter().position(is_its).map_or((last, &names[..]), |at| (at, &names[1..]));
            let path = if names.is_empty() {
                vec![&b"."[..]]
            } else {
                names.iter().map(CString::as_bytes).collect()
            };
            let errno = Some(errno.raw_os_error() as u16);
            self.report(ran, index, (IncidentKind::NotRemoved, path.join(&b'/'), errno), consumer)?;
        }
        Ok(())
    }

    /// Gives the files that stay in the old root.
    fn clean(&mut self) -> Result<Vec<Leftover>, RunError> {
        let left = self.sandbox.clean();
        if !left.as_ref().is_ok_and(Vec::is_empty) {
            self.batches.forget_system();
            self.sandbox.renew_root()?;
        }
        Ok(left.or_else(|error| match error {
            // The root itself cannot be listed.
            sandbox::Error::Unusable(cause) if let Some(errno) = sandbox::Errno::from_io_error(&cause) => {
                Ok(vec![Leftover { names: vec![c"..".into()], errno }])
            }
            other => Err(other),
        })?)
    }

    fn relaunch(&mut self) -> Result<(), RunError> {
        let mut sandbox = Sandbox::launch(self.options.preload.as_deref(), self.options.patience)?;
        self.batches.follow(Pid(sandbox.pid()))?;
        let set_up = sandbox.set_up(self.options.directory.as_deref(), &self.options.libraries);
        self.sandbox = sandbox;
        Ok(set_up.map_err(|error| match error {
            sandbox::Error::Directory { cause, .. } => sandbox::Error::Unusable(cause),
            other => other,
        })?)
    }

    /// Blames the first case that found the filesystem gone, or else the last that ran. A full filesystem is no fault.
    fn report_death(
        &mut self,
        ran: Ran<'_>,
        cause: &io::Error,
        consumer: &mut impl Consumer,
    ) -> Result<(), RunError> {
        let errno = cause.raw_os_error().map(|errno| Errno(errno as u16));
        if errno.is_none_or(Errno::is_resource_error) {
            return Ok(());
        }
        let found_it = |case: &Case| {
            let mut results = case.calls.iter().map(|call| call.result);
            results.any(
                |result| matches!(result, CallResult::Failed(errno) if is_disconnection(Errno(errno as u16))),
            )
        };
        let index = ran.cases.iter().position(found_it).unwrap_or(ran.cases.len() - 1);
        self.report(ran, index, (IncidentKind::Died, Vec::new(), errno.map(|errno| errno.0)), consumer)
    }

    fn report(
        &mut self,
        ran: Ran<'_>,
        index: usize,
        (kind, path, errno): (IncidentKind, Vec<u8>, Option<u16>),
        consumer: &mut impl Consumer,
    ) -> Result<(), RunError> {
        let case = &ran.cases[index];
        let incident = Incident { kind, directory: case.directory.clone(), path: path.into(), errno };
        let violation = self.batches.report(incident, case, consumer)?;
        if consumer.take_alarm() || kind == IncidentKind::Died {
            self.incidents.push((ran.first + index, violation));
        }
        Ok(())
    }
}
