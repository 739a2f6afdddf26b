//! The error for values that fail validation.

use std::borrow::Cow;
use std::fmt::Display;

use validator::ValidationErrors;

/// A value that is malformed or out of bounds.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
#[error("{0}")]
pub struct InvalidValue(Cow<'static, str>);

/// Fails with `rule` unless the rule `holds`.
pub fn ensure(holds: bool, rule: &'static str) -> Result<(), InvalidValue> {
    holds.then_some(()).ok_or(InvalidValue::new(rule))
}

impl InvalidValue {
    #[doc(hidden)]
    pub fn new(rule: impl Into<Cow<'static, str>>) -> Self {
        Self(rule.into())
    }

    pub(crate) fn of(cause: impl Display) -> Self {
        Self::new(cause.to_string())
    }

    /// Lists only the field names, because the validator's own message would leak their values.
    pub(crate) fn out_of_bounds(errors: &ValidationErrors) -> Self {
        let field_errors = errors.field_errors();
        if let Some(rule) = field_errors.get("__all__").and_then(|it| it.first()) {
            return Self::new(rule.code.clone());
        }
        let mut fields: Vec<_> = errors.errors().keys().map(AsRef::as_ref).collect();
        fields.sort_unstable();
        Self::new(format!("out of bounds: {}", fields.join(", ")))
    }
}
