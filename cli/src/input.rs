//! Small text files that a user gives.

use std::fs::File;
use std::io::Read;
use std::path::Path;

use anyhow::{Result, anyhow, ensure};
use encoding_rs_io::DecodeReaderBytesBuilder;

const LIMIT: u64 = 16 << 20;

/// The text of a file, in UTF-8 or as its byte order mark says. `what` names its kind in errors.
pub fn read_text(path: &Path, what: &str) -> Result<String> {
    let mut bytes = Vec::new();
    let read = |file| DecodeReaderBytesBuilder::new().build(file).take(LIMIT + 1).read_to_end(&mut bytes);
    File::open(path)
        .and_then(read)
        .map_err(|cause| anyhow!("cannot read the {what} {path:?}: {cause}; check its path"))?;
    ensure!(
        bytes.len() as u64 <= LIMIT,
        "{path:?} is larger than 16 MiB, so it is no {what}; check its path"
    );
    String::from_utf8(bytes).map_err(|_| anyhow!("the {what} {path:?} is not text in UTF-8; save it as that"))
}
