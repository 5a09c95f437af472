//! SQLite and PostgreSQL behind one face, so that each query is written once.

use std::path::Path;
use std::time::Duration;

use anyhow::{Context, Result};
use futures_util::TryStreamExt;
use serde::de::DeserializeOwned;
use sqlx::postgres::PgRow;
use sqlx::sqlite::{
    SqliteConnectOptions, SqliteJournalMode, SqlitePoolOptions, SqliteRow, SqliteSynchronous,
};
use sqlx::{
    AssertSqlSafe, ConnectOptions, Decode, PgPool, Postgres, Row as _, SqlSafeStr, SqlStr, Sqlite,
    SqlitePool, Type,
};

use super::postgres::{self, in_time};

pub(super) const ACQUIRE_TIMEOUT: Duration = Duration::from_secs(10);
const SQLITE_READERS: u32 = 4;
/// SQLite walks the whole cache at most commits, so a larger one is slower.
const WRITER_CACHE_KIB: usize = 4 << 10;
/// A decision changes a page in each of two indexes, and its row is just over half of 4 KiB.
const PAGE_BYTES: u32 = 2048;
/// Room for a multi-row statement of each batch size, beside the fixed ones.
pub(super) const CACHED_STATEMENTS: usize = 256;

/// A [`Query`] from fixed text with `$1`, `$2`… and its values.
macro_rules! sql {
    ($text:expr $(, $value:expr)* $(,)?) => {
        $crate::store::database::Query::new($text, vec![$($value.into()),*])
    };
}
pub(super) use sql;

#[derive(Clone, Debug)]
pub(super) enum Value {
    Integer(Option<i64>),
    Boolean(bool),
    Text(Option<String>),
    Bytes(Option<Vec<u8>>),
}

macro_rules! value_from {
    ($($variant:ident: $type:ty, |$value:ident| $convert:expr;)*) => {$(
        impl From<$type> for Value {
            fn from($value: $type) -> Self {
                Self::$variant(Some($convert))
            }
        }
        impl From<Option<$type>> for Value {
            fn from(value: Option<$type>) -> Self {
                Self::$variant(value.map(|$value| $convert))
            }
        }
    )*};
}

value_from! {
    Integer: i64, |number| number;
    Integer: u64, |number| i64::try_from(number).unwrap_or(i64::MAX);
    Integer: usize, |number| i64::try_from(number).unwrap_or(i64::MAX);
    Text: &str, |text| text.to_owned();
    Text: &String, |text| text.to_owned();
    Text: String, |text| text;
    Bytes: &[u8], |bytes| bytes.to_vec();
    Bytes: Vec<u8>, |bytes| bytes;
}

impl From<bool> for Value {
    fn from(flag: bool) -> Self {
        Self::Boolean(flag)
    }
}

#[derive(Clone, Debug)]
pub(super) struct Query {
    text: SqlStr,
    values: Vec<Value>,
}

impl Query {
    pub fn new(text: impl SqlSafeStr, values: Vec<Value>) -> Self {
        Self { text: text.into_sql_str(), values }
    }
}

macro_rules! bound {
    ($text:expr, $values:expr) => {
        $values.into_iter().fold(sqlx::query($text), |query, value| match value {
            Value::Integer(number) => query.bind(number),
            Value::Boolean(flag) => query.bind(flag),
            Value::Text(text) => query.bind(text),
            Value::Bytes(bytes) => query.bind(bytes),
        })
    };
}

/// Evaluates the same expression for either database.
macro_rules! either {
    ($subject:expr, $inner:ident => $body:expr) => {
        match $subject {
            Self::Sqlite($inner) => $body,
            Self::Postgres($inner) => $body,
        }
    };
}

/// Like `either!`, for a `Result` that PostgreSQL has a limited time to give.
macro_rules! timely {
    ($subject:expr, $inner:ident => $body:expr) => {
        match $subject {
            Self::Sqlite($inner) => $body,
            Self::Postgres($inner) => in_time(async { $body }).await,
        }
    };
}

pub(super) enum Row {
    Sqlite(SqliteRow),
    Postgres(PgRow),
}

