//! Creates and migrates the schema.

use chatalog_ports::StoreErrorKind;

use crate::codec::{Result, bigint, index};
use crate::connection::{Connection, Server};

const MIGRATIONS: &[&str] = &[include_str!("schema.sql")];

pub(crate) async fn migrate(server: &Server) -> Result<()> {
    if version(server, &server.connect().await?).await? == MIGRATIONS.len() {
        return Ok(());
    }
    // The lock comes before the transaction, which then sees what the previous holder has created.
    let connection = server.dedicated().await?;
    let key = server.lock_key("migration");
    connection
        .execute("SELECT pg_advisory_lock($1)", &[&key])
        .await?;
    connection.begin("BEGIN");
    let found = version(server, &connection).await?;
    if found == 0 {
        create_schema(server, &connection).await?;
    }
    for migration in &MIGRATIONS[found..] {
        connection.batch(migration).await?;
    }
    let sql = "UPDATE chatalog_schema SET version = $1";
    connection
        .execute(sql, &[&bigint(MIGRATIONS.len())])
        .await?;
    connection.commit().await
}

/// How many migrations have been applied. Fails if this build does not know them all.
async fn version(server: &Server, connection: &Connection) -> Result<usize> {
    let sql = "SELECT 1 FROM pg_tables WHERE schemaname = current_schema() AND tablename = 'chatalog_schema'";
    if !connection.exists(sql, &[]).await? {
        return Ok(0);
    }
    let version = index(
        connection
            .value("SELECT version FROM chatalog_schema", &[])
            .await?,
    )?;
    if version > MIGRATIONS.len() {
        return Err(server.error(StoreErrorKind::TooNew));
    }
    Ok(version)
}

async fn create_schema(server: &Server, connection: &Connection) -> Result<()> {
    let sql = "SELECT current_setting('server_encoding') = 'UTF8'
               AND current_setting('server_version_num')::int >= 130000";
    if !connection.value::<bool>(sql, &[]).await? {
        let cause = "Chatalog needs PostgreSQL 13 or later, and the encoding UTF8";
        return Err(server.error(StoreErrorKind::Unreachable).because(cause));
    }
    // `IF NOT EXISTS` would need the right to create schemas even if this one exists.
    if connection
        .value("SELECT current_schema() IS NULL", &[])
        .await?
    {
        let exists = "SELECT EXISTS (SELECT FROM pg_namespace WHERE nspname = $1)";
        if connection.value(exists, &[&server.schema()]).await? {
            return Err(server
                .error(StoreErrorKind::Unreachable)
                .because("this role may not use the schema"));
        }
        connection
            .batch(&format!("CREATE SCHEMA \"{}\"", server.schema()))
            .await?;
    }
    connection
        .batch("CREATE TABLE chatalog_schema (version bigint NOT NULL); INSERT INTO chatalog_schema VALUES (0)")
        .await
}
