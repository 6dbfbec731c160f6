//! Gives arbitrary bytes to a reader, and uses what it accepts as the commands would. None may panic, hang or
//! exhaust memory. `cargo xtask fuzz-parsers` runs these under cargo-fuzz.

use std::io::{Cursor, Write, sink};
use std::time::Duration;

use explore::robust::{Catalogue, ValuesFile};
use mediator::Checker;
use pipeline::{Invariants, SavedTrace, judge_saved};
use timing::{Language, Problem, Scope};
use trace::text::{Palette, RecordText};
use workload::description::{Needs, Source};
use workload::{Constants, Descriptions, Program};

/// The reader of this name.
///
/// # Panics
///
/// If there is none.
pub fn reader(name: &str) -> fn(&[u8]) {
    match name {
        "program" => |data| program(&text(data)),
        "descriptions" => |data| descriptions(&text(data)),
        "values" => |data| values(&text(data)),
        "automata" => |data| problem(&text(data), Language::Automata),
        "system" => |data| problem(&text(data), Language::System),
        "tables" => |data| tables(&text(data)),
        "lines" => trace,
        "frame" => frame,
        "event" => event,
        "eventb" => |data| own_model(&text(data)),
        _ => panic!("there is no reader {name:?}"),
    }
}

fn text(data: &[u8]) -> String {
    String::from_utf8_lossy(data).into_owned()
}

fn program(text: &str) {
    let Ok(program) = Program::parse(Descriptions::builtin(), text) else { return };
    let printed = program.to_string();
    let again = Program::parse(Descriptions::builtin(), &printed).map(|again| again.to_string());
    assert_eq!(again.map_err(|error| error.to_string()), Ok(printed));
    drop((program.lower(), program.to_c()));
}

fn descriptions(text: &str) {
    let sources = [Source { name: "fuzzed", text }];
    drop((Needs::of(&sources), Descriptions::extended(&sources, &[])));
}

fn values(text: &str) {
    drop(ValuesFile::parse("fuzzed.toml".as_ref(), text).map(|file| Catalogue::new(&[file]).map(drop)));
}

fn problem(text: &str, language: Language) {
    let check = |problem: Problem| problem.check(&Scope::default(), Duration::from_millis(2));
    drop(Problem::parse(text, language).map(check));
}

/// A model, a binding and a model trace, with `%%` between them.
fn own_model(text: &str) {
    let mut parts = text.split("%%");
    let mut source =
        |path: &str| eventb::Source { path: path.into(), text: parts.next().unwrap_or_default().into() };
    let (mut model, file, trace) = (source("fuzzed.eventb"), source("fuzzed.toml"), source("fuzzed.jsonl"));
    model.path.set_extension(if text.starts_with('<') { "bum" } else { "eventb" });
    drop(binding::Binding::check(
        vec![model.clone()],
        &binding::Options { file: Some(&file), ..Default::default() },
    ));
    let Ok(specification) = eventb::Specification::read(vec![model], None) else { return };
    let Ok(model) =
        eventb::Model::new(specification, &eventb::Setup { values: Some(&file), ..Default::default() })
    else {
        return;
    };
    let (mut animator, mut occurrence) = (eventb::Animator::start(&model).0, eventb::Occurrence::default());
    for line in trace.text.lines() {
        drop(animator.read(line.as_bytes(), &mut occurrence).map(|()| animator.judge(&occurrence)));
    }
}

/// The formats that are little more than a library's.
fn tables(text: &str) {
    drop((text.parse::<report::check::Waivers>(), text.parse::<diff::Waivers>(), Constants::parse(text)));
    drop((text.parse::<report::check::Profile>(), text.parse::<report::check::Baseline>()));
    drop(report::coverage::parse(text).map(|coverage| report::coverage::write_html(&mut sink(), &coverage)));
}

fn trace(data: &[u8]) {
    let _ = monitor_user::InterruptRecord::read_all(data, drop);
    let Ok(reader) = trace::Reader::new(Cursor::new(data.to_vec())) else { return };
    for record in reader.map_while(Result::ok) {
        drop((RecordText(&record, Palette::default()).to_string(), trace::write_json(&mut sink(), &record)));
    }
    let mut file = tempfile::NamedTempFile::new().expect("make a file");
    file.write_all(data).expect("write it");
    drop(
        SavedTrace::open(file.path())
            .map(|saved| judge_saved(saved, &mut Checker::default(), Invariants::Trusted)),
    );
}

/// `content` is that of a frame, since no mutation would get past the checksum.
fn frame(content: &[u8]) {
    let mut file = Vec::new();
    drop(trace::BinaryWriter::new(&mut file));
    let compressed = zstd::bulk::compress(content, -8).expect("compress");
    file.extend((compressed.len() as u32).to_le_bytes().into_iter().chain(compressed));
    trace(&file);
}

fn event(data: &[u8]) {
    let Ok(event) = postcard::from_bytes(data) else { return };
    let listed = replay::Listed { number: 1, event: &event, palette: Palette::default() };
    drop((listed.to_string(), listed.write_json(&mut sink())));
}
