//! Tests that may run in a guest only.

use std::env;

/// Whether this is a guest of `cargo xtask guest`.
pub fn in_guest() -> bool {
    env::var_os("KVERDICT_GUEST").is_some()
}

/// Fails outside a guest. Call it first in a test that traces the whole machine or changes its
/// settings, and mark the test `#[ignore = "runs in the guests"]`: they run ignored tests too.
#[track_caller]
pub fn require_guest() {
    assert!(in_guest(), "this test affects the whole machine; run it with `cargo xtask guest`");
}
