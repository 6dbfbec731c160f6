//! Finds the character from a web page or a word processor that spoils a TOML file. The parser's own message
//! does not name it, and it looks like the right one.

use std::ops::Range;

use toml::de::DeTable;

/// `LINE:COLUMN: MESSAGE`, if such a character is the cause of the text's first error of syntax.
pub fn find(text: &str) -> Option<String> {
    let span = first_error(text)?;
    let start = text[..text.floor_char_boundary(span.start)].rfind('\n').map_or(0, |end| end + 1);
    let line = text[start..].lines().next()?;
    let suspects = line.char_indices().filter_map(|(at, found)| Some((start + at, found, describe(found)?)));
    let is_blamed = |at: usize| at == span.start || span.contains(&at);
    let mends_line = |rest: &str, mended: &str| {
        let (before, after) = (&text[..start + line.len() - rest.len()], &text[start + line.len()..]);
        first_error(&[before, mended, after].concat())
            .is_none_or(|later| later.start > before.len() + mended.len())
    };
    // A string that a curly quote should have closed fails only at the end of its line.
    let mends_alone = |at: usize, found: char, meant: &str| {
        let rest = &line[at - start..];
        mends_line(rest, &[meant, &rest[found.len_utf8()..]].concat())
    };
    let all_mended: String = line
        .chars()
        .map(|found| describe(found).map_or(found.into(), |(_, meant)| meant.to_owned()))
        .collect();
    let (at, found, (name, meant)) = suspects
        .clone()
        .find(|&(at, ..)| is_blamed(at))
        .or_else(|| {
            suspects.clone().rev().take(2).find(|&(at, found, (_, meant))| mends_alone(at, found, meant))
        })
        .or_else(|| suspects.clone().next().filter(|_| mends_line(line, &all_mended)))?;
    let remedy = match meant {
        "" => "remove it".into(),
        " " => "type a plain space in its place".into(),
        _ => format!("type {meant} in its place"),
    };
    let place = super::place_after(&text[..at]);
    Some(format!("{place}: TOML does not allow {name} (U+{:04X}) here; {remedy}", u32::from(found)))
}

fn first_error(text: &str) -> Option<Range<usize>> {
    DeTable::parse(text).err()?.span()
}

/// What a character is called, and what was meant by it.
fn describe(character: char) -> Option<(&'static str, &'static str)> {
    Some(match character {
        '\u{a0}' | '\u{2007}' | '\u{202f}' => ("a no-break space", " "),
        '\u{2000}'..='\u{200a}' | '\u{205f}' | '\u{3000}' => ("a typographic space", " "),
        '\u{ad}' | '\u{200b}'..='\u{200f}' | '\u{2060}' | '\u{feff}' => ("an invisible character", ""),
        '\u{2018}'..='\u{201b}' => ("a curly quote", "'"),
        '\u{201c}'..='\u{201f}' => ("a curly quote", "\""),
        '\u{2010}'..='\u{2015}' | '\u{2212}' => ("a typographic dash", "-"),
        _ => return None,
    })
}

#[cfg(test)]
mod tests {
    use super::find;

    #[test]
    fn the_character_is_named_with_its_place() {
        for (line, column, name) in [
            ("a\u{a0}= 1", 2, "a no-break space (U+00A0)"),
            ("\u{a0}\u{a0}a = 1", 1, "a no-break space (U+00A0)"),
            ("a =\u{a0}'b'", 4, "a no-break space (U+00A0)"),
            ("a = 'it’s'\u{a0}", 11, "a no-break space (U+00A0)"),
            ("a = [1,\u{202f}2]", 8, "a no-break space (U+202F)"),
            ("\u{a0}", 1, "a no-break space (U+00A0)"),
            ("a\u{a0}=\u{a0}[[1,\u{a0}2],\u{a0}[3,\u{a0}4]]", 2, "a no-break space (U+00A0)"),
            ("a = “two words”", 5, "a curly quote (U+201C)"),
            ("a = ‘b’", 5, "a curly quote (U+2018)"),
            ("a = \"it’s” # é", 10, "a curly quote (U+201D)"),
            ("a = −1", 5, "a typographic dash (U+2212)"),
            ("[[a\u{200b}]]", 4, "an invisible character (U+200B)"),
        ] {
            let found = find(&format!("first = '“é”'\r\n{line}\r\nlast = 1")).unwrap_or_default();
            assert!(
                found.starts_with(&format!("2:{column}: TOML does not allow {name}")),
                "{line:?}: {found}"
            );
        }
    }

    #[test]
    fn a_character_in_a_string_or_a_comment_is_not_blamed() {
        for text in ["a = '“b”\u{a0}'", "a = \"it’s", "a = 'b’s' c", "a = b # “c”", "a = '“'\nb ="]
        {
            assert_eq!(find(text), None, "{text:?}");
        }
    }
}
