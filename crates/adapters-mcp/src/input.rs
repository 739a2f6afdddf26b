//! Standard input, with what clients really send and the SDK would refuse or never answer put right.

use chatalog_domain::{limits, mend_surrogates};
use futures_util::StreamExt;
use serde_json::{Value, json};
use tokio::io::{self, AsyncWriteExt, DuplexStream};
use tokio_util::codec::{AnyDelimiterCodec, AnyDelimiterCodecError, FramedRead};

/// It cannot be answered, since its id may lie in the part that was not read.
#[derive(Debug, thiserror::Error)]
#[error("a message is over 64 MiB")]
pub(crate) struct TooLong;

/// The input for the server, and the work that fills it.
pub(crate) fn mended() -> (DuplexStream, impl Future<Output = TooLong>) {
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
