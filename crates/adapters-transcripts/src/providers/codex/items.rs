//! Converts Codex's messages, items and events to entries.

use chatalog_domain::{ErrorInfo, ToolContent, Usage};

use super::entry::{Channel, Entry};
use super::prompts;
use crate::build::tool_output;
use crate::json::{Json, Object};
use crate::problems::verdict::{Rule, Verdict, contains_prose};

/// Converts an item that the model saw. The error is the verdict on an item that gives no entry.
pub(super) fn response_item(item: &Object<'_>) -> Result<Vec<Entry>, Verdict> {
    let id = || item.first_text(&["call_id", "id"]).unwrap_or_default();
    let call = |name: &str, input: &str| Entry::Call {
        id: id(),
        name: name.to_owned(),
        input: item.get(input).text_or_json(),
    };
    let output = |field| {
        let content = tool_output(item.get(field));
        let success = !reports_failure(&content) && item.str("status") != "failed";
        Entry::Output {
            id: id(),
            content,
            success,
        }
    };
    let entry = match (&*item.str("type"), &*item.str("role")) {
        ("message" | "", "user") => {
            prompts::from_response(item).ok_or(Verdict::LeftOut(Rule::Injected))?
        }
        ("message" | "", "assistant") => {
            Entry::Reply(Channel::Response, texts(item.get("content"), ""))
        }
        ("message", "developer" | "system") => return Err(Verdict::LeftOut(Rule::Injected)),
        ("message", _) => return Err(Verdict::Unused),
        ("ghost_snapshot" | "compaction" | "compaction_summary" | "context_compaction", _) => {
            return Err(Verdict::LeftOut(Rule::Status));
        }
        ("reasoning", _) => reasoning(Channel::Response, item, ["summary", "content"]),
        ("agent_message", _) => {
            let content = item.get("content");
            let is_encrypted = content.objects().any(|part| part.has("encrypted_content"));
            Entry::AgentMessage(texts(content, "\n"), is_encrypted)
        }
        ("function_call", _) => call(&item.str("name"), "arguments"),
        ("custom_tool_call", _) => call(&item.str("name"), "input"),
        ("local_shell_call", _) => call("local_shell", "action"),
        ("tool_search_call", _) => call("tool_search", "arguments"),
        ("tool_search_output", _) => output("tools"),
        (kind, _) if kind.ends_with("_call_output") => output("output"),
        // These tools run on the server, and have no separate item for their result.
        ("web_search_call", _) => {
            return Ok(vec![call("web_search", "action"), output("result")]);
        }
        ("image_generation_call", _) => {
            let image = |data: String| ToolContent::embedded("image/png", data);
            let content = item.text("result").map(image).into_iter().collect();
            let result = Entry::Output {
                id: id(),
                content,
                success: item.str("status") != "failed",
            };
            return Ok(vec![call("image_generation", "revised_prompt"), result]);
        }
        _ => return Err(Verdict::Unknown),
    };
    Ok(vec![entry])
}

/// Whether a message has a part of an unknown type that contains prose.
pub(super) fn has_unknown_part(item: &Object<'_>) -> bool {
    let known = ["text", "refusal", "image_url", "path", "encrypted_content"];
    let mut parts = item.get("content").objects();
    parts.any(|part| !known.iter().any(|it| part.has(it)) && contains_prose(&part))
}

