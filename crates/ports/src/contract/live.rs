//! Leases, and the journal of a running turn.

use chatalog_domain::stream::Action;
use chatalog_domain::{ItemKind, Message, PartId, StoredTurn, Turn, TurnId};

use super::samples::create_session;
use crate::{ChatEdit, Claim, Storage, TurnScope};

pub async fn a_lease_has_one_holder_and_is_reported_once_it_has_ended(stores: &Storage) {
    let (leases, (chat, _)) = (&stores.leases, create_session(stores).await);
    let take = async |claim| leases.take(&chat, claim).await.unwrap();
    let is_held = async |claim| leases.is_held(&chat, claim).await.unwrap();
    let message = |id| Claim::Message(TurnId::new(id));
    assert!(!is_held(Claim::Holder).await);

    let held = take(Claim::Holder).await.unwrap();
    let others = [take(Claim::Standby).await, take(message("../a")).await];
    assert!(others.iter().all(Option::is_some));
    assert!(take(Claim::Holder).await.is_none());
    assert!(is_held(message("../a")).await && !is_held(message("b")).await);

    drop(others);
    assert_eq!(leases.take_ended().await.unwrap(), []);
    assert!(is_held(Claim::Holder).await);

    drop(held);
    assert!(!is_held(Claim::Holder).await);
    assert_eq!(leases.take_ended().await.unwrap(), vec![chat.clone()]);
    assert_eq!(leases.take_ended().await.unwrap(), []);
    assert!(take(Claim::Holder).await.is_some());
}

pub async fn leases_are_per_chat_and_one_that_was_taken_again_has_not_ended(stores: &Storage) {
    let (first, _) = create_session(stores).await;
    let (second, _) = create_session(stores).await;
    let take = async |chat| stores.leases.take(chat, Claim::Holder).await.unwrap();
    drop([take(&first).await.unwrap(), take(&second).await.unwrap()]);

    let _next_holder = take(&first).await.unwrap();
    assert_eq!(stores.leases.take_ended().await.unwrap(), [second]);
    assert!(stores.leases.is_held(&first, Claim::Holder).await.unwrap());
}

pub async fn a_journal_extends_the_running_turn_until_that_is_replaced_or_erased(stores: &Storage) {
    let (chats, (chat, _)) = (&stores.chats, create_session(stores).await);
    let running = |text: &str| {
        let mut turn = Turn::new(TurnId::new("d"), Message::user("Count"));
        turn.push_markdown(text);
        StoredTurn {
            position: Some(3),
            recorded: true,
            turn,
        }
    };
    let delta =
        |content: &str| Action::delta(TurnId::new("d"), PartId::new("p0"), content.to_owned());
    let write = async |edit| chats.write(&chat, None, edit).await.unwrap();
    let append = async |text| {
        write(ChatEdit {
            journal: vec![delta(text)],
            ..ChatEdit::default()
        })
        .await;
    };
    let last = async || {
        chats
            .read(&chat, TurnScope::Current)
            .await
            .unwrap()
            .turns
            .pop()
    };
    let journal = async |after| chats.journal(&chat, after).await.unwrap();
    assert_eq!(journal(0).await, None);

    write(ChatEdit::turns(vec![running("1")])).await;
    append("2").await;
    let seen = journal(0).await.unwrap();
    append("3").await;
    assert_eq!(
        (seen.base, seen.actions),
        (running("1").turn, vec![delta("2")])
    );
    assert_eq!(journal(seen.end).await.unwrap().actions, [delta("3")]);
    assert_eq!(last().await, Some(running("123")));

    write(ChatEdit::turns(vec![running("1234")])).await;
    append("5").await;
    assert_eq!(last().await, Some(running("12345")));
    write(ChatEdit {
        truncate: Some(3),
        ..ChatEdit::default()
    })
    .await;
    assert!(
        chats
            .items(&chat, ItemKind::Journal)
            .await
            .unwrap()
            .is_empty()
    );
}
