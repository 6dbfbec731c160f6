//! Enums whose variants users see by name.

/// Declares an enum in which each variant has a name, and its doc comment as its meaning.
macro_rules! named {
    ($(#[$about:meta])* pub enum $type:ident { $($(#[doc = $doc:literal])+ $variant:ident $name:literal,)* }) => {
        $(#[$about])*
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
        pub enum $type {
            $($(#[doc = $doc])+ $variant,)*
        }

        $crate::named::name_variants!($type { $($variant $name concat!($($doc),+).trim_ascii_start(),)* });
    };
}

/// Gives an enum the list of its variants, and each variant its name and its meaning.
macro_rules! name_variants {
    ($type:ident { $($variant:ident $name:literal $meaning:expr,)* }) => {
        impl $type {
            /// Every one, in order.
            pub const ALL: &[Self] = &[$(Self::$variant),*];

            /// Its name in what users read and write.
            pub fn name(self) -> &'static str {
                match self {
                    $(Self::$variant => $name,)*
                }
            }

            /// What it means.
            pub fn meaning(self) -> &'static str {
                match self {
                    $(Self::$variant => $meaning,)*
                }
            }
        }
    };
}

pub(crate) use {name_variants, named};
