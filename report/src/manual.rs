//! The model in words, from its own definitions.

use std::io::{self, Write};

use model::{EventInfo, Guard, Reason};
use serde_json::json;

/// For a terminal.
pub fn write_text(out: &mut impl Write, events: &[EventInfo]) -> io::Result<()> {
    for (index, event) in events.iter().enumerate() {
        let gap = if index == 0 { "" } else { "\n" };
        writeln!(out, "{gap}{}({})\n  {}", event.name, event.parameters.join(", "), event.meaning)?;
        for guard in &event.guards {
            writeln!(out, "    {:<13} {}: {}", guard.consequence(), guard.name, guard.meaning)?;
            if guard.atoms.len() > 1 {
                writeln!(out, "    {:<13}   {}", "", guard.numbered_formula())?;
            }
        }
    }
    Ok(())
}

/// As one JSON object.
pub fn write_json(out: &mut impl Write, events: &[EventInfo]) -> io::Result<()> {
    let guard = |guard: &&Guard| {
        let errno = guard.errno.map(|errno| errno.to_string());
        json!({"name": guard.name, "meaning": guard.meaning, "errno": errno, "atoms": guard.atoms, "formula": guard.numbered_formula()})
    };
    let event = |event: &EventInfo| {
        let guards: Vec<_> = event.guards.iter().map(guard).collect();
        json!({"name": event.name, "meaning": event.meaning, "parameters": event.parameters, "guards": guards})
    };
    writeln!(out, "{:#}", json!({"events": events.iter().map(event).collect::<Vec<_>>()}))
}

/// As the reference page in docs/.
pub fn write_markdown(out: &mut impl Write, events: &[EventInfo]) -> io::Result<()> {
    const INTRODUCTION: &str = "\
# Events and guards

This page is generated from the model by `kverdict model --format markdown`.

A call must succeed if all its guards are true, and must otherwise fail with the errno of one that is false. A guard
marked *result* checks what a successful call returned or left behind. Where a guard has several atomic conditions, they
are numbered as coverage numbers them.
";
    let cell = |text: &str| text.replace('|', "\\|");
    writeln!(out, "{INTRODUCTION}")?;
    for event in events {
        writeln!(
            out,
            "## {}\n\n{}\n\nParameters: `{}`.\n",
            event.name,
            event.meaning,
            event.parameters.join("`, `")
        )?;
        if !event.guards.is_empty() {
            writeln!(out, "| Guard | If false | What must hold | Conditions |\n|---|---|---|---|")?;
            for guard in &event.guards {
                let conditions = if guard.atoms.len() > 1 {
                    format!("`{}`", cell(&guard.numbered_formula()))
                } else {
                    String::new()
                };
                writeln!(
                    out,
                    "| `{}` | {} | {} | {conditions} |",
                    guard.name,
                    guard.consequence(),
                    cell(guard.meaning)
                )?;
            }
            writeln!(out)?;
        }
    }
    writeln!(out, "## Why a call is undetermined\n\n| Reason | Meaning |\n|---|---|")?;
    Reason::ALL.iter().try_for_each(|reason| writeln!(out, "| {reason} | {} |", cell(reason.meaning())))
}
