//! SQLite's write-ahead log.

use std::time::Duration;

use anyhow::Result;

use super::database::{Pool, sql};

const TRUNCATE_TRIES: usize = 3;
const BETWEEN_TRIES: Duration = Duration::from_millis(200);

/// Empties the log, which holds erased pages as they were. A long read can prevent it.
pub(super) async fn truncate(writer: &Pool) -> Result<()> {
    let Pool::Sqlite(_) = writer else { return Ok(()) };
    for _ in 0..TRUNCATE_TRIES {
        let checkpoint = sql!("PRAGMA wal_checkpoint(TRUNCATE)");
        if writer.one(checkpoint, |row| row.get::<i64>("busy")).await? == 0 {
            return Ok(());
        }
        tokio::time::sleep(BETWEEN_TRIES).await;
    }
    tracing::warn!("erased pages stay in the write-ahead log until they are written over");
    Ok(())
}
