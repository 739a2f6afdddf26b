//! The list's filters: the columns that a payload gives them, and their conditions on `sessions`.

use std::collections::BTreeSet;

use chatalog_domain::{
    FlagFilters, FolderUri, ListFilter, NameFilters, ProviderId, SessionPayload, SessionUri,
    Timestamp,
};
use sea_query::{Cond, Expr, ExprTrait};

use crate::codec::{digest, texts};

/// No UTF-8 text has this byte, so no match spans two models.
const MODEL_SEPARATOR: u8 = 0xff;

/// The columns that are copied out of a payload.
#[derive(PartialEq)]
pub(super) struct Columns {
    pub(super) activity: String,
    /// `archived`, `unread`, `has_changes` and `has_pull_request`.
    pub(super) flags: Vec<bool>,
    pub(super) models: Option<Vec<u8>>,
    pub(super) terms: Vec<Vec<u8>>,
}

impl Columns {
    pub(super) fn of(payload: &SessionPayload) -> Self {
        let folders = &payload.working_directories;
        let projects = [
            folders.first().map(FolderUri::name),
            payload.project.as_ref().map(|it| it.display_name.clone()),
        ];
        let terms = (payload.terms().map(|it| term("value", &it)))
            .chain(
                folders
                    .iter()
                    .flat_map(FolderUri::ancestors)
                    .map(|it| term("folder", it)),
            )
            .chain(projects.iter().flatten().map(|it| term("project", it)))
            .chain(
                payload
                    .git
                    .iter()
                    .flat_map(|it| &it.branch)
                    .map(|it| term("branch", it)),
            )
            .chain(
                payload
                    .machine
                    .iter()
                    .map(|it| term("machine", it.as_str())),
            );
        let models: Vec<_> = payload
            .models
            .iter()
            .map(|it| it.to_ascii_lowercase().into_bytes())
            .collect();
        Self {
            activity: payload.activity.name().to_owned(),
            flags: vec![
                payload.archived,
                !payload.read,
                payload.has_changes(),
                payload.has_pull_request(),
            ],
            models: (!models.is_empty()).then(|| models.join(&MODEL_SEPARATOR)),
            terms: terms.collect::<BTreeSet<_>>().into_iter().collect(),
        }
    }
}

fn term(kind: &str, value: &str) -> Vec<u8> {
    digest(&format!("{kind} {value}"))
}

/// The terms that a session must have, starting with the kind that is likely to be rarest.
pub(super) fn terms(filter: &ListFilter) -> Vec<Vec<u8>> {
    let NameFilters {
        project,
        branch,
        model: _is_no_term,
        machine,
    } = &filter.names;
    (filter.terms().map(|it| term("value", &it)))
        .chain(branch.iter().map(|it| term("branch", it)))
        .chain(project.iter().map(|it| term("project", it)))
        .chain(
            filter
                .workspace
                .iter()
                .flat_map(|it| it.ancestors().take(1))
                .map(|it| term("folder", it)),
        )
        .chain(machine.iter().map(|it| term("machine", it)))
        .collect()
}

/// The lower bound on the modification time. No session is modified before it begins.
pub(super) fn earliest(filter: &ListFilter) -> Option<Timestamp> {
    filter.modified_since.max(filter.created_after)
}

fn column(name: &'static str) -> Expr {
    Expr::col(("sessions", name))
}

pub(super) fn is_among(sessions: &[SessionUri]) -> Expr {
    // A URI has no space, and a statement can have only 65,535 parameters.
    Expr::cust_with_values(
        "sessions.session_uri = ANY (string_to_array($1, ' '))",
        [texts(sessions).join(" ")],
    )
}

pub(crate) fn conditions(filter: &ListFilter) -> Cond {
    conditions_with(filter, terms(filter))
}

/// All conditions, with only these of the filter's terms.
pub(super) fn conditions_with(filter: &ListFilter, terms: Vec<Vec<u8>>) -> Cond {
    // Without `..`, so that a new flag does not compile until it has a condition.
    let FlagFilters {
        with_changes,
        unread,
        with_pull_request,
        pinned: _is_a_term,
    } = filter.flags;
    let flag = |wanted: bool, name| wanted.then(|| column(name));
    let providers = filter.providers.iter().map(ProviderId::as_str);
    let statuses = filter.statuses.iter().map(|it| match it.activity() {
        Some(activity) => column("activity").eq(activity.name()),
        None => column("archived"),
    });
    let has_model = |name: &String| {
        Expr::cust_with_values(
            "position($1 IN models) > 0",
            [name.to_ascii_lowercase().into_bytes()],
        )
    };
    let has_terms = terms
        .into_iter()
        .map(|it| Expr::cust_with_values("$1 = ANY (terms)", [it]));
    has_terms
        .fold(Cond::all(), Cond::add)
        .add(column("excluded").not())
        .add_option(filter.sessions.as_deref().map(is_among))
        .add_option(filter.names.model.as_ref().map(has_model))
        .add_option(flag(!filter.include_archived, "archived").map(ExprTrait::not))
        .add_option(flag(unread, "unread"))
        .add_option(flag(with_changes, "has_changes"))
        .add_option(flag(with_pull_request, "has_pull_request"))
        .add_option((providers.len() > 0).then(|| column("provider").is_in(providers)))
        .add_option((statuses.len() > 0).then(|| statuses.fold(Cond::any(), Cond::add)))
        .add_option(earliest(filter).map(|time| column("modified_time").gte(time.as_millis())))
        .add_option(
            filter
                .created_after
                .map(|time| column("start_time").gte(time.as_millis())),
        )
        .add_option(
            filter
                .created_before
                .map(|time| column("start_time").lte(time.as_millis())),
        )
}
