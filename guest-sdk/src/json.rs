use std::cell::OnceCell;

use serde::Deserialize;
use serde_json::Value;

use crate::Result;

/// A JSON document that is parsed only if it is read.
///
/// ```
/// # use steward_sdk::{Json, json};
/// #[derive(serde::Deserialize)]
/// struct Booking { refundable: bool }
///
/// let parameters = Json::from(json!({ "refundable": true, "leg": { "to": "HND" } }));
/// assert!(parameters.parse::<Booking>().unwrap().refundable);
/// assert_eq!(parameters.str("leg.to"), Some("HND"));
/// ```
#[derive(Clone, Debug)]
pub struct Json {
    text: String,
    value: OnceCell<Option<Value>>,
}

impl Json {
    pub(crate) fn new(text: String) -> Self {
        Self { text, value: OnceCell::new() }
    }

    /// The document as text.
    pub fn text(&self) -> &str {
        &self.text
    }

    /// The document as a type of your own.
    pub fn parse<'a, T: Deserialize<'a>>(&'a self) -> Result<T> {
        Ok(serde_json::from_str(&self.text)?)
    }

    /// The whole document; `None` if it is nested too deeply to read.
    pub fn value(&self) -> Option<&Value> {
        self.value.get_or_init(|| serde_json::from_str(&self.text).ok()).as_ref()
    }

    /// The member at a dotted path, such as `leg.to`.
    pub fn get(&self, path: &str) -> Option<&Value> {
        path.split('.').try_fold(self.value()?, |value, key| value.get(key))
    }

    /// The member at a dotted path, if it is a string.
    pub fn str(&self, path: &str) -> Option<&str> {
        self.get(path)?.as_str()
    }
}

/// The empty object.
impl Default for Json {
    fn default() -> Self {
        Self::new("{}".into())
    }
}

impl From<Value> for Json {
    fn from(value: Value) -> Self {
        Self { text: value.to_string(), value: OnceCell::from(Some(value)) }
    }
}
