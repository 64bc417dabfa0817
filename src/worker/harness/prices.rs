//! What tokens cost, for a harness that reports no money.

use std::collections::BTreeMap;
use std::sync::LazyLock;

use serde::Deserialize;

const DEFAULT: &str = "default";

static BUILT_IN: LazyLock<BTreeMap<String, Price>> =
    LazyLock::new(|| toml::from_str(include_str!("prices.toml")).expect("a test reads it"));

/// In USD for a million tokens. Where a cache's price is not given, it is that of any input.
#[derive(Clone, Copy, Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Price {
    input: Dollars,
    cached_input: Option<Dollars>,
    cache_write: Option<Dollars>,
    output: Dollars,
}

#[derive(Clone, Copy, Debug, Deserialize)]
#[serde(try_from = "f64")]
struct Dollars(f64);

/// The two counts of the cache are parts of `input_tokens`.
#[derive(Deserialize)]
pub struct Tokens {
    input_tokens: u64,
    #[serde(default)]
    cached_input_tokens: u64,
    #[serde(default)]
    cache_write_input_tokens: u64,
    output_tokens: u64,
}

impl TryFrom<f64> for Dollars {
    type Error = String;

    fn try_from(amount: f64) -> Result<Self, String> {
        let is_price = amount >= 0.0 && amount.is_finite();
        is_price.then_some(Self(amount)).ok_or(format!("{amount} is not a price of 0 or more"))
    }
}

impl Price {
    pub fn cost(&self, tokens: &Tokens) -> f64 {
        let (read, written) = (tokens.cached_input_tokens, tokens.cache_write_input_tokens);
        let parts = [
            (tokens.input_tokens.saturating_sub(read).saturating_sub(written), self.input),
            (read, self.cached_input.unwrap_or(self.input)),
            (written, self.cache_write.unwrap_or(self.input)),
            (tokens.output_tokens, self.output),
        ];
        parts.iter().map(|(count, price)| *count as f64 * price.0).sum::<f64>() / 1e6
    }
}

/// The model's price, and false if that is only the built-in default.
pub fn of(model: &str, own: &BTreeMap<String, Price>) -> (Price, bool) {
    // The config file's keys may be in any letter case, with `-` for `_`.
    let plain = |name: &str| name.to_lowercase().replace('-', "_");
    let find = |table: &BTreeMap<String, Price>, name: &str| {
        table.iter().find(|(key, _)| plain(key) == plain(name)).map(|(_, price)| *price)
    };
    // A gateway puts the maker's name first.
    let bare = model.rsplit('/').next().unwrap_or(model);
    let tables = [(own, model), (own, bare), (&BUILT_IN, bare), (own, DEFAULT)];
    let known = tables.into_iter().find_map(|(table, name)| find(table, name));
    (known.unwrap_or(BUILT_IN[DEFAULT]), known.is_some())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_owners_price_goes_first_and_an_unknown_model_is_expensive() {
        let own = toml::from_str("'gpt_5.5' = { input = 1, output = 2 }").unwrap();
        let tokens = Tokens {
            input_tokens: 3_000_000,
            cached_input_tokens: 2_000_000,
            cache_write_input_tokens: 0,
            output_tokens: 1_000_000,
        };
        for (model, cost, is_known) in
            [("GPT-5.5", 5.0, true), ("openai/gpt-6-sol", 12.4, true), ("novel", 62.0, false)]
        {
            let (price, known) = of(model, &own);
            assert_eq!((price.cost(&tokens), known), (cost, is_known), "{model}");
        }
    }
}
