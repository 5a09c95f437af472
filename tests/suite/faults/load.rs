//! A person server that keeps its supervisor busy, retries until it is answered, and notes all
//! that it sees.

use std::collections::VecDeque;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering};
use std::time::{Duration, Instant};

use fastrand::Rng;
use parking_lot::Mutex;
use serde_json::json;
use steward::simulator::{Actor, Client, Outgoing, Received};

use super::checker::{Kind, Seen};

/// How many of the latest requests may be sent again.
const RECENT: usize = 100;
const RETRY: Duration = Duration::from_millis(50);

pub fn rules(budget: u64) -> String {
    format!(
        "default = 'allow'
         rule = [
           {{ action = 'Delete', then = 'deny' }},
           {{ action = 'Share', then = 'ask' }},
           {{ action = 'Mail', then = 'wait', seconds = 1 }},
           {{ action = 'Book', then = 'clarify', message = 'Why?', seconds = 86400 }},
           {{ action = 'Pay', then = 'deny', budget = {{ limit = {budget}, unit = 'USD', amount = 'parameters.amount', window = '30d' }} }},
         ]"
    )
}

#[derive(Clone)]
pub struct Job {
    kind: Kind,
    person: usize,
    outgoing: Outgoing,
}

#[derive(Default)]
pub struct Load {
    pub people: Vec<Actor>,
    /// None while a node is down, since its port may go to another program.
    pub doors: Mutex<Vec<Option<Client>>>,
    pub history: Mutex<Vec<Seen>>,
    pub recent: Mutex<VecDeque<Job>>,
    /// Acts that were left open, each with its latest answer.
    pub open: Mutex<VecDeque<(Job, Received)>>,
    pub acts: AtomicU64,
    /// Requests that got no response.
    pub cut_off: AtomicU64,
    pub paused: AtomicBool,
    pub finishing: AtomicBool,
}

impl Load {
    /// One client. When told to finish, it follows the open acts to their decisions.
    pub async fn work(&self, mut rng: Rng) {
        while !self.finishing.load(Ordering::Relaxed) {
            let person = rng.usize(..self.people.len());
            match rng.u8(..100) {
                0..5 => self.repeat(&mut rng).await,
                5..13 => drop(self.submit(self.event(person), &mut rng).await),
                13..23 => drop(self.follow(&mut rng).await),
                _ => self.new_act(person, &mut rng).await,
            }
        }
        while self.follow(&mut rng).await {
            tokio::time::sleep(RETRY).await;
        }
    }

    pub fn act(&self, kind: Kind, person: usize) -> Job {
        let outgoing = self.people[person].permission(&format!("{kind:?}"), json!({ "amount": 1 }));
        Job { kind, person, outgoing }
    }

    fn event(&self, person: usize) -> Job {
        let outgoing = self.people[person].event("audit.recorded", json!({ "action": "Read" }));
        Job { kind: Kind::Event, person, outgoing }
    }

    async fn new_act(&self, person: usize, rng: &mut Rng) {
        let kind = match rng.u8(..100) {
            0..25 => Kind::Pay,
            25..30 => Kind::Mail,
            30..35 => Kind::Book,
            35..38 => Kind::Share,
            38..50 => Kind::Delete,
            _ => Kind::Read,
        };
        let job = self.act(kind, person);
        let (mut rival, is_raced) = (rng.fork(), rng.u8(..100) < 3);
        let raced = async {
            if is_raced {
                self.until_answered(&job, None, &mut rival).await;
            }
        };
        let (answer, ()) = tokio::join!(self.submit(job.clone(), rng), raced);
        self.acts.fetch_add(1, Ordering::Relaxed);
        if answer.status() == 202 {
            self.open.lock().push_back((job, answer));
        } else if answer.text("decision") == "ask" {
            let outgoing = self.people[person].resolved(job.outgoing.sdi(), "allow", None);
            self.submit(Job { kind: Kind::Event, person, outgoing }, rng).await;
        }
    }

    async fn submit(&self, job: Job, rng: &mut Rng) -> Received {
        let answer = self.until_answered(&job, None, rng).await;
        let mut recent = self.recent.lock();
        recent.truncate(RECENT - 1);
        recent.push_front(job);
        answer
    }

    async fn repeat(&self, rng: &mut Rng) {
        let job = rng.choice(self.recent.lock().iter()).cloned();
        if let Some(job) = job {
            self.until_answered(&job, None, rng).await;
        }
    }

    /// Polls the oldest open act, or answers its question. False if there is none.
    async fn follow(&self, rng: &mut Rng) -> bool {
        let Some((job, deferred)) = self.open.lock().pop_front() else { return false };
        let answer = self.until_answered(&job, Some(&deferred), rng).await;
        if answer.status() == 202 {
            self.open.lock().push_back((job, answer));
        }
        true
    }

    pub async fn until_answered(
        &self,
        job: &Job,
        deferred: Option<&Received>,
        rng: &mut Rng,
    ) -> Received {
        // Mostly one node for each person, so that warm memory is tested as well as stale.
        let mut node = if rng.u8(..5) > 0 { job.person } else { rng.usize(..) };
        loop {
            if !self.paused.load(Ordering::Relaxed)
                && let Some(answer) = self.attempt(node, job, deferred).await
                && !matches!(answer.status(), 429 | 500)
            {
                return answer;
            }
            node = rng.usize(..);
            tokio::time::sleep(RETRY).await;
        }
    }

    /// Sends the job's request, or follows `deferred`.
    pub async fn attempt(
        &self,
        node: usize,
        job: &Job,
        deferred: Option<&Received>,
    ) -> Option<Received> {
        let client = {
            let doors = self.doors.lock();
            doors[node % doors.len()].clone()?
        };
        let sent = Instant::now();
        let outcome = match deferred {
            None => client.send(&job.outgoing).await,
            Some(question) if question.text("decision") == "clarify" => {
                client.reply(question, "Because.").await
            }
            Some(deferred) => client.poll(deferred).await,
        };
        let answer = match outcome {
            Ok(answer) => answer,
            Err(error) => {
                assert!(error.is::<reqwest::Error>(), "{error:#}");
                self.cut_off.fetch_add(1, Ordering::Relaxed);
                return None;
            }
        };
        // A node that was frozen for this long rightly finds the signature too old.
        if answer.status() == 401 && sent.elapsed() > Duration::from_secs(59) {
            return None;
        }
        let key = if job.kind == Kind::Event { "id" } else { "sdi" };
        self.history.lock().push(Seen {
            key: job.outgoing.body[key].as_str().unwrap().to_owned(),
            kind: job.kind,
            person: job.person,
            at_pending_url: deferred.is_some(),
            sent,
            received: Instant::now(),
            status: answer.status(),
            decision: answer.text("decision").to_owned(),
            body: answer.response.body.clone(),
            signature: answer.header("signature").unwrap_or_default().to_owned(),
            location: answer.header("location").map(str::to_owned),
            has_retry_after: answer.header("retry-after").is_some(),
        });
        Some(answer)
    }
}
