//! `execve`, with the interpreters that it opens.

use model::events::{Exec, Format, Image};
use model::{AtFlags, Descriptor, Goal, Kind, Place, Start, Truth};
use trace::{Answer, Arg, Environment, Subject, Tid};

use super::files::{PathAt, Target};
use super::{Occasion, TraceTranslator};
use crate::{Judged, ModelTraceConsumer};

/// The kernel gives up after this many scripts in a row (`exec_binprm`).
const MOST_SCRIPTS: usize = 5;

impl<C: ModelTraceConsumer, E: Environment> TraceTranslator<C, E> {
    /// Runs a program.
    pub fn exec(&mut self, on: &Occasion<'_>, path: PathAt<'_>, flags: AtFlags) -> Judged {
        let first = self.find(on, Target::Path(path, flags)).place;
        let images = if flags.contains(AtFlags::EXECVE_CHECK) {
            vec![Image { place: first, format: Format::Program }]
        } else {
            self.images(on, first)
        };
        let path_vanishes = match (path.start, path.path) {
            (Start::Descriptor(fd), Arg::Bytes(text)) if !text.starts_with(b"/") => {
                match self.machine().descriptor(on.proc, fd) {
                    Descriptor::Open { close_on_exec, .. } => close_on_exec,
                    _ => Truth::default(),
                }
            }
            _ => Truth::FALSE,
        };
        let report = on.witness().filter(|_| !flags.contains(AtFlags::EXECVE_CHECK));
        let program = self.seen(Exec::program(&images).file, report.as_ref(), on.overlap);
        let program = self.without_cached(Exec::program(&images).file, program);
        let verdict = self.judge(
            on,
            Exec { proc: on.proc, images, flags, path_vanishes, program, seen: on.credentials() },
        )?;

        let (call, leader) = (&on.operation.call, Tid(on.operation.call.pid.0));
        if !on.succeeded() {
            self.learn_credentials(on);
        } else if call.tid != leader && !flags.contains(AtFlags::EXECVE_CHECK) {
            self.end_task(leader);
            self.entities.set_proc(call.tid, None);
            self.entities.set_proc(leader, Some((call.pid, on.proc)));
        }
        Ok(verdict)
    }

    /// A file and the interpreters that it names, as far as looks can tell.
    fn images(&mut self, on: &Occasion<'_>, mut place: Place) -> Vec<Image> {
        let mut images = Vec::new();
        loop {
            let runnable = self.machine().inode(place.file).kind == Ok(Kind::Regular)
                && images.len() <= MOST_SCRIPTS
                && !self.emitter.guards.walk_failed();
            let answer = runnable.then(|| self.ask(on, Subject::Interpreter, place.file, None)).flatten();
            let Some(Answer::Interpreter { script, path }) = answer else {
                images.push(Image { place, format: Format::Unknown });
                return images;
            };
            images.push(Image { place, format: if script { Format::Script } else { Format::Program } });
            let Some(path) = path else { return images };

            // The file's own guards come first, even if the way to its interpreter is barred.
            let walk = self.plan(on, PathAt { start: Start::Cwd, path: &Arg::Bytes(path) }, Goal::Target);
            place = self.walk(on, &walk).place();
            if self.emitter.guards.walk_failed() {
                self.emitter.guards.resume();
                return images;
            }
            if !script {
                images.push(Image { place, format: Format::Loader });
                return images;
            }
        }
    }
}
