//! The ids of commits and the names of refs, as types that cannot be mixed up with other text.

use serde::{Deserialize, Serialize};

macro_rules! text_type {
    ($(#[$about:meta])* $name:ident) => {
        $(#[$about])*
        #[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
        pub struct $name(String);

        impl $name {
            pub fn new(text: impl Into<String>) -> Self {
                Self(text.into())
            }
        }

        impl std::ops::Deref for $name {
            type Target = str;

            fn deref(&self) -> &str {
                &self.0
            }
        }

        impl AsRef<std::ffi::OsStr> for $name {
            fn as_ref(&self) -> &std::ffi::OsStr {
                self.0.as_ref()
            }
        }

        impl std::fmt::Display for $name {
            fn fmt(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
                self.0.fmt(f)
            }
        }
    };
}

text_type! {
    /// A commit's whole id. It is empty where a forge does not know it yet.
    CommitId
}

text_type! {
    /// A ref's whole name, such as `refs/heads/main`.
    RefName
}

impl CommitId {
    /// As people quote it.
    pub fn short(&self) -> &str {
        self.get(..10).unwrap_or(self)
    }
}

impl RefName {
    pub fn of_branch(branch: &str) -> Self {
        Self(format!("refs/heads/{branch}"))
    }
}
