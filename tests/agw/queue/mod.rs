//! The queue: the client, the sources, and polls from end to end.

mod client;
mod hard_days;
mod naming;
mod office;
mod plan;
mod real;
mod sources;
mod waking;
mod watching;

use agw::worker::forge::{ForgeConfig, ForgeKind, Locator, TopicKind};
use agw::worker::source::Source;

fn forge_config(kind: ForgeKind, url: &str, token: &str) -> ForgeConfig {
    let table = format!("kind = '{kind}'\nurl = '{url}'\ntoken_command = ['echo', '{token}']");
    toml::from_str(&table).unwrap()
}

fn connect(forge: &crate::forges::StandIn) -> Source {
    Source::connect(&forge_config(forge.kind, &forge.url, crate::forges::TOKEN)).unwrap()
}

fn request(source: &Source, project: &str, number: u64) -> Locator {
    let forge = source.config.name();
    Locator { forge, project: project.into(), kind: TopicKind::Request, number }
}
