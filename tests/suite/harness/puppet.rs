//! The policy in `tests/guests/puppet`, and the scripts that tell it what to answer.

use std::path::Path;
use std::process::Command;
use std::sync::LazyLock;

use serde_json::{Value, json};
use steward::simulator::{Actor, Outgoing, Received};

use super::{Ran, Server, Setup};

/// The decider's name in a script.
pub const DECIDER: &str = "policy";

/// A core module, as the SDK builds them.
pub fn wasm() -> &'static [u8] {
    static WASM: LazyLock<Vec<u8>> = LazyLock::new(|| {
        let root = Path::new(env!("CARGO_MANIFEST_DIR")).join("..");
        let built = Ran::of(Command::new(root.join("plugins/build")).arg("puppet")).ok();
        std::fs::read(root.join(built.trim())).unwrap()
    });
    &WASM
}

pub fn settings(name: &str) -> String {
    format!("name = '{name}'\nlookback = 3600")
}

impl Setup {
    pub fn puppet() -> Self {
        Self::component(wasm())
            .policy("settings = 'policy.toml'")
            .file("policy.toml", settings(DECIDER))
    }

    /// `keys` are further keys of its `[[guardrail]]`.
    pub fn puppet_guardrail(self, name: &str, keys: &str) -> Self {
        let table = format!(
            "[[guardrail]]\nname = '{name}'\ncomponent = 'policy.wasm'\nsettings = '{name}.toml'\n{keys}"
        );
        self.file(&format!("{name}.toml"), settings(name)).table(&table)
    }
}

pub trait Scripted: Sized {
    /// What this binding does: the first step, then the next after each of its rounds.
    #[must_use]
    fn script(self, binding: &str, steps: impl IntoIterator<Item = Value>) -> Self;

    #[must_use]
    fn decider(self, step: Value) -> Self {
        self.script(DECIDER, [step])
    }
}

impl Scripted for Outgoing {
    fn script(mut self, binding: &str, steps: impl IntoIterator<Item = Value>) -> Self {
        self.body["puppet"][binding] = steps.into_iter().collect();
        self
    }
}

/// The smallest act.
pub fn act(actor: &Actor) -> Outgoing {
    actor.permission("Read", json!({}))
}

fn merged(mut base: Value, members: Value) -> Value {
    base.as_object_mut()
        .unwrap()
        .extend(serde_json::from_value::<serde_json::Map<_, _>>(members).unwrap());
    base
}

pub fn grant(members: Value) -> Value {
    merged(json!({ "tools": [], "resources": [] }), members)
}

pub fn allow() -> Value {
    json!({})
}

pub fn allow_with(members: Value) -> Value {
    json!({ "verdict": { "Allow": grant(members) } })
}

pub fn deny(reason: &str) -> Value {
    json!({ "verdict": { "Deny": reason } })
}

/// Offers the usual choices.
pub fn ask(summary: &str) -> Value {
    ask_with(json!({ "summary": summary }))
}

pub fn ask_with(members: Value) -> Value {
    let ask = json!({ "summary": "May it?", "grant": grant(json!({})) });
    json!({ "verdict": { "Ask": merged(ask, members) } })
}

pub fn clarify(question: &str, seconds: u32) -> Value {
    let clarify = json!({ "question": question, "options": [], "timeout_seconds": seconds });
    json!({ "verdict": { "Clarify": clarify } })
}

pub fn review(queue: &str, seconds: u32) -> Value {
    let review = json!({ "queue": queue, "note": "Look at this.", "timeout_seconds": seconds });
    json!({ "verdict": { "Review": review } })
}

pub fn wait(seconds: u32) -> Value {
    json!({ "verdict": { "WaitSeconds": seconds } })
}

pub fn trap() -> Value {
    json!({ "trap": true })
}

/// Denies, with a reason that [`echoed`] reads.
pub fn echo() -> Value {
    json!({ "echo": true })
}

/// The `request` that the puppet was shown, the `count` of facts it has observed, and the
/// latest of those `facts`.
#[track_caller]
pub fn echoed(received: &Received) -> Value {
    serde_json::from_str(received.text("reason")).unwrap_or_else(|_| panic!("{received:?}"))
}

impl Server {
    /// What the puppet is shown for this act.
    pub async fn shown(&self, act: Outgoing) -> Value {
        echoed(&self.outcome(&act.decider(echo())).await)
    }

    /// The latest facts that the puppet has observed. Finding out adds `decided denied policy`.
    pub async fn facts(&self, actor: &Actor) -> Vec<String> {
        serde_json::from_value(self.shown(act(actor)).await["facts"].take()).unwrap()
    }
}
