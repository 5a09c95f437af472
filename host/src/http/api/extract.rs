//! Paths, queries and bodies, refused with a problem that names the cause.

use std::time::Duration;

use axum::body::Body;
use axum::extract::{FromRequest, FromRequestParts, Query, Request};
use axum::http::header::CONTENT_TYPE;
use axum::http::request::Parts;
use bytes::Bytes;
use http_body_util::{BodyExt, LengthLimitError, Limited};
use hyper::body::Body as _;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use url::form_urlencoded;
use utoipa::IntoParams;

use crate::http::Failure;
use crate::protocol::{JSON, Problem};
use crate::store::Paging;

const DEFAULT_LIMIT: usize = 50;
const MAX_LIMIT: usize = 200;
const SMALL_BODY_BYTES: usize = 64 << 10;
/// A body gets this long, and a second more for each [`SLOWEST_BYTES`] that it may hold.
const BODY_SECONDS: usize = 15;
const SLOWEST_BYTES: usize = 256 << 10;

pub struct Path<T>(pub T);

/// An empty parameter counts as absent, as a form sends it.
pub struct Params<T>(pub T);

/// The filter of a list that is ordered by `K`, and the page that is wanted.
pub struct Listing<F, K>(pub F, pub Paging<K>);

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct NoFilter {}

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
pub struct PageParams {
    /// The `next` of the page before.
    cursor: Option<String>,
    #[param(minimum = 1, maximum = 200, default = 50)]
    limit: Option<usize>,
}

/// A small JSON body.
pub struct Input<T>(pub T);

impl<S: Send + Sync, T: DeserializeOwned + Send> FromRequestParts<S> for Path<T> {
    type Rejection = Failure;

    async fn from_request_parts(parts: &mut Parts, state: &S) -> Result<Self, Failure> {
        let path = axum::extract::Path::from_request_parts(parts, state).await;
        Ok(Self(path.map_err(|rejection| Problem::invalid(rejection.body_text()))?.0))
    }
}

fn parse_query<T: DeserializeOwned>(
    parts: &Parts,
    wanted: impl Fn(&str) -> bool,
) -> Result<T, Failure> {
    let pairs = form_urlencoded::parse(parts.uri.query().unwrap_or_default().as_bytes());
    let kept = pairs.filter(|(name, value)| wanted(name) && !value.is_empty());
    let query = form_urlencoded::Serializer::new(String::new()).extend_pairs(kept).finish();
    let uri =
        format!("/?{query}").parse().map_err(|_| Problem::invalid("the query is too long"))?;
    Ok(Query::try_from_uri(&uri).map_err(|rejection| Problem::invalid(rejection.body_text()))?.0)
}

impl<S: Sync, T: DeserializeOwned> FromRequestParts<S> for Params<T> {
    type Rejection = Failure;

    async fn from_request_parts(parts: &mut Parts, _: &S) -> Result<Self, Failure> {
        parse_query(parts, |_| true).map(Self)
    }
}

impl<S: Sync, F: DeserializeOwned, K: Serialize + DeserializeOwned> FromRequestParts<S>
    for Listing<F, K>
{
    type Rejection = Failure;

    async fn from_request_parts(parts: &mut Parts, _: &S) -> Result<Self, Failure> {
        let is_paging = |name: &str| matches!(name, "cursor" | "limit");
        let PageParams { cursor, limit } = parse_query(parts, is_paging)?;
        let limit = limit.unwrap_or(DEFAULT_LIMIT);
        if !(1..=MAX_LIMIT).contains(&limit) {
            return Err(Problem::invalid(format!("`limit` must be 1 to {MAX_LIMIT}")).into());
        }
        let paging =
            cursor.map_or(Some(Paging::first(limit)), |cursor| Paging::resume(&cursor, limit));
        let paging = paging.ok_or_else(|| Problem::invalid("`cursor` is not from this list"))?;
        Ok(Self(parse_query(parts, |name| !is_paging(name))?, paging))
    }
}

impl<S: Sync, T: DeserializeOwned> FromRequest<S> for Input<T> {
    type Rejection = Failure;

    async fn from_request(request: Request, _: &S) -> Result<Self, Failure> {
        Ok(Self(read_json(request, SMALL_BODY_BYTES).await?))
    }
}

/// A page of another origin cannot send this content type, which protects the sign-in routes.
pub async fn read_json<T: DeserializeOwned>(request: Request, most: usize) -> Result<T, Problem> {
    let content_type = request.headers().get(CONTENT_TYPE).and_then(|value| value.to_str().ok());
    let essence = content_type.and_then(|value| value.split(';').next());
    if !essence.is_some_and(|essence| essence.trim().eq_ignore_ascii_case(JSON)) {
        return Err(Problem::invalid(format!("send the body with `Content-Type: {JSON}`")));
    }
    let body = read_body(request.into_body(), most).await?;
    let mut parser = serde_json::Deserializer::from_slice(&body);
    let refused = |cause: &dyn std::fmt::Display| Problem::invalid(format!("the body: {cause}"));
    let value = serde_path_to_error::deserialize(&mut parser).map_err(|error| refused(&error))?;
    parser.end().map(|()| value).map_err(|error| refused(&error))
}

pub async fn read_body(body: Body, most: usize) -> Result<Bytes, Problem> {
    let too_large = || Problem::invalid(format!("the body is larger than {most} bytes"));
    if body.size_hint().lower() > most as u64 {
        return Err(too_large());
    }
    let patience = Duration::from_secs((BODY_SECONDS + most / SLOWEST_BYTES) as u64);
    match tokio::time::timeout(patience, Limited::new(body, most).collect()).await {
        Ok(Ok(collected)) => Ok(collected.to_bytes()),
        Ok(Err(error)) if error.is::<LengthLimitError>() => Err(too_large()),
        Ok(Err(_)) => Err(Problem::invalid("the body was cut short")),
        Err(_) => Err(Problem::invalid("the body came too slowly")),
    }
}
