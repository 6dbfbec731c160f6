//! Cases for modes and ACLs against each caller: on the file, on its directory, and in sticky directories.

use itertools::iproduct;
use model::Capabilities;

use crate::suite::acl::{self, Acl};
use crate::suite::acts::{self, Act};
use crate::suite::cases::Cases;
use crate::suite::identity::*;
use crate::suite::script::{Kind, Script, call};
use crate::suite::users::{ALICE, BOB, CAROL};

const CALLERS: [Caller; 8] = [
    OWNER,
    MEMBER.with(Capabilities::SYS_CHROOT),
    GUEST,
    GUEST_MEMBER,
    OTHER,
    POWERLESS_ROOT,
    OTHER.with(Capabilities::DAC_OVERRIDE),
    OTHER.with(Capabilities::DAC_READ_SEARCH),
];

/// Who may do what with a file.
#[derive(Clone, Copy)]
enum Grant {
    Mode(u32),
    Acl(Acl),
}

fn grants() -> Vec<(String, Grant)> {
    let modes = [0, 0o700, 0o070, 0o007, 0o755, 0o575, 0o557, 0o111, 0o222, 0o444, 0o666];
    let modes = modes.into_iter().map(|mode| (format!("{mode:04o}"), Grant::Mode(mode)));
    modes.chain(acl::VALID.iter().map(|&(name, acl)| (name.into(), Grant::Acl(acl)))).collect()
}

impl Grant {
    fn set(self, script: &mut Script, path: &str) {
        match self {
            Self::Mode(mode) => call!(script, "chmod('{path}', 0{mode:o})"),
            Self::Acl(acl) => acl::set(script, path, acl::ACCESS, acl),
        }
    }
}

/// What `dir/x` must be for the call to succeed.
fn fitting_kind(act: &Act) -> Kind {
    match act.name {
        "open-temporary" | "chdir" | "chroot" | "rmdir" => Kind::Directory,
        name if acts::MAKING.iter().any(|act| act.name == name) => Kind::Absent,
        _ => Kind::File,
    }
}

pub fn add(cases: &mut Cases<'_>) {
    let needs_only_search = |act: &&Act| ["stat", "open-read", "chmod", "chown"].contains(&act.name);
    let searching = acts::GUARDED.iter().chain(acts::USING).filter(needs_only_search);
    granted(cases, "file", "dir/x", acts::GUARDED.iter());
    granted(cases, "parent", "dir", acts::MAKING.iter().chain(acts::REMOVING).chain(searching));
    moved_directories(cases);
    sticky_directories(cases);
    hard_links(cases);
}

fn granted(cases: &mut Cases<'_>, role: &str, path: &str, acts: impl Iterator<Item = &'static Act>) {
    let grants = grants();
    for (act, (grant_name, grant), who) in iproduct!(acts, &grants, CALLERS) {
        cases.add(format_args!("permission/{role}/{}/{grant_name}/{who}", act.name), |script| {
            act.prepare(script, |script| script.stage(fitting_kind(act), 0o777));
            grant.set(script, path);
            script.acting_as(who, |script| act.on_target(script));
            act.look(script);
        });
    }
}

fn moved_directories(cases: &mut Cases<'_>) {
    for ((grant_name, grant), who) in iproduct!(grants(), CALLERS) {
        cases.add(format_args!("permission/moved/{grant_name}/{who}"), |script| {
            ["from", "from/x", "to"].iter().for_each(|path| script.directory(path, 0o777));
            grant.set(script, "from/x");
            script.acting_as(who, |script| script.call("rename('from/x', 'to/x')"));
            script.look(&["from", "to", "to/x"]);
        });
    }
}

/// The sticky bit, and what the `fs.protected_*` settings add to it.
fn sticky_directories(cases: &mut Cases<'_>) {
    use Kind::{Device, Directory, Fifo, File, Link};
    let targets = [
        ("unlink", File),
        ("rmdir", Directory),
        ("rename-from", File),
        ("rename-file-to", File),
        ("exchange", Directory),
        ("open-create", File),
        ("open-create", Fifo),
        ("open-create", Device),
        ("stat", Link),
    ];
    let owners = [("alice", ALICE), ("bob", BOB), ("carol", CAROL)];
    let callers = [OWNER, OTHER, OTHER.with(Capabilities::FOWNER), MEMBER];
    let modes = [0o777, 0o1777, 0o1775, 0o1757, 0o1755];
    for ((name, kind), mode, (owner_name, owner), who) in iproduct!(targets, modes, owners, callers) {
        cases.add(format_args!("sticky/{name}/{kind}/{mode:04o}/of-{owner_name}/{who}"), |script| {
            let act = acts::core().find(|act| act.name == name).expect("each name is an act's");
            act.prepare(script, |script| {
                script.directory("dir", mode);
                script.make("dir/x", kind, 0o777);
            });
            call!(script, "lchown('dir/x', {owner}, -1)");
            script.acting_as(who, |script| act.on_target(script));
            act.look(script);
        });
    }
}

fn hard_links(cases: &mut Cases<'_>) {
    let modes = [0o666, 0o664, 0o662, 0o4666, 0o2666, 0o2676];
    let callers = [OWNER, OTHER, OTHER.with(Capabilities::FOWNER), OTHER.with(Capabilities::DAC_OVERRIDE)];
    for (kind, mode, who) in iproduct!([Kind::File, Kind::Fifo, Kind::Link], modes, callers) {
        cases.add(format_args!("hard-link/{kind}/{mode:04o}/{who}"), |script| {
            script.stage(kind, mode);
            script.acting_as(who, |script| script.call("link('dir/x', 'dir/y')"));
            script.look(&["dir/x", "dir/y"]);
        });
    }

    let sources = [
        ("named", "dir/x", "O_RDONLY"),
        ("temporary", "dir", "O_TMPFILE|O_WRONLY"),
        ("exclusive", "dir", "O_TMPFILE|O_WRONLY|O_EXCL"),
    ];
    let callers = [ROOT, OWNER, OWNER.with(Capabilities::DAC_READ_SEARCH)];
    for ((source, path, flags), who, opener) in iproduct!(sources, callers, ["root", "caller"]) {
        cases.add(format_args!("hard-link/descriptor/{source}/{who}/opened-by-{opener}"), |script| {
            script.stage(Kind::File, 0o666);
            let early = (opener == "root").then(|| script.open(path, flags));
            who.take(script);
            let fd = early.unwrap_or_else(|| script.open(path, flags));
            // A temporary file can be given a name only once.
            for _ in 0..2 {
                call!(script, "linkat({fd}, '', AT_FDCWD, 'dir/y', AT_EMPTY_PATH)");
                script.look(&["dir/y"]);
                script.call("unlink('dir/y')");
            }
        });
    }
}
