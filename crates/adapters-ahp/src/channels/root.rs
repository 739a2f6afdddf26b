//! The root channel: the agents, and the changes to the list.

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use ahp_types::ROOT_RESOURCE_URI as ROOT;
use chatalog_domain::{ProviderId, SessionRow, SessionUri};
use serde_json::value::RawValue;
use serde_json::{Value, json};

use super::subscriber::Subscriber;
use crate::error::Result;
use crate::services::Services;
use crate::wire::state::{agent, session_summary};

pub(crate) struct Root {
    services: Arc<Services>,
    /// Each provider, and whether it has an agent. The editor hides the sessions of unlisted providers.
    providers: Mutex<BTreeMap<ProviderId, bool>>,
}

impl Root {
    pub(super) async fn open(services: Arc<Services>) -> chatalog_app::Result<Self> {
        let stored = services.app.listing.providers().await?;
        let mut providers: BTreeMap<_, _> = stored
            .into_iter()
            .chain(ProviderId::built_in())
            .map(|it| (it, false))
            .collect();
        let runnable = services.app.handles.providers_with_agents();
        providers.extend(runnable.into_iter().map(|it| (it, !services.is_read_only)));
        Ok(Self {
            services,
            providers: Mutex::new(providers),
        })
    }

    pub(super) fn subscribe(self: &Arc<Self>, subscriber: Subscriber<'_>) -> Result<Box<RawValue>> {
        let providers = self.providers();
        subscriber.join(
            &self.services.hub,
            ROOT,
            self,
            &json!({"agents": agents(&providers)}),
        )
    }

    pub(super) fn has_agent(&self, provider: &ProviderId) -> bool {
        self.providers().get(provider) == Some(&true)
    }

    pub(super) fn session_added(&self, row: &SessionRow) {
        let hub = &self.services.hub;
        let mut providers = self.providers();
        if !providers.contains_key(&row.provider) {
            providers.insert(row.provider.clone(), false);
            hub.publish(
                ROOT,
                &json!({"type": "root/agentsChanged", "agents": agents(&providers)}),
            );
        }
        hub.announce(
            "root/sessionAdded",
            &json!({"channel": ROOT, "summary": session_summary(row)}),
        );
    }

    /// The feed does not say which fields changed, so this sends every field that can change.
    pub(super) fn session_changed(&self, row: &SessionRow) {
        let mut changes = json!(session_summary(row));
        if let Some(changes) = changes.as_object_mut() {
            changes
                .retain(|name, _| !["resource", "provider", "createdAt"].contains(&name.as_str()));
            // A summary leaves out a default chat without peers, but here that would mean "unchanged".
            let alone = json!([{"resource": changes["defaultChat"], "title": changes["title"]}]);
            changes.entry("chats").or_insert(alone);
        }
        let params = json!({"channel": ROOT, "session": row.session, "changes": changes});
        self.services
            .hub
            .announce("root/sessionSummaryChanged", &params);
    }

    pub(super) fn session_removed(&self, session: &SessionUri) {
        self.services.hub.announce(
            "root/sessionRemoved",
            &json!({"channel": ROOT, "session": session}),
        );
    }

    fn providers(&self) -> MutexGuard<'_, BTreeMap<ProviderId, bool>> {
        self.providers
            .lock()
            .unwrap_or_else(PoisonError::into_inner)
    }
}

fn agents(providers: &BTreeMap<ProviderId, bool>) -> Vec<Value> {
    providers
        .iter()
        .map(|(provider, can_run)| agent(provider, *can_run))
        .collect()
}
