//! Reads stdin, and repairs messages that real clients send but the SDK rejects or never answers.

use chatalog_domain::{limits, mend_surrogates};
use futures_util::StreamExt;
use serde_json::{Value, json};
use tokio::io::{self, AsyncWriteExt, DuplexStream};
use tokio_util::codec::{AnyDelimiterCodec, AnyDelimiterCodecError, FramedRead};

/// An overlong message. It cannot be answered, since its id may be in the part that was not read.
#[derive(Debug, thiserror::Error)]
#[error("a message is over 64 MiB")]
pub(crate) struct TooLong;

/// Returns the stream for the server to read, and the future that copies repaired lines into it.
pub(crate) fn repaired_stdin() -> (DuplexStream, impl Future<Output = TooLong>) {
    let (mut writer, reader) = io::duplex(1 << 16);
    let relay = async move {
        // Not `LinesCodec`, which fails on a line that is not UTF-8.
        let codec =
            AnyDelimiterCodec::new_with_max_length(vec![b'\n'], vec![], limits::RECORD_BYTES);
        let mut lines = FramedRead::new(io::stdin(), codec);
        loop {
            let line = match lines.next().await {
                Some(Ok(line)) => line.into(),
                Some(Err(AnyDelimiterCodecError::MaxChunkLengthExceeded)) => return TooLong,
                Some(Err(AnyDelimiterCodecError::Io(_))) | None => break,
            };
            if writer.write_all(&repair(line)).await.is_err() {
                break;
            }
        }
        // Closing the stream tells the server that the client has disconnected.
        drop(writer);
        std::future::pending().await
    };
    (reader, relay)
}

fn repair(mut line: Vec<u8>) -> Vec<u8> {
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
    fn only_null_arguments_and_lone_surrogates_are_repaired() {
        for (line, expected) in [
            (
                r#"{"params":{"arguments":null}}"#,
                r#"{"params":{"arguments":{}}}"#,
            ),
            (r#"{"a": "\ud83d"}"#, r#"{"a": "\ufffd"}"#),
            ("not JSON", "not JSON"),
        ] {
            assert_eq!(
                super::repair(line.into()),
                format!("{expected}\n").into_bytes()
            );
        }
    }
}
