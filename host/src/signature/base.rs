//! The signature base of a received message (RFC 9421, "Creating the Signature Base").

use std::borrow::Cow;

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use sfv::{FieldType, InnerList, Item, ItemSerializer, ListEntry, ListSerializer};

use super::error::invalid;
use super::{Headers, RequestHead, SignatureError};
use crate::policy::cut;
use crate::protocol::authority_of;

/// Far more than any signer covers; it bounds the work that an unverified request can cause.
const MAX_COMPONENTS: usize = 64;

/// A request, or a response with the request that it answers.
#[derive(Clone, Copy)]
pub(super) struct Subject<'a> {
    pub request: &'a RequestHead,
    pub response: Option<(u16, &'a Headers)>,
}

impl<'a> Subject<'a> {
    pub fn headers(self) -> &'a Headers {
        self.response.map_or(&self.request.headers, |(_, headers)| headers)
    }

    pub fn base(self, input: &ListEntry, covered: &InnerList) -> Result<String, SignatureError> {
        if covered.items.len() > MAX_COMPONENTS {
            return Err(invalid(format!("more than {MAX_COMPONENTS} components are covered")));
        }
        let mut base = String::with_capacity(768);
        for (index, component) in covered.items.iter().enumerate() {
            let name =
                component_name(component).ok_or_else(|| invalid("a component is not a string"))?;
            let shown = cut(name, 100);
            if covered.items.iter().take(index).any(|earlier| same_component(earlier, component)) {
                return Err(invalid(format!("the component `{shown}` is repeated")));
            }
            let value = self
                .value(name, component)
                .ok_or_else(|| invalid(format!("the component `{shown}` is not in the message")))?;
            ItemSerializer::with_buffer(&mut base, &component.bare_item)
                .parameters(&component.params);
            base.extend([": ", &value, "\n"]);
        }
        base.push_str("\"@signature-params\": ");
        base.push_str(&serialize_member(input)?);
        Ok(base)
    }

    fn value(self, name: &str, component: &Item) -> Option<Cow<'a, str>> {
        let of_request = component.params.contains_key("req");
        let subject = match (of_request, self.response) {
            (true, None) => return None,
            (true, Some(_)) => Self { response: None, ..self },
            (false, _) => self,
        };
        let mut params = component.params.iter().filter(|(key, _)| key.as_str() != "req");
        let headers = subject.headers();
        match (params.next().map(|(key, value)| (key.as_str(), value)), params.next()) {
            (None, _) if name.starts_with('@') => subject.derived(name),
            (None, _) => headers.get(name),
            // Every structured field that this protocol signs is a dictionary.
            (Some(("sf", _)), None) => headers.dictionary(name)?.serialize().map(Cow::Owned),
            (Some(("key", key)), None) => {
                let dictionary = headers.dictionary(name)?;
                serialize_member(dictionary.get(key.as_string()?.as_str())?).ok().map(Cow::Owned)
            }
            (Some(("bs", _)), None) => {
                let lines = headers.lines(name).map(|line| format!(":{}:", STANDARD.encode(line)));
                lines.reduce(|joined, line| format!("{joined}, {line}")).map(Cow::Owned)
            }
            _ => None,
        }
    }

    fn derived(self, name: &str) -> Option<Cow<'a, str>> {
        if let Some((status, _)) = self.response {
            return (name == "@status").then(|| status.to_string().into());
        }
        let RequestHead { method, origin, path, query, .. } = self.request;
        let target = || query.as_ref().map_or(path.clone(), |query| format!("{path}?{query}"));
        Some(match name {
            "@method" => method.into(),
            "@authority" => authority_of(origin).into(),
            "@scheme" => origin.split_once("://")?.0.into(),
            "@path" => path.into(),
            "@query" => format!("?{}", query.as_deref().unwrap_or_default()).into(),
            "@request-target" => target().into(),
            "@target-uri" => format!("{origin}{}", target()).into(),
            _ => return None,
        })
    }
}

pub(super) fn component_name(component: &Item) -> Option<&str> {
    component.bare_item.as_string().map(sfv::StringRef::as_str)
}

/// The order of its parameters does not make a component another.
fn same_component(one: &Item, other: &Item) -> bool {
    one.bare_item == other.bare_item
        && one.params.len() == other.params.len()
        && one.params.iter().all(|(key, value)| other.params.get(key) == Some(value))
}

fn serialize_member(member: &ListEntry) -> Result<String, SignatureError> {
    let mut serializer = ListSerializer::new();
    serializer.member(member);
    serializer.finish().ok_or_else(|| invalid("a member cannot be serialized"))
}
