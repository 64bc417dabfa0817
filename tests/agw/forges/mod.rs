//! The forges that tests talk to: a real Gitea, and stand-ins for the hosted ones.
