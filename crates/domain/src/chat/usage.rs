//! The tokens of a turn's model calls.

use std::ops::AddAssign;

use serde::{Deserialize, Serialize};

use crate::Timestamp;
use crate::json::is_default;

/// The most shares of a turn, which cover more than a day. A further call is added to its model's last share.
const MAX_SHARES: usize = 128;

/// Token counts, with the same meaning for every provider.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", default)]
#[non_exhaustive]
pub struct Usage {
    /// All input, including what was read from or written to the cache.
    pub input_tokens: u64,
    /// All output, including reasoning.
    pub output_tokens: u64,
    /// The part of the input that was read from the cache.
    pub cache_read_tokens: u64,
    /// The part of the input that was written to the cache.
    pub cache_write_tokens: u64,
    /// The part of `cache_write_tokens` that went to a one-hour cache, which costs more.
    #[serde(skip_serializing_if = "is_default")]
    pub cache_write_hour_tokens: u64,
    /// The model that answered last.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub model: Option<String>,
    /// Empty if one share would say no more than the other fields.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub(crate) shares: Vec<UsageShare>,
}

/// The tokens of one model's calls within a quarter of an hour.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct UsageShare {
    /// The model, if it is known.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) model: Option<String>,
    /// The start of the quarter, or `None` if the turn began in it. Quarters suit every time zone's days.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) at: Option<Timestamp>,
    /// The tokens.
    #[serde(flatten)]
    pub(crate) tokens: Tokens,
}

/// The counts of a [`Usage`].
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", default)]
#[non_exhaustive]
pub struct Tokens {
    /// All input, including what was read from or written to the cache.
    pub input_tokens: u64,
    /// All output, including reasoning.
    pub output_tokens: u64,
    /// The part of the input that was read from the cache.
    pub cache_read_tokens: u64,
    /// The part of the input that was written to the cache.
    pub cache_write_tokens: u64,
    /// The part of `cache_write_tokens` that went to a one-hour cache, which costs more.
    #[serde(skip_serializing_if = "is_default")]
    pub cache_write_hour_tokens: u64,
}

#[doc(hidden)]
impl Tokens {
    pub fn new(
        [
            input_tokens,
            output_tokens,
            cache_read_tokens,
            cache_write_tokens,
        ]: [u64; 4],
    ) -> Self {
        Self {
            input_tokens,
            output_tokens,
            cache_read_tokens,
            cache_write_tokens,
            cache_write_hour_tokens: 0,
        }
    }

    #[must_use]
    pub fn with_hour_cache(self, cache_write_hour_tokens: u64) -> Self {
        Self {
            cache_write_hour_tokens,
            ..self
        }
    }

    /// The first four counts.
    pub fn counts(self) -> [u64; 4] {
        [
            self.input_tokens,
            self.output_tokens,
            self.cache_read_tokens,
            self.cache_write_tokens,
        ]
    }

    #[must_use]
    pub fn saturating_sub(self, other: Self) -> Self {
        self.combine(other, u64::saturating_sub)
    }

    /// Limits each count, so that sums of them fit into a database's integers and JSON's numbers.
    #[must_use]
    pub fn capped(self, most: u64) -> Self {
        self.combine(Self::new([most; 4]).with_hour_cache(most), u64::min)
    }

    fn combine(self, other: Self, operation: fn(u64, u64) -> u64) -> Self {
        let (ours, theirs) = (self.counts(), other.counts());
        let hour = operation(self.cache_write_hour_tokens, other.cache_write_hour_tokens);
        Self::new(std::array::from_fn(|at| operation(ours[at], theirs[at]))).with_hour_cache(hour)
    }
}

impl AddAssign for Tokens {
    fn add_assign(&mut self, more: Self) {
        *self = self.combine(more, u64::saturating_add);
    }
}

impl Usage {
    /// The usage of one model call.
    #[doc(hidden)]
    pub fn of_call(tokens: Tokens, model: Option<String>) -> Self {
        let Tokens {
            input_tokens,
            output_tokens,
            cache_read_tokens,
            cache_write_tokens,
            cache_write_hour_tokens,
        } = tokens;
        Self {
            input_tokens,
            output_tokens,
            cache_read_tokens,
            cache_write_tokens,
            cache_write_hour_tokens,
            model,
            shares: Vec::new(),
        }
    }

