use serde::{Serialize, de::DeserializeOwned};

use crate::{Error, Result};

/// How a policy is made from its settings.
///
/// Any type that derives `Serialize` and `Deserialize` has this already. Implement it only to
/// compile the settings into a form of your own.
pub trait Settings: Sized {
    /// Checks the settings, once, and encodes them for [`load`](Self::load).
    fn prepare(json: &str) -> Result<Vec<u8>>;

    /// Decodes what [`prepare`](Self::prepare) returned. It runs before every call.
    fn load(prepared: Vec<u8>) -> Result<Self>;
}

const POSTCARD: u8 = 0;
const JSON: u8 = 1;

impl<T: Serialize + DeserializeOwned> Settings for T {
    fn prepare(json: &str) -> Result<Vec<u8>> {
        let settings: T = from_json(json)?;
        // Postcard loads fastest, but cannot carry `Value`, `flatten`, `untagged` or skipped fields.
        let (mut prepared, format) = match faithful_postcard(&settings) {
            Some(bytes) => (bytes, POSTCARD),
            None => (json.into(), JSON),
        };
        prepared.push(format);
        Ok(prepared)
    }

    fn load(prepared: Vec<u8>) -> Result<Self> {
        match prepared.split_last() {
            Some((&POSTCARD, bytes)) => Ok(postcard::from_bytes(bytes)?),
            Some((&JSON, bytes)) => from_json(str::from_utf8(bytes)?),
            _ => Err(Error::new("the prepared settings are not this policy's")),
        }
    }
}

fn from_json<T: DeserializeOwned>(json: &str) -> Result<T> {
    let read =
        |text| serde_path_to_error::deserialize(&mut serde_json::Deserializer::from_str(text));
    read(json).or_else(|error| {
        // A unit struct is the natural policy without settings, and serde reads it from `null`.
        if json.trim() == "{}"
            && let Ok(unit) = read("null")
        {
            return Ok(unit);
        }
        // The position is in JSON that the host made, not in the author's file.
        let text = error.inner().to_string();
        let cause = text.rsplit_once(" at line ").map_or(&*text, |(cause, _)| cause);
        Err(match error.path().iter().next() {
            Some(_) => Error::new(format_args!("setting `{}`: {cause}", error.path())),
            None => Error::new(format_args!("settings: {cause}")),
        })
    })
}

fn faithful_postcard<T: Serialize + DeserializeOwned>(settings: &T) -> Option<Vec<u8>> {
    let bytes = postcard::to_allocvec(settings).ok()?;
    let loaded: T = postcard::from_bytes(&bytes).ok()?;
    (serde_json::to_vec(&loaded).ok()? == serde_json::to_vec(settings).ok()?).then_some(bytes)
}
