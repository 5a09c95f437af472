//! Connections to PostgreSQL, set up so that neither end waits for ever on the other.

use std::io::ErrorKind;
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use sqlx::postgres::{PgConnectOptions, PgPoolOptions};
use sqlx::{ConnectOptions, Connection, PgConnection, PgPool};
use tokio::time::timeout;

use super::database::{ACQUIRE_TIMEOUT, CACHED_STATEMENTS};

/// A pool of their own, so that commits neither wait behind reads nor starve them.
const WRITERS: u32 = 4;
/// One of them listens to the other nodes.
const READERS: u32 = 8;
/// After a failover the old connections may never answer, and sqlx sets no TCP keepalive.
/// Longer than a frozen node can keep a lock.
const STATEMENT_TIMEOUT: Duration = Duration::from_secs(15);
const PING_TIMEOUT: Duration = Duration::from_secs(2);
const TRUSTED_WHILE_IDLE: Duration = Duration::from_millis(100);

/// - A node that freezes in a commit loses its locks, which hold up every other node's commits.
/// - The compare-and-swap expects a lost race to change no row, rather than to fail.
/// - `off` acknowledges a commit before it is on disk; every other setting stands.
const SESSION: &str = "SET idle_in_transaction_session_timeout = '10s';
    SET default_transaction_isolation = 'read committed';
    SELECT set_config('synchronous_commit', 'on', FALSE)
    WHERE current_setting('synchronous_commit') = 'off'";

/// The pool that writes and the pool that reads.
pub(super) async fn connect(url: &str) -> Result<(PgPool, PgPool)> {
    ensure!(
        url.starts_with("postgres://") || url.starts_with("postgresql://"),
        "the URL must start with `postgres://`"
    );
    let options = url
        .parse::<PgConnectOptions>()?
        .statement_cache_capacity(CACHED_STATEMENTS)
        .disable_statement_logging();
    let (writer, reader) = (pool(&options, WRITERS), pool(&options, READERS));
    match writer.acquire().await {
        // The pool waits for a database that is starting, and then does not say what was wrong.
        Err(sqlx::Error::PoolTimedOut) => {
            drop(in_time(async { Ok(options.connect().await?) }).await?)
        }
        connected => drop(connected?),
    }
    Ok((writer, reader))
}

fn pool(options: &PgConnectOptions, connections: u32) -> PgPool {
    PgPoolOptions::new()
        .max_connections(connections)
        .acquire_timeout(ACQUIRE_TIMEOUT)
        .after_connect(|connection, _| {
            Box::pin(async move { sqlx::raw_sql(SESSION).execute(connection).await.map(drop) })
        })
        // sqlx's own pings have no time limit, so a silent connection would keep its place.
        .test_before_acquire(false)
        .before_acquire(|connection, idle| {
            Box::pin(
                async move { Ok(idle.idle_for < TRUSTED_WHILE_IDLE || ping(connection).await?) },
            )
        })
        .after_release(|connection, _| Box::pin(ping(connection)))
        .connect_lazy_with(options.clone())
}

/// An error makes the pool drop the connection.
async fn ping(connection: &mut PgConnection) -> sqlx::Result<bool> {
    let answer = timeout(PING_TIMEOUT, connection.ping()).await;
    answer.map_err(|_| sqlx::Error::Io(ErrorKind::TimedOut.into()))?.map(|()| true)
}

/// A write that runs out of time may still take effect.
pub(super) async fn in_time<T>(statement: impl Future<Output = Result<T>>) -> Result<T> {
    timeout(STATEMENT_TIMEOUT, statement)
        .await
        .ok()
        .context("the database did not answer in time")?
}