pub(super) trait Column<'r>:
    Decode<'r, Sqlite> + Type<Sqlite> + Decode<'r, Postgres> + Type<Postgres>
{
}
impl<'r, T: Decode<'r, Sqlite> + Type<Sqlite> + Decode<'r, Postgres> + Type<Postgres>> Column<'r>
    for T
{
}

impl Row {
    pub fn get<'r, T: Column<'r>>(&'r self, column: &str) -> Result<T> {
        Ok(either!(self, row => row.try_get(column))?)
    }

    pub fn unsigned(&self, column: &str) -> Result<u64> {
        Ok(self.get::<i64>(column)?.try_into()?)
    }

    pub fn optional_unsigned(&self, column: &str) -> Result<Option<u64>> {
        Ok(self.get::<Option<i64>>(column)?.map(u64::try_from).transpose()?)
    }

    /// A BYTEA column that holds text.
    pub fn text(&self, column: &str) -> Result<String> {
        Ok(String::from_utf8(self.get(column)?)?)
    }

    pub fn json<T: DeserializeOwned>(&self, column: &str) -> Result<T> {
        serde_json::from_slice(self.get(column)?)
            .with_context(|| format!("a stored `{column}` is damaged"))
    }
}

#[derive(Clone)]
pub(super) enum Pool {
    Sqlite(SqlitePool),
    Postgres(PgPool),
}

impl From<SqliteRow> for Row {
    fn from(row: SqliteRow) -> Self {
        Self::Sqlite(row)
    }
}

impl From<PgRow> for Row {
    fn from(row: PgRow) -> Self {
        Self::Postgres(row)
    }
}

impl Pool {
    /// The pool that writes and the pool that reads. SQLite has one writer at a time, and
    /// waiting here is cheaper than in its busy handler.
    pub async fn sqlite(path: &Path) -> Result<(Self, Self)> {
        let options = SqliteConnectOptions::new()
            .filename(path)
            .page_size(PAGE_BYTES)
            .journal_mode(SqliteJournalMode::Wal)
            .synchronous(SqliteSynchronous::Full)
            .pragma("fullfsync", "ON")
            // What is erased must not stay readable in free pages.
            .pragma("secure_delete", "ON")
            .busy_timeout(ACQUIRE_TIMEOUT)
            .statement_cache_capacity(CACHED_STATEMENTS)
            .disable_statement_logging();
        let writing = (options.clone())
            // An insert of many rows keeps a journal of its own, which would spill to a file.
            .pragma("temp_store", "MEMORY")
            .pragma("cache_size", format!("-{WRITER_CACHE_KIB}"));
        let pool = |connections, options| {
            SqlitePoolOptions::new()
                .max_connections(connections)
                .acquire_timeout(ACQUIRE_TIMEOUT)
                .test_before_acquire(false)
                .connect_with(options)
        };
        Ok((
            Self::Sqlite(pool(1, writing).await?),
            Self::Sqlite(pool(SQLITE_READERS, options).await?),
        ))
    }

    pub async fn postgres(url: &str) -> Result<(Self, Self)> {
        let (writer, reader) = postgres::connect(url).await?;
        Ok((Self::Postgres(writer), Self::Postgres(reader)))
    }

    pub async fn close(&self) {
        // A silent connection is never given back.
        let _: Result<()> = timely!(self, pool => {
            pool.close().await;
            Ok(())
        });
    }

    pub async fn begin(&self) -> Result<Transaction> {
        Ok(match self {
            Self::Sqlite(pool) => Transaction::Sqlite(pool.begin_with("BEGIN IMMEDIATE").await?),
            Self::Postgres(pool) => {
                Transaction::Postgres(in_time(async { Ok(pool.begin().await?) }).await?)
            }
        })
    }

    /// Returns how many rows changed.
    pub async fn execute(&self, Query { text, values }: Query) -> Result<u64> {
        timely!(self, pool => Ok(bound!(text, values).execute(pool).await?.rows_affected()))
    }

    pub async fn all<T>(
        &self,
        Query { text, values }: Query,
        read: impl Fn(&Row) -> Result<T>,
    ) -> Result<Vec<T>> {
        timely!(self, pool => {
            let rows = bound!(text, values).fetch_all(pool).await?;
            rows.into_iter().map(|row| read(&row.into())).collect()
        })
    }

