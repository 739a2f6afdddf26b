//! The changes that a call asked for, as diffs.

use imara_diff::{Algorithm, Diff, InternedInput};
use serde_json::Value;

use self::DiffLineKind::{Added, Context, Gap, Removed};
use crate::ToolCall;
use crate::handoff::edits::{PATCH_LINES, edit_arguments, patch_in};

/// The agents' names for the text that an edit replaces, and for its replacement.
const OLD: [&str; 5] = ["old_string", "old_text", "old_str", "oldString", "oldText"];
const NEW: [&str; 10] = [
    "new_string",
    "new_text",
    "new_str",
    "newString",
    "newText",
    "new_source",
    "content",
    "file_text",
    "contents",
    "code_edit",
];
const CONTEXT_LINES: usize = 3;

/// What a call asked to change in one file. Transcripts hold only the changed passages, so there
/// are no line numbers.
#[derive(Debug, Clone, PartialEq, Eq)]
#[non_exhaustive]
pub struct FileDiff {
    /// The file, as the call named it.
    pub path: String,
    /// The changed lines among their neighbours. All lines of a file that was written whole are added.
    pub lines: Vec<DiffLine>,
}

/// One line of a [`FileDiff`].
#[derive(Debug, Clone, PartialEq, Eq)]
#[non_exhaustive]
pub struct DiffLine {
    /// What happened to the line.
    pub kind: DiffLineKind,
    /// The line, without a sign or a line break.
    pub text: String,
}

/// What happened to a line.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[non_exhaustive]
pub enum DiffLineKind {
    /// The line is unchanged.
    Context,
    /// The line was added.
    Added,
    /// The line was removed.
    Removed,
    /// Stands for lines that are left out. The text may be a remark, such as a function's name.
    Gap,
}

impl DiffLineKind {
    /// The character that starts such a line in a diff.
    pub fn sign(self) -> char {
        match self {
            Context => ' ',
            Added => '+',
            Removed => '-',
            Gap => '⋮',
        }
    }
}

impl ToolCall {
    /// The edits in the call's input, whether or not the call succeeded. Empty for other calls.
    pub fn diffs(&self) -> Vec<FileDiff> {
        if let Some((path, arguments)) = edit_arguments(self) {
            let mut diff = FileDiff::new(&path);
            let several = arguments["edits"].as_array().into_iter().flatten();
            several.chain([&arguments]).for_each(|it| diff.add_edit(it));
            if !diff.lines.is_empty() {
                return vec![diff];
            }
        }
        patch_in(self).map_or_else(Vec::new, |patch| parse_patch(&patch))
    }
}

impl FileDiff {
    /// The number of lines of this kind.
    pub fn count(&self, kind: DiffLineKind) -> usize {
        self.lines.iter().filter(|it| it.kind == kind).count()
    }

    fn new(path: &str) -> Self {
        Self {
            path: path.to_owned(),
            lines: Vec::new(),
        }
    }

    fn push(&mut self, kind: DiffLineKind, texts: &[&str]) {
        self.lines.extend(texts.iter().map(|&text| DiffLine {
            kind,
            text: text.to_owned(),
        }));
    }

    fn add_edit(&mut self, arguments: &Value) {
        let text = |names: &[&str]| names.iter().find_map(|it| arguments[it].as_str());
        let [old, new] =
            [text(&OLD), text(&NEW)].map(|it| it.unwrap_or("").lines().collect::<Vec<_>>());
        let mut input = InternedInput::default();
        input.update_before(old.iter().copied());
        input.update_after(new.iter().copied());
        let mut diff = Diff::compute(Algorithm::Myers, &input);
        diff.postprocess_no_heuristic(&input);

        let mut shown = None;
        for hunk in diff.hunks() {
            let [removed, added] =
                [hunk.before, hunk.after].map(|it| it.start as usize..it.end as usize);
            let between = &old[shown.unwrap_or(0)..removed.start];
            let leading = &between[between.len().saturating_sub(CONTEXT_LINES)..];
            match shown {
                Some(_) if between.len() <= 2 * CONTEXT_LINES + 1 => self.push(Context, between),
                Some(_) => {
                    self.push(Context, &between[..CONTEXT_LINES]);
                    self.push_gap("");
                    self.push(Context, leading);
                }
                None => {
                    self.push_gap("");
                    self.push(Context, leading);
                }
            }
            shown = Some(removed.end);
            self.push(Removed, &old[removed]);
            self.push(Added, &new[added]);
        }
        if let Some(end) = shown {
            self.push(Context, &old[end..old.len().min(end + CONTEXT_LINES)]);
        }
    }

