//! Standard input, with what clients really send and the SDK would refuse or never answer put right.

use std::convert::Infallible;

use chatalog_domain::mend_surrogates;
use serde_json::{Value, json};
use tokio::io::{self, AsyncBufReadExt, AsyncWriteExt, BufReader, DuplexStream};

/// The input for the server, and the work that fills it.
pub(crate) fn mended() -> (DuplexStream, impl Future<Output = Infallible>) {
    let (mut writer, reader) = io::duplex(1 << 16);
    let relay = async move {
        let mut lines = BufReader::new(io::stdin()).split(b'\n');
        while let Ok(Some(line)) = lines.next_segment().await
            && writer.write_all(&mend(line)).await.is_ok()
        {}
        // That tells the server that the client has hung up.
        drop(writer);
        std::future::pending().await
    };
    (reader, relay)
}

fn mend(mut line: Vec<u8>) -> Vec<u8> {
    mend_surrogates(&mut line);
    if let Ok(mut message) = serde_json::from_slice::<Value>(&line)
        && let Some(arguments @ Value::Null) = message.pointer_mut("/params/arguments")
    {
        *arguments = json!({});
        line = message.to_string().into_bytes();
    }
    line.push(b'\n');
    line
}

#[cfg(test)]
mod tests {
    #[test]
    fn null_arguments_and_half_an_emoji_are_put_right_and_the_rest_is_left() {
        for (line, expected) in [
            (
                r#"{"params":{"arguments":null}}"#,
                r#"{"params":{"arguments":{}}}"#,
            ),
            (r#"{"a": "\ud83d"}"#, r#"{"a": "\ufffd"}"#),
            ("not JSON", "not JSON"),
        ] {
            assert_eq!(
                super::mend(line.into()),
                format!("{expected}\n").into_bytes()
            );
        }
    }
}
