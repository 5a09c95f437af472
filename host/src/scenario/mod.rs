//! Scenario files, and playing them on a supervisor of their own. `docs/scenarios.md` is the
//! reference.

mod act;
mod file;
mod keys;
mod outcome;
mod period;
mod play;
mod player;
mod stage;
mod step;
mod wire;

pub use file::{Binding, Scenario, Settings};
pub use outcome::{Difference, Outcome};
pub use play::{Failure, decide_one, play};
pub use stage::Engine;
