//! Reading many people's journals over a stretch of time, for backtests.

use anyhow::Result;

use super::database::sql;
use super::journal::read_entry;
use super::people::read_person;
use super::{PersonRow, Scope, Store};
use crate::journal::Entry;
use crate::policy::Timestamp;

/// Keeps the rows of `people` that are in the scope given as `$1` and `$2`.
macro_rules! in_scope {
    () => {
        "($1 IS NULL OR people.id = $1) AND ($2 IS NULL OR EXISTS (SELECT 1 FROM tenants
            WHERE tenants.id = $2 AND tenants.issuer = people.issuer AND tenants.name = people.tenant))"
    };
}

fn person_and_tenant(scope: Scope) -> (Option<i64>, Option<i64>) {
    match scope {
        Scope::Operator => (None, None),
        Scope::Tenant(id) => (None, Some(id)),
        Scope::Person(id) => (Some(id), None),
    }
}

impl Store {
    pub async fn count_entries(&self, scope: Scope, since: Timestamp) -> Result<u64> {
        let query = match person_and_tenant(scope) {
            (Some(person), _) => sql!("SELECT COUNT(*) AS entries FROM journal WHERE person = $1 AND at + 0 >= $2", person, since),
            (person, tenant) => sql!(
                concat!(
                    "SELECT COUNT(*) AS entries FROM people JOIN journal ON journal.person = people.id
                     WHERE people.head_at >= $3 AND journal.at >= $3 AND ",
                    in_scope!()
                ),
                person, tenant, since,
            ),
        };
        self.reader.one(query, |row| row.unsigned("entries")).await
    }

    /// The people after the id `after` who have an entry from `since` on, by id.
    pub async fn people_active(
        &self,
        scope: Scope,
        since: Timestamp,
        after: i64,
        most: usize,
    ) -> Result<Vec<PersonRow>> {
        let (person, tenant) = person_and_tenant(scope);
        let (after, last) = person.map_or((after, i64::MAX), |id| (after.max(id - 1), id));
        let query = sql!(
            concat!(
                "SELECT * FROM people WHERE id > $4 AND id <= $5 AND head_at >= $3 AND ",
                in_scope!(),
                " ORDER BY id LIMIT $6"
            ),
            person,
            tenant,
            since,
            after,
            last,
            most,
        );
        self.reader.all(query, read_person).await
    }

    /// The same for a recent `since`, at a cost that does not grow with the number of people.
    pub async fn people_lately_active(
        &self,
        scope: Scope,
        since: Timestamp,
    ) -> Result<Vec<PersonRow>> {
        let (person, tenant) = person_and_tenant(scope);
        let query = sql!(
            concat!(
                "SELECT * FROM people WHERE id IN (SELECT person FROM journal WHERE at >= $3) AND ",
                in_scope!()
            ),
            person,
            tenant,
            since,
        );
        self.reader.all(query, read_person).await
    }

    /// The place of the person's first entry from `since` on.
    pub async fn first_seq_since(&self, person: i64, since: Timestamp) -> Result<i64> {
        let query = sql!(
            "SELECT seq FROM journal WHERE person = $1 AND at + 0 < $2 ORDER BY seq DESC LIMIT 1",
            person,
            since
        );
        Ok(self.reader.optional(query, |row| row.get::<i64>("seq")).await?.unwrap_or(0) + 1)
    }

    /// Where the oldest mission began that an entry from `first` on names.
    pub async fn oldest_mission_named(&self, person: i64, first: i64) -> Result<Option<i64>> {
        let query = sql!(
            "SELECT MIN(seq) AS seq FROM missions WHERE person = $1
             AND s256 IN (SELECT mission FROM journal WHERE person = $1 AND seq >= $2)",
            person,
            first,
        );
        self.reader.one(query, |row| row.get("seq")).await
    }

    /// Hands over the entries before `end` that can have changed what is remembered, in order.
    pub async fn memory_entries(
        &self,
        person: i64,
        end: i64,
        mut each: impl FnMut(Entry),
    ) -> Result<()> {
        let query = sql!(
            "SELECT seq, at, record, payload FROM journal WHERE person = $1 AND seq < $2
             AND name IN ('decision.resolved', 'answer.revoked', 'mission.terminated') ORDER BY seq",
            person, end,
        );
        self.reader.each(query, |row| read_entry(row).map(&mut each).map(|()| true)).await
    }
}
