//! The JSON Lines form: one record a line.
//!
//! An operation is a flat object, and the only kind with an `op` key. Any other record is an object
//! with one key, which names its kind.

mod arguments;
mod call;
pub(crate) mod names;
mod reader;
pub(crate) mod syscall_by_name;

use std::borrow::Cow;
use std::io::{self, Write};

use serde::{Deserialize, Serialize};
use support::json::write_json_line;

pub use names::Name;
pub(crate) use reader::LineReader;

use self::call::{CallObject, OperationObject};
use crate::{
    CarriedDirectory, Case, ClockReading, CommandStatus, Fact, Initial, Listing, Record, Spawn, TaskState,
    Tid, Time,
};

/// Writes a record as one line of JSON.
pub fn write_json(out: &mut impl Write, record: &Record) -> io::Result<()> {
    let tagged = match record {
        Record::Operation(operation) => return write_json_line(out, &OperationObject::of(operation)),
        Record::Initial(initial) => Tagged::Initial(Cow::Borrowed(initial)),
        Record::Scanned(listing) => Tagged::Scanned(Cow::Borrowed(listing)),
        Record::Carried(directory) => Tagged::Carried(Box::new(Cow::Borrowed(directory))),
        Record::Task(task) => Tagged::Task(Cow::Borrowed(task)),
        Record::Case(case) => Tagged::Case(Cow::Borrowed(case)),
        Record::InFlight(call) => Tagged::InFlight(CallObject::of(call)),
        Record::Spawn(spawn) => Tagged::Spawn(*spawn),
        &Record::Exit { tid, time, dumped_core } => Tagged::Exit { tid, time, dumped_core },
        Record::Clock(reading) => Tagged::Clock(*reading),
        Record::Fact(fact) => Tagged::Fact(Cow::Borrowed(fact)),
        &Record::Lost { count } => Tagged::Lost { count },
        Record::Remounted => Tagged::Remounted {},
        Record::Closing(listing) => Tagged::Closing(Cow::Borrowed(listing)),
        Record::Incident(incident) => Tagged::Incident(Cow::Borrowed(incident)),
        &Record::End { status } => Tagged::End { status },
    };
    write_json_line(out, &tagged)
}

/// A record that is not an operation.
#[derive(Serialize, Deserialize)]
#[serde(rename_all = "snake_case", deny_unknown_fields)]
enum Tagged<'a> {
    Initial(Cow<'a, Initial>),
    Scanned(Cow<'a, Listing>),
    Carried(Box<Cow<'a, CarriedDirectory>>),
    Task(Cow<'a, TaskState>),
    Case(Cow<'a, Case>),
    InFlight(CallObject<'a>),
    Spawn(Spawn),
    Exit {
        tid: Tid,
        time: Time,
        #[serde(default, skip_serializing_if = "is_default")]
        dumped_core: bool,
    },
    Clock(ClockReading),
    Fact(Cow<'a, Fact>),
    Lost {
        count: u64,
    },
    Remounted {},
    Closing(Cow<'a, Listing>),
    Incident(Cow<'a, crate::Incident>),
    End {
        status: Option<CommandStatus>,
    },
}

impl Tagged<'_> {
    fn into_record(self) -> Result<Record, String> {
        Ok(match self {
            Self::Initial(initial) => Record::Initial(Box::new(initial.into_owned())),
            Self::Scanned(listing) => Record::Scanned(Box::new(listing.into_owned())),
            Self::Carried(directory) => Record::Carried(Box::new(directory.into_owned())),
            Self::Task(task) => Record::Task(Box::new(task.into_owned())),
            Self::Case(case) => Record::Case(Box::new(case.into_owned())),
            Self::InFlight(call) => Record::InFlight(call.into_call()?),
            Self::Spawn(spawn) => Record::Spawn(spawn),
            Self::Exit { tid, time, dumped_core } => Record::Exit { tid, time, dumped_core },
            Self::Clock(reading) => Record::Clock(reading),
            Self::Fact(fact) => Record::Fact(Box::new(fact.into_owned())),
            Self::Lost { count } => Record::Lost { count },
            Self::Remounted {} => Record::Remounted,
            Self::Closing(listing) => Record::Closing(Box::new(listing.into_owned())),
            Self::Incident(incident) => Record::Incident(Box::new(incident.into_owned())),
            Self::End { status } => Record::End { status },
        })
    }
}

/// For `skip_serializing_if`: most fields of most records are at their default.
pub(crate) fn is_default<T: Default + PartialEq>(value: &T) -> bool {
    *value == T::default()
}
