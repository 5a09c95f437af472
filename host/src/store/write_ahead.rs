//! SQLite's write-ahead log.

use std::time::Duration;

use anyhow::Result;
use tokio::task::JoinHandle;

use super::database::{Pool, sql};

const COPY_EVERY_ROWS: usize = 400;
const TRUNCATE_TRIES: usize = 3;
const BETWEEN_TRIES: Duration = Duration::from_millis(200);

/// Copies the log into the database beside the commits. SQLite's own checkpoint, for which every
/// commit waits, then finds little left to do.
pub(super) struct Copier {
    pool: Pool,
    rows: usize,
    copying: Option<JoinHandle<Result<u64>>>,
}

impl Copier {
    pub fn new(reader: &Pool) -> Option<Self> {
        matches!(reader, Pool::Sqlite(_)).then(|| Self {
            pool: reader.clone(),
            rows: 0,
            copying: None,
        })
    }

    pub fn note_rows(&mut self, rows: usize) {
        self.rows += rows;
        if self.rows >= COPY_EVERY_ROWS && self.copying.as_ref().is_none_or(JoinHandle::is_finished)
        {
            let pool = self.pool.clone();
            self.rows = 0;
            // A failure loses nothing: the pages stay in the log.
            self.copying = Some(tokio::spawn(async move {
                pool.execute(sql!("PRAGMA wal_checkpoint(PASSIVE)")).await
            }));
        }
    }
}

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
