//! A mistake in a user's file, shown with its line and a pointer at the character.
//!
//! ```
//! use kverdict_support::diagnostic::Diagnostic;
//!
//! let mistake = Diagnostic::new("a = 1\nb = ?\n", 10, "expected a number").in_file("my.toml");
//! assert_eq!(mistake.to_string(), "my.toml:2:5: expected a number\n  |\n2 | b = ?\n  |     ^");
//! ```

use std::borrow::Cow;
use std::fmt;
use std::ops::Range;
use std::path::{Path, PathBuf};

use annotate_snippets::{Annotation, AnnotationKind, Group, Level, Renderer, Snippet};
use bstr::ByteSlice;

use crate::escape::{Escaped, Printable, Text};

/// How many characters of a long line are shown before the mistake, and from it on.
const SHOWN_BEFORE: usize = 70;
const SHOWN_AFTER: usize = 40;
/// How many bytes are shown at each end of a long message, which has repeated a huge word.
const MESSAGE_END: usize = 1000;
/// How many characters get a label with their code point.
const MOST_LABELS: usize = 3;

/// What is wrong with a text, and where. It prints as `FILE:LINE:COLUMN: MESSAGE`, then the line.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Diagnostic {
    /// The file, if the text has a name.
    pub file: Option<PathBuf>,
    /// From 1.
    pub line: usize,
    /// From 1, in characters.
    pub column: usize,
    /// What is wrong, and what to do.
    pub message: String,
    excerpt: Box<Excerpt>,
}

impl Diagnostic {
    /// A mistake at the character that holds byte `offset` of `text`, or at its end.
    pub fn new(text: impl Text, offset: usize, message: impl Into<String>) -> Self {
        let text = text.text_bytes();
        let offset = start_of_character(text, offset.min(text.len()));
        let start = text[..offset].rfind_byte(b'\n').map_or(0, |end| end + 1);
        let line = text[start..].lines().next().unwrap_or_default();
        let (before, after) = line.split_at(line.len().min(offset - start));
        Self {
            file: None,
            line: text[..start].find_iter("\n").count() + 1,
            column: before.to_str_lossy().chars().count() + 1,
            message: message.into(),
            excerpt: Box::new(Excerpt::new(before, after)),
        }
    }

    /// The error that serde_json gave for `text`.
    pub fn of_json(text: impl Text, error: &serde_json::Error) -> Self {
        let text = text.text_bytes().trim_ascii_end();
        let (line, column, message) = (error.line(), error.column(), error.to_string());
        let line_start: usize =
            text.lines_with_terminator().take(line.saturating_sub(1)).map(<[u8]>::len).sum();
        let message = message.trim_end_matches(&format!(" at line {line} column {column}"));
        Self::new(text, line_start + column.saturating_sub(1), message)
    }

    /// The same mistake, in the file of this name.
    pub fn in_file(self, path: impl AsRef<Path>) -> Self {
        Self { file: Some(path.as_ref().into()), ..self }
    }

    /// The same mistake, in a text whose symbols are meant not to be ASCII.
    pub fn among_symbols(mut self) -> Self {
        self.excerpt.has_symbols = true;
        self
    }

    /// The same mistake, with the message that `reword` makes of the old one.
    pub fn reworded<M: Into<String>>(self, reword: impl FnOnce(String) -> M) -> Self {
        Self { message: reword(self.message).into(), ..self }
    }
}

impl fmt::Display for Diagnostic {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.file.iter().try_for_each(|file| write!(f, "{}:", Escaped(file)))?;
        let message = shortened(&self.message).replace('\n', "\\n");
        write!(f, "{}:{}: {}\n{}", self.line, self.column, Printable(message), self.excerpt.render(self.line))
    }
}

impl std::error::Error for Diagnostic {}

/// The part of a line that is shown, not yet escaped.
#[derive(Clone, Debug, PartialEq, Eq)]
struct Excerpt {
    text: Vec<u8>,
    /// Where the mistake is in `text`.
    mistake: usize,
    /// Characters that are not ASCII get no label.
    has_symbols: bool,
}

impl Excerpt {
    fn new(before: &[u8], after: &[u8]) -> Self {
        let start = before.char_indices().rev().take(SHOWN_BEFORE).last().map_or(0, |(start, ..)| start);
        let end = after.char_indices().take(SHOWN_AFTER).last().map_or(0, |(_, end, _)| end);
        let dots = |is_cut| if is_cut { &b"..."[..] } else { b"" };
        let head = [dots(start > 0), &before[start..]].concat();
        Self {
            mistake: head.len(),
            has_symbols: false,
            text: [&head, &after[..end], dots(end < after.len())].concat(),
        }
    }

