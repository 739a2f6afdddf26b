//! Leases.

use chatalog_domain::TurnId;

use super::samples::create_session;
use crate::{Claim, Ports};

pub async fn a_lease_has_one_holder_and_is_reported_once_it_has_ended(ports: &Ports) {
    let (leases, (chat, _)) = (&ports.leases, create_session(ports).await);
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
