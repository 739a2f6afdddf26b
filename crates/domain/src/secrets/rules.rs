//! What a secret looks like.
//!
//! Titles and the summaries of calls are cut with `…`, so the patterns also accept the start of a
//! secret before that character.

use std::ops::Range;

use regex::{Captures, Regex};

/// A private key up to its last line or, if that is missing, as far as its Base64 goes.
const PRIVATE_KEY: &str = r"(?x)
    (?<secret> -----BEGIN [A-Z0-9\ ]* PRIVATE\ KEY [A-Z\ ]* -----
        (?: (?: [^-] | -[^-] )* -{5,6} END [A-Z0-9\ ]* -----
          | (?: [^A-Za-z]+ n? [A-Za-z0-9+/=]{16,} )+ ) )";

/// Tokens that their issuers mark with a prefix. The last alternative is for one that was cut short.
const ISSUED_TOKEN: &str = r"(?x)
    (?: (?-u:\b) | _ | \\[nrt] | %[0-9A-F]{2} )
    (?<secret>
        sk- (?: (?: ant | proj | svcacct | admin ) - [[:word:]-]{16,}
              | [[:word:]-]* [[:alnum:]]{20} [[:word:]-]* )
      | (?: gh[pousr]_ | [sr]k_live_ | [sr]k_test_ | whsec_ | npm_ | hf_ | gsk_ | xai- | pplx- | r8_
          | do[por]_v1_ | shpat_ | sbp_ | lin_api_ | AGE-SECRET-KEY- ) [[:alnum:]]{20,}
      | (?: github_pat_ | glpat- | xox[abeprs]- | xapp- | AIza | GOCSPX- | ya29\. | pypi-AgE
          | dckr_pat_ | hvs\. ) [[:word:]-]{16,}
      | (?: AKIA | ASIA ) [A-Z0-9]{16,}
      | SG\. [[:word:]-]{16,} \. [[:word:]-]{16,}
      | eyJ [[:word:]-]{8,} \. [[:word:]-]{8,} \. [[:word:]-]*
      | (?: sk- | [sr]k_live_ | gh[pousr]_ | github_pat_ | glpat- | xox[abeprs]- | npm_ | hf_ | AIza
          | AKIA | ASIA | eyJ ) [[:word:].-]+ …
    )";

const WEBHOOK: &str = r"(?x)
    (?: hooks\.slack\.com/services | discord(?:app)?\.com/api/webhooks ) / (?<secret> [[:word:]/-]{20,} )";

