//! Call descriptions, programs in text form, and the sandbox that runs them.
