//! The imports that the code of every forge needs.

pub use anyhow::{Result, bail, ensure};
pub use jiff::Timestamp;
pub use serde::Deserialize;
pub use serde::de::DeserializeOwned;
pub use serde_json::{Value, json};
pub use url::Url;

pub use super::config::without_path;
pub use super::issues::*;
pub use super::model::*;
pub use super::post::*;
pub use super::{About, Entry, Forge, ForgeApi, ForgeConfig, Listing, Role, Variables};
pub use crate::common::process::Process;
pub use crate::worker::git::CommitId;
pub use crate::worker::git::diff::{Position, Side};
pub use crate::worker::http::{
    ApiError, ApiResult, Call, Client, Endpoint, FieldError, MOST_PAGES, Operation, Page, graphql,
    segment, too_many_pages,
};
