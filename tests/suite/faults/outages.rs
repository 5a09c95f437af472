//! The database goes away, hangs or has no room: nothing unrecorded is answered, `/healthz`
//! says so, and service resumes with no restart of a node.

use std::sync::Arc;
use std::time::{Duration, Instant};

use rustix::process::{Pid, Resource, Rlimit, Signal, getrlimit, prlimit};
use sqlx::{Connection, PgConnection};
use tokio::net::{TcpListener, TcpStream};
use tokio::sync::Notify;

use super::checker::Kind;
use super::site::{Plan, STRETCH, Site};
use crate::harness::{Postgres, create_database, eventually};

/// More than two of the server's looks at its database.
const STEADY: Duration = Duration::from_millis(2500);

fn plan() -> Plan {
    Plan::new(4 * STRETCH, "")
}

async fn cluster() -> Site {
    let site = plan().on(Postgres::start(), 2).await;
    site.progress(STRETCH).await;
    site
}

async fn until_health_is(site: &Site, status: u16) {
    for node in 0..site.nodes.len() {
        let said = async || (site.health(node).await == status).then_some(());
        eventually(&format!("a {status} from `/healthz`"), said).await;
    }
}

/// Leaves the load paused, as a load balancer would.
async fn expect_outage(site: &mut Site) {
    site.database_failed = true;
    until_health_is(site, 503).await;
    site.pause(true);
    for node in 0..site.nodes.len() {
        // A disk that is nearly full may take a few more, and the checker looks for those.
        for taken in 0.. {
            assert!(taken < 20, "acts are still being answered");
            let act = site.load.act(Kind::Read, 0);
            let answer =
                tokio::time::timeout(STEADY / 5, site.load.attempt(node, &act, None)).await;
            if answer.ok().flatten().is_none_or(|answer| answer.status() != 200) {
                break;
            }
        }
    }
    until_health_is(site, 503).await;
    let until = Instant::now() + STEADY;
    while Instant::now() < until {
        for node in 0..site.nodes.len() {
            assert_eq!(site.health(node).await, 503, "healthy in the midst of an outage");
        }
        tokio::time::sleep(Duration::from_millis(50)).await;
    }
}

async fn expect_recovery(site: &Site) {
    until_health_is(site, 200).await;
    for node in 0..site.nodes.len() {
        site.serves_everybody(node).await;
    }
    site.pause(false);
    site.progress(STRETCH).await;
}

#[tokio::test(flavor = "multi_thread")]
async fn postgres_restarts_and_crashes() {
    let mut site = cluster().await;
    site.postgres().run(&["stop", "fast"]).ok();
    expect_outage(&mut site).await;
    site.postgres().run(&["start"]).ok();
    expect_recovery(&site).await;
    for mode in ["immediate", "immediate"] {
        site.postgres().run(&["stop", mode]).ok();
        site.postgres().run(&["start"]).ok();
        site.progress(STRETCH).await;
    }
    expect_recovery(&site).await;
    site.check().await;
}

#[tokio::test(flavor = "multi_thread")]
async fn postgres_hangs() {
    let mut site = cluster().await;
    site.postgres().run(&["signal", "STOP"]).ok();
    expect_outage(&mut site).await;
    site.postgres().run(&["signal", "CONT"]).ok();
    expect_recovery(&site).await;
    site.check().await;
}

#[tokio::test(flavor = "multi_thread")]
async fn the_disk_of_postgres_fills() {
    let mut site = cluster().await;
    // First as a managed service meets it: the database can be read, and takes no writes.
    let mut operator = PgConnection::connect(&site.postgres().url).await.unwrap();
    let mut set = async |statement: &'static str| {
        sqlx::raw_sql(statement).execute(&mut operator).await.unwrap();
        sqlx::raw_sql("SELECT pg_reload_conf()").execute(&mut operator).await.unwrap();
    };
    set("ALTER SYSTEM SET default_transaction_read_only = on").await;
    expect_outage(&mut site).await;
    set("ALTER SYSTEM RESET default_transaction_read_only").await;
    expect_recovery(&site).await;

    // Then with no room for its log, which ends it until somebody starts it again.
    site.postgres().run(&["limit", "65536"]).ok();
    site.database_failed = true;
    until_health_is(&site, 503).await;
    site.postgres().run(&["stop", "immediate"]);
    site.postgres().run(&["start"]).ok();
    expect_recovery(&site).await;
    site.check().await;
}

