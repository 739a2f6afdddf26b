//! What an agent does in a project, whichever format records it.

use base64::Engine;
use base64::prelude::BASE64_STANDARD;

use crate::corpus::Corpus;

/// How many different words a project's code has.
const VOCABULARY: usize = 600;

pub(super) struct Turn {
    pub(super) prompt: String,
    pub(super) steps: Vec<Step>,
    pub(super) reply: String,
}

/// A tool call, with the reasoning and the remark before it.
pub(super) struct Step {
    /// The text, and its signature or encrypted form.
    pub(super) reasoning: Option<(String, String)>,
    pub(super) remark: Option<String>,
    pub(super) call: Call,
}

pub(super) enum Call {
    Read {
        path: String,
        text: String,
    },
    Edit {
        path: String,
        file: String,
        old: String,
        new: String,
    },
    Shell {
        command: String,
        output: String,
    },
    /// An image in Base64.
    Screenshot(String),
    Subagent(Box<Turn>),
}

pub(super) struct Project {
    /// The path and the lines of each file.
    files: Vec<(String, Vec<String>)>,
}

impl Project {
    pub(super) fn new(corpus: &mut Corpus) -> Self {
        let file = |_| {
            let path = format!(
                "/srv/src/{}.go",
                corpus.words_among(VOCABULARY, 3).join("/")
            );
            let length = corpus.random.usize(100..1000);
            (path, code(corpus, length))
        };
        Self {
            files: (0..300).map(file).collect(),
        }
    }

    pub(super) fn turns(&self, corpus: &mut Corpus, mut steps: usize) -> Vec<Turn> {
        let mut turns = Vec::new();
        while steps > 0 {
            let length = corpus.random.usize(1..=20).min(steps);
            turns.push(self.turn(corpus, length, true));
            steps -= length;
        }
        turns
    }

    fn turn(&self, corpus: &mut Corpus, steps: usize, may_delegate: bool) -> Turn {
        let step = |_| Step {
            reasoning: (corpus.random.u8(..10) < 6)
                .then(|| (prose(corpus, 70), noise(corpus, 700))),
            remark: (corpus.random.u8(..10) < 4).then(|| prose(corpus, 18)),
            call: self.call(corpus, may_delegate),
        };
        Turn {
            steps: (0..steps).map(step).collect(),
            prompt: prose(corpus, 60),
            reply: prose(corpus, 150),
        }
    }

    fn call(&self, corpus: &mut Corpus, may_delegate: bool) -> Call {
        // Work stays with a few files for a while.
        let favourites = corpus.random.usize(1..=self.files.len());
        let (path, lines) = &self.files[corpus.random.usize(..favourites)];
        let path = path.clone();
        let excerpt = |corpus: &mut Corpus, most: usize| {
            let start = corpus.random.usize(..lines.len());
            let end = lines.len().min(start + corpus.random.usize(1..=most));
            lines[start..end].join("\n")
        };
        match corpus.random.u32(..1000) {
            0..2 => Call::Screenshot(noise(corpus, 300_000)),
            2..17 if may_delegate => Call::Subagent(Box::new(self.turn(corpus, 20, false))),
            17..280 => Call::Read {
                path,
                text: excerpt(corpus, 330),
            },
            280..500 => Call::Edit {
                path,
                file: lines.join("\n"),
                old: excerpt(corpus, 20),
                new: code(corpus, 14).join("\n"),
            },
            kind => {
                let word = corpus.text(1);
                let command = match kind % 4 {
                    0 => format!("git diff HEAD~1 -- {path}"),
                    1 => format!("go test ./... -run \"Test_{word}\" 2>&1 | tail -50"),
                    _ => format!("grep -n \"{word}\" {path}"),
                };
                Call::Shell {
                    command,
                    output: excerpt(corpus, 50),
                }
            }
        }
    }
}

fn code(corpus: &mut Corpus, lines: usize) -> Vec<String> {
    let line = |_| {
        let (indent, kind) = (
            "\t".repeat(corpus.random.usize(..4)),
            corpus.random.u8(..12),
        );
        let words = corpus.words_among(VOCABULARY, 5);
        let name = camel_case(&words[..2]);
        let [one, two, three] = [words[2], words[3], words[4]];
        indent
            + &match kind {
                0 => format!("func {name}(t *testing.T, {one} string) error {{"),
                1 => format!("return fmt.Errorf(\"failed to {one} {two}: %w\", err)"),
                2 => format!("if err := {name}(ctx, \"{one}\"); err != nil {{"),
                3 => format!("// {}.", words.join(" ")),
                4 => format!("{one} := strings.Split({two}.{name}, \"\\n\")"),
                5 => format!("t.Fatalf(\"{name}() = %q, want %q\", {one}, {three})"),
                6 => "if err != nil {".to_owned(),
                7 => String::new(),
                _ => "}".to_owned(),
            }
    };
    (0..lines).map(line).collect()
}

/// Sentences that name some code, with a few characters outside ASCII.
fn prose(corpus: &mut Corpus, words: usize) -> String {
    let sentence = |_| {
        let name = camel_case(&corpus.words_among(VOCABULARY, 2));
        let end = corpus
            .random
            .choice([". ", ". ", ". ", ".\n\n", ":\n- ", " — "]);
        format!(
            "{} `{name}` {}{}",
            corpus.text(9),
            corpus.text(8),
            end.unwrap_or_default()
        )
    };
    (0..words.div_ceil(18)).map(sentence).collect()
}

fn camel_case(words: &[&str]) -> String {
    let capitalised = |word: &&str| word[..1].to_uppercase() + &word[1..];
    words.iter().map(capitalised).collect()
}

fn noise(corpus: &mut Corpus, bytes: usize) -> String {
    let mut content = vec![0; bytes];
    corpus.random.fill(&mut content);
    BASE64_STANDARD.encode(content)
}
