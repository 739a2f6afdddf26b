//! Starting and stopping the server.

use std::net::SocketAddr;
use std::sync::Arc;
use std::{fmt, io};

use chatalog_app::App;
use futures_util::future::BoxFuture;
use futures_util::{FutureExt, TryStreamExt};
use percent_encoding::{NON_ALPHANUMERIC, utf8_percent_encode};
use tokio::net::TcpListener;
use tokio_util::codec::{FramedRead, FramedWrite, LinesCodec};
use tokio_util::sync::CancellationToken;

use crate::channels::Channels;
use crate::error::AhpError;
use crate::outbox::Frame;
use crate::services::Services;
use crate::websocket::{self, Access};
use crate::{connection, limits};

/// The options of a server for the Agent Host Protocol.
///
/// While it serves, it also imports whatever changes in the agents' files. When it stops, it cancels
/// the turns that its clients started.
#[must_use]
pub struct AhpServer {
    app: Arc<App>,
    access: Access,
    is_read_only: bool,
    imports: bool,
}

/// A server that has its address, and is ready to [`serve`](Self::serve).
#[must_use]
pub struct AhpListener {
    server: AhpServer,
    listener: TcpListener,
    address: SocketAddr,
}

impl AhpServer {
    #[doc(hidden)]
    pub fn new(app: Arc<App>, token: String) -> Self {
        Self {
            app,
            access: Access {
                token,
                origins: Vec::new(),
            },
            is_read_only: false,
            imports: true,
        }
    }

    /// Sets the token that clients must have, in place of a random one. Whoever has it can run
    /// commands through an agent.
    pub fn token(mut self, token: impl Into<String>) -> Self {
        self.access.token = token.into();
        self
    }

    /// Lets the pages of an origin such as `http://localhost:3000` connect. They still need the token.
    pub fn allow_origin(mut self, origin: impl Into<String>) -> Self {
        self.access.origins.push(origin.into());
        self
    }

    /// Sets whether every change by a client is refused.
    pub fn read_only(mut self, is_read_only: bool) -> Self {
        self.is_read_only = is_read_only;
        self
    }

    /// Sets whether the agents' files are imported while the server runs. By default they are.
    pub fn imports(mut self, imports: bool) -> Self {
        self.imports = imports;
        self
    }

    /// Binds an address for WebSocket connections. Port 0 means any free port. Nothing is encrypted, so
    /// use a loopback address.
    pub async fn listen(self, address: SocketAddr) -> Result<AhpListener, AhpError> {
        if self.access.token.is_empty() {
            return Err(AhpError::EmptyToken);
        }
        let failed = |cause| AhpError::Listen { address, cause };
        let listener = TcpListener::bind(address).await.map_err(failed)?;
        let address = listener.local_addr().map_err(failed)?;
        Ok(AhpListener {
            server: self,
            listener,
            address,
        })
    }

    /// Serves one client on stdin and stdout, with one message on each line, until the input ends or
    /// `stop` completes. It needs no token. Nothing else may use those streams, or hold their locks.
    pub async fn serve_stdio(self, stop: impl Future<Output = ()> + Send) -> Result<(), AhpError> {
        self.run(None, stop.boxed()).await
    }

    /// Boxing compiles the server in this crate, and not in the caller's.
    fn run(
        self,
        listener: Option<TcpListener>,
        stop: BoxFuture<'_, ()>,
    ) -> BoxFuture<'_, Result<(), AhpError>> {
        Box::pin(async move {
            let Self {
                app,
                access,
                is_read_only,
                imports,
            } = self;
            let feed = app.listing.changes().await?;
            let channels =
                Arc::new(Channels::new(Services::new(Arc::clone(&app), is_read_only)).await?);
            let closed = CancellationToken::new();
            let serving = async {
                let channels = Arc::clone(&channels);
                let closed = closed.clone();
                let Some(listener) = listener else {
                    return stdio(channels, closed).await;
                };
                websocket::accept(listener, access, channels, closed).await;
                Ok(())
            };
            let stopping = async {
                stop.await;
                closed.cancel();
                // This also ends any request that waits for a turn.
                channels.services.turns.stop().await;
                std::future::pending().await
            };
            let result = tokio::select! {
                result = serving => result,
                never = stopping => never,
                never = channels.follow(feed) => match never {},
                never = app.tools(None).keep_fresh(), if imports => match never {},
            };
            channels.services.turns.stop().await;
            channels.services.hub.clear();
            result
        })
    }
}

impl AhpListener {
    /// The address for clients, with the token as its parameter `tkn`. Keep it out of logs.
    pub fn url(&self) -> String {
        format!(
            "ws://{}/?tkn={}",
            self.address,
            utf8_percent_encode(self.token(), NON_ALPHANUMERIC)
        )
    }

    /// The address that is bound.
    pub fn address(&self) -> SocketAddr {
        self.address
    }

    /// The token that clients must have.
    pub fn token(&self) -> &str {
        &self.server.access.token
    }

    /// Serves clients until `stop` completes.
    pub async fn serve(self, stop: impl Future<Output = ()> + Send) -> Result<(), AhpError> {
        self.server.run(Some(self.listener), stop.boxed()).await
    }
}

async fn stdio(channels: Arc<Channels>, closed: CancellationToken) -> Result<(), AhpError> {
    let lines = FramedRead::new(
        tokio::io::stdin(),
        LinesCodec::new_with_max_length(limits::MESSAGE_BYTES),
    );
    let output = FramedWrite::new(tokio::io::stdout(), LinesCodec::new());
    connection::run(
        channels,
        lines.map_ok(Frame::from).map_err(io::Error::other),
        output,
        closed,
    )
    .await
}

impl fmt::Debug for AhpServer {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("AhpServer")
            .field("is_read_only", &self.is_read_only)
            .finish_non_exhaustive()
    }
}

impl fmt::Debug for AhpListener {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("AhpListener")
            .field("address", &self.address)
            .finish_non_exhaustive()
    }
}