#[tokio::test(flavor = "multi_thread")]
async fn the_disk_of_sqlite_fills() {
    let mut site = plan().on_sqlite().await;
    let server = Pid::from_raw(site.nodes[0].process.id().try_into().unwrap());
    let unlimited = getrlimit(Resource::Fsize);
    site.progress(STRETCH).await;
    // The log has room for a few more commits, and then for a part of one.
    sqlx::raw_sql("PRAGMA wal_checkpoint(TRUNCATE)")
        .execute(&mut site.connect_to_sqlite().await)
        .await
        .unwrap();
    let limit = Rlimit { current: Some(site.rng.u64(1 << 20..2 << 20)), ..unlimited };
    prlimit(server, Resource::Fsize, limit).unwrap();
    expect_outage(&mut site).await;
    prlimit(server, Resource::Fsize, unlimited).unwrap();
    expect_recovery(&site).await;
    site.check().await;
}

/// As after a failover: new connections work, and the old ones never say another word.
#[tokio::test(flavor = "multi_thread")]
async fn connections_to_postgres_fall_silent() {
    let postgres = Postgres::start();
    let mut url = url::Url::parse(&create_database(&postgres.url).await).unwrap();
    let (proxy, port) = (TcpListener::bind("127.0.0.1:0").await.unwrap(), url.port().unwrap());
    url.set_port(Some(proxy.local_addr().unwrap().port())).unwrap();
    let failover = Arc::new(Notify::new());
    tokio::spawn(relay(proxy, port, Arc::clone(&failover)));

    let mut site = plan().database_url(url.into()).on(postgres, 1).await;
    site.progress(STRETCH).await;
    site.database_failed = true;
    failover.notify_waiters();
    until_health_is(&site, 503).await;
    expect_recovery(&site).await;
    site.check().await;
}

async fn relay(proxy: TcpListener, port: u16, failover: Arc<Notify>) {
    while let Ok((mut client, _)) = proxy.accept().await {
        let silence = Arc::clone(&failover).notified_owned();
        tokio::spawn(async move {
            let mut server = TcpStream::connect(("127.0.0.1", port)).await.unwrap();
            client.set_nodelay(true).and(server.set_nodelay(true)).unwrap();
            tokio::select! {
                _ = tokio::io::copy_bidirectional(&mut client, &mut server) => return,
                () = silence => drop(server),
            }
            std::future::pending().await
        });
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn a_node_freezes_in_the_middle_of_a_commit() {
    let mut site = cluster().await;
    site.database_failed = true;
    let mut observer = site.connect_to_postgres().await;
    site.kill(0).await;
    site.nodes[0].setup.database_url.as_mut().unwrap().push_str("?application_name=frozen");
    site.revive(0).await;
    let stuck = "SELECT 1 FROM pg_stat_activity WHERE application_name = 'frozen'
                 AND state = 'idle in transaction' AND backend_xid IS NOT NULL";
    eventually("a node that is frozen with people locked", async || {
        site.nodes[0].process.signal(Signal::STOP);
        tokio::time::sleep(Duration::from_millis(300)).await;
        let found = sqlx::query(stuck).fetch_optional(&mut observer).await.unwrap();
        if found.is_none() {
            site.nodes[0].process.signal(Signal::CONT);
            site.progress(10).await;
        }
        found
    })
    .await;
    site.pause(true);
    site.serves_everybody(1).await;
    site.nodes[0].process.signal(Signal::CONT);
    expect_recovery(&site).await;
    site.check().await;
}
