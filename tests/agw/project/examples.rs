//! The manual's examples parse, load, run, and print what it shows.

use agw::worker::compat::WorkerFile;
use agw::worker::drafts::Content;
use agw::worker::forge::ForgeKind;
use clap::CommandFactory;
use clap::error::ErrorKind;
use regex::Regex;
use serde_json::Value;

use super::manual::{Page, pages};
use super::read;
use crate::drafts::fixture::{PROJECT as SHOP, RequestFixture, inline};
use crate::support::{Demo, Ran, Sandbox, write, write_script};
use crate::tickets::fixture::TicketFixture;
use crate::tickets::linear::{KEY, PROJECT};

/// There is no terminal: it passes over the inbox, which has tests of its own, and confirms each post.
const AGW_RUN: &str = concat!(
    "#!/bin/sh\n",
    "case \"$*\" in inbox* | demo) exit ;; *--yes*) ;; post*) set -- \"$@\" --yes ;; esac\n",
    "exec '",
    env!("CARGO_BIN_EXE_agw-run"),
    "' \"$@\"\n"
);

/// Puts both programs on PATH, and stand-ins for what would build, install or start a service.
fn make_note_folders(sandbox: &Sandbox) {
    write_script(sandbox.bin.join("agw-run"), AGW_RUN);
    let guard = sandbox.bin.join("agw-guard");
    std::os::unix::fs::symlink(env!("CARGO_BIN_EXE_agw-guard"), guard).unwrap();
    // `cargo run -q --profile quick --no-default-features --bin agw-guard -- …`
    write_script(sandbox.bin.join("cargo"), "#!/bin/sh\nname=$7; shift 8; exec \"$name\" \"$@\"\n");
    for idle in
        ["../bin/systemctl", "../bin/launchctl", "../bin/make", "install.sh", "scripts/test.sh"]
    {
        write_script(sandbox.home.join(idle), "#!/bin/sh\n");
    }
}

/// A clone `shop` whose requests 1 and 123 wait for a review. The first has two drafts.
fn shop() -> RequestFixture {
    let fixture = RequestFixture::new(ForgeKind::Gitlab, "alice");
    fixture.draft(1, &inline(11), "This can fail.");
    fixture.draft(2, "kind: note", "Why?");
    let at = fixture.forge.data().open_request(SHOP, "alice", "feature");
    fixture.forge.data().topics[at].number = 123;
    fixture.remote(&["update-ref", "refs/merge-requests/123/head", "feature"]);
    make_note_folders(&fixture);
    fixture.use_stand_in("true");
    fixture
}

