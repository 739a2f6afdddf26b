//! Exporting sessions for other people, through the real program.

use serde_json::json;

use crate::sandbox::Sandbox;

const FORMATS: [&str; 3] = ["md", "json", "html"];

/// The document, and what was said on standard error.
fn export(sandbox: &Sandbox, args: &[&str]) -> (String, String) {
    let output = sandbox.run(&[&["export"], args].concat());
    assert!(output.status.success(), "{output:?}");
    let text = |bytes| String::from_utf8(bytes).unwrap();
    (text(output.stdout), text(output.stderr))
}

#[test]
fn secrets_are_warned_of_or_removed_in_every_format() {
    let (key, password) = (
        ["sk-ant-", &"a1B2".repeat(9)].concat(),
        ["hunter", "22"].concat(),
    );
    let prompts = [
        &*format!("Use {key}"),
        &format!("Open postgres://shop:{password}@db"),
        "Thanks",
    ];
    let sandbox = Sandbox::with_imported("s", &prompts);
    for format in FORMATS {
        let (document, said) = export(&sandbox, &["s", "--format", format]);
        assert!(document.contains(&key) && document.contains(&password));
        assert!(
            said.starts_with("warning: the export seems to hold 2 secrets"),
            "{said}"
        );

        let (document, said) = export(&sandbox, &["s", "--format", format, "--redact"]);
        assert!(
            !document.contains("a1B2") && !document.contains(&password),
            "{document}"
        );
        assert!(document.contains("postgres://shop:[REDACTED]@db"));
        assert!(said.starts_with("Redacted 2 secrets."), "{said}");

        // The title still has the key.
        let (document, said) = export(&sandbox, &["s", "--format", format, "--turn", "3"]);
        assert!(!document.contains(&password) && document.contains("Thanks"));
        assert!(said.contains("1 secret;"), "{said}");
    }
}

#[test]
fn real_sessions_raise_no_alarm_and_their_pages_load_nothing() {
    let sandbox = Sandbox::with_recordings();
    let image = json!({"type": "image", "source": {"type": "base64", "media_type": "image/png", "data": "AA=="}});
    let text = json!({"type": "text", "text": "Like ![this](https://example.com/a.png)"});
    let prompt = json!({"type": "user", "uuid": "u", "message": {"content": [text, image]}});
    sandbox.write(".claude/projects/shop/s.jsonl", format!("{prompt}\n"));
    sandbox.import();
    let mut images = 0;
    for row in sandbox.rows() {
        let session = row["session"].as_str().unwrap();
        let (page, said) = export(&sandbox, &[session, "--format", "html"]);
        assert_eq!(said, "", "{session}");
        assert!(page.starts_with("<!DOCTYPE html>") && page.ends_with("</html>\n"));
        assert!(page.contains("default-src 'none'") && !page.contains("<script"));
        let embedded = page.matches(" src=\"data:image/").count();
        assert_eq!(page.matches(" src=").count(), embedded, "{session}");
        images += embedded;
    }
    assert_eq!(images, 1);
}

#[test]
fn tool_output_can_be_left_out() {
    let sandbox = Sandbox::with_recordings();
    sandbox.import();
    for format in FORMATS {
        let has_output = |options: &[&str]| {
            let (document, _) = export(
                &sandbox,
                &[&["2efaa16b", "--format", format], options].concat(),
            );
            assert!(document.contains("cart.js"));
            document.contains("has been updated")
        };
        assert!(has_output(&[]) && !has_output(&["--no-tool-output"]));
    }
}
