//! Records as people read them, in strace's notation. Nothing that a traced program chose can reach a
//! terminal unescaped.
//!
//! ```
//! use kverdict_trace::text::{Errno, ModeString, Quoted};
//!
//! assert_eq!(Quoted(b"a\x1b[2J\xff").to_string(), r#""a\33[2J\377""#);
//! assert_eq!(Errno(13).to_string(), "EACCES");
//! assert_eq!(ModeString(0o41777).to_string(), "drwxrwxrwt");
//! ```

mod call;
mod constants;
mod names;
mod number;
mod place;
mod quote;
mod record;
mod structures;

pub use call::{CallText, DescriptorPaths, Palette};
pub use names::{Errno, ModeString, SignalName, SyscallName};
pub use place::line_and_column;
pub use quote::{Escaped, Quoted, is_shown};
pub use record::RecordText;
