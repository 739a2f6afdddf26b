//! A call's input, as a person wants to read it.

use serde_json::{Map, Value};

use crate::ToolCall;

impl ToolCall {
    /// The names and values of the call's arguments, with text unquoted. An input that is not a JSON
    /// object is one argument with an empty name.
    pub fn arguments(&self) -> Vec<(String, String)> {
        let Some(input) = self.tool_input.as_ref().filter(|it| !it.is_empty()) else {
            return Vec::new();
        };
        let readable = |(name, value)| match value {
            Value::String(text) => (name, text),
            other => (name, other.to_string()),
        };
        match serde_json::from_str::<Map<_, _>>(input) {
            Ok(arguments) => arguments.into_iter().map(readable).collect(),
            Err(_) => vec![(String::new(), input.clone())],
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::ToolCallId;

    #[test]
    fn text_is_unquoted_and_other_input_is_kept_whole() {
        let arguments = |input: &str| {
            let mut call = ToolCall::running(ToolCallId::new("c"), "Bash");
            call.tool_input = Some(input.to_owned());
            format!("{:?}", call.arguments())
        };
        assert_eq!(
            [r#"{"a":"x\ny","b":[1]}"#, "ls -l", ""].map(arguments),
            [
                r#"[("a", "x\ny"), ("b", "[1]")]"#,
                r#"[("", "ls -l")]"#,
                "[]"
            ]
        );
    }
}
