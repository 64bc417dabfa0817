//! Tells which kind of forge is at an address. It sends no token.

use std::time::Duration;

use super::ForgeKind;

const TIME_LIMIT: Duration = Duration::from_secs(5);

/// `base` has a scheme and no last slash.
pub fn kind_at(base: &str) -> Option<ForgeKind> {
    match base {
        "https://github.com" => return Some(ForgeKind::Github),
        "https://gitlab.com" => return Some(ForgeKind::Gitlab),
        "https://codeberg.org" | "https://gitea.com" => return Some(ForgeKind::Gitea),
        _ if base.ends_with(".ghe.com") => return Some(ForgeKind::Github),
        _ => {}
    }
    let agent = super::transport::agent(base, TIME_LIMIT);
    // Each serves its own version of the API, and answers there in JSON even to refuse.
    for (kind, path) in [
        (ForgeKind::Gitlab, "api/v4/version"),
        (ForgeKind::Gitea, "api/v1/version"),
        (ForgeKind::Github, "api/v3/meta"),
    ] {
        let answer = agent.get(format!("{base}/{path}")).call().ok()?;
        let is_json = answer.body().mime_type().is_some_and(|mime| mime.ends_with("json"));
        if is_json && matches!(answer.status().as_u16(), 200 | 401 | 403) {
            return Some(kind);
        }
    }
    None
}
