//! End-to-end tests of the real binary, one module for each topic.
//!
//! Every module also runs inside the guests, unless `guests::HOST_ONLY` names it. A guest has the
//! programs of `tests/programs`, `sh`, coreutils and the few others in `guests::TOOLS`.

mod environment_looks;
mod environment_scans;
mod harness;
