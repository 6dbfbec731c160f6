//! Cases for a file that did not get its name by being made there. A filesystem that keeps a file's state under
//! its path must carry that state along.

use crate::suite::cases::Cases;

/// The ways in which `dir/x` comes to be the only entry of `dir`, from the file `other/x`.
const HISTORIES: [(&str, &[&str]); 5] = [
    ("renamed", &["rename('other/x', 'dir/old')", "rename('dir/old', 'dir/x')"]),
    ("moved", &["rename('other/x', 'dir/x')"]),
    ("parent-renamed", &["rmdir('dir')", "rename('other', 'dir')"]),
    ("linked", &["link('other/x', 'dir/x')"]),
    ("outlived", &["link('other/x', 'dir/x')", "unlink('other/x')"]),
];

const CALLS: [(&str, &str); 5] = [
    ("chmod", "chmod('dir/x', 0600)"),
    ("chown", "chown('dir/x', 0, 0)"),
    ("truncate", "truncate('dir/x', 100)"),
    ("unlink", "unlink('dir/x')"),
    ("rmdir-parent", "rmdir('dir')"),
];

pub fn add(cases: &mut Cases<'_>) {
    for (history, steps) in HISTORIES {
        for (name, call) in CALLS {
            cases.add(format_args!("history/{history}/{name}"), |script| {
                script.directory("dir", 0o777);
                script.directory("other", 0o777);
                script.file("other/x", 0o644);
                script.calls(steps);
                script.call(call);
                script.look(&["dir", "dir/x"]);
            });
        }
    }
}
