//! An assistant books a trip within a budget, and asks the person no more than it must.
//!
//! Settings: `budget = 5000` and `routine_fare = 4000`, in US dollars.

use std::time::Duration;

use serde::{Deserialize, Serialize};
use steward_sdk::{
    Act, Amount, Answer, Ask, Charge, Choice, Decision, Fact, Grant, Ledger, Permission, Policy,
    Request, Result, Span, Terms, quote,
};

const FARES: Ledger = Ledger::new("fares", Span::MISSION);
const QUESTION: &str = "Is the fare refundable?";

#[derive(Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
struct Trip {
    budget: Amount,
    /// Below this, the person can allow all refundable fares at once.
    routine_fare: Amount,
}

impl Default for Trip {
    fn default() -> Self {
        Self { budget: Amount::new(5000), routine_fare: Amount::new(4000) }
    }
}

#[derive(Deserialize)]
struct Booking {
    fare: Amount,
    currency: String,
    refundable: Option<bool>,
}

fn charge(request: &Request) -> Charge {
    match &request.act {
        Act::Permission(act) if act.action == "BookFlight" => {
            match act.parameters.parse::<Booking>() {
                Ok(booking) => Charge::of(Some(booking.fare), Some(&booking.currency), "USD"),
                Err(_) => Charge::Unknown,
            }
        }
        _ => Charge::Free,
    }
}

impl Trip {
    fn book(&self, request: &Request, booking: &Booking) -> Result<Decision> {
        if !FARES.fits(request, charge(request), self.budget)? {
            return Ok(Decision::deny(format!(
                "The fare must fit the trip's budget of ${}.",
                self.budget
            )));
        }
        let fare = format!("Book a flight for ${}", booking.fare);
        Ok(match (booking.refundable, request.reply_to(QUESTION)) {
            (Some(true), _) if booking.fare < self.routine_fare => {
                // `covers` names the amount, so an answer does not outlive a change of settings.
                let covers = format!("refundable-under-{}", self.routine_fare);
                let label =
                    format!("Any refundable fare under ${} on this trip", self.routine_fare);
                let ask = Ask::new(format!("{fare}, refundable?")).recommend(Answer::Allow);
                Decision::ask(ask.choice(Choice::for_mission(covers, label)))
            }
            (Some(true), _) => Decision::ask(Ask::new(format!("{fare}, refundable?")).only_once()),
            (Some(false), _) => Decision::deny("Only refundable fares may be booked."),
            (None, Some(reply)) => {
                let summary = format!(
                    "{fare}? On whether it is refundable, the agent says {}.",
                    quote(reply)
                );
                Decision::ask(Ask::new(summary).only_once())
            }
            (None, None) if request.timed_out() => {
                Decision::deny("Say whether the fare is refundable.")
            }
            (None, None) => Decision::clarify(QUESTION),
        })
    }
}

impl Policy for Trip {
    fn lookback(&self) -> Option<Duration> {
        Some(FARES.lookback())
    }

    fn observe(&self, fact: &Fact) -> Result<()> {
        FARES.observe(fact, charge)
    }

    /// Booking is not pre-approved, or no fare would come before this policy.
    fn proposal(&self, request: &Request, terms: &Terms) -> Result<Decision> {
        let searches = terms.tools.iter().filter(|tool| tool.name == "WebSearch");
        Ok(Decision::ask(Ask::new(request.summary()).grant(Grant::new().tools(searches))))
    }

    fn permission(&self, request: &Request, act: &Permission) -> Result<Decision> {
        match act.action.as_str() {
            "WebSearch" => Ok(Decision::allow()),
            "BookFlight" => match act.parameters.parse() {
                Ok(booking) => self.book(request, &booking),
                Err(error) => Ok(Decision::deny("A booking needs a `fare` and a `currency`.")
                    .why(error.to_string())),
            },
            _ => Ok(Decision::ask(request.summary())),
        }
    }
}

steward_sdk::export_policy!(Trip);

#[cfg(test)]
mod tests {
    use steward_sdk::{Round, Value, Verdict, json, testing::Harness};

    use super::*;

    fn trip() -> Harness<Trip> {
        Harness::new(json!({})).unwrap()
    }

    fn flight(fare: u32, refundable: impl Into<Value>) -> Request {
        let parameters =
            json!({ "fare": fare, "currency": "USD", "refundable": refundable.into() });
        Request::permission("BookFlight", parameters).in_mission("japan")
    }

    fn ask(decision: Decision) -> Ask {
        match decision.verdict {
            Verdict::Ask(ask) => ask,
            other => panic!("expected an ask, got {other:?}"),
        }
    }

    #[test]
    fn the_choice_is_offered_only_for_refundable_fares_under_4000() {
        let choices = |fare| ask(trip().submit(&flight(fare, true)).unwrap()).choices.unwrap();
        assert_eq!(choices(3999)[0].label, "Any refundable fare under $4000 on this trip");
        assert_eq!(choices(4000), []);
        assert!(trip().submit(&flight(100, false)).unwrap().is_deny());
    }

    #[test]
    fn an_open_ask_holds_its_part_of_the_budget() {
        let (mut trip, first) = (trip(), flight(3200, true));
        assert!(trip.submit(&first).unwrap().is_ask());
        assert!(trip.decide(&flight(1800, true)).unwrap().is_ask());
        assert!(trip.decide(&flight(1801, true)).unwrap().is_deny());
        trip.resolve(&first, Some(Answer::Deny)).unwrap();
        assert!(trip.decide(&flight(1801, true)).unwrap().is_ask());
    }

    #[test]
    fn the_agent_is_asked_whether_a_fare_is_refundable() {
        let (mut trip, unsaid) = (trip(), flight(900, Value::Null));
        assert_eq!(trip.submit(&unsaid).unwrap(), Decision::clarify(QUESTION));
        assert!(trip.decide(&unsaid.clone().with_round(Round::TimedOut)).unwrap().is_deny());
        let asked = ask(trip.submit(&unsaid.with_reply(QUESTION, "**Yes**")).unwrap());
        assert!(asked.summary.ends_with("`**Yes**`."));
    }

    #[test]
    fn a_fare_that_is_not_in_dollars_is_denied() {
        for parameters in [
            json!({ "fare": 1, "currency": "BTC", "refundable": true }),
            json!({ "fare": -1, "currency": "USD" }),
        ] {
            let request = Request::permission("BookFlight", parameters).in_mission("japan");
            assert!(trip().submit(&request).unwrap().is_deny());
        }
    }

    #[test]
    fn only_searching_is_proposed_for_pre_approval() {
        let proposal = Request::proposal("Plan a trip to Japan.", ["WebSearch", "BookFlight"], []);
        let tools = ask(trip().submit(&proposal).unwrap()).grant.tools;
        assert_eq!(tools.iter().map(|tool| &tool.name).collect::<Vec<_>>(), ["WebSearch"]);
    }
}