    /// Separates two passages. Before the first, only a gap with a remark is worth a line.
    fn push_gap(&mut self, remark: &str) {
        if !(self.lines.is_empty() && remark.is_empty()) {
            self.push(Gap, &[remark]);
        }
    }
}

fn parse_patch(source: &str) -> Vec<FileDiff> {
    let [add, update, delete, rename] = PATCH_LINES;
    let mut files: Vec<FileDiff> = Vec::new();
    for line in source.lines() {
        let path = [add, update, delete]
            .iter()
            .find_map(|it| line.strip_prefix(it));
        files.extend(path.map(FileDiff::new));
        let Some(file) = files.last_mut() else {
            continue;
        };
        match line.split_at_checked(1).unwrap_or((" ", line)) {
            ("+", text) => file.push(Added, &[text]),
            ("-", text) => file.push(Removed, &[text]),
            (" ", text) => file.push(Context, &[text]),
            ("@", text) => file.push_gap(text.trim_matches(['@', ' '])),
            _ if line.starts_with(delete) => file.push_gap("deleted"),
            _ if line.starts_with(rename) => {
                file.push_gap(&format!("moved to {}", &line[rename.len()..]));
            }
            ("*", _) => {}
            _ => file.push(Context, &[line]),
        }
    }
    files
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::ToolCallId;

    /// Each file's path and lines, joined by `|`.
    fn diffs(tool: &str, input: &impl ToString) -> Vec<String> {
        let mut call = ToolCall::running(ToolCallId::new("c"), tool);
        call.tool_input = Some(input.to_string());
        let line = |it: &DiffLine| format!("|{}{}", it.kind.sign(), it.text);
        let file = |it: FileDiff| it.path + &it.lines.iter().map(line).collect::<String>();
        call.diffs().into_iter().map(file).collect()
    }

    #[test]
    fn each_agents_edit_is_a_diff() {
        for (tool, [path, old, new]) in [
            ("Edit", ["file_path", "old_string", "new_string"]),
            ("edit", ["path", "old_str", "new_str"]),
            ("edit", ["filePath", "oldString", "newString"]),
        ] {
            let input = json!({path: "f", old: "a\nb", new: "a\nc\n"});
            assert_eq!(diffs(tool, &input), ["f| a|-b|+c"]);
        }
        let written = json!({"file_path": "f", "content": "a\nb\n"});
        assert_eq!(diffs("Write", &written), ["f|+a|+b"]);
        assert_eq!(diffs("Read", &written), [""; 0]);
    }

    #[test]
    fn distant_changes_and_separate_edits_have_a_gap_between_them() {
        let lines = |text: &str| text.replace(' ', "\n");
        let input = json!({"file_path": "f", "edits": [
            {"old_string": lines("a 1 2 3 4 5 6 7 8 b"), "new_string": lines("1 2 3 4 5 6 7 8")},
            {"old_string": "x", "new_string": "y"},
        ]});
        assert_eq!(
            diffs("MultiEdit", &input),
            ["f|-a| 1| 2| 3|⋮| 6| 7| 8|-b|⋮|-x|+y"]
        );
    }

    #[test]
    fn a_patch_is_found_as_text_in_json_and_in_a_script() {
        let patch = "*** Begin Patch\n*** Update File: f\n*** Move to: g\n@@ fn main\n a\n-\"b\\n\"\n+é\n\
            *** Delete File: h\n*** End Patch";
        let script = format!("await tools.apply_patch({})", json!(patch));
        for input in [
            patch.to_owned(),
            json!({"command": ["apply_patch", patch]}).to_string(),
            json!({"code": script}).to_string(),
            script,
        ] {
            assert_eq!(
                diffs("exec", &input),
                ["f|⋮moved to g|⋮fn main| a|-\"b\\n\"|+é", "h|⋮deleted"],
                "{input}"
            );
        }
    }
}
