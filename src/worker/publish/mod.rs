//! The only code that writes to a forge or a remote.
