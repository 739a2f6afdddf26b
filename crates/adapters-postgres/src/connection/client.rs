//! One connection, and the transaction that it may be in.

use std::collections::BTreeSet;
use std::str::FromStr;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicUsize};
use std::sync::{Arc, Mutex, PoisonError};

use chatalog_domain::StorageId;
use chatalog_ports::Topic;
use deadpool_postgres::{ClientWrapper, Object};
use futures_util::FutureExt;
use futures_util::future::join;
use sea_query::{PostgresQueryBuilder, SelectStatement, Value};
use tokio_postgres::Row;
use tokio_postgres::types::{FromSqlOwned, ToSql, Type};

use super::failure::store_error;
use super::notifications::slot;
use crate::codec::{Result, damaged, parse};

pub(crate) type Parameters<'a> = &'a [&'a (dyn ToSql + Sync)];

/// A statement from `sea-query` with its values, which unlike the builder can be held across an `await`.
pub(crate) struct Statement {
    sql: String,
    values: Vec<(Box<dyn ToSql + Send + Sync>, Type)>,
}

impl Statement {
    pub(crate) fn new(select: &SelectStatement) -> Result<Self> {
        let bind = |value| -> Result<(Box<dyn ToSql + Send + Sync>, Type)> {
            Ok(match value {
                Value::String(text) => (Box::new(text), Type::TEXT),
                Value::Bytes(bytes) => (Box::new(bytes), Type::BYTEA),
                Value::BigInt(number) => (Box::new(number), Type::INT8),
                Value::BigUnsigned(number) => (Box::new(number.map(u64::cast_signed)), Type::INT8),
                _ => return Err(damaged("a query")),
            })
        };
        let (sql, values) = select.build(PostgresQueryBuilder);
        Ok(Self {
            sql,
            values: values.into_iter().map(bind).collect::<Result<_>>()?,
        })
    }
}

/// The names of a store.
pub(super) struct Names {
    /// The name that messages use.
    pub(super) place: String,
    pub(super) schema: String,
    /// The channel for `LISTEN` and `NOTIFY`.
    pub(super) channel: String,
}

/// A connection from a pool. Dropping it rolls its transaction back.
pub(crate) struct Connection {
    /// `None` only during `drop`.
    client: Option<Object>,
    names: Arc<Names>,
    /// Whether it may go back to its pool.
    is_reusable: bool,
    is_in_transaction: AtomicBool,
    /// How many requests have no answer yet. A request whose future was dropped stays counted.
    unanswered: AtomicUsize,
    /// What to notify after the commit.
    topics: Mutex<Vec<Topic>>,
}

/// Decodes a whole row.
pub(crate) trait FromRow: Sized {
    fn from_row(row: &Row) -> Result<Self>;
}

macro_rules! tuples {
    ($(($($name:ident $at:literal),+))*) => {$(
        impl<$($name: FromSqlOwned),+> FromRow for ($($name,)+) {
            fn from_row(row: &Row) -> Result<Self> {
                Ok(($(get(row, $at)?,)+))
            }
        }
    )*};
}

tuples!((A 0, B 1) (A 0, B 1, C 2) (A 0, B 1, C 2, D 3) (A 0, B 1, C 2, D 3, E 4));

pub(crate) fn get<T: FromSqlOwned>(row: &Row, column: usize) -> Result<T> {
    row.try_get(column).map_err(|_| damaged("a column"))
}

impl Connection {
    pub(super) fn new(client: Object, names: Arc<Names>, is_reusable: bool) -> Self {
        Self {
            client: Some(client),
            names,
            is_reusable,
            is_in_transaction: false.into(),
            unanswered: 0.into(),
            topics: Mutex::default(),
        }
    }

    fn client(&self) -> &ClientWrapper {
        (self.client.as_ref()).unwrap_or_else(|| unreachable!("only `drop` takes the client"))
    }

    pub(crate) fn is_closed(&self) -> bool {
        self.client().is_closed()
    }

    /// Queues statements before all later ones, without waiting for their result.
    pub(crate) fn send(&self, sql: &str) {
        // The driver queues a request when its future is first polled.
        self.client().batch_execute(sql).now_or_never();
    }

    pub(crate) fn begin(&self, sql: &str) {
        self.is_in_transaction.store(true, Relaxed);
        self.send(sql);
    }

    /// Tells the topic's listeners once the transaction has committed.
    pub(crate) fn notify(&self, topic: Topic) {
        self.topics
            .lock()
            .unwrap_or_else(PoisonError::into_inner)
            .push(topic);
    }

    /// Queues the notifications of these topics.
    pub(crate) fn send_notifications(&self, topics: &[Topic]) {
        let slots: BTreeSet<_> = topics.iter().map(slot).collect();
        let notify = |slot| format!("NOTIFY {}, '{slot}'", self.names.channel);
        if !slots.is_empty() {
            self.send(&slots.iter().map(notify).collect::<Vec<_>>().join("; "));
        }
    }

    /// A transaction that notifies holds a server-wide lock while it syncs, so the notifications follow the
    /// commit. They are a request of their own, whose failure must not look like that of the commit.
    pub(crate) async fn commit(&self) -> Result<()> {
        let topics =
            std::mem::take(&mut *self.topics.lock().unwrap_or_else(PoisonError::into_inner));
        join(self.batch("COMMIT"), async {
            self.send_notifications(&topics);
        })
        .await
        .0?;
        self.is_in_transaction.store(false, Relaxed);
        Ok(())
    }

    async fn request<T>(
        &self,
        request: impl Future<Output = std::result::Result<T, tokio_postgres::Error>>,
    ) -> Result<T> {
        self.unanswered.fetch_add(1, Relaxed);
        let answer = request.await;
        self.unanswered.fetch_sub(1, Relaxed);
        answer.map_err(|error| store_error(&self.names.place, &error))
    }

    pub(crate) async fn batch(&self, sql: &str) -> Result<()> {
        self.request(self.client().batch_execute(sql)).await
    }

    /// Returns the number of rows that the statement changed or selected.
    pub(crate) async fn execute(&self, sql: &str, parameters: Parameters<'_>) -> Result<u64> {
        let client = self.client();
        self.request(async {
            client
                .execute(&client.prepare_cached(sql).await?, parameters)
                .await
        })
        .await
    }

    pub(crate) async fn exists(&self, sql: &str, parameters: Parameters<'_>) -> Result<bool> {
        Ok(self.execute(sql, parameters).await? > 0)
    }

    pub(crate) async fn query(&self, sql: &str, parameters: Parameters<'_>) -> Result<Vec<Row>> {
        let client = self.client();
        self.request(async {
            client
                .query(&client.prepare_cached(sql).await?, parameters)
                .await
        })
        .await
    }

    pub(crate) async fn rows<T: FromRow>(
        &self,
        sql: &str,
        parameters: Parameters<'_>,
    ) -> Result<Vec<T>> {
        self.query(sql, parameters)
            .await?
            .iter()
            .map(T::from_row)
            .collect()
    }

    pub(crate) async fn row<T: FromRow>(
        &self,
        sql: &str,
        parameters: Parameters<'_>,
    ) -> Result<Option<T>> {
        Ok(self.rows(sql, parameters).await?.pop())
    }

    /// The first column of each row.
    pub(crate) async fn column<T: FromSqlOwned>(
        &self,
        sql: &str,
        parameters: Parameters<'_>,
    ) -> Result<Vec<T>> {
        self.query(sql, parameters)
            .await?
            .iter()
            .map(|row| get(row, 0))
            .collect()
    }

    /// The first column of each row, parsed as an id or a URI.
    pub(crate) async fn ids<T: FromStr>(
        &self,
        sql: &str,
        parameters: Parameters<'_>,
    ) -> Result<Vec<T>> {
        let texts = self.column::<String>(sql, parameters).await?;
        texts.iter().map(|it| parse(it)).collect()
    }

    /// The first column of each row, as the name of a database.
    pub(crate) async fn storage_ids(
        &self,
        sql: &str,
        parameters: Parameters<'_>,
    ) -> Result<Vec<StorageId>> {
        let names = self.column::<String>(sql, parameters).await?;
        Ok(names.into_iter().map(StorageId::new).collect())
    }

    /// The value of a statement that always has one.
    pub(crate) async fn value<T: FromSqlOwned>(
        &self,
        sql: &str,
        parameters: Parameters<'_>,
    ) -> Result<T> {
        self.column(sql, parameters)
            .await?
            .pop()
            .ok_or_else(|| damaged("a table"))
    }

    /// Runs a statement from `sea-query`. It is planned for its values, and not kept.
    pub(crate) async fn query_built(
        &self,
        Statement { sql, values }: Statement,
    ) -> Result<Vec<Row>> {
        let typed: Vec<(&(dyn ToSql + Sync), Type)> = values
            .iter()
            .map(|(value, kind)| (&**value as _, kind.clone()))
            .collect();
        self.request(self.client().query_typed(&sql, &typed)).await
    }
}

impl Drop for Connection {
    fn drop(&mut self) {
        if *self.is_in_transaction.get_mut() {
            self.send("ROLLBACK");
        }
        // An unanswered request may be waiting for a lock, and would hold up the connection's next user.
        if !self.is_reusable || *self.unanswered.get_mut() > 0 {
            drop(self.client.take().map(Object::take));
        }
    }
}