    /// The counts, without the model.
    pub fn tokens(&self) -> Tokens {
        Tokens::new([
            self.input_tokens,
            self.output_tokens,
            self.cache_read_tokens,
            self.cache_write_tokens,
        ])
        .with_hour_cache(self.cache_write_hour_tokens)
    }

    /// The tokens by model and time. Adding up the usage of each call with `+=` gives several shares.
    pub(crate) fn shares(&self) -> Vec<UsageShare> {
        self.clone().into_shares()
    }

    fn into_shares(mut self) -> Vec<UsageShare> {
        let mut sum = Tokens::default();
        for share in &mut self.shares {
            sum += share.tokens;
            share.model = share.model.take().or_else(|| self.model.clone());
        }
        // A host may have changed the counts since.
        if self.shares.is_empty() || sum != self.tokens() {
            return vec![UsageShare {
                tokens: self.tokens(),
                model: self.model,
                at: None,
            }];
        }
        self.shares
    }

    /// Dates the calls at `time`. `start` is when their turn began.
    #[doc(hidden)]
    #[must_use]
    pub fn made_at(self, time: Option<Timestamp>, start: Option<Timestamp>) -> Self {
        let at = time.map(Timestamp::quarter);
        if at <= start.map(Timestamp::quarter) {
            return self;
        }
        let shares = self
            .shares()
            .into_iter()
            .map(|share| UsageShare { at, ..share });
        Self {
            shares: shares.collect(),
            ..self
        }
    }
}

impl AddAssign for Usage {
    fn add_assign(&mut self, later: Self) {
        let mut tokens = self.tokens();
        tokens += later.tokens();
        let total = Self::of_call(tokens, later.model.clone().or(self.model.clone()));
        if self.shares.is_empty()
            && later.shares.is_empty()
            && (self.model.is_none() || self.model == total.model)
        {
            *self = total;
            return;
        }
        self.model = self.model.take().or_else(|| total.model.clone());
        let mut shares = std::mem::take(self).into_shares();
        let later = Self {
            model: total.model.clone(),
            ..later
        };
        for share in later.into_shares() {
            let is_full = shares.len() >= MAX_SHARES;
            match shares
                .iter_mut()
                .rfind(|it| it.model == share.model && (is_full || it.at == share.at))
            {
                Some(known) => known.tokens += share.tokens,
                None => shares.push(share),
            }
        }
        shares.retain(|it| it.tokens != Tokens::default());
        if matches!(&shares[..], [only] if only.at.is_none() && only.model == total.model) {
            shares.clear();
        }
        *self = Self { shares, ..total };
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn call(input: u64, model: Option<&str>) -> Usage {
        Usage::of_call(Tokens::new([input, 0, 0, 0]), model.map(str::to_owned))
    }

    fn shares(usage: &Usage) -> Vec<(String, Option<i64>, u64)> {
        let share = |it: UsageShare| {
            (
                it.model.unwrap(),
                it.at.map(Timestamp::as_millis),
                it.tokens.input_tokens,
            )
        };
        usage.shares().into_iter().map(share).collect()
    }

    #[test]
    fn usage_adds_up_without_overflow_and_keeps_the_last_known_model() {
        let mut total = call(1, None);
        total += call(u64::MAX, Some("large"));
        total += call(1, None);
        assert_eq!(total, call(u64::MAX, Some("large")));
    }

    #[test]
    fn each_model_and_later_quarter_keeps_its_share() {
        let minute = |it: i64| Some(Timestamp::from_millis(it * 60_000));
        let mut total = Usage::default();
        for (input, model, at) in [(1, "a", 14), (2, "b", 14), (4, "a", 14), (8, "a", 16)] {
            total += call(input, Some(model)).made_at(minute(at), minute(13));
        }
        let expected = [
            ("a".into(), None, 5),
            ("b".into(), None, 2),
            ("a".into(), Some(900_000), 8),
        ];
        assert_eq!(
            (total.input_tokens, shares(&total)),
            (15, expected.to_vec())
        );
        assert_eq!(
            serde_json::from_value::<Usage>(serde_json::json!(total)).unwrap(),
            total
        );

        total.input_tokens = 3;
        assert_eq!(shares(&total), [("a".into(), None, 3)]);
    }
}
