//! The list of all forges, trackers, harnesses or kinds of run.

/// Declares an enum with one variant for each entry, which dereferences to that entry.
macro_rules! registry {
    (
        $(#[$attribute:meta])*
        pub enum $kind:ident: $target:ty { $($(#[$about:meta])* $variant:ident => $entry:expr,)+ }
    ) => {
        #[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, strum::Display)]
        #[derive(strum::VariantArray, strum::VariantNames)]
        #[strum(serialize_all = "lowercase")]
        $(#[$attribute])*
        pub enum $kind { $($(#[$about])* $variant,)+ }

        impl $kind {
            pub fn all() -> impl Iterator<Item = Self> + Clone {
                <Self as strum::VariantArray>::VARIANTS.iter().copied()
            }
        }

        impl std::ops::Deref for $kind {
            type Target = $target;

            fn deref(&self) -> &'static $target {
                match self { $(Self::$variant => &$entry,)+ }
            }
        }
    };
}
