//! Cases for modes, owners and times, and for the set-id bits that a change to a file clears.

use itertools::iproduct;
use model::Capabilities;

use crate::suite::acl;
use crate::suite::cases::Cases;
use crate::suite::identity::*;
use crate::suite::script::{Kind, Script, call};
use crate::suite::users::{ALICE, BOB, GUESTS, STAFF};

const KINDS: [Kind; 2] = [Kind::File, Kind::Directory];

pub fn add(cases: &mut Cases<'_>) {
    modes(cases);
    owners(cases);
    writes(cases);
    times(cases);
}

fn modes(cases: &mut Cases<'_>) {
    let callers = [
        OWNER,
        OUTSIDE_OWNER,
        OUTSIDE_OWNER.with(Capabilities::FSETID),
        MEMBER,
        POWERLESS_ROOT,
        OTHER.with(Capabilities::FOWNER),
        OTHER.with(Capabilities::DAC_OVERRIDE),
    ];
    let acls = [("plain", None), ("acl", Some(acl::EXTENDED))];
    for (kind, mode, (name, list), who) in
        iproduct!(KINDS, [0, 0o640, 0o2640, 0o7777, 0o170_600], acls, callers)
    {
        cases.add(format_args!("chmod/{kind}/{mode:04o}/{name}/{who}"), |script| {
            script.make("x", kind, 0o4755);
            if let Some(list) = list {
                acl::set(script, "x", acl::ACCESS, list);
            }
            script.acting_as(who, |script| call!(script, "chmod('x', 0{mode:o})"));
            acl::look(script, "x");
        });
    }
}

fn owners(cases: &mut Cases<'_>) {
    let users = [("keep", -1), ("same", ALICE.into()), ("other", i64::from(BOB))];
    let groups = [("keep", -1), ("same", STAFF.into()), ("guests", GUESTS.into()), ("other", i64::from(BOB))];
    let callers = [
        ROOT,
        OWNER,
        OUTSIDE_OWNER,
        MEMBER,
        OTHER.with(Capabilities::CHOWN),
        OTHER.with(Capabilities::FOWNER),
        OTHER.with(Capabilities::CHOWN.union(Capabilities::FOWNER)),
    ];
    for (kind, mode, (user_name, user), (group_name, group), who) in
        iproduct!(KINDS, [0o644, 0o4666, 0o2666, 0o2676], users, groups, callers)
    {
        cases.add(
            format_args!("chown/{kind}/{mode:04o}/user-{user_name}/group-{group_name}/{who}"),
            |script| {
                script.make("x", kind, mode);
                script.acting_as(who, |script| call!(script, "chown('x', {user}, {group})"));
                script.look(&["x"]);
            },
        );
    }
}

fn writes(cases: &mut Cases<'_>) {
    type Way = fn(&mut Script, &str);
    let ways: [(&str, Way); 6] = [
        ("nothing", |_, _| {}),
        ("truncate", |script, _| script.call("truncate('x', 1)")),
        // The file is empty already, so a filesystem may take a short cut.
        ("truncate-empty", |script, _| script.call("truncate('x', 0)")),
        ("ftruncate", |script, fd| call!(script, "ftruncate({fd}, 2)")),
        ("open", |script, _| _ = script.open("x", "O_WRONLY|O_TRUNC")),
        ("write", |script, fd| call!(script, "write({fd}, 'x', 1)")),
    ];
    let callers = [OWNER, MEMBER, OTHER, OTHER.with(Capabilities::FSETID)];
    for ((way, change), mode, who) in iproduct!(ways, [0o4666, 0o2666, 0o2676, 0o7777], callers) {
        cases.add(format_args!("set-id/{way}/{mode:04o}/{who}"), |script| {
            script.file("x", mode);
            script.acting_as(who, |script| {
                let fd = script.open("x", "O_WRONLY");
                change(script, &fd);
            });
            script.look(&["x"]);
        });
    }
}

fn times(cases: &mut Cases<'_>) {
    let times =
        [("now", "0, UTIME_NOW"), ("omit", "0, UTIME_OMIT"), ("given", "1000, 0"), ("bad", "0, 1000000000")];
    let callers =
        [OWNER, MEMBER, OTHER, OTHER.with(Capabilities::FOWNER), OTHER.with(Capabilities::DAC_OVERRIDE)];
    for ((access, first), (change, second), flag, who) in
        iproduct!(times, times, [("plain", "0"), ("append-only", "FS_APPEND_FL")], callers)
    {
        cases.add(format_args!("times/{access}/{change}/{}/{who}", flag.0), |script| {
            script.file("x", 0o464);
            if flag.1 != "0" {
                script.flag("x", flag.1);
            }
            script.acting_as(who, |script| {
                call!(script, "utimensat(AT_FDCWD, 'x', &AUTO={{{{{first}}}, {{{second}}}}}, 0)");
            });
        });
    }
}
