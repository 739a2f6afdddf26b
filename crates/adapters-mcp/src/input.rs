//! Standard input, with what clients really send and the SDK would refuse or never answer put right.

use chatalog_domain::{limits, mend_surrogates};
use serde_json::{Value, json};
use tokio::io::{self, AsyncBufReadExt, AsyncReadExt, AsyncWriteExt, BufReader, DuplexStream};

/// It cannot be answered, since its id may lie in the part that was not read.
#[derive(Debug, thiserror::Error)]
#[error("a message is over 64 MiB")]
pub(crate) struct TooLong;

/// The input for the server, and the work that fills it.
pub(crate) fn mended() -> (DuplexStream, impl Future<Output = TooLong>) {
    let (mut writer, reader) = io::duplex(1 << 16);
    let relay = async move {
        let mut input = BufReader::new(io::stdin());
        loop {
            let mut bounded = (&mut input).take(limits::RECORD_BYTES as u64 + 1);
            let mut line = Vec::new();
            let Ok(1..) = bounded.read_until(b'\n', &mut line).await else {
                break;
            };
            line.pop_if(|last| *last == b'\n');
            if line.len() > limits::RECORD_BYTES {
                return TooLong;
            }
            if writer.write_all(&mend(line)).await.is_err() {
                break;
            }
        }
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
