//! The target for cargo-fuzz. `KVERDICT_READER` names the reader.

#![no_main]

use std::sync::LazyLock;

static READER: LazyLock<fn(&[u8])> =
    LazyLock::new(|| kverdict_parsers::reader(&std::env::var("KVERDICT_READER").unwrap_or_default()));

libfuzzer_sys::fuzz_target!(|data: &[u8]| READER(data));