#[test]
fn every_command_line_parses() {
    let call = Regex::new(r#"\b(agw-run|agw-guard)((?: +(?:'[^']*'|"[^"]*"|[^\s'"|)#<>&;]+))+)"#);
    let (call, mut count) = (call.unwrap(), 0);
    for page in pages() {
        let typed = page.blocks_in("console").into_iter().flat_map(str::lines);
        let typed = typed.filter(|line| line.starts_with("$ ")).chain(page.blocks_in("sh"));
        let mentioned = page.inline_code.iter().map(|code| (code.as_str(), true));
        for (text, is_prose) in typed.map(|text| (text, false)).chain(mentioned) {
            for found in call.captures_iter(text) {
                // As after `cargo run`.
                let line = found[2].strip_prefix(" -- ").unwrap_or(&found[2]);
                let line = line.replace("TASK", "mr-shop-1").replace(['[', ']'], "");
                let program = match &found[1] {
                    "agw-run" => agw::worker::cli::Cli::command(),
                    _ => agw::guard::cli::Cli::command(),
                };
                let words = shlex::split(&line).unwrap();
                match program.no_binary_name(true).try_get_matches_from(words) {
                    Ok(_) => count += 1,
                    Err(error) => assert!(
                        match error.kind() {
                            ErrorKind::DisplayHelp | ErrorKind::DisplayVersion => true,
                            // Prose may name a command without its arguments.
                            ErrorKind::MissingRequiredArgument
                            | ErrorKind::DisplayHelpOnMissingArgumentOrSubcommand => is_prose,
                            _ => false,
                        },
                        "{}: {}\n{error}",
                        page.name(),
                        &found[0]
                    ),
                }
            }
        }
    }
    assert!(count > 40, "{count}");
}

#[test]
fn every_shell_block_runs() {
    // Those two pages have a test each.
    for page in pages().filter(|page| !["tasks.md", "tickets.md"].contains(&page.name())) {
        for block in page.blocks_in("sh") {
            let fixture = shop();
            let ran = Ran::of(fixture.command("sh").args(["-exc", block])).ok();
            assert_eq!(fixture.posted().len(), block.matches("agw-run post").count(), "{ran:?}");
        }
    }
}

#[test]
fn the_tasks_page_works_without_config() {
    let (page, demo) = (Page::read("docs/tasks.md"), Demo::new());
    demo.publish_request(123);
    demo.sh(&demo.workspace, "mv demo shop");
    demo.use_stand_in("true");
    make_note_folders(&demo);
    write(demo.home.join(".config/agw/prompts/review.md"), page.blocks_in("jinja")[0]);
    let printed = demo.sh(&demo.home, &page.blocks_in("sh").concat());
    assert!(printed.contains("Hold database migrations") && printed.contains("3      $0.75"));

    for line in agw::worker::cli::exit::HELP.lines().skip(1) {
        let code = line.split_whitespace().next().unwrap();
        assert!(read(&page.path).contains(&format!("\n| {code} | ")), "{line}");
    }
}

#[test]
fn the_tickets_page_gets_a_ticket_worked_on() {
    let (page, fixture) =
        (Page::read("docs/tickets.md"), TicketFixture::new(&["Add a login page"]));
    fixture.sh(&fixture.workspace, "mv demo api");
    make_note_folders(&fixture);
    fixture.config(&page.blocks_in("toml")[0].replace("8c1f5a0e-…", PROJECT));
    fixture.sh(&fixture.home, &page.blocks_in("sh").concat().replace("lin_api_…", KEY));
    assert_eq!(fixture.stand_in_runs(), ["wi-api-ENG-1"]);
}

#[test]
fn console_blocks_print_what_is_shown() {
    let demo = Demo::new();
    make_note_folders(&demo);
    demo.agw(&["setup", "mr-demo-9"]).ok();
    let blocks: Vec<String> = pages().map(|page| page.blocks_in("console").concat()).collect();
    let shown = blocks.concat();
    let mut printed = String::new();
    for command in shown.lines().filter_map(|line| line.strip_prefix("$ ")) {
        let mut sh = demo.command("sh");
        let ran = Ran::of(sh.current_dir(demo.task("mr-demo-9")).args(["-c", command]));
        printed += &format!("$ {command}\n{}{}", ran.stderr, ran.stdout);
    }
    assert!(!shown.is_empty() && printed == shown, "it printed:\n{printed}");
}

#[test]
fn every_file_that_is_shown_loads() {
    let sandbox = Sandbox::new();
    let file = sandbox.home.join("example");
    for page in pages() {
        for (language, text) in &page.blocks {
            write(&file, text);
            match language.as_str() {
                "toml" if text.contains("[[command]]") || text.contains("/policies/") => {
                    let named = text.lines().find_map(|line| line.strip_prefix("# ~/"));
                    let path = named.unwrap_or(".config/agw/policies/fix.toml");
                    write(sandbox.home.join(path), text);
                    Ran::of(sandbox.command("agw-guard").arg("selftest")).ok();
                }
                "toml" => {
                    sandbox.config(text);
                    sandbox.app();
                }
                "yaml" if text.starts_with("repos:") => {
                    let config: Value = serde_saphyr::from_str(text).unwrap();
                    let ours: Value =
                        serde_saphyr::from_str(&read(".pre-commit-hooks.yaml")).unwrap();
                    assert_eq!(config["repos"][0]["hooks"][0]["id"], ours[0]["id"]);
                }
                "yaml" => {
                    let loaded = WorkerFile::load(&file, &sandbox.home).unwrap();
                    assert!(loaded.warnings.is_empty(), "{:?}", loaded.warnings);
                }
                "markdown" => drop(Content::parse(text).unwrap()),
                "json" => drop(serde_json::from_str::<Value>(text).unwrap()),
                "sh" | "console" | "jinja" | "" => {}
                _ => panic!("{}: no test reads a block of {language}", page.name()),
            }
        }
    }
}

#[test]
fn each_command_of_the_worker_has_an_example_in_its_help() {
    for command in agw::worker::cli::Cli::command().get_subcommands().filter(|it| !it.is_hide_set())
    {
        let help = command.get_after_help().map(ToString::to_string).unwrap_or_default();
        assert!(help.contains(&format!("agw-run {}", command.get_name())), "{command}");
    }
}