    pub async fn optional<T>(
        &self,
        query: Query,
        read: impl Fn(&Row) -> Result<T>,
    ) -> Result<Option<T>> {
        Ok(self.all(query, read).await?.into_iter().next())
    }

    pub async fn one<T>(&self, query: Query, read: impl Fn(&Row) -> Result<T>) -> Result<T> {
        self.optional(query, read).await?.context("a query returned no row")
    }

    /// Hands over one row at a time, for as long as `more` returns true.
    pub async fn each(
        &self,
        Query { text, values }: Query,
        mut more: impl FnMut(&Row) -> Result<bool>,
    ) -> Result<()> {
        timely!(self, pool => {
            let mut rows = bound!(text, values).fetch(pool);
            while let Some(row) = rows.try_next().await? && more(&row.into())? {}
            Ok(())
        })
    }
}

pub(super) enum Transaction {
    Sqlite(sqlx::Transaction<'static, Sqlite>),
    Postgres(sqlx::Transaction<'static, Postgres>),
}

impl Transaction {
    /// Returns how many rows changed.
    pub async fn execute(&mut self, Query { text, values }: Query) -> Result<u64> {
        timely!(self, open => Ok(bound!(text, values).execute(&mut **open).await?.rows_affected()))
    }

    pub async fn all<T>(
        &mut self,
        Query { text, values }: Query,
        read: impl Fn(&Row) -> Result<T>,
    ) -> Result<Vec<T>> {
        timely!(self, open => {
            let rows = bound!(text, values).fetch_all(&mut **open).await?;
            rows.into_iter().map(|row| read(&row.into())).collect()
        })
    }

    pub async fn optional<T>(
        &mut self,
        query: Query,
        read: impl Fn(&Row) -> Result<T>,
    ) -> Result<Option<T>> {
        Ok(self.all(query, read).await?.into_iter().next())
    }

    pub async fn one<T>(&mut self, query: Query, read: impl Fn(&Row) -> Result<T>) -> Result<T> {
        self.optional(query, read).await?.context("a query returned no row")
    }

    /// Runs `before VALUES (…), (…) after` with one group for each row.
    pub async fn execute_rows(
        &mut self,
        before: &'static str,
        rows: &[&[Value]],
        after: &'static str,
    ) -> Result<u64> {
        self.execute(self.query_of_rows(before, rows, after)).await
    }

    pub fn query_of_rows(
        &self,
        before: &'static str,
        rows: &[&[Value]],
        after: &'static str,
    ) -> Query {
        let mut text = format!("{before} VALUES ");
        let mut values = Vec::new();
        for row in rows {
            text.push_str(if values.is_empty() { "(" } else { ",(" });
            for (column, value) in row.iter().enumerate() {
                values.push(value.clone());
                text.push_str(if column == 0 { "" } else { "," });
                match self {
                    // SQLite finds a numbered parameter by a linear search.
                    Self::Sqlite(_) => text.push('?'),
                    Self::Postgres(_) => text.push_str(&format!("${}", values.len())),
                }
            }
            text.push(')');
        }
        text.push_str(after);
        Query::new(AssertSqlSafe(text), values)
    }

    /// Runs several statements, written with PostgreSQL's type names.
    pub async fn define(&mut self, script: &'static str) -> Result<()> {
        let script = match self {
            Self::Sqlite(_) => script.replace("BIGINT", "INTEGER").replace("BYTEA", "BLOB"),
            Self::Postgres(_) => script.to_owned(),
        };
        either!(self, open => sqlx::raw_sql(AssertSqlSafe(script)).execute(&mut **open).await.map(drop)?);
        Ok(())
    }

    pub fn is_postgres(&self) -> bool {
        matches!(self, Self::Postgres(_))
    }

    pub async fn commit(self) -> Result<()> {
        timely!(self, open => Ok(open.commit().await?))
    }
}

pub(super) fn database_error(error: &anyhow::Error) -> Option<&dyn sqlx::error::DatabaseError> {
    error.downcast_ref::<sqlx::Error>()?.as_database_error()
}

/// Another writer got there first: a unique key is taken, or PostgreSQL broke a deadlock.
pub(super) fn is_conflict(error: &anyhow::Error) -> bool {
    database_error(error).is_some_and(|error| {
        error.is_unique_violation() || error.code().as_deref() == Some("40P01")
    })
}