/// `scheme://user:password@host`, and curl's `-u user:password`.
const LOGIN: &str = r#"(?x)
    :// [^[:space:]:/"'`<>]* : (?<secret> [^[:space:]/"`<>]+ ) [@…]
  | curl\ (?: [^\n|;]*?\ )? (?: -u | --user ) [\ =]? ["']? [[:word:].@-]+ : (?<other> [^[:space:]"'`]+ )"#;

const AUTHORIZATION: &str = r#"(?x)
    (?i-u: authorization [\\"':=\ ]+ (?: bearer | basic | token ) ) \ + (?<secret> [[:word:].~+/=-]{8,} )
  | (?-u:\b) (?: Bearer | Basic ) \ + (?<other> [[:word:].~+/=-]{16,} )"#;

/// A header with cookies, and curl's `-b`. Any of the cookies may be a login, so all go.
const COOKIES: &str = r#"(?x)
    (?: (?i-u: cookie ) \\? ["']? : | curl\ (?: [^|;]*?\ )? (?: -b | --cookie ) ) \ + \\? ["']?
    (?<secret> [[:word:].-]+ = [^\n"'`\\]{8,} )"#;

/// How the name of a secret ends. Tokens for paging are named too, so that they can be told apart.
const NAME: &str = r"(?<name> _KEY | (?i-u: password | passwd | passphrase | _pass | pwd | secret
    | (?: (?<paging> page | next | continuation | progress ) [_-]? )? token
    | (?: api | access | account | auth | encryption | license | master | private | secret | signing )
      [_-]? key (?: _base )? ) )";

/// What is between a name and its value: a sign, perhaps with quotes, a type or Markdown's bold.
const ASSIGNED: &str = r#"\\? ["'`]? \]? \**
    (?<sign> [\ \t]* (?: :\ * &? (?i-u: str | string ) \ * = | := | => | :\*\* | [:=] ) [\ \t]* )"#;

const VALUE: &str = r#"(?:
    \\? " (?<double> (?: [^"\\\n…] | \\[^"n] )+ ) (?: \\?" | … )
  | ['`] (?<single> [^'`\n…]+ ) ['`…]
  | (?<bare> [^[:space:]"'`\\,;&=:] [^[:space:]"'`\\,;&]* ) )"#;

/// Values that say something about a secret, and are not one.
const WORDS: &str = "true false null none nil undefined string required optional hidden redacted";

/// A pattern, and the secret in a match of it, if there is one.
type Rule = (Regex, fn(&Captures<'_>) -> Option<Range<usize>>);

pub(super) struct Rules {
    in_text: Vec<Rule>,
    name: Regex,
}

impl Rules {
    pub(super) fn new() -> Result<Self, regex::Error> {
        let assignment = format!("(?x) {NAME} {ASSIGNED} {VALUE}");
        let option = format!(r"(?x) -- [a-z-]*? {NAME} (?<sign> \ ) {VALUE}");
        let in_text: Vec<Rule> = vec![
            (Regex::new(PRIVATE_KEY)?, |it| secret(it, has_base64)),
            (Regex::new(ISSUED_TOKEN)?, |it| secret(it, |_| true)),
            (Regex::new(WEBHOOK)?, |it| secret(it, |_| true)),
            (Regex::new(LOGIN)?, |it| {
                secret(it, |it| !is_placeholder(it))
            }),
            (Regex::new(AUTHORIZATION)?, |it| secret(it, looks_random)),
            (Regex::new(COOKIES)?, |it| secret(it, has_digit)),
            (Regex::new(&assignment)?, assigned),
            (Regex::new(&option)?, assigned),
        ];
        let name = Regex::new(&format!("(?x) {NAME} $"))?;
        Ok(Self { in_text, name })
    }

    /// Where the secrets are in the value with this name, in order and without overlaps.
    pub(super) fn find(&self, name: &str, text: &str) -> Vec<Range<usize>> {
        let mut found = Vec::new();
        let is_header = ["cookie", "set-cookie"]
            .iter()
            .any(|it| name.eq_ignore_ascii_case(it));
        let is_cookie = is_header && text.contains('=') && has_digit(text);
        if is_cookie || (self.name.captures(name)).is_some_and(|name| is_secret(&name, text)) {
            found.push(0..text.len());
        }
        for (pattern, secret) in &self.in_text {
            // This test needs no memory for captures, and most texts fail it.
            if pattern.is_match(text) {
                found.extend(pattern.captures_iter(text).filter_map(|it| secret(&it)));
            }
        }
        found.sort_by_key(|it| it.start);
        found.dedup_by(|later, earlier| {
            let overlaps = later.start < earlier.end;
            if overlaps {
                earlier.end = earlier.end.max(later.end);
            }
            overlaps
        });
        found
    }
}

fn secret(found: &Captures<'_>, check: fn(&str) -> bool) -> Option<Range<usize>> {
    let secret = found.name("secret").or(found.name("other"))?;
    check(secret.as_str()).then(|| secret.range())
}

fn assigned(found: &Captures<'_>) -> Option<Range<usize>> {
    if let Some(quoted) = found.name("double").or(found.name("single")) {
        // After `"Password:"`, what seems quoted is the code between two strings.
        let is_code = quoted.as_str().starts_with([' ', ')', ',', ';']);
        return (!is_code && is_secret(found, quoted.as_str())).then(|| quoted.range());
    }
    let bare = found.name("bare")?;
    let value = bare
        .as_str()
        .trim_end_matches(['.', ':', ')', ']', '}', '>']);
    // Outside of a setting, a plain word is prose or a variable.
    let is_setting = is_upper_case(&found["name"]) || &found["sign"] == "=" && !value.contains('_');
    let is_word = value
        .chars()
        .all(|c| c.is_alphabetic() || "_-?*|".contains(c));
    let is_passphrase =
        value.len() >= 16 && !value.contains(|c: char| c.is_uppercase() || c == '_');
    let is_literal = (is_setting || !is_word || is_passphrase) && !is_expression(value);
    (is_literal && is_secret(found, value)).then(|| bare.start()..bare.start() + value.len())
}

/// Whether a literal value is a secret, given a match of [`NAME`].
fn is_secret(named: &Captures<'_>, value: &str) -> bool {
    let name = named["name"].to_ascii_lowercase();
    let lower = value.to_ascii_lowercase();
    // As in `"password": "Enter your password"` and `PASSWORD=DB_PASSWORD`.
    let is_label = value.contains([' ', '_']) && lower.contains(&name) && !has_digit(value);
    if is_placeholder(value) || is_label || lower == name || named.name("paging").is_some() {
        return false;
    }
    match &*name {
        // Code has many tokens and keys that are no secrets, such as those of a parser or a map.
        "_key" => has_digit(value) && has_base64(value),
        "token" if !is_upper_case(&named["name"]) => looks_random(value) && !lower.ends_with(&name),
        _ if name.contains("key") || name == "token" => value.len() >= 8,
        _ => value.len() >= 4,
    }
}

fn is_upper_case(name: &str) -> bool {
    !name.contains(char::is_lowercase)
}

fn has_digit(value: &str) -> bool {
    value.contains(|c: char| c.is_ascii_digit())
}

fn looks_random(value: &str) -> bool {
    let is_long = value.split(['_', '-', '.', '/']).any(|it| it.len() >= 20);
    value.len() >= 8
        && (has_digit(value) || is_long)
        && !value.contains(' ')
        && !is_placeholder(value)
}

/// Whether the value stands for a secret: a variable, a template, a path or a mask.
fn is_placeholder(value: &str) -> bool {
    let lower = value.to_ascii_lowercase();
    let is_name = |it: &str| it.chars().all(|c| c.is_ascii_alphanumeric() || c == '_');
    let starts = [
        "${", "$(", "{", "<", "[", "%(", "%s", "your", "./", "~/", "--",
    ];
    let is_path = value.starts_with('/')
        && !value.contains(['+', '='])
        && !has_base64(&value.replace('/', " "));
    starts.iter().any(|it| lower.starts_with(it))
        || is_path
        || value.strip_prefix('$').is_some_and(is_name)
        || value.ends_with("...")
        || lower.chars().all(|c| "*x.•…".contains(c))
        || WORDS.split(' ').any(|it| it == lower)
}

/// Whether the value is code, such as `read()`, `env["KEY"]`, `Option<Key>` or `self.key`.
fn is_expression(value: &str) -> bool {
    let start = value.trim_start_matches(['!', '*', '@']);
    let rest = start.trim_start_matches(|c: char| c.is_alphanumeric() || "_.?!$".contains(c));
    let is_member = rest.is_empty() && start.contains('.') && !has_digit(start);
    is_member
        || rest.starts_with(['(', '[', '<', '{'])
        || rest.starts_with("::")
        || rest.starts_with("->")
}

fn has_base64(text: &str) -> bool {
    let mut runs = text.split(|c: char| !c.is_ascii_alphanumeric() && !"+/".contains(c));
    runs.any(|it| it.len() >= 16)
}
