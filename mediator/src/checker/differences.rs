//! Says which value a wrong result had, and which entry or attribute the closing scan found to differ.

use std::sync::Arc;

use bstr::ByteSlice;
use model::{Acl, Attributes, Check, Event, Known, Outcome, Xattr};

use super::StateLine;
use crate::{Judgement, Step};

/// What the lines on the names of extended attributes are about.
pub(super) const XATTRS: &str = "extended attributes";

/// What a call did wrong, without anything that differs from run to run, such as a time or an inode number.
pub(super) fn result(judgement: &Judgement<'_>, check: Option<&Check>) -> String {
    let seen = judgement.event.seen().unwrap_or_default();
    let size = match judgement.event {
        Event::Stat(stat) => stat.held.as_ref().and_then(|held| held.size),
        Event::Rescan(scan) => scan.held.as_ref().and_then(|held| held.size),
        _ => None,
    };
    let value = match (judgement.outcome, check.map(|check| check.guard)) {
        (Outcome::Failed(errno), _) => Some(errno.to_string()),
        (_, Some(guard)) if guard.errno.is_some() => Some("succeeds".into()),
        (_, guard) => match guard.map_or("", |guard| guard.name) {
            "file_mode" | "created_mode" => seen.mode.map(|mode| format!("mode {mode:?}")),
            "file_owner" | "created_owner" => seen.owner.map(|user| format!("owner {}", user.0)),
            "file_group" | "created_group" => seen.group.map(|group| format!("group {}", group.0)),
            "link_count" | "created_links" => seen.links.map(|links| format!("count {links}")),
            "file_size" | "link_size" => size.map(|size| format!("size {size}")),
            "final_entries" => Some(if seen.kind.is_some() { "present" } else { "missing" }.into()),
            _ => None,
        },
    };
    value.unwrap_or_else(|| "wrong".into())
}

/// A pair of lines for each thing that the closing scan found otherwise than the model has it.
pub(super) fn lines(step: &Step<'_>, event: &Event, check: &Check) -> Vec<StateLine> {
    let Event::Rescan(scan) = event else { return Vec::new() };
    let pair = |what: &str, texts: [String; 2]| {
        let line = |(role, state)| StateLine { role, what: what.into(), state, since: None };
        ["expected", "reported"].into_iter().zip(texts).map(line).collect::<Vec<_>>()
    };
    match (check.guard.name, &scan.attributes) {
        ("final_entries", found) => {
            let states =
                [found.is_none(), found.is_some()].map(|exists| if exists { "exists" } else { "is absent" });
            pair(&format!("entry {:?}", step.entities.text(scan.name).as_bstr()), states.map(String::from))
        }
        ("final_attributes", Some(found)) => {
            let own = &step.machine.inode(step.machine.entry(scan.directory, scan.name).file()).attributes;
            let both = parts(step, own).into_iter().zip(parts(step, found));
            let known = both.filter_map(|((what, own), (_, found))| Some((what, [own.ok()?, found.ok()?])));
            known
                .filter(|(_, [own, found])| own != found)
                .flat_map(|(what, texts)| pair(what, texts))
                .collect()
        }
        _ => Vec::new(),
    }
}

/// The attributes that `final_attributes` compares, in words.
fn parts(step: &Step<'_>, attributes: &Attributes) -> [(&'static str, Known<String>); 5] {
    let acl = |acl: &Known<Option<Arc<Acl>>>| {
        acl.clone().map(|acl| acl.map_or_else(|| "none".into(), |acl| format!("{acl:?}")))
    };
    let names = attributes.xattrs.clone().map(|all| {
        let name = |xattr: &Xattr| format!("{:?}", step.entities.text(xattr.name).as_bstr());
        let mut names: Vec<_> = all.iter().map(name).collect();
        names.sort();
        format!("[{}]", names.join(", "))
    });
    let capabilities = attributes.capabilities.as_ref().map(|given| format!("{given:?}"));
    [
        ("flags", attributes.flags.map(|flags| format!("{flags:?}"))),
        ("ACL", acl(&attributes.acl)),
        ("default ACL", acl(&attributes.default_acl)),
        (XATTRS, names),
        ("capabilities", capabilities.ok_or(model::Reason::Contents)),
    ]
}
