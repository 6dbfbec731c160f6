//! The forms of a comparison.

pub(super) mod html;
pub(super) mod json;
pub(super) mod suites;
pub(super) mod text;
