//! `steward:policy@0.1.0`. Its generated types go no further than this module.

mod lift;
mod lower;

use wasmtime::Store;

use super::call::Guest;
use crate::policy::{Decision, Fact, Request, Setup};
use steward::policy::{log, state, types};

wasmtime::component::bindgen!({ path: "wit", world: "policy", imports: { default: trappable } });

/// The outer error is a trap; the inner one is the policy's own, or an illegal answer.
type Returned<T> = wasmtime::Result<Result<T, String>>;

pub(super) fn configure(
    policy: &Policy,
    store: &mut Store<Guest>,
    settings: &str,
) -> Returned<Setup> {
    let setup = policy.steward_policy_supervisor().call_configure(store, &settings.to_owned())?;
    Ok(setup
        .map(|setup| Setup { prepared: setup.prepared, lookback_seconds: setup.lookback_seconds }))
}

/// With the decision comes its size in bytes.
pub(super) fn decide(
    policy: &Policy,
    store: &mut Store<Guest>,
    prepared: &[u8],
    request: &Request,
    owns: &dyn Fn(i64) -> bool,
) -> Returned<(Decision, usize)> {
    let request = lower::request(request, owns);
    let decision = policy.steward_policy_supervisor().call_decide(store, prepared, &request)?;
    Ok(decision.and_then(lift::decision))
}

pub(super) fn observe(
    policy: &Policy,
    store: &mut Store<Guest>,
    prepared: &[u8],
    fact: &Fact,
    owns: &dyn Fn(i64) -> bool,
) -> Returned<()> {
    policy.steward_policy_supervisor().call_observe(store, prepared, &lower::fact(fact, owns))
}

impl types::Host for Guest {}

impl state::Host for Guest {
    fn get(&mut self, key: String) -> wasmtime::Result<Option<Vec<u8>>> {
        Ok(Guest::get(self, &key))
    }

    fn set(
        &mut self,
        key: String,
        value: Vec<u8>,
        expires_at: Option<u64>,
    ) -> wasmtime::Result<()> {
        Guest::write(self, |edit, state| edit.set(state, key, value, expires_at))
    }

    fn delete(&mut self, key: String) -> wasmtime::Result<()> {
        Guest::write(self, |edit, state| edit.delete(state, key))
    }

    fn keys(&mut self, prefix: String) -> wasmtime::Result<Vec<String>> {
        Ok(Guest::keys(self, &prefix))
    }
}

impl log::Host for Guest {
    fn write(&mut self, message: String) -> wasmtime::Result<()> {
        self.log(&message);
        Ok(())
    }
}
