//! A chat's activity in JSON, as the protocol's status bits.

use serde::de::Error;
use serde::{Deserialize, Deserializer, Serializer};

use crate::Activity;

#[expect(
    clippy::trivially_copy_pass_by_ref,
    reason = "serde passes a reference"
)]
pub(super) fn serialize<S: Serializer>(
    activity: &Activity,
    serializer: S,
) -> Result<S::Ok, S::Error> {
    serializer.serialize_u8(activity.bits())
}

pub(super) fn deserialize<'de, D: Deserializer<'de>>(json: D) -> Result<Activity, D::Error> {
    let bits = u8::deserialize(json)?;
    let found = [
        Activity::Idle,
        Activity::InProgress,
        Activity::Error,
        Activity::InputNeeded,
    ]
    .into_iter()
    .find(|it| it.bits() == bits);
    found.ok_or_else(|| D::Error::custom("a chat's status is 1, 2, 8 or 24"))
}
