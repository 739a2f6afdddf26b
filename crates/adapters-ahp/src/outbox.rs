//! The output that waits for one client.

use std::pin::pin;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use futures_util::{Sink, SinkExt};
use tokio::sync::{OwnedSemaphorePermit, Semaphore, mpsc};
use tokio_util::sync::CancellationToken;

use crate::limits;

/// One message. Its clones share their text, so a message for many clients is in memory once.
pub(crate) type Frame = tokio_tungstenite::tungstenite::Utf8Bytes;

/// Queues messages without ever waiting for the client. A client that falls too far behind is closed.
pub(crate) struct Outbox {
    queue: mpsc::UnboundedSender<Entry>,
    /// The size of the waiting notifications.
    bytes: AtomicUsize,
    responses: Arc<Semaphore>,
    /// The notifications that must follow the next response.
    held: Mutex<Option<Vec<Frame>>>,
    pub(crate) closed: CancellationToken,
}

pub(crate) enum Entry {
    Notification(Frame),
    Response(Frame, OwnedSemaphorePermit),
    End,
}

impl Outbox {
    pub(crate) fn new(closed: CancellationToken) -> (Arc<Self>, mpsc::UnboundedReceiver<Entry>) {
        let (queue, entries) = mpsc::unbounded_channel();
        let outbox = Self {
            queue,
            bytes: AtomicUsize::new(0),
            responses: Arc::new(Semaphore::new(limits::RESPONSES)),
            held: Mutex::default(),
            closed,
        };
        (Arc::new(outbox), entries)
    }

    /// Delays notifications until the next response, so that no action overtakes its snapshot.
    pub(crate) fn hold(&self) {
        self.held().get_or_insert_default();
    }

    pub(crate) fn notify(&self, frame: Frame) {
        if self.count(&frame) {
            match &mut *self.held() {
                Some(held) => held.push(frame),
                None => self.push(Entry::Notification(frame)),
            }
        }
    }

    /// Sends a small reply, even while notifications are held.
    pub(crate) fn reply_at_once(&self, frame: Frame) {
        if self.count(&frame) {
            self.push(Entry::Notification(frame));
        }
    }

    /// Sends a response of any size, once the client has taken enough of the earlier ones.
    pub(crate) async fn respond(&self, frame: Frame) {
        let room = self
            .closed
            .run_until_cancelled(Arc::clone(&self.responses).acquire_owned());
        if let Some(Ok(permit)) = room.await {
            self.push(Entry::Response(frame, permit));
        }
        self.release();
    }

    /// Sends the notifications that were held.
    pub(crate) fn release(&self) {
        let mut held = self.held();
        held.take()
            .into_iter()
            .flatten()
            .for_each(|it| self.push(Entry::Notification(it)));
    }

    /// Lets [`write`](Self::write) return once everything has been written.
    pub(crate) fn end(&self) {
        self.push(Entry::End);
    }

    pub(crate) fn has_overflowed(&self) -> bool {
        self.bytes.load(Relaxed) > limits::OUTPUT_BYTES && self.closed.is_cancelled()
    }

    pub(crate) async fn write<E>(
        &self,
        mut entries: mpsc::UnboundedReceiver<Entry>,
        output: impl Sink<Frame, Error = E>,
    ) -> Result<(), E> {
        let mut output = pin!(output);
        loop {
            match entries.recv().await {
                Some(Entry::Notification(frame)) => {
                    self.bytes.fetch_sub(frame.len(), Relaxed);
                    output.feed(frame).await?;
                }
                Some(Entry::Response(frame, _permit)) => output.feed(frame).await?,
                Some(Entry::End) | None => return output.close().await,
            }
            if entries.is_empty() {
                output.flush().await?;
            }
        }
    }

    /// Adds a frame to the waiting bytes, and returns whether the client can still get it.
    fn count(&self, frame: &Frame) -> bool {
        if self.bytes.fetch_add(frame.len(), Relaxed) > limits::OUTPUT_BYTES {
            self.closed.cancel();
        }
        !self.closed.is_cancelled()
    }

    fn push(&self, entry: Entry) {
        // This fails only when the client has left.
        let _ = self.queue.send(entry);
    }

    fn held(&self) -> MutexGuard<'_, Option<Vec<Frame>>> {
        self.held.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[tokio::test]
    async fn held_notifications_follow_the_response_and_a_ping_does_not_wait() {
        let (outbox, entries) = Outbox::new(CancellationToken::new());
        outbox.hold();
        outbox.notify("action".into());
        outbox.reply_at_once("pong".into());
        outbox.respond("snapshot".into()).await;
        outbox.notify("later".into());
        outbox.end();

        let mut written = Vec::<Frame>::new();
        outbox.write(entries, &mut written).await.unwrap();
        assert_eq!(written, ["pong", "snapshot", "action", "later"]);
    }

    #[test]
    fn a_client_that_reads_nothing_is_closed_at_the_limit() {
        let (outbox, _entries) = Outbox::new(CancellationToken::new());
        let frame = Frame::from("x".repeat(limits::OUTPUT_BYTES / 64));
        (0..65).for_each(|_| outbox.notify(frame.clone()));
        assert!(!outbox.closed.is_cancelled());
        outbox.notify(frame);
        assert!(outbox.has_overflowed());
    }
}
