//! Coverage as a file, as text and as a page. All three say what is missing.

mod gaps;

use std::collections::BTreeMap;
use std::io::{self, Write};

use askama::Template;
use model::{Coverage, Criterion};
use serde::{Deserialize, Serialize};
use support::diagnostic::Diagnostic;
use support::escape::Printable;

use self::gaps::{EventGaps, find_gaps};
use crate::numbers::Share;

/// The keys of the five criteria in JSON, in the model's order.
const KEYS: [&str; 5] = ["events", "guards", "atoms", "guard_mcdc", "atom_mcdc"];

/// The value of a coverage file's `format` key.
#[derive(Serialize, Deserialize)]
enum FileFormat {
    #[serde(rename = "kverdict coverage 1")]
    Current,
}

/// Reads what [`write_json`] wrote.
pub fn parse(text: &str) -> Result<Coverage, Diagnostic> {
    #[derive(Deserialize)]
    struct File {
        format: FileFormat,
        #[serde(flatten)]
        coverage: Coverage,
    }
    serde_json::from_str(text).map(|File { format: FileFormat::Current, coverage }| coverage).map_err(
        |error| {
            Diagnostic::of_json(text, &error).reworded(|cause| {
                format!("this is no coverage file ({cause}); make one with `kverdict check --coverage`")
            })
        },
    )
}

/// The counts, which can be merged again, with the scores and the gaps that follow from them.
pub fn write_json(out: &mut impl Write, coverage: &Coverage) -> io::Result<()> {
    #[derive(Serialize)]
    struct File<'a> {
        format: FileFormat,
        criteria: BTreeMap<&'static str, Criterion>,
        missing: Vec<String>,
        #[serde(flatten)]
        coverage: &'a Coverage,
    }
    let criteria = KEYS.into_iter().zip(coverage.criteria()).collect();
    let qualified =
        |event: &EventGaps| event.lines().map(|line| format!("{}: {line}", event.name)).collect::<Vec<_>>();
    let missing = find_gaps(coverage).iter().flat_map(qualified).collect();
    support::json::write_json_document(
        out,
        &File { format: FileFormat::Current, criteria, missing, coverage },
    )
}

/// The gaps of each event, then the scores.
pub fn write_text(out: &mut impl Write, coverage: &Coverage) -> io::Result<()> {
    for event in find_gaps(coverage).iter().filter(|event| !event.is_complete()) {
        writeln!(out, "{}", Printable(&event.name))?;
        event.lines().try_for_each(|line| writeln!(out, "  {}", Printable(line)))?;
    }
    writeln!(out)?;
    coverage.criteria().iter().try_for_each(|score| {
        writeln!(out, "{:<24}{:>5} of {:<5}{:>7}", score.name, score.covered, score.total, share(score))
    })
}

/// One page, which loads nothing else.
pub fn write_html(out: &mut impl Write, coverage: &Coverage) -> io::Result<()> {
    #[derive(Template)]
    #[template(path = "coverage.html")]
    struct Page {
        scores: Vec<(Criterion, Share)>,
        events: Vec<EventGaps>,
    }
    let scores = coverage.criteria().iter().map(|score| (*score, share(score))).collect();
    Page { scores, events: find_gaps(coverage) }.write_into(out)
}

fn share(score: &Criterion) -> Share {
    Share(score.covered as u64, score.total as u64)
}
