//! A package registry on loopback.

use std::path::PathBuf;
use std::sync::Arc;

use serde_json::json;
use sha2::{Digest, Sha256};
use tiny_http::{Header, Response, Server};

use super::real::Real;
use crate::support::write;

/// Serves the files of a folder.
pub struct Registry {
    pub url: String,
    pub folder: PathBuf,
    server: Arc<Server>,
}

impl Registry {
    pub fn start(real: &Real) -> Self {
        let (server, folder) =
            (Arc::new(Server::http("127.0.0.1:0").unwrap()), real.root.join("registry"));
        let url = format!("http://{}", server.server_addr());
        let registry = Self { url, folder: folder.clone(), server: server.clone() };
        std::thread::spawn(move || {
            for request in server.incoming_requests() {
                let path = folder.join(&request.url()[1..]);
                let is_page = path.is_dir();
                let _ = match std::fs::read(if is_page { path.join("index.html") } else { path }) {
                    Ok(bytes) if is_page => {
                        let html = Header::from_bytes("Content-Type", "text/html").unwrap();
                        request.respond(Response::from_data(bytes).with_header(html))
                    }
                    Ok(bytes) => request.respond(Response::from_data(bytes)),
                    Err(_) => request.respond(Response::empty(404)),
                };
            }
        });
        registry
    }

    /// Packs the files below `top` into an archive of this name, and returns its SHA-256.
    pub fn pack(&self, real: &Real, name: &str, top: &str, files: &[(&str, &str)]) -> String {
        files.iter().for_each(|(path, text)| write(self.folder.join(top).join(path), text));
        real.sh(&self.folder, &format!("COPYFILE_DISABLE=1 tar czf {name} {top}"));
        let hash = Sha256::digest(std::fs::read(self.folder.join(name)).unwrap());
        hash.iter().map(|byte| format!("{byte:02x}")).collect()
    }

    /// Adds a crate with these files besides its manifest, as a sparse index has it.
    pub fn add_crate(&self, real: &Real, name: &str, version: &str, files: &[(&str, &str)]) {
        let manifest = format!("[package]\nname = '{name}'\nversion = '{version}'\n");
        let (top, files) = (format!("{name}-{version}"), [files, &[("Cargo.toml", &manifest)]]);
        let hash = self.pack(real, &format!("{top}.crate"), &top, &files.concat());
        let entry =
            json!({"name": name, "vers": version, "deps": [], "cksum": hash, "features": {}});
        let index = self.folder.join(&name[..2]).join(&name[2..4]).join(name);
        write(&index, &format!("{}{entry}\n", std::fs::read_to_string(&index).unwrap_or_default()));
        self.serve_crates_from(self);
    }

    pub fn serve_crates_from(&self, other: &Self) {
        let downloads = json!({"dl": format!("{}/{{crate}}-{{version}}.crate", other.url)});
        write(self.folder.join("config.json"), &downloads.to_string());
    }

    /// For `~/.cargo/config.toml`.
    pub fn as_cargo_mirror(&self) -> String {
        let mirror = format!("source.mirror.registry = 'sparse+{}/'", self.url);
        format!("source.crates-io.replace-with = 'mirror'\n{mirror}\n")
    }
}

impl Drop for Registry {
    fn drop(&mut self) {
        self.server.unblock();
    }
}