/// Converts what the user saw: a third-generation item or a second-generation `*_end` event.
pub(super) fn completed(item: &Object<'_>, id: &str) -> Option<Entry> {
    let failed = matches!(&*item.str("status"), "failed" | "declined")
        || item.bool("success") == Some(false)
        || item.integer("exit_code").is_some_and(|code: i64| code != 0)
        || item.has("error")
        || item.object("result").has("Err");
    let outcome = |name: String, input: Option<String>, outputs: &[&str]| Entry::Outcome {
        id: id.to_owned(),
        name,
        input,
        content: outputs
            .iter()
            .flat_map(|it| tool_output(item.get(it)))
            .collect(),
        success: !failed,
    };
    let wrapped = |key| Some(format!(r#"{{"{key}":{}}}"#, item.get(key).raw()));
    Some(match &*item.str("type") {
        "UserMessage" => return prompts::from_item(item),
        "EnteredReviewMode" | "entered_review_mode" => {
            Entry::Review(item.text("user_facing_hint")?)
        }
        "AgentMessage" => Entry::Reply(Channel::Item, texts(item.get("content"), "")),
        "Reasoning" => reasoning(Channel::Item, item, ["summary_text", "raw_content"]),
        "Plan" => Entry::Plan(item.text("text")?),
        "ContextCompaction" => Entry::Compaction(Channel::Event, String::new()),
        "CommandExecution" | "exec_command_end" => outcome(
            "exec_command".into(),
            wrapped("command"),
            &["aggregated_output"],
        ),
        "FileChange" | "patch_apply_end" => outcome(
            "apply_patch".into(),
            wrapped("changes"),
            &["stdout", "stderr"],
        ),
        "McpToolCall" | "mcp_tool_call_end" => {
            let invocation = item.object("invocation");
            let call = if item.has("invocation") {
                &invocation
            } else {
                item
            };
            let name = format!("mcp__{}__{}", call.str("server"), call.str("tool"));
            let mut result = item.object("result");
            if result.has("Ok") {
                result = result.object("Ok");
            }
            let outputs = if result.has("content") {
                [result.get("content"), item.get("error")]
            } else {
                [item.get("result"), item.get("error")]
            };
            Entry::Outcome {
                id: id.to_owned(),
                name,
                input: call.get("arguments").text_or_json(),
                content: outputs.into_iter().flat_map(tool_output).collect(),
                success: !failed && !result.flag("isError"),
            }
        }
        _ => return None,
    })
}

fn reasoning(channel: Channel, item: &Object<'_>, fields: [&str; 2]) -> Entry {
    let mut texts = (fields.into_iter()).map(|field| texts(item.get(field), "\n\n"));
    let text = texts.find(|text| !text.is_empty());
    Entry::Reasoning(channel, text.unwrap_or_default())
}

/// The text of a string, or of a list of strings or parts.
fn texts(content: Json<'_>, separator: &str) -> String {
    let parts = content.items();
    let member = |part: Json<'_>| part.object().first_text(&["text", "refusal"]);
    let parts = parts.filter_map(|part| part.str().or_else(|| member(part).map(Into::into)));
    let parts: Vec<_> = content.str().into_iter().chain(parts).collect();
    parts.join(separator)
}

/// Older files record a command's exit code only in the first lines of its output.
fn reports_failure(content: &[ToolContent]) -> bool {
    let Some(ToolContent::Text { text, .. }) = content.first() else {
        return false;
    };
    if let Some(output) = Object::parse(text) {
        let code: Option<i64> = output.object("metadata").integer("exit_code");
        return code.is_some_and(|code| code != 0) || output.bool("success") == Some(false);
    }
    let mut head = text.lines().take(4).take_while(|line| *line != "Output:");
    let code = head.find_map(|line| {
        (line.strip_prefix("Exit code: ")).or(line.strip_prefix("Process exited with code "))
    });
    code.is_some_and(|code| code != "0") || text.starts_with("apply_patch verification failed")
}

/// The id of the thread that a `spawn_agent` call started, from the call's output.
pub(super) fn spawned_agent(output: &[ToolContent]) -> Option<String> {
    match output {
        [ToolContent::Text { text, .. }] => Object::parse(text)?.text("agent_id"),
        _ => None,
    }
}

/// In the first generation, the working directory appears only in the context sent to the model.
pub(super) fn environment_folder(item: &Object<'_>) -> Option<String> {
    let text = texts(item.get("content"), "\n");
    let (_, context) = text.split_once("<environment_context>")?;
    let after = |marker| Some(context.split_once(marker)?.1);
    let tagged = after("<cwd>").and_then(|it| it.split('<').next());
    let plain = || after("Current working directory: ")?.lines().next();
    tagged.or_else(plain).map(|folder| folder.trim().to_owned())
}

pub(super) fn usage(counts: &Object<'_>, model: Option<String>) -> Usage {
    let mut usage = Usage::default();
    usage.input_tokens = counts.count("input_tokens");
    usage.output_tokens = counts.count("output_tokens");
    usage.cache_read_tokens = counts.count("cached_input_tokens");
    usage.cache_write_tokens = counts.count("cache_write_input_tokens");
    usage.model = model;
    usage
}

pub(super) fn error(error: &Object<'_>) -> ErrorInfo {
    let kind = error.text("codex_error_info");
    ErrorInfo::new(kind.as_deref().unwrap_or("other"), error.str("message"))
}
