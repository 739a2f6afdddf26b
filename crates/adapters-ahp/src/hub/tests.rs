use tokio::sync::mpsc::UnboundedReceiver;
use tokio_util::sync::CancellationToken;

use super::*;
use crate::outbox::Entry;

fn join(hub: &Hub, id: &str, is_current: bool, name: &str) -> UnboundedReceiver<Entry> {
    let (outbox, entries) = Outbox::new(CancellationToken::new());
    hub.connect(id, is_current, outbox);
    hub.subscribe(id, name, "chat", Arc::new(())).unwrap();
    entries
}

/// The channel and the action of each waiting envelope.
fn received(entries: &mut UnboundedReceiver<Entry>) -> Vec<String> {
    let mut all = Vec::new();
    while let Ok(Entry::Notification(frame)) = entries.try_recv() {
        let message: serde_json::Value = serde_json::from_str(&frame).unwrap();
        let text = |name| message["params"][name].as_str().unwrap().to_owned();
        all.push(format!("{} {}", text("channel"), text("action")));
    }
    all
}

fn replayed(hub: &Hub, seen: u64) -> Option<usize> {
    let outbox = Outbox::new(CancellationToken::new()).0;
    match hub
        .reconnect("a", outbox, seen, &["chat".to_owned()])
        .unwrap()
    {
        Reconnection::Replay(actions) => Some(actions.len()),
        Reconnection::NeedsSnapshots => None,
    }
}

#[test]
fn each_client_gets_what_is_meant_for_it_under_its_own_name() {
    let hub = Hub::new(0);
    let (mut new, mut old) = (
        join(&hub, "new", true, "chat"),
        join(&hub, "old", false, "alias"),
    );
    hub.publish("chat", &"all");
    hub.publish("other", &"nobody");
    hub.send("chat", &"current", Audience::Current, None);
    hub.send("chat", &"page", Audience::Client("old".to_owned()), None);

    assert_eq!(received(&mut new), ["chat all", "chat current"]);
    assert_eq!(received(&mut old), ["alias all", "alias page"]);
}

#[test]
fn a_replay_has_no_gap_and_repeats_nothing_of_the_snapshot() {
    let hub = Hub::new(0);
    hub.publish("chat", &"in the snapshot");
    join(&hub, "a", true, "chat");
    hub.publish("chat", &"missed");
    assert_eq!(replayed(&hub, 0), Some(1));
    assert_eq!(replayed(&hub, 2), Some(0));

    (0..limits::REPLAY_ACTIONS).for_each(|_| hub.publish("chat", &"more"));
    assert_eq!(replayed(&hub, 2), Some(limits::REPLAY_ACTIONS));
    assert_eq!(replayed(&hub, 1), None);
    assert_eq!(replayed(&hub, 1 << 40), None);
}
