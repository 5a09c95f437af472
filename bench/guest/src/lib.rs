//! Allows every act; or, as the benchmark's bad neighbour, never returns.

use steward_sdk::{Decision, Policy, Request, Result};

#[derive(serde::Serialize, serde::Deserialize)]
struct Minimal {
    #[serde(default)]
    spin: bool,
}

impl Policy for Minimal {
    fn decide(&self, _: &Request) -> Result<Decision> {
        while std::hint::black_box(self.spin) {}
        Ok(Decision::allow())
    }
}

steward_sdk::export_policy!(Minimal);
