//! The rows.

pub(super) static ROWS: &[super::Row] = &[];
