//! Extracting what a person answered in a tool's dialog. Agents record that only in the tool's
//! result.

use chatalog_domain::{ToolCall, ToolContent};

use super::vocabulary::ToolVocabulary;
use crate::json::{Json, Object};

/// Returns the person's answer or reason for refusing. Only dialogs and failed calls are examined,
/// since any other tool might merely print a matching phrase.
pub(crate) fn in_result(call: &ToolCall, vocabularies: &[ToolVocabulary]) -> Option<String> {
    let ToolContent::Text { text, .. } = call.content.first()? else {
        return None;
    };
    let all = || vocabularies.iter();
    let is_dialog = all().any(|it| it.dialogs.contains(&call.tool_name.as_str()));
    let refusals = all().flat_map(|it| it.refusals);
    let refusals = refusals.filter(|it| (is_dialog || call.has_failed()) && text.starts_with(it.0));
    let answers = all().flat_map(|it| it.answer_phrases).filter(|_| is_dialog);
    let mut phrases = refusals.map(|(_, phrase)| phrase).chain(answers);
    let answer = if let Some(result) = is_dialog.then(|| Object::parse(text)).flatten() {
        listed_answers(&result)
    } else {
        let (_, rest) = phrases.find_map(|it| text.split_once(it))?;
        let trailers = all().flat_map(|it| it.trailers);
        let end = trailers.filter_map(|it| rest.rfind(it)).min();
        rest[..end.unwrap_or(rest.len())].trim().to_owned()
    };
    (!answer.is_empty()).then_some(answer)
}

/// Joins the answers of a JSON result, in which each question has a string or a list of strings.
fn listed_answers(result: &Object<'_>) -> String {
    let by_question = result.object("answers");
    let answers = by_question.members().flat_map(|(_, answer)| {
        let listed = answer.object().get("answers").items();
        listed.chain([answer]).filter_map(Json::str)
    });
    answers.collect::<Vec<_>>().join("\n")
}
