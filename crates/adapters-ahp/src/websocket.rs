//! Accepting WebSocket connections from clients that have the token.

use std::future::ready;
use std::io;
use std::sync::Arc;
use std::time::Duration;

use futures_util::{SinkExt, StreamExt, TryStreamExt};
use percent_encoding::percent_decode_str;
use subtle::ConstantTimeEq;
use tokio::net::{TcpListener, TcpStream};
use tokio::sync::{OwnedSemaphorePermit, Semaphore};
use tokio::task::JoinSet;
use tokio::time::{sleep, timeout};
use tokio_tungstenite::tungstenite::handshake::server::{ErrorResponse, Request};
use tokio_tungstenite::tungstenite::http::{StatusCode, header};
use tokio_tungstenite::tungstenite::protocol::WebSocketConfig;
use tokio_tungstenite::tungstenite::{self, Message};
use tokio_util::sync::CancellationToken;

use crate::channels::Channels;
use crate::{connection, limits};

/// The origin of desktop VS Code's windows. No web page can have it.
const EDITOR_ORIGIN: &str = "vscode-file://vscode-app";
/// The size of each connection's buffers. The library's default is 128 KiB.
const BUFFER_BYTES: usize = 16 << 10;

/// Who may connect.
#[derive(Clone)]
pub(crate) struct Access {
    pub(crate) token: String,
    pub(crate) origins: Vec<String>,
}

impl Access {
    /// A browser names the page that connects in `Origin`. Other programs send none.
    fn allows(&self, request: &Request) -> bool {
        let is_known = |origin: &header::HeaderValue| {
            origin == EDITOR_ORIGIN || self.origins.iter().any(|it| origin == it)
        };
        let mut parameters = request.uri().query().unwrap_or_default().split('&');
        let token = parameters
            .find_map(|it| it.strip_prefix("tkn="))
            .unwrap_or_default();
        let token: Vec<u8> = percent_decode_str(token).collect();
        bool::from(token.ct_eq(self.token.as_bytes()))
            && request
                .headers()
                .get_all(header::ORIGIN)
                .iter()
                .all(is_known)
    }
}

/// Accepts connections until `stop` is cancelled, and then waits for them to end.
pub(crate) async fn accept(
    listener: TcpListener,
    access: Access,
    channels: Arc<Channels>,
    stop: CancellationToken,
) {
    let access = Arc::new(access);
    let [handshakes, connections] = [(); 2].map(|()| Arc::new(Semaphore::new(limits::CONNECTIONS)));
    let mut tasks = JoinSet::new();
    let accepting = async {
        while let Ok(handshake) = Arc::clone(&handshakes).acquire_owned().await {
            while tasks.try_join_next().is_some() {}
            match listener.accept().await {
                Ok((stream, _)) => {
                    let (access, connections, channels) =
                        (access.clone(), connections.clone(), channels.clone());
                    tasks.spawn(serve(
                        stream,
                        handshake,
                        access,
                        connections,
                        channels,
                        stop.child_token(),
                    ));
                }
                Err(error) => {
                    tracing::warn!(%error, "a connection could not be accepted");
                    sleep(Duration::from_millis(100)).await;
                }
            }
        }
    };
    stop.run_until_cancelled(accepting).await;
    while tasks.join_next().await.is_some() {}
}

async fn serve(
    stream: TcpStream,
    handshake: OwnedSemaphorePermit,
    access: Arc<Access>,
    connections: Arc<Semaphore>,
    channels: Arc<Channels>,
    closed: CancellationToken,
) -> Option<()> {
    stream.set_nodelay(true).ok()?;
    let mut permit = None;
    let admit = |request: &Request, response| {
        if !access.allows(request) {
            return Err(refusal(StatusCode::FORBIDDEN));
        }
        permit = Some(
            connections
                .try_acquire_owned()
                .map_err(|_| refusal(StatusCode::SERVICE_UNAVAILABLE))?,
        );
        Ok(response)
    };
    let config = WebSocketConfig::default()
        .read_buffer_size(BUFFER_BYTES)
        .write_buffer_size(BUFFER_BYTES)
        .max_message_size(Some(limits::MESSAGE_BYTES))
        .max_frame_size(Some(limits::MESSAGE_BYTES));
    let upgrade = tokio_tungstenite::accept_hdr_async_with_config(stream, admit, Some(config));
    let socket = closed
        .run_until_cancelled(timeout(limits::HANDSHAKE_TIME, upgrade))
        .await?
        .ok()?
        .ok()?;
    drop(handshake);

    let (output, input) = socket.split();
    let output = output.with(|frame| ready(Ok::<_, tungstenite::Error>(Message::Text(frame))));
    let input = input
        .try_filter(|it| ready(it.is_text() || it.is_binary()))
        .and_then(|it| ready(it.into_text()));
    if let Err(error) =
        connection::run(channels, input.map_err(io::Error::other), output, closed).await
    {
        tracing::debug!(%error, "a connection was closed");
    }
    Some(())
}

fn refusal(status: StatusCode) -> ErrorResponse {
    let mut response = ErrorResponse::new(None);
    *response.status_mut() = status;
    response
}
