//! Agents that run within the host.

mod running;
mod turn;

use std::collections::HashMap;
use std::sync::{Arc, Mutex, PoisonError, Weak};

use chatalog_app::App;
use chatalog_ports::{HostAgents, Ports};

pub use self::turn::{Agent, AgentFailure, AgentTurn, TurnError};
use crate::{Chatalog, ProviderId, SessionLink};

/// The host's agents, and the store that their turns get.
#[derive(Clone)]
pub(crate) struct Registry {
    agents: Arc<HashMap<ProviderId, Arc<dyn Agent>>>,
    ports: Ports,
    /// Weak, because the store owns this registry.
    app: Arc<Mutex<Weak<App>>>,
}

impl Registry {
    pub(crate) fn new(agents: HashMap<ProviderId, Arc<dyn Agent>>, ports: Ports) -> Self {
        Self {
            agents: Arc::new(agents),
            ports,
            app: Arc::default(),
        }
    }

    /// The store. It is built again if the host has kept only the handles of sessions or chats.
    pub(crate) fn store(&self) -> Chatalog {
        let mut known = self.app.lock().unwrap_or_else(PoisonError::into_inner);
        let app = known.upgrade().unwrap_or_else(|| {
            let host_agents = Some(Arc::new(self.clone()) as _);
            Arc::new(App::new(&Ports {
                host_agents,
                ..self.ports.clone()
            }))
        });
        *known = Arc::downgrade(&app);
        Chatalog { app }
    }
}

impl HostAgents for Registry {
    fn providers(&self) -> Vec<ProviderId> {
        self.agents.keys().cloned().collect()
    }

    fn start(
        &self,
        provider: &ProviderId,
        chat: &SessionLink,
    ) -> Option<Box<dyn chatalog_ports::Agent>> {
        let agent = Arc::clone(self.agents.get(provider)?);
        Some(turn::run(agent, self.store(), chat.clone()))
    }
}
