//! README.md and docs/, as Markdown.

use std::path::{Path, PathBuf};

use pulldown_cmark::{CodeBlockKind, Event, Options, Parser, Tag, TagEnd};

use super::{files, read};

#[derive(Default)]
pub struct Page {
    pub path: PathBuf,
    /// Each with its language.
    pub blocks: Vec<(String, String)>,
    pub inline_code: Vec<String>,
    pub links: Vec<String>,
    pub headings: Vec<String>,
}

pub fn pages() -> impl Iterator<Item = Page> {
    files("docs", "md").into_iter().chain(["README.md".into()]).map(Page::read)
}

impl Page {
    pub fn read(path: impl AsRef<Path>) -> Self {
        let mut page = Self { path: path.as_ref().into(), ..Self::default() };
        let (mut language, mut text) = (String::new(), String::new());
        for event in Parser::new_ext(&read(path), Options::ENABLE_TABLES) {
            match event {
                Event::Start(Tag::Heading { .. }) => text.clear(),
                Event::End(TagEnd::Heading(_)) => page.headings.push(text.clone()),
                Event::Start(Tag::CodeBlock(kind)) => {
                    text.clear();
                    language = match kind {
                        CodeBlockKind::Fenced(name) => name.into_string(),
                        CodeBlockKind::Indented => String::new(),
                    };
                }
                Event::End(TagEnd::CodeBlock) => page.blocks.push((language.clone(), text.clone())),
                Event::Start(Tag::Link { dest_url, .. } | Tag::Image { dest_url, .. }) => {
                    page.links.push(dest_url.into_string());
                }
                Event::Text(more) => text += &more,
                Event::Code(code) => {
                    text += &code;
                    page.inline_code.push(code.into_string());
                }
                _ => {}
            }
        }
        page
    }

    pub fn blocks_in(&self, wanted: &str) -> Vec<&str> {
        let blocks = self.blocks.iter().filter(|(language, _)| language == wanted);
        blocks.map(|(_, text)| text.as_str()).collect()
    }

    pub fn name(&self) -> &str {
        self.path.file_name().unwrap().to_str().unwrap()
    }
}
