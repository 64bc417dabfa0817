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
    pub fn to(scheme: &str, host: &str) -> Option<Self> {
        // ureq's own choice starts with ALL_PROXY, which often names a SOCKS proxy.
        let names = [scheme, "https", "http", "all"].map(|it| format!("{it}_proxy"));
        let values =
            names.iter().flat_map(|it| [it.clone(), it.to_uppercase()]).flat_map(std::env::var);
        let proxy = values
            .flat_map(|it| ureq::Proxy::new(&it))
            .find(|it| it.protocol() == ureq::ProxyProtocol::Http)?;
        if ureq::Proxy::try_from_env()?.is_no_proxy(&format!("{scheme}://{host}/").parse().ok()?) {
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
