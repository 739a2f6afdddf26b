//! The library, as a host uses it.

use chatalog::{AgentFolders, Chatalog, ImportOptions, ListQuery, ProviderId};

use crate::sandbox::Sandbox;

#[tokio::test]
async fn a_host_imports_in_a_task_and_another_handle_reads_the_result() {
    let sandbox = Sandbox::with_recordings();
    let reader = Chatalog::open(sandbox.data()).await.unwrap();
    let builder = Chatalog::builder(sandbox.data()).agents(AgentFolders::under(sandbox.home()));

    // Spawning also proves that the futures are `Send`.
    let task = tokio::spawn(async move {
        let store = builder.open().await?;
        let report = store
            .import(ImportOptions::new().provider(ProviderId::claude()))
            .await?;
        let page = store.list(ListQuery::new().with_changes()).await?;
        let link = store.resolve(page.sessions[0].session.id().short()).await?;
        Ok::<_, chatalog::Error>((report.added, store.conversation(&link).await?))
    });
    let (added, conversation) = task.await.unwrap().unwrap();

    assert_eq!(
        reader.list(ListQuery::new()).await.unwrap().sessions.len(),
        added
    );
    assert_eq!(conversation.chats[0].turns[0].tool_calls().count(), 3);
    let row = reader.row(&conversation.session.session).await.unwrap();
    assert_eq!(row, conversation.session);
}
