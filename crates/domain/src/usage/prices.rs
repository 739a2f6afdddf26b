//! What models cost.

use std::collections::BTreeMap;

use serde::Deserialize;

use crate::{InvalidValue, Tokens};

/// For each model its input, output, cache read and cache write rates. `docs/usage.md` has their source.
const BUILT_IN: &str = include_str!("prices.json");

/// A model's rates, in US dollars for a million tokens.
#[derive(Debug, Clone, Copy, PartialEq, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Price {
    input: f64,
    output: f64,
    /// A cache rate that is not given is that of other input.
    cache_read: Option<f64>,
    cache_write: Option<f64>,
    /// Only Anthropic has such a cache, at twice the rate of input.
    #[serde(default)]
    cache_write_hour: Option<f64>,
}

/// The prices of models, by their normalised names.
#[derive(Debug, Clone)]
pub struct Prices(BTreeMap<String, Price>);

impl Prices {
    /// The built-in prices, with the user's `own` in addition or in their place.
    pub fn with(own: &BTreeMap<String, Price>) -> Result<Self, InvalidValue> {
        let mut prices: BTreeMap<_, _> =
            serde_json::from_str(BUILT_IN).map_err(InvalidValue::of)?;
        for (model, price) in own {
            let mut rates = [price.input, price.output]
                .into_iter()
                .chain(price.cache_read)
                .chain(price.cache_write)
                .chain(price.cache_write_hour);
            if !rates.all(|it| it.is_finite() && it >= 0.0) {
                return Err(InvalidValue::new(format!(
                    "the prices of `{model}` must be numbers, 0 or more"
                )));
            }
            prices.insert(normalise(model), *price);
        }
        Ok(Self(prices))
    }

    pub(super) fn of(&self, model: &str) -> Option<Price> {
        self.0.get(&normalise(model)).copied()
    }
}

impl Price {
    #[expect(clippy::cast_precision_loss, reason = "a cost is an estimate")]
    pub(super) fn cost(self, tokens: Tokens) -> f64 {
        let (read, written) = (tokens.cache_read_tokens, tokens.cache_write_tokens);
        let uncached = tokens
            .input_tokens
            .saturating_sub(read)
            .saturating_sub(written);
        let for_an_hour = tokens.cache_write_hour_tokens.min(written);
        let parts = [
            (uncached, self.input),
            (tokens.output_tokens, self.output),
            (read, self.cache_read.unwrap_or(self.input)),
            (
                written - for_an_hour,
                self.cache_write.unwrap_or(self.input),
            ),
            (
                for_an_hour,
                self.cache_write_hour.unwrap_or(2.0 * self.input),
            ),
        ];
        parts
            .iter()
            .map(|(count, rate)| *count as f64 * rate)
            .sum::<f64>()
            / 1e6
    }
}

/// Removes what gateways and snapshots add to a name, as in `us.anthropic.claude-opus-4-1-20250805-v1:0`.
fn normalise(model: &str) -> String {
    let model = model.to_lowercase();
    let name = model.rsplit('/').next().unwrap_or_default();
    let name = name.rsplit("anthropic.").next().unwrap_or_default();
    let name = name
        .split(['[', '@'])
        .next()
        .unwrap_or_default()
        .trim_end_matches("-v1:0");
    let mut parts: Vec<_> = name.split(['-', '.']).collect();
    let is_date = |part: &&str| part.starts_with("20") && matches!(part.len(), 4 | 8);
    parts.truncate(
        parts
            .iter()
            .position(is_date)
            .filter(|it| *it > 0)
            .unwrap_or(parts.len()),
    );
    parts.join("-")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_model_is_found_under_the_names_of_gateways_but_never_by_a_similar_one() {
        let prices = Prices::with(&BTreeMap::new()).unwrap();
        assert!(prices.0.keys().all(|name| normalise(name) == *name));
        let opus = prices.of("claude-opus-4-1").unwrap();
        for name in [
            "anthropic/Claude-Opus-4.1",
            "us.anthropic.claude-opus-4-1-20250805-v1:0",
            "claude-opus-4-1@20250805",
            "claude-opus-4-1[1m]",
        ] {
            assert_eq!(prices.of(name), Some(opus), "{name}");
        }
        assert_eq!(prices.of("gpt-5-2025-08-07"), prices.of("gpt-5"));
        assert_eq!([prices.of("claude-opus-4-99"), prices.of("")], [None, None]);
    }

    #[test]
    fn cached_input_has_its_own_rates_and_own_prices_win() {
        let own = |json: &str| Prices::with(&serde_json::from_str(json).unwrap());
        let prices = own(r#"{"GPT-5": {"input": 1000, "output": 100, "cache_read": 10}}"#).unwrap();
        let cost = prices.of("gpt-5").unwrap().cost(
            Tokens::new([6_000_000, 4_000_000, 2_000_000, 1_000_000]).with_hour_cache(500_000),
        );
        assert!((cost - 4920.0).abs() < 1e-9, "{cost}");
        assert!(own(r#"{"a": {"input": -1, "output": 1}}"#).is_err());
    }
}
