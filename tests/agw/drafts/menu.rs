//! The menu bar.

use super::fixture::RequestFixture;
use crate::support::Ran;

#[test]
fn the_plugin_gives_a_row_whose_title_is_only_text() {
    let fixture = RequestFixture::review();
    let title = "a | bash=/bin/x\n--b | href=x \x1b[31m<b>";
    fixture.forge.data().edit(0, |request| request.title = title.into());
    fixture.set_up();
    fixture.draft(1, "kind: open-mr\ntitle: c | bash=/bin/y", "");
    fixture.forge.take_calls();
    std::os::unix::fs::symlink(env!("CARGO_BIN_EXE_agw-run"), fixture.bin.join("agw-run")).unwrap();
    let plugin = concat!(env!("CARGO_MANIFEST_DIR"), "/hooks/agw.1m.sh");
    let menu = Ran::of(&mut fixture.command(plugin)).ok().stdout;
    assert!(fixture.forge.take_calls().is_empty());

    let program = menu.split_once("bash=").unwrap().1.split(' ').next().unwrap();
    Ran::of(fixture.command(program).arg("--version")).ok().says("agw-run");
    insta::assert_snapshot!(menu.replace(program, "AGW"), @r#"
    agw 1
    ---
    Open the inbox | bash=AGW param1=inbox terminal=true
    ---
    mr-shop-1 · Review · open-mr · a ¦ bash=/bin/x --b ¦ href=x ∖u{1b}[31m‹b› | emojize=false ansi=false bash=AGW param1=inbox param2=mr-shop-1 terminal=true
    ↳ Next: open the request "c ¦ bash=/bin/y" | emojize=false ansi=false bash=AGW param1=inbox param2=mr-shop-1 terminal=true
    ---
    Pause background runs | bash=AGW param1=pause terminal=false refresh=true
    not polled yet | refresh=true
    "#);
}

#[test]
fn a_broken_config_is_a_menu_too() {
    let fixture = RequestFixture::review();
    fixture.config("workspce = 'x'");
    let menu = fixture.agw(&["status", "--swiftbar"]).ok().says("did you mean `workspace`").stdout;
    assert!(menu.starts_with("agw !\n---\n"), "{menu}");
}
