//! `kill -9` at random moments.

use std::sync::atomic::Ordering;
use std::time::Duration;

use super::setting;
use super::site::{Plan, Site};
use crate::harness::{Postgres, steward};

fn acts() -> u64 {
    setting("ACTS", 600)
}

#[tokio::test(flavor = "multi_thread")]
async fn on_sqlite() {
    kill_again_and_again(Plan::new(acts(), "").on_sqlite().await).await;
}

#[tokio::test(flavor = "multi_thread")]
async fn on_three_postgres_nodes() {
    kill_again_and_again(Plan::new(acts(), "").on(Postgres::start(), 3).await).await;
}

async fn kill_again_and_again(mut site: Site) {
    let kills = setting("KILLS", 6);
    let mut moments: Vec<_> = (0..kills).map(|_| site.rng.u64(..acts())).collect();
    moments.sort_unstable();
    let until =
        |site: &Site, acts: u64| acts.saturating_sub(site.load.acts.load(Ordering::Relaxed));
    for (moment, kill) in moments.into_iter().zip(1..) {
        site.progress(until(&site, moment).max(1)).await;
        tokio::time::sleep(Duration::from_millis(site.rng.u64(..20))).await;
        let node = site.rng.usize(..site.nodes.len());
        site.kill(node).await;
        if site.rng.u8(..4) == 0 {
            // Once more, while it starts and recovers.
            let mut serve = steward(site.nodes[node].dir());
            let mut child = serve.arg("serve").stderr(std::process::Stdio::null()).spawn().unwrap();
            tokio::time::sleep(Duration::from_millis(site.rng.u64(..100))).await;
            child.kill().unwrap();
            child.wait().unwrap();
        }
        site.revive(node).await;
        if kill % 20 == 0 {
            println!("{kill} kills, {moment} acts");
        }
    }
    site.progress(until(&site, acts())).await;
    assert!(site.load.cut_off.load(Ordering::Relaxed) > 0, "no kill met a request");
    print!("{kills} kills, ");
    site.check().await;
}
