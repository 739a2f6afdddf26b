//! Stores with made-up sessions.

use chatalog::testing::{MemoryStore, TestClock};
use chatalog::{
    Chatalog, NewChat, NewSession, Session, Timestamp, ToolCall, ToolCallId, ToolContent, Turn,
    TurnId,
};

pub(super) fn now() -> Timestamp {
    "2026-03-10T12:00:00Z".parse().unwrap()
}

fn hours_ago(hours: i64) -> Timestamp {
    Timestamp::from_millis(now().as_millis() - hours * 3_600_000)
}

pub(super) struct Sample {
    pub(super) memory: MemoryStore,
    pub(super) store: Chatalog,
    clock: TestClock,
}

impl Sample {
    pub(super) async fn empty() -> Self {
        let memory = MemoryStore::new();
        let clock = TestClock::new(now());
        let store = memory.builder().clock(&clock).open().await.unwrap();
        Self {
            memory,
            store,
            clock,
        }
    }

    /// Three sessions, newest first: `basket` with a subagent, `checkout` in Japanese, and `deploy`.
    pub(super) async fn shop() -> Self {
        let shop = Self::empty().await;
        let deploy = [("Deploy to staging", "It is live.")];
        shop.add("gemini", "deploy", "Deploy the shop", 2000, &deploy)
            .await;
        let checkout = [(
            "レジに進むボタンを直して 👩‍💻",
            "直しました。The basket keeps its items.",
        )];
        let title = "レジに進むボタンがどの言語でも動くようにする ❤️ and more";
        shop.add("codex", "checkout", title, 30, &checkout).await;
        let basket = shop
            .add(
                "claude",
                "basket",
                "Fix the basket total",
                2,
                &[(
                    "The basket total is off by a cent",
                    "It rounds **each line**, in `total()`:\n\n```js\nsum += round(line)\n```",
                )],
            )
            .await;

        let audit = basket
            .add_chat(NewChat::new().id("audit".parse().unwrap()).title("Audit"))
            .await
            .unwrap()
            .value;
        let task = Turn::exchange(
            TurnId::new("task"),
            "Audit the discount rules",
            "Coupons stack.",
        );
        audit.append_turn(task).await.unwrap();
        let mut call = ToolCall::running(ToolCallId::new("1"), "Agent");
        call.invocation_message = "Audit the rules".into();
        call.content = vec![
            ToolContent::text("Two findings"),
            ToolContent::subagent(audit.uri(), "Audit"),
        ];
        call.complete(true);
        let mut turn = Turn::exchange(
            TurnId::new("last"),
            "Check the discount too",
            "I will delegate that.",
        );
        turn.started_at = Some(hours_ago(2));
        turn.push_reasoning("The rules are long.\nA subagent can read them.");
        turn.push_tool_call(call);
        basket.default_chat().append_turn(turn).await.unwrap();
        shop
    }

    /// One session of 300 turns, with "needle" in turns 20 and 250.
    pub(super) async fn long() -> Self {
        let long = Self::empty().await;
        let session = long.add("claude", "long", "Long", 1, &[]).await;
        for number in 1..=300 {
            let reply = if [20, 250].contains(&number) {
                "A needle"
            } else {
                "Hay"
            };
            let turn = Turn::exchange(TurnId::new(number.to_string()), "Go on", reply);
            session.default_chat().append_turn(turn).await.unwrap();
        }
        long
    }

    pub(super) async fn add(
        &self,
        provider: &str,
        id: &str,
        title: &str,
        age_hours: i64,
        turns: &[(&str, &str)],
    ) -> Session {
        self.clock.set(hours_ago(age_hours));
        let new = NewSession::new(provider.parse().unwrap()).id(id.parse().unwrap());
        let new = new.title(title).workspace("/srv/shop".parse().unwrap());
        let session = self.store.create_session(new).await.unwrap().value;
        for (at, (prompt, reply)) in turns.iter().enumerate() {
            let turn = Turn::exchange(TurnId::new(at.to_string()), *prompt, *reply);
            session.default_chat().append_turn(turn).await.unwrap();
        }
        self.clock.set(now());
        session
    }
}
