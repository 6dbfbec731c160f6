//! Makes programs and has them judged.
