//! The report as a web page.

use std::io::{self, Write};

use askama::Template;

use super::{Finding, Report, Verdict, text};

#[derive(Template)]
#[template(path = "check.html")]
struct Page<'a> {
    report: &'a Report<'a>,
    headlines: Vec<String>,
    table: String,
}

impl Page<'_> {
    /// A finding's first violation, as the text report has it.
    fn example(&self, fault: &Finding) -> String {
        let lines = text::explanation(&(&fault.example).into(), &fault.first).to_string();
        Vec::from_iter(lines.lines().map(str::trim_start)).join("\n")
    }
}

/// Writes the report as one page, which loads nothing else.
pub fn write_html(out: &mut impl Write, report: &Report<'_>) -> io::Result<()> {
    let mut table = Vec::new();
    text::write_table(&mut table, report)?;
    Page { report, headlines: text::headlines(report), table: String::from_utf8_lossy(&table).into() }
        .write_into(out)
}
