//! Drafts, the yes, and what is sent.
