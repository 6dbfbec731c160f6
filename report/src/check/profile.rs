//! A profile: what a filesystem is meant to offer, and meant to lack.

use std::collections::BTreeMap;
use std::io::{self, Write};
use std::str::FromStr;

use model::{Feature, Support};
use serde::Deserialize;
use support::diagnostic::Diagnostic;
use support::escape::Quoted;
use toml::Spanned;

/// The content of a profile file. It says nothing about a feature that it leaves out.
#[derive(Debug, Default)]
pub struct Profile(BTreeMap<Feature, Support>);

#[derive(Deserialize)]
#[serde(rename_all = "lowercase")]
enum Meant {
    Offered,
    Absent,
    Ignored,
}

impl FromStr for Profile {
    type Err = Diagnostic;

    fn from_str(text: &str) -> Result<Self, Diagnostic> {
        let entries: BTreeMap<Spanned<String>, Meant> = toml::from_str(text).map_err(|error| {
            let message = format!("{}; each line is like `owners = \"ignored\"`", error.message());
            Diagnostic::new(text, error.span().map_or(0, |span| span.start), message)
        })?;
        let entry = |(name, meant): (Spanned<String>, Meant)| {
            let feature = Feature::named(name.get_ref()).ok_or_else(|| {
                let names = Vec::from_iter(Feature::ALL.iter().map(|feature| feature.name())).join(", ");
                let message =
                    format!("there is no feature {}; choose one of: {names}", Quoted(name.get_ref()));
                Diagnostic::new(text, name.span().start, message)
            })?;
            let support = match meant {
                Meant::Offered => Support::Offered,
                Meant::Absent => Support::Absent,
                Meant::Ignored => Support::Ignored,
            };
            Ok((feature, support))
        };
        entries.into_iter().map(entry).collect::<Result<_, _>>().map(Self)
    }
}

impl Profile {
    /// What the filesystem is meant to do with a feature, if the profile says.
    pub fn meant(&self, feature: Feature) -> Option<Support> {
        self.0.get(&feature).copied()
    }

    /// Writes a profile under which all that was found is meant, but for a feature that is broken.
    pub fn write_draft(out: &mut impl Write, found: &[(Feature, Support)]) -> io::Result<()> {
        writeln!(
            out,
            "# What this filesystem is meant to do with each feature: \"offered\", \"absent\" (it is refused) or"
        )?;
        writeln!(
            out,
            "# \"ignored\" (it is accepted, and has no effect). Change each line that shows a fault."
        )?;
        found.iter().try_for_each(|&(feature, support)| {
            let value = match support {
                Support::Broken(errno) => {
                    format!("\"absent\"  # It is refused with {errno}, which stays a finding.")
                }
                Support::Ignored if feature == Feature::Permissions => {
                    "\"ignored\"  # Then no call is blamed for succeeding without the right to.".into()
                }
                other => format!("\"{}\"", word(other)),
            };
            writeln!(out, "\n# {}\n{} = {value}", feature.meaning(), feature.name())
        })
    }
}

/// The word for it in profiles and reports.
pub(super) fn word(support: Support) -> &'static str {
    match support {
        Support::Offered => "offered",
        Support::Absent => "absent",
        Support::Broken(_) => "broken",
        Support::Ignored => "ignored",
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_draft_reads_back_as_what_was_found() {
        let found = [
            (Feature::Owners, Support::Ignored),
            (Feature::Acls, Support::Absent),
            (Feature::Case, Support::Offered),
        ];
        let mut text = Vec::new();
        Profile::write_draft(&mut text, &found).unwrap();
        assert_eq!(String::from_utf8(text).unwrap().parse::<Profile>().unwrap().0, found.into());
    }

    #[test]
    fn a_wrong_line_is_named() {
        for (text, start) in [
            ("modes = 'absent'\nowner = 'ignored'", "2:1: there is no feature \"owner\""),
            ("modes = 'no'", "1:9: unknown variant `no`"),
        ] {
            let error = text.parse::<Profile>().unwrap_err().to_string();
            assert!(error.starts_with(start), "{error}");
        }
    }
}
