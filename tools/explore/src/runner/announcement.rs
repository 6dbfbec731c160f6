//! Tells a listener which programs are about to run, in case the kernel does not survive them.
//!
//! The listener is the process's, so that no runner can be started without it.

use std::sync::OnceLock;

use serde::{Deserialize, Serialize};
use workload::Program;

use super::RunnableCase;

type Listener = Box<dyn Fn(&[&Announced]) + Send + Sync>;

static LISTENER: OnceLock<Listener> = OnceLock::new();

/// A case that is about to run.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Announced {
    /// Its name.
    pub name: String,
    /// Its program.
    pub text: String,
}

impl Announced {
    /// There is none unless someone listens, which spares the fuzzer the printing.
    pub(super) fn of(name: &str, program: &Program) -> Option<Self> {
        LISTENER.get().map(|_| Self { name: name.into(), text: program.to_string() })
    }
}

/// Has each batch shown to `listener` before it runs. Call it once, before any case is made.
pub fn announce_batches(listener: impl Fn(&[&Announced]) + Send + Sync + 'static) {
    LISTENER.get_or_init(|| Box::new(listener));
}

/// Whether someone is told of each batch, and so takes over when one gets stuck.
pub(super) fn is_heard() -> bool {
    LISTENER.get().is_some()
}

pub(super) fn announce(batch: &[RunnableCase]) {
    if let Some(listener) = LISTENER.get() {
        listener(&batch.iter().filter_map(|case| case.announced.as_ref()).collect::<Vec<_>>());
    }
}
