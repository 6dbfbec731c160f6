//! Tests that may run in a guest only.

use std::env;

/// Fails outside a guest. Call it first in a test that traces the whole machine or changes its
/// settings, and mark the test `#[ignore = "runs in the guests"]`: they run ignored tests too.
#[track_caller]
pub fn require_guest() {
    let is_guest = env::var_os("KVERDICT_GUEST").is_some();
    assert!(is_guest, "this test affects the whole machine; run it with `cargo xtask guest`");
}