    fn render(&self, line: usize) -> String {
        let shown = Printable(&self.text).to_string();
        // Measured from the end, because the length of an escape depends on the character after it.
        let in_shown = |offset: usize| shown.len() - Printable(&self.text[offset..]).to_string().len();
        let annotate = |(bytes, label): (Range<usize>, Option<String>)| -> Annotation<'_> {
            let kind =
                if bytes.start == self.mistake { AnnotationKind::Primary } else { AnnotationKind::Context };
            kind.span(in_shown(bytes.start)..in_shown(bytes.end)).label(label)
        };
        let snippet =
            Snippet::source(&shown).line_start(line).annotations(self.marks().into_iter().map(annotate));
        // The excerpt is already cut to length.
        let renderer = Renderer::plain().term_width(u16::MAX.into());
        renderer.render(&[Group::with_level(Level::ERROR).element(snippet)])
    }

    /// The bytes to underline, with their labels: the mistake, and the punctuation nearest to it that is not
    /// ASCII. A curly quote or a dash that was pasted from a web page looks just like the right one.
    fn marks(&self) -> Vec<(Range<usize>, Option<String>)> {
        let mut marks: Vec<_> = (self.text.char_indices())
            .filter(|&(.., character)| !character.is_ascii() && character != char::REPLACEMENT_CHARACTER)
            .filter(|&(start, _, character)| start == self.mistake || !character.is_alphanumeric())
            .map(|(start, end, character)| {
                (start..end, Some(format!("U+{:04X} is not ASCII", u32::from(character))))
            })
            .collect();
        marks.sort_by_key(|(bytes, _)| bytes.start.abs_diff(self.mistake));
        marks.truncate(if self.has_symbols { 0 } else { MOST_LABELS });
        if marks.first().is_none_or(|(bytes, _)| bytes.start != self.mistake) {
            let (_, length) = bstr::decode_utf8(&self.text[self.mistake..]);
            marks.push((self.mistake..self.mistake + length, None));
        }
        marks
    }
}

fn start_of_character(text: &[u8], offset: usize) -> usize {
    let covers_offset = |&start: &usize| start + bstr::decode_utf8(&text[start..]).1 > offset;
    (offset.saturating_sub(3)..offset).find(covers_offset).unwrap_or(offset)
}

fn shortened(message: &str) -> Cow<'_, str> {
    if message.len() <= 2 * MESSAGE_END {
        return message.into();
    }
    let [head, tail] = [MESSAGE_END, message.len() - MESSAGE_END].map(|at| message.floor_char_boundary(at));
    format!("{}...{}", &message[..head], &message[tail..]).into()
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::Diagnostic;
    use crate::escape::is_shown;

    /// The lines under the message, for a mistake at the `?` or else at the end.
    fn excerpt(text: &[u8]) -> Vec<String> {
        let offset = text.iter().position(|&byte| byte == b'?').unwrap_or(text.len());
        Diagnostic::new(text, offset, "wrong").to_string().lines().skip(2).map(str::to_owned).collect()
    }

    #[test]
    fn the_pointer_stays_on_its_character_after_escapes_tabs_and_wide_characters() {
        assert_eq!(excerpt(b"\x1b[2J\xff\x011?\r\n"), [r"1 | \33[2J\377\0011?", r"  |                ^"]);
        assert_eq!(excerpt("\t漢é?".as_bytes()), ["1 |     漢é?", "  |        ^"]);
        assert_eq!(excerpt(b"a\r\nopen("), ["2 | open(", "  |      ^"]);
    }

    #[test]
    fn a_pasted_character_is_labelled_with_its_code_point() {
        assert_eq!(
            Diagnostic::new("é\u{a0}= 1", 3, "expected `=`").to_string(),
            "1:2: expected `=`\n  |\n1 | é\\302\\240= 1\n  |  ^^^^^^^^ U+00A0 is not ASCII"
        );
        assert!(excerpt("a = \"b” # é".as_bytes()).concat().contains("U+201D is not ASCII"));
    }

    #[test]
    fn a_huge_line_and_a_huge_message_are_cut() {
        let half = "a".repeat(8 << 20);
        let text =
            Diagnostic::new(format!("{half}?{half}"), half.len(), format!("no {half}; mend it")).to_string();
        let lines: Vec<_> = text.lines().collect();
        assert!(
            lines[0].starts_with("1:8388609: no a") && lines[0].ends_with("a; mend it") && text.len() < 2500
        );
        assert_eq!(lines[2], format!("1 | ...{}?{}...", &half[..70], &half[..39]));
        assert_eq!(lines[3].find('^'), lines[2].find('?'));
    }

    #[test]
    fn an_error_of_serde_json_says_its_place_once() {
        let text = "[1,\n é]";
        let mistake = Diagnostic::of_json(text, &serde_json::from_str::<Vec<u8>>(text).unwrap_err());
        assert_eq!((mistake.line, mistake.column, &*mistake.message), (2, 2, "expected value"));
    }

    proptest! {
        #[test]
        fn any_text_is_shown_without_a_control_character(
            text in "[a1 \t\r\n\x00\x1b\u{9b}\u{a0}\u{301}\u{200d}\u{202e}\u{2066}漢😀”]{0,200}",
            noise in proptest::collection::vec(any::<u8>(), 0..4),
            offset in 0..400usize,
        ) {
            let bytes = [&noise, text.as_bytes(), &noise].concat();
            let shown = Diagnostic::new(bytes, offset, &text).in_file(&text).to_string();
            prop_assert!(shown.chars().all(|it| is_shown(it) || matches!(it, '\n' | '\t')), "{shown}");
            prop_assert!(shown.lines().skip(1).all(|line| line.contains('|')) && shown.contains('^'), "{shown}");
        }
    }
}
