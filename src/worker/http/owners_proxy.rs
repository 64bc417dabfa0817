//! The proxy through which the owner's own programs reach other machines.

use base64::prelude::{BASE64_STANDARD, Engine};
use percent_encoding::percent_decode_str;

pub struct OwnersProxy {
    pub host: String,
    pub port: u16,
    /// The value of `Proxy-Authorization`.
    pub authorization: Option<String>,
}

impl OwnersProxy {
    /// None if the usual variables name no plain HTTP proxy, or exempt this host.
    pub fn to(host: &str) -> Option<Self> {
        let (proxy, target) =
            (ureq::Proxy::try_from_env()?, format!("http://{host}/").parse().ok()?);
        if proxy.protocol() != ureq::ProxyProtocol::Http || proxy.is_no_proxy(&target) {
            return None;
        }
        let login =
            proxy.username().map(|user| format!("{user}:{}", proxy.password().unwrap_or_default()));
        let encode =
            |login: String| BASE64_STANDARD.encode(Vec::from_iter(percent_decode_str(&login)));
        let authorization = login.map(|login| format!("Basic {}", encode(login)));
        Some(Self { host: proxy.host().to_owned(), port: proxy.port(), authorization })
    }
}
