//! The filters that the index answers.

use std::collections::HashSet;

use chatalog_domain::search::Term;
use chatalog_domain::{FolderUri, ListFilter, ListQuery, SessionPage, SessionUri, WorkFilters};

use super::Search;
use crate::{DataProblem, Result};

impl Search {
    /// Returns a page of the list. Only a filter by file or by commit needs the index.
    pub async fn list(&self, mut query: ListQuery) -> Result<SessionPage> {
        for problem in Box::pin(self.resolve_filter(&mut query.filter)).await? {
            tracing::warn!(%problem, "a list may lack a session");
        }
        self.listing.list(query).await
    }

    /// Replaces the filters by file and by commit with the sessions that pass them.
    pub(crate) async fn resolve_filter(&self, filter: &mut ListFilter) -> Result<Vec<DataProblem>> {
        let WorkFilters { file, commit } = std::mem::take(&mut filter.work);
        let (file, commit) = (
            file.as_deref().map(Term::of_file),
            commit.as_deref().map(Term::of_commit),
        );
        let mut problems = Vec::new();
        for terms in [file.transpose()?, commit.transpose()?]
            .into_iter()
            .flatten()
        {
            let mut found = self
                .read_index(|| self.sessions_with_any(&terms), &mut problems)
                .await?;
            if let Some(earlier) = &filter.sessions {
                found.retain(|it| earlier.contains(it));
            }
            filter.sessions = Some(found.into_iter().collect());
        }
        Ok(problems)
    }

    async fn sessions_with_any(
        &self,
        terms: &[(Term, Option<FolderUri>)],
    ) -> Result<HashSet<SessionUri>> {
        let mut found = HashSet::new();
        for (term, folder) in terms {
            let sessions = self
                .index
                .rank(vec![term.clone()], None)
                .await?
                .into_iter()
                .map(|it| it.session);
            let Some(folder) = folder else {
                found.extend(sessions);
                continue;
            };
            let mut entries = self
                .catalog
                .among(
                    sessions.collect(),
                    ListQuery::new().include_archived().filter,
                )
                .await?;
            entries.retain(|it| {
                it.cached()
                    .is_some_and(|it| it.working_directories.first() == Some(folder))
            });
            found.extend(entries.into_iter().map(|it| it.envelope.session));
        }
        Ok(found)
    }
}
