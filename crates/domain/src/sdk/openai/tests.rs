use serde_json::{Value, json};

use super::*;
use crate::{Attachment, ResponsePart, Timestamp, ToolContent, TurnState};

#[derive(Default)]
struct Session {
    log: ItemLog,
    entries: Vec<Vec<Entry>>,
}

impl Session {
    fn push(&mut self, purpose: Purpose, entries: Vec<Entry>) {
        let id = self.entries.len().to_string();
        let (batch, _) = Batch::encode(id, Timestamp::default(), purpose, &entries).unwrap();
        self.log.push(batch);
        self.entries.push(entries);
    }

    fn add(&mut self, items: &Value) {
        let entries: Vec<Entry> = serde_json::from_str(&items.to_string()).unwrap();
        let mut history = self.history();
        history.retain(|_| self.log.context().is_empty());
        self.push(purpose(&entries, &history), entries);
    }

    fn history(&self) -> Vec<Entry> {
        let entry = |it: &Place| self.entries[it.batch][it.index].clone();
        self.log.history().iter().map(entry).collect()
    }

    fn turns(&self) -> Vec<Turn> {
        self.log.turns(0, &self.history())
    }

    fn exchanges(&self) -> Vec<String> {
        let exchange = |it: &Turn| format!("{}: {}", it.message.text, it.reply());
        self.turns().iter().map(exchange).collect()
    }
}

fn user(text: &str) -> Value {
    json!({"role": "user", "content": text})
}

fn answer(text: &str) -> Value {
    json!({"type": "message", "role": "assistant", "id": text, "content": [{"type": "output_text", "text": text}]})
}

#[test]
fn both_spellings_give_the_same_turn() {
    let python = json!([
        {"role": "user", "content": [{"type": "input_text", "text": "Total?"}, {"type": "input_image", "image_url": "data:image/png;base64,AA=="}]},
        {"type": "reasoning", "summary": [{"type": "summary_text", "text": "Add"}]},
        {"type": "function_call", "call_id": "c", "name": "sum", "arguments": "{}"},
        {"type": "function_call_output", "call_id": "c", "output": "3"},
        answer("Three"),
    ]);
    let typescript = json!([
        {"type": "message", "role": "user", "content": [{"type": "input_text", "text": "Total?"}, {"type": "input_image", "image": "data:image/png;base64,AA=="}]},
        {"type": "reasoning", "content": [{"type": "input_text", "text": "Add"}]},
        {"type": "function_call", "callId": "c", "name": "sum", "arguments": "{}"},
        {"type": "function_call_result", "callId": "c", "name": "sum", "output": {"type": "text", "text": "3"}},
        answer("Three"),
    ]);
    let [turns, other] = [python, typescript].map(|items| {
        let mut session = Session::default();
        session.add(&items);
        session.turns()
    });
    assert_eq!(turns, other);
    let [turn] = &turns[..] else {
        panic!("{turns:?}")
    };
    assert_eq!(
        (turn.state, turn.reply()),
        (TurnState::Complete, "Three".into())
    );
    assert_eq!(
        turn.message.attachments,
        [Attachment::embedded("Attachment", "image/png", "AA==")]
    );
    assert!(
        matches!(&turn.response_parts[0], ResponsePart::Reasoning { content, .. } if content == "Add")
    );
    let call = turn.tool_calls().next().unwrap();
    assert_eq!(
        (&*call.tool_name, &call.content[..]),
        ("sum", &[ToolContent::text("3")][..])
    );
}

#[test]
fn a_turn_without_an_answer_is_open_until_the_next_prompt() {
    let mut session = Session::default();
    session.add(&json!([user("Failed"), user("Searched"), {"type": "web_search_call", "id": "w"}, user("Open")]));
    let states: Vec<_> = session.turns().iter().map(|it| it.state).collect();
    assert_eq!(
        states,
        [
            TurnState::Cancelled,
            TurnState::Complete,
            TurnState::InProgress
        ]
    );
}

#[test]
fn unknown_items_and_outputs_without_a_call_are_shown() {
    let mut session = Session::default();
    session.add(&json!([{"type": "later"}, {"type": "function_call_output", "call_id": "c", "output": "3"}]));
    let turn = &session.turns()[0];
    assert_eq!(
        turn.response_parts[0],
        ResponsePart::notice("An item of the type later")
    );
    assert_eq!(
        turn.tool_calls().next().unwrap().content,
        [ToolContent::text("3")]
    );
}

#[test]
fn what_is_put_back_after_a_clear_makes_no_further_turn() {
    let compaction = json!({"type": "compaction", "id": "k", "encrypted_content": "…"});
    for refill in [
        json!([user("A"), user("B"), compaction]),
        json!([user("B"), answer("b")]),
        json!([user("A"), answer("a"), user("B")]),
    ] {
        let mut session = Session::default();
        session.add(&json!([user("A"), answer("a"), user("B"), answer("b")]));
        session.push(Purpose::OpenaiClear, Vec::new());
        session.add(&refill);
        assert_eq!(
            session.log.context().len(),
            refill.as_array().unwrap().len()
        );
        session.push(Purpose::OpenaiPop, Vec::new());
        assert_eq!(session.exchanges(), ["A: a", "B: b"], "{refill}");
    }
}

#[test]
fn a_prompt_that_is_typed_again_after_a_clear_is_a_new_turn() {
    for (again, expected) in [
        (json!([user("A")]), "A: "),
        (json!([user("A"), answer("z")]), "A: z"),
    ] {
        let mut session = Session::default();
        session.add(&json!([user("A"), answer("a")]));
        session.push(Purpose::OpenaiClear, Vec::new());
        session.add(&again);
        assert_eq!(session.exchanges(), ["A: a", expected]);
    }
}
