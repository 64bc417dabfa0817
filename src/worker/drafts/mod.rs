//! What an agent prepared for the owner's yes.
