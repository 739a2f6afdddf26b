//! One client's connection, over any transport.

use std::io;
use std::pin::pin;
use std::sync::Arc;

use ahp_types::errors::json_rpc_error_codes::{INVALID_REQUEST, PARSE_ERROR};
use futures_util::{Sink, Stream, TryStreamExt};
use serde_json::value::RawValue;
use tokio::sync::{Semaphore, SemaphorePermit, mpsc};
use tokio_util::sync::CancellationToken;

use crate::channels::Channels;
use crate::error::{AhpError, RpcError};
use crate::limits;
use crate::methods::Handler;
use crate::outbox::{Frame, Outbox};
use crate::wire::rpc::{Request, response};

/// Serves a client until its input ends, it stops reading, or `closed` is cancelled.
///
/// Messages are handled in order, because the editor sends them without waiting. Only `ping` is
/// answered at once.
pub(crate) async fn run(
    channels: Arc<Channels>,
    input: impl Stream<Item = io::Result<Frame>>,
    output: impl Sink<Frame>,
    closed: CancellationToken,
) -> Result<(), AhpError> {
    let (outbox, entries) = Outbox::new(closed.clone());
    let room = Semaphore::new(limits::INPUT_BYTES);
    let (sender, mut requests) = mpsc::unbounded_channel();

    let reading = closed.run_until_cancelled(read(input, &outbox, &room, sender));
    let handling = async {
        let mut handler = Handler::new(channels, Arc::clone(&outbox));
        while let Some((request, _room)) = requests.recv().await {
            match (Box::pin(handler.handle(&request)).await, &request.id) {
                (outcome, Some(id)) => outbox.respond(response(id, outcome)).await,
                (_, None) => outbox.release(),
            }
        }
        outbox.end();
        handler.disconnect().await;
    };
    let writing = async {
        // A failed write means that the client has left.
        closed
            .run_until_cancelled(outbox.write(entries, output))
            .await;
        closed.cancel();
    };
    let (read, (), ()) = tokio::join!(reading, handling, writing);
    if outbox.has_overflowed() {
        return Err(AhpError::SlowClient);
    }
    read.unwrap_or(Ok(())).map_err(AhpError::Input)
}

async fn read<'a>(
    input: impl Stream<Item = io::Result<Frame>>,
    outbox: &Outbox,
    room: &'a Semaphore,
    requests: mpsc::UnboundedSender<(Request, SemaphorePermit<'a>)>,
) -> io::Result<()> {
    let mut input = pin!(input);
    while let Some(frame) = input.try_next().await? {
        match Request::parse(&frame) {
            Ok(Request {
                id: Some(id),
                method,
                ..
            }) if method == "ping" => {
                outbox.reply_at_once(response(&id, Ok(RawValue::NULL.to_owned())));
            }
            Ok(request) => {
                let size = frame.len().try_into().unwrap_or(u32::MAX);
                let room = room.acquire_many(size).await.map_err(io::Error::other)?;
                // The handler outlives this loop.
                let _ = requests.send((request, room));
            }
            Err((id, error)) => {
                let code = if error.is_data() {
                    INVALID_REQUEST
                } else {
                    PARSE_ERROR
                };
                outbox.reply_at_once(response(&id, Err(RpcError::new(code, error))));
            }
        }
    }
    Ok(())
}
