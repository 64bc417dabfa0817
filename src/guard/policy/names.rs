//! A rule's `name`, which may stand for many commands. The build script uses this too.

/// `pip|pip3 list, pipx list` is `pip list`, `pip3 list` and `pipx list`.
pub fn expand(name: &str) -> Vec<String> {
    let one = |name: &str| {
        name.split_whitespace().fold(vec![String::new()], |starts, choices| {
            let longer = starts.iter().flat_map(|start| {
                choices.split('|').map(move |word| format!("{start} {word}").trim().to_owned())
            });
            longer.collect()
        })
    };
    name.split(',').flat_map(one).filter(|name| !name.is_empty()).collect()
}
