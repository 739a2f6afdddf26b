//! The promises of `docs/safety.md`, and the fuzzer.

mod confined;
mod erasure;
mod escapes;
mod fuzz;
mod limits;
mod network;
mod paths;
mod permissions;
mod silence;
mod workers;

use chatalog::{AgentFolders, Chatalog};
use serde_json::{Value, json};

use crate::sandbox::Sandbox;

/// The sandbox's data directory, as a host that imports from its home has it.
async fn open(sandbox: &Sandbox) -> Chatalog {
    let builder =
        Chatalog::builder(sandbox.data()).agent_folders(AgentFolders::under(sandbox.home()));
    builder.open().await.unwrap()
}

/// Claude Code's records of a prompt, a call, and its result.
fn tool_use(output: &str) -> [Value; 3] {
    let call = json!([{"type": "tool_use", "id": "call", "name": "Bash", "input": {}}]);
    let result = json!([{"type": "tool_result", "tool_use_id": "call", "content": output}]);
    [
        json!({"type": "user", "uuid": "a", "message": {"content": "Go"}}),
        json!({"type": "assistant", "uuid": "b", "parentUuid": "a", "message": {"content": call}}),
        json!({"type": "user", "uuid": "c", "parentUuid": "b", "message": {"content": result}}),
    ]
}

fn lines(records: &[Value]) -> String {
    records.iter().map(|it| it.to_string() + "\n").collect()
}

/// Both streams of a command.
fn said(sandbox: &Sandbox, args: &[&str]) -> String {
    let output = sandbox.run(args);
    String::from_utf8([output.stdout, output.stderr].concat()).unwrap()
}
