//! An MCP client of the real program.

use std::process::{Command, Stdio};
use std::time::Duration;

use rmcp::model::{CallToolRequestParams, ClientConfig};
use rmcp::service::RunningService;
use rmcp::{RoleClient, ServiceError, ServiceExt};
use serde_json::{Value, json};
use tokio::process::Child;

use crate::library::soon;

pub(super) struct Client {
    service: RunningService<RoleClient, ClientConfig>,
    server: Child,
    /// The `_meta` of each call.
    pub(super) meta: Value,
}

impl Client {
    pub(super) async fn start(command: Command) -> Self {
        Self::named("test", command).await
    }

    pub(super) async fn named(name: &str, command: Command) -> Self {
        let mut command = tokio::process::Command::from(command);
        let mut server = command
            .stdin(Stdio::piped())
            .kill_on_drop(true)
            .spawn()
            .unwrap();
        let pipes = (server.stdout.take().unwrap(), server.stdin.take().unwrap());
        let mut config = ClientConfig::default();
        name.clone_into(&mut config.client_info.name);
        Self {
            service: config.serve(pipes).await.unwrap(),
            server,
            meta: Value::Null,
        }
    }

    /// Whether the call failed, and its text.
    pub(super) async fn call(
        &self,
        name: &'static str,
        arguments: Value,
    ) -> Result<(bool, String), ServiceError> {
        let mut request = CallToolRequestParams::new(name)
            .with_arguments(serde_json::from_value(arguments).unwrap());
        request.meta = serde_json::from_value(self.meta.clone()).unwrap();
        let result = self.service.call_tool(request).await?;
        let text = result.content[0].as_text().unwrap().text.clone();
        Ok((result.is_error == Some(true), text))
    }

    pub(super) async fn read(&self, name: &'static str, arguments: Value) -> Value {
        let (_, text) = self.call(name, arguments).await.unwrap();
        serde_json::from_str(&text).expect(&text)
    }

    pub(super) async fn until(
        &self,
        name: &'static str,
        arguments: Value,
        holds: impl Fn(&Value) -> bool,
    ) -> Value {
        for _ in 0..2000 {
            let result = self.read(name, arguments.clone()).await;
            if holds(&result) {
                return result;
            }
            tokio::time::sleep(Duration::from_millis(25)).await;
        }
        panic!("it never happened");
    }

    pub(super) async fn tools(&self) -> Value {
        json!(self.service.list_all_tools().await.unwrap())
    }

    pub(super) async fn hang_up(self) {
        self.service.cancel().await.unwrap();
        let output = soon(self.server.wait_with_output()).await.unwrap();
        assert!(
            output.status.success() && output.stderr.is_empty(),
            "{output:?}"
        );
    }
}
