//! Reading a table whose keys depend on one another, with errors that name the key.

use anyhow::{Result, anyhow, bail};
use serde::de::DeserializeOwned;
use serde_json::{Map, Value};

pub type Object = Map<String, Value>;

pub struct Keys {
    left: Object,
    known: Vec<&'static str>,
    missing: Option<&'static str>,
}

impl Keys {
    /// Refuses any key that `read` does not ask for.
    pub fn read<T>(table: Object, read: impl FnOnce(&mut Self) -> Result<T>) -> Result<T> {
        let mut keys = Self { left: table, known: Vec::new(), missing: None };
        let value = read(&mut keys)?;
        // A misspelt key is the likelier cause of a missing one, so it is reported first.
        if let Some(unknown) = keys.left.keys().next() {
            bail!("unknown key `{unknown}`; the keys here are `{}`", keys.known.join("`, `"));
        }
        keys.missing.map_or(Ok(value), |key| Err(anyhow!("`{key}` is missing")))
    }

    pub fn has(&self, key: &str) -> bool {
        self.left.contains_key(key)
    }

    pub fn optional<T: DeserializeOwned>(&mut self, key: &'static str) -> Result<Option<T>> {
        self.known.push(key);
        let Some(value) = self.left.remove(key) else { return Ok(None) };
        serde_path_to_error::deserialize(value).map_err(|error| match error.path().iter().next() {
            Some(_) => anyhow!("`{key}`, at `{}`: {}", error.path(), error.inner()),
            None => anyhow!("`{key}`: {}", error.inner()),
        })
    }

    pub fn or_default<T: DeserializeOwned + Default>(&mut self, key: &'static str) -> Result<T> {
        Ok(self.optional(key)?.unwrap_or_default())
    }

    pub fn required<T: DeserializeOwned + Default>(&mut self, key: &'static str) -> Result<T> {
        let value = self.optional(key)?;
        self.missing = self.missing.or(value.is_none().then_some(key));
        Ok(value.unwrap_or_default())
    }
}
