//! The host's imports, in memory.

use std::{cell::RefCell, collections::BTreeMap};

use crate::Timestamp;

#[derive(Clone, Default)]
pub(crate) struct Host {
    pub state: BTreeMap<String, (Vec<u8>, Option<Timestamp>)>,
    pub log: Vec<String>,
    pub now: Timestamp,
    pub written: bool,
}

thread_local!(static CURRENT: RefCell<Host> = RefCell::default());

impl Host {
    /// Runs `call` with this host behind the imports.
    pub fn enter<T>(&mut self, call: impl FnOnce() -> T) -> T {
        let now = self.now;
        self.state.retain(|_, (_, expires_at)| expires_at.is_none_or(|at| at > now));
        self.written = false;
        CURRENT.set(std::mem::take(self));
        let result = call();
        *self = CURRENT.take();
        result
    }
}

pub(crate) fn get(key: &str) -> Option<Vec<u8>> {
    CURRENT.with_borrow(|host| host.state.get(key).map(|(value, _)| value.clone()))
}

pub(crate) fn keys(prefix: &str) -> Vec<String> {
    CURRENT.with_borrow(|host| {
        host.state.keys().filter(|key| key.starts_with(prefix)).cloned().collect()
    })
}

pub(crate) fn set(key: &str, value: &[u8], expires_at: Option<Timestamp>) {
    delete(key);
    CURRENT.with_borrow_mut(|host| {
        if expires_at.is_none_or(|at| at > host.now) {
            host.state.insert(key.into(), (value.into(), expires_at));
        }
    });
}

pub(crate) fn delete(key: &str) {
    CURRENT.with_borrow_mut(|host| {
        host.written = true;
        host.state.remove(key);
    });
}

pub(crate) fn log(message: &str) {
    CURRENT.with_borrow_mut(|host| host.log.push(message.into()));
}
