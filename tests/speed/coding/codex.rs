//! Work as Codex records it. Each model call repeats the turn's settings and counts its tokens.

use std::path::Path;

use serde_json::{Value, json};

use super::work::{Call, Step, Turn};
use crate::Result;
use crate::corpus::Corpus;

const EVENT: &str = "event_msg";
const ITEM: &str = "response_item";

pub(super) fn write(corpus: &mut Corpus, home: &Path, cwd: &str, turns: &[Turn]) -> Result {
    let session = corpus.id();
    let path = home.join(corpus.codex_path(&session));
    let context =
        json!({"cwd": cwd, "model": "gpt-5.2-codex", "user_instructions": corpus.text(400)});
    let header = json!({
        "id": session, "timestamp": corpus.tick(), "cwd": cwd, "originator": "codex-tui", "source": "cli",
        "cli_version": "0.98.0", "base_instructions": {"text": corpus.text(1200)},
    });
    let mut payloads = vec![("session_meta", header)];
    for Turn {
        prompt,
        steps,
        reply,
    } in turns
    {
        let turn = corpus.id();
        payloads.extend([
            (EVENT, json!({"type": "task_started", "turn_id": turn})),
            (ITEM, json!({"type": "message", "role": "user", "content": [{"type": "input_text", "text": prompt}]})),
            (EVENT, json!({"type": "user_message", "message": prompt, "images": []})),
        ]);
        for step in steps {
            payloads.push(("turn_context", context.clone()));
            payloads.extend(step_payloads(step, &format!("call_{}", &corpus.id()[..23])));
            payloads.push((EVENT, token_count(payloads.len())));
        }
        payloads.extend(said(reply));
        payloads.push((
            EVENT,
            json!({"type": "task_complete", "turn_id": turn, "last_agent_message": reply}),
        ));
    }
    let record =
        |(kind, payload)| json!({"timestamp": corpus.tick(), "type": kind, "payload": payload});
    let records: Vec<_> = payloads.into_iter().map(record).collect();
    corpus.save(&path, &records)
}

fn step_payloads(step: &Step, id: &str) -> Vec<(&'static str, Value)> {
    let mut payloads = Vec::new();
    if let Some((text, encrypted)) = &step.reasoning {
        let summary = json!([{"type": "summary_text", "text": text}]);
        payloads.extend([
            (EVENT, json!({"type": "agent_reasoning", "text": text})),
            (
                ITEM,
                json!({"type": "reasoning", "summary": summary, "encrypted_content": encrypted}),
            ),
        ]);
    }
    payloads.extend(step.remark.as_deref().into_iter().flat_map(said));
    let (name, arguments, output) = match &step.call {
        Call::Read { path, text } => (
            "exec_command",
            json!({"cmd": format!("cat {path}")}),
            json!(text),
        ),
        Call::Shell { command, output } => ("exec_command", json!({"cmd": command}), json!(output)),
        Call::Edit { path, old, new, .. } => {
            let (old, new) = (old.replace('\n', "\n-"), new.replace('\n', "\n+"));
            let patch = format!(
                "*** Begin Patch\n*** Update File: {path}\n@@\n-{old}\n+{new}\n*** End Patch"
            );
            (
                "apply_patch",
                json!({"input": patch}),
                json!(format!("Success. Updated the following files:\nM {path}")),
            )
        }
        Call::Screenshot(data) => (
            "view_image",
            json!({"path": "/srv/screenshot.png"}),
            json!([{"type": "input_image", "image_url": format!("data:image/png;base64,{data}")}]),
        ),
        Call::Subagent(turn) => ("ask", json!({"prompt": turn.prompt}), json!(turn.reply)),
    };
    payloads.extend([
        (ITEM, json!({"type": "function_call", "name": name, "arguments": arguments.to_string(), "call_id": id})),
        (ITEM, json!({"type": "function_call_output", "call_id": id, "output": output})),
    ]);
    payloads
}

fn said(text: &str) -> [(&'static str, Value); 2] {
    [
        (EVENT, json!({"type": "agent_message", "message": text})),
        (
            ITEM,
            json!({"type": "message", "role": "assistant", "content": [{"type": "output_text", "text": text}]}),
        ),
    ]
}

fn token_count(records: usize) -> Value {
    let usage = |input: usize| json!({"input_tokens": input, "cached_input_tokens": input / 2, "output_tokens": input / 10});
    json!({"type": "token_count", "info": {"total_token_usage": usage(200 * records), "last_token_usage": usage(1000)}})
}
