//! The server's methods, with the SDKs' entries, a host's events and the arguments of tools.

use std::fs::File;

use serde_json::Value;

use super::Case;
use super::mutator::{Mutator, vocabulary};
use super::transcripts::read_all;
use crate::agents::Stage;
use crate::effort::seeds;
use crate::release::server::{self, HANDSHAKE, SDK_READS, SDK_WRITES, SESSIONS};
use crate::safety::open;

#[tokio::test]
async fn each_is_answered_and_leaves_the_store_sound() {
    let words = vocabulary(&["adapters-ahp/src/methods", "domain/src/sdk"]);
    let script = [HANDSHAKE, SDK_WRITES, SESSIONS, SDK_READS].concat();
    let sound = server::parse(&script);
    for seed in seeds(2) {
        let (_case, mut mutator) = (Case(seed), Mutator::new(seed, &words));
        let mut requests = vec![server::request(sound[0].0, &sound[0].1)];
        for (method, params) in &sound[1..] {
            // The sound request comes among the damaged ones, so that later ones find what they name.
            let text = params.to_string();
            let mut versions = vec![text.clone().into_bytes()];
            for _ in 0..3 {
                let other = mutator.pick(&sound).1.to_string();
                versions.push(mutator.json(text.as_bytes(), other.as_bytes()));
            }
            mutator.rng.shuffle(&mut versions);
            requests.extend(
                versions
                    .iter()
                    .map(|it| server::request(method, String::from_utf8_lossy(it))),
            );
        }

        let stage = Stage::new();
        stage.configure("scripted", "");
        let input = File::open(stage.write("requests", requests.concat())).unwrap();
        let output = server::command(&stage).stdin(input).output().unwrap();
        let said = String::from_utf8_lossy(&output.stderr);
        assert!(
            output.status.success() && !said.contains("panicked"),
            "{said}"
        );
        let messages = str::from_utf8(&output.stdout).unwrap().lines();
        // The SDKs' entries come back as they were sent, which may be more than a `Value` holds.
        let responses = messages.filter(|it| it.starts_with(r#"{"jsonrpc":"2.0","id":"#));
        let responses: Vec<_> = responses.collect();
        assert_eq!(responses.len(), requests.len());
        for response in responses
            .iter()
            .flat_map(|it| serde_json::from_str::<Value>(it))
        {
            assert_ne!(response["error"]["data"]["kind"], "store", "{response}");
        }

        let store = open(&stage).await;
        assert!(!read_all(&store).await.is_empty());
        assert_eq!(store.doctor().await.unwrap().findings, []);
    }
}
