use serde_json::json;

use super::*;
use crate::{Attachment, Message, Title};

/// Joined at run time, so that no scanner finds a key in this file.
fn made_up(prefix: &str) -> String {
    [prefix, "A1B2C3D4E5", "F6G7H8I9J0", "K1L2M3N4O5"].concat()
}

fn private_key(body: &str) -> String {
    let label = ["RSA PRIVATE", "KEY-----"].join(" ");
    format!("-----BEGIN {label}\n{body}\n-----END {label}")
}

fn redacted(redactor: &mut Redactor, text: &str) -> String {
    let mut text = text.to_owned();
    redactor.redact(&mut text).unwrap();
    text
}

/// Checks that in each template, `secret` in place of `§` is removed, and nothing else is.
#[track_caller]
fn assert_removed(redactor: &mut Redactor, secret: &str, templates: &[&str]) {
    for template in templates {
        let text = redacted(redactor, &template.replace('§', secret));
        assert_eq!(text, template.replace('§', REPLACEMENT), "{secret}");
    }
}

#[test]
fn issued_tokens_are_removed_wherever_they_stand() {
    let mut redactor = Redactor::new().unwrap();
    let jwt = format!("{0}.{0}.", made_up("eyJ"));
    let prefixes =
        "sk- sk-ant-api03- sk-proj- sk_live_ ghp_ github_pat_ glpat- xoxb- AKIA AIza npm_ hf_";
    for prefix in prefixes.split(' ').chain([&*jwt]) {
        let places = ["§", "Use (§).", r"a\n§", "x%3D§&y", "é§é", "KEY=§ ls"];
        assert_removed(&mut redactor, &made_up(prefix), &places);
    }
    assert_eq!(redactor.count(), 13);
    let coloured = format!("\u{1b}[32m{}\u{1b}[0m", made_up("ghp_"));
    assert_eq!(redacted(&mut redactor, &coloured), REPLACEMENT);
}

#[test]
fn passwords_are_removed_from_urls_assignments_and_commands() {
    let mut redactor = Redactor::new().unwrap();
    let anywhere = [
        "postgres://shop:§@db/shop",
        "redis://:§@cache",
        "- **Password:** `§`",
        "export DB_PASSWORD=§\nls",
        "POSTGRES_PASSWORD: §",
        "Server=db;Pwd=§;User=sa",
        "password = \"§\"",
        "const secret: string = '§';",
        "config['client_secret'] = '§'",
        r#"echo "{\"password\": \"§\"}""#,
        r#"{"db": {"password": "§"}, "n": 1.0}"#,
        r#"["login", "--password", "§"]"#,
        "curl -s -u admin:§ localhost",
    ];
    for password in ["hunter", "p@ss-w0rd!"] {
        assert_removed(&mut redactor, password, &anywhere);
    }
    let with_a_digit = [
        "My password: §.",
        "mysql --password § shop",
        "/hook?access_token=§&page=2",
        "X-Api-Key: §",
        "STRIPE_KEY=§",
        "aws_secret_access_key = §",
        "-H 'Authorization: Bearer §'",
        r#"{"Authorization": "Basic §"}"#,
    ];
    assert_removed(&mut redactor, &made_up("a/"), &with_a_digit);
    assert_removed(
        &mut redactor,
        "opensesame",
        &["API_KEY=§", "CI_TOKEN=§", "apiKey: '§'"],
    );
}

#[test]
fn a_private_key_is_removed_even_with_line_numbers_or_without_its_end() {
    let mut redactor = Redactor::new().unwrap();
    let line = made_up("MII");
    let whole = private_key(&format!("{line}\n{line}"));
    let unfinished = whole.split("\n-----END").next().unwrap();
    for key in [
        &whole,
        &whole.replace('\n', "\n  2→"),
        &whole.replace('\n', "\n-"),
        &whole.replace('\n', "\\n"),
        unfinished,
    ] {
        assert_removed(&mut redactor, key, &["Key:\n§\nThanks"]);
    }
}

#[test]
fn code_prose_and_placeholders_are_kept() {
    let mut redactor = Redactor::new().unwrap();
    for text in [
        "let token = lexer.next_token();",
        "fn login(password: &str, token: Option<Token>, secret: String)",
        "connect(password=password, api_key=self.api_key, secret=db_secret)",
        "password = os.environ['DB_PASSWORD']",
        "if password == other1234 or token::Kind1234",
        r#"input("Password:") + "x""#,
        r#"{"password": "Enter your password", "max_tokens": "40960000", "token": "identifier"}"#,
        "API_KEY=$API_KEY TOKEN=${TOKEN} SECRET=<secret> PASSWORD=**** API_KEY=your-key-1",
        "PWD=/srv/shop2 CACHE_KEY=users-v2 dot2_token: node.dot2_token",
        r#"{"nextPageToken": "CiAKGjBpNDd2Nmp2"}"#,
        "The password: it is required. Basic authentication/authorization",
        "https://example.com:8080/a@b ssh://git@example.com postgres://u:${PASSWORD}@db",
        "task-1234567890abcdefghijklmn sk-fading-circle-animation-delay npm_config_registry",
        "3f786850e387550fdab836ed7e6dc881de23001b 796ca9b1-997e-4031-832a-0683dec04840",
        &private_key("..."),
    ] {
        assert_eq!(redacted(&mut redactor, text), text);
    }
    assert_eq!(redactor.count(), 0);
}

#[test]
fn a_secret_that_a_title_cut_short_is_removed_and_counts_once() {
    let mut redactor = Redactor::new().unwrap();
    for secret in [made_up("ghp_"), made_up("https://me:") + "@host"] {
        let prompt = format!("{} {secret}", "a".repeat(180));
        let mut title = Title::from_prompt(&prompt).unwrap();
        redactor.redact(&mut title).unwrap();
        assert!(!title.as_str().contains("A1B2"));
        redacted(&mut redactor, &prompt);
    }
    assert_eq!(redactor.count(), 2);
}

#[test]
fn attached_text_and_a_hosts_data_are_redacted_too() {
    let message = |secret: &str| {
        let mut message = Message::user("See the file");
        let file = Attachment::embedded(".env", "text/plain", STANDARD.encode(secret));
        message.attachments.push(file);
        message.meta.insert("env", json!([secret])).unwrap();
        message
    };
    let mut sent = message(&made_up("ghp_"));
    Redactor::new().unwrap().redact(&mut sent).unwrap();
    assert_eq!(sent, message(REPLACEMENT));
}

#[test]
fn cookies_are_removed_from_headers_and_commands() {
    let templates = [
        "-H 'Cookie: §'",
        "Set-Cookie: §\nNext",
        r#"{"cookie": "§"}"#,
        "curl 'https://a' \\\n  -b '§'",
    ];
    assert_removed(
        &mut Redactor::new().unwrap(),
        "theme=dark; sid=4f2a9c1d77",
        &templates,
    );
}
