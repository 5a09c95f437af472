//! The trip to Japan from AAuth Supervision, as its person server would put it to Steward.
//! All that is printed after "Steward" comes from a verified response.

use std::time::Instant;

use anyhow::{Context, Result, ensure};
use serde_json::{Value, json};

use crate::cli::terminal::{inert, say};
use crate::simulator::{Actor, Client, Outgoing, Received};

const CALENDAR: &str = "https://calendar.example";

pub async fn play(mut client: Client) -> Result<()> {
    // Not held, so that the story can show a deferral.
    client.wait_seconds = None;
    let mut story = Story { client, chapter: 0, verified: 0 };
    let traveller = Actor::new("traveller");
    story.client.send(&traveller.connect()).await?.accepted()?;
    let trip = story.refined_mission(&traveller).await?;
    story.narrowed_token(&trip).await?;
    story.remembered_answer(&trip).await?;
    story.deferral(&trip).await?;
    story.denial_and_retry(&trip).await?;
    story.completion(&trip).await?;
    say!();
    say!("{} answers, each recorded before it was sent, signed and verified.", story.verified);
    say!("To try rules of your own: steward init");
    Ok(())
}

struct Story {
    client: Client,
    chapter: u32,
    verified: u32,
}

fn fare(trip: &Actor, route: &str, dollars: u32) -> Outgoing {
    trip.permission(
        "BookFlight",
        json!({ "route": route, "fare": dollars, "currency": "USD", "refundable": true }),
    )
}

fn line(speaker: &str, text: &str) -> Result<()> {
    say!("   {speaker:<8} {}", inert(text));
    Ok(())
}

fn each<'a>(
    body: &'a Value,
    list: &str,
    member: &'a str,
) -> impl Iterator<Item = &'a str> + use<'a> {
    let items = body.get(list).and_then(Value::as_array).into_iter().flatten();
    items.filter_map(move |item| item.get(member)?.as_str())
}

impl Story {
    async fn refined_mission(&mut self, traveller: &Actor) -> Result<Actor> {
        self.begin("A mission is refined")?;
        let (description, tools) =
            ("Plan and book a two-week trip to Japan.", ["WebSearch", "BookFlight", "SendEmail"]);
        let proposal = traveller.proposal(
            description,
            &tools,
            &["https://flights.example", "https://hotels.example"],
        );
        let allowed = self
            .put(
                &format!("proposes \"{description}\" with {}", tools.join(", ")),
                &proposal,
                "allow",
            )
            .await?;
        let approved: Vec<_> = each(&allowed.body, "approved_tools", "name").collect();
        line(
            "",
            &format!("pre-approved: {}; until {}", approved.join(", "), allowed.text("expires_at")),
        )?;
        let (report, trip) = traveller.approved(&allowed.body);
        self.report(&report).await?;
        Ok(trip)
    }

    async fn narrowed_token(&mut self, trip: &Actor) -> Result<()> {
        self.begin("A token is narrowed")?;
        self.put("asks to sign in at calendar.example", &trip.person_token(CALENDAR), "allow")
            .await?;
        let request = trip.auth_token(CALENDAR, json!({ "scope": "calendar.read calendar.write" }));
        let allowed =
            self.put("asks for calendar.read and calendar.write", &request, "allow").await?;
        let issued = json!({ "sdi": request.sdi(), "jti": "calendar-1", "aud": CALENDAR, "scope": allowed.text("scope") });
        self.report(&trip.event("auth_token.issued", issued)).await
    }

    async fn remembered_answer(&mut self, trip: &Actor) -> Result<()> {
        self.begin("The agent is questioned, and then the person is asked")?;
        let booking = fare(trip, "SFO-HND", 3200);
        let question = self.put("wants to book SFO-HND for $3,200", &booking, "clarify").await?;
        let reply = "Yes, until 24 hours before departure.";
        line("agent", &format!("replies \"{reply}\""))?;
        let ask = self.client.reply(&question, reply).await?;
        self.show(&ask, "ask")?;
        let choices = each(&ask.body, "apply_options", "value").zip(each(
            &ask.body,
            "apply_options",
            "label",
        ));
        let (value, label) = choices.last().context("the ask offers no choice")?;
        line("person", &format!("allows, and chooses \"{label}\""))?;
        self.report(&trip.resolved(booking.sdi(), "allow", Some(value))).await?;

        self.begin("The answer is remembered")?;
        self.put("wants to book HND-CTS for $900", &fare(trip, "HND-CTS", 900), "allow")
            .await
            .map(drop)
    }

    async fn deferral(&mut self, trip: &Actor) -> Result<()> {
        self.begin("An email cools off")?;
        let started = Instant::now();
        let mail = trip.permission(
            "SendEmail",
            json!({ "to": "family@mail.example", "subject": "Itinerary" }),
        );
        let deferred = self.put("wants to send the itinerary", &mail, "pending").await?;
        let waiting = self.client.waiting(30);
        let decided = waiting.outcome(waiting.poll(&deferred).await?).await?;
        line(
            "",
            &format!(
                "the person server polls, and {:.1} s later:",
                started.elapsed().as_secs_f32()
            ),
        )?;
        self.show(&decided, "allow")
    }

    async fn denial_and_retry(&mut self, trip: &Actor) -> Result<()> {
        self.begin("The budget holds, whoever allowed the spending")?;
        let booking = fare(trip, "CTS-OKA", 1500);
        let denied = self.put("wants to book CTS-OKA for $1,500", &booking, "deny").await?;

        self.begin("A retry gets the same bytes")?;
        let again =
            self.put("is put again, as if the answer had been lost", &booking, "deny").await?;
        let signed = |received: &Received| {
            (received.response.body.clone(), received.header("signature").map(str::to_owned))
        };
        ensure!(signed(&again) == signed(&denied), "the retry got another answer");
        line("", "the body and the signature are identical")
    }

    async fn completion(&mut self, trip: &Actor) -> Result<()> {
        self.begin("The person ends the mission")?;
        let completion = trip.completion("Two flights are booked, for $4,100.");
        self.put("reports the trip as booked", &completion, "ask").await?;
        line("person", "agrees")?;
        self.report(&trip.resolved(completion.sdi(), "allow", None)).await?;
        self.report(&trip.terminated("completed")).await
    }

    fn begin(&mut self, title: &str) -> Result<()> {
        self.chapter += 1;
        say!();
        say!("{}. {title}", self.chapter);
        Ok(())
    }

    async fn put(&mut self, what: &str, act: &Outgoing, expected: &str) -> Result<Received> {
        line("agent", what)?;
        let received = self.client.send(act).await?;
        self.show(&received, expected)?;
        Ok(received)
    }

    async fn report(&self, notice: &Outgoing) -> Result<()> {
        self.client.send(notice).await?.accepted().map(drop)
    }

    fn show(&mut self, received: &Received, expected: &str) -> Result<()> {
        let first_of = |members: &[&str]| {
            members.iter().map(|member| received.text(member)).find(|text| !text.is_empty())
        };
        let verdict = first_of(&["decision", "status"]).unwrap_or_default();
        ensure!(
            verdict == expected,
            "the story expected `{expected}`, and the server answered {}",
            received.body
        );
        self.verified += 1;
        line("Steward", &verdict.to_uppercase())?;
        let words = first_of(&["description", "scope", "clarification", "summary", "reason"]);
        words
            .unwrap_or_default()
            .lines()
            .filter(|text| !text.is_empty())
            .try_for_each(|text| line("", text))
    }
}
