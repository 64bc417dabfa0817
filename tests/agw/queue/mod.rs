//! The queue: the client, the sources, and polls from end to end.

mod client;
mod doctor;
mod failures;
mod finishing;
mod fixture;
mod hosted;
mod init;
mod naming;
mod outgoing;
mod plan;
mod real;
mod sources;
mod specs;
mod triggers;
mod watching;

use agw::worker::forge::{ForgeApi, ForgeConfig, ForgeKind, Locator, TopicKind};

fn forge_config(kind: ForgeKind, url: &str, token: &str) -> ForgeConfig {
    let table = format!("kind = '{kind}'\nurl = '{url}'\ntoken_command = ['echo', '{token}']");
    toml::from_str(&table).unwrap()
}

fn connect(forge: &crate::forges::StandIn) -> ForgeApi {
    ForgeApi::connect(&forge_config(forge.kind, &forge.url, crate::forges::TOKEN)).unwrap()
}

fn request(source: &ForgeApi, project: &str, number: u64) -> Locator {
    let forge = source.config.name();
    Locator { forge, project: project.into(), kind: TopicKind::Request, number }
}
