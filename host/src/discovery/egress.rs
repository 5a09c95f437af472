//! The only way out of the server: https, bounded in size and time, to public addresses.

use std::collections::BTreeMap;
use std::net::{IpAddr, Ipv4Addr, Ipv6Addr, SocketAddr};
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result, bail, ensure};
use reqwest::dns::{Addrs, Name, Resolve, Resolving};
use reqwest::redirect::Policy;
use url::{Host, Url};

use crate::{config, tls};

const MAX_DOCUMENT_BYTES: usize = 256 * 1024;
const TIMEOUT: Duration = Duration::from_secs(4);
const MAX_REDIRECTS: usize = 3;

#[derive(Clone)]
pub struct Egress {
    client: reqwest::Client,
    rules: Arc<Rules>,
}

struct Rules {
    resolve: BTreeMap<String, SocketAddr>,
    development: bool,
}

pub struct Fetched {
    pub status: http::StatusCode,
    pub headers: http::HeaderMap,
    pub body: Vec<u8>,
}

impl Egress {
    pub fn new(config: &config::Egress, development: bool) -> Result<Self> {
        let rules = Arc::new(Rules { resolve: config.resolve.clone(), development });
        let redirects = Policy::custom(|attempt| {
            let home = attempt.previous().first().map(Url::origin);
            if home == Some(attempt.url().origin()) && attempt.previous().len() <= MAX_REDIRECTS {
                attempt.follow()
            } else {
                attempt.error("a redirect leaves the origin, or there are too many")
            }
        });
        // A proxy would resolve names itself, past the check on addresses.
        let client = tls::client(config.ca_file.as_deref())?
            .no_proxy()
            .dns_resolver(Resolver(Arc::clone(&rules)))
            .redirect(redirects)
            .timeout(TIMEOUT)
            .pool_max_idle_per_host(0)
            .build()?;
        Ok(Self { client, rules })
    }

    pub fn request(&self, method: http::Method, url: &str) -> Result<reqwest::RequestBuilder> {
        let url = Url::parse(url).context("not a URL")?;
        self.rules.admit(&url)?;
        Ok(self.client.request(method, url).header("accept", "application/json"))
    }

    pub async fn send(&self, request: reqwest::RequestBuilder) -> Result<Fetched> {
        let mut response = request.send().await.map_err(reqwest::Error::without_url)?;
        let mut body = Vec::new();
        while let Some(chunk) = response.chunk().await.map_err(reqwest::Error::without_url)? {
            body.extend_from_slice(&chunk);
            ensure!(body.len() <= MAX_DOCUMENT_BYTES, "larger than {MAX_DOCUMENT_BYTES} bytes");
        }
        Ok(Fetched { status: response.status(), headers: response.headers().clone(), body })
    }

    pub async fn get(&self, url: &str) -> Result<Fetched> {
        let fetched = self.send(self.request(http::Method::GET, url)?).await?;
        ensure!(fetched.status == 200, "answered {}", fetched.status);
        Ok(fetched)
    }
}

impl Rules {
    /// A name is checked when it is resolved; a literal address never reaches the resolver.
    fn admit(&self, url: &Url) -> Result<()> {
        ensure!(
            url.scheme() == "https" || (self.development && url.scheme() == "http"),
            "not https"
        );
        match url.host() {
            Some(Host::Domain(_)) => Ok(()),
            Some(Host::Ipv4(address)) => self.admit_address(address.into()),
            Some(Host::Ipv6(address)) => self.admit_address(address.into()),
            None => bail!("no host"),
        }
    }

    fn admit_address(&self, address: IpAddr) -> Result<()> {
        ensure!(
            is_public(address) || (self.development && address.is_loopback()),
            "`{address}` is not a public address; `[egress] resolve` can admit it"
        );
        Ok(())
    }
}

/// The client connects to the very addresses that were checked, so a second answer from DNS
/// cannot swap them.
struct Resolver(Arc<Rules>);

impl Resolve for Resolver {
    fn resolve(&self, name: Name) -> Resolving {
        let rules = Arc::clone(&self.0);
        Box::pin(async move {
            let addresses: Vec<_> = match rules.resolve.get(name.as_str()) {
                Some(configured) => vec![*configured],
                None => {
                    let found: Vec<_> =
                        tokio::net::lookup_host((name.as_str(), 0)).await?.collect();
                    found.iter().try_for_each(|address| rules.admit_address(address.ip()))?;
                    found
                }
            };
            Ok(Box::new(addresses.into_iter()) as Addrs)
        })
    }
}

/// After the IANA registries of special-purpose addresses.
fn is_public(address: IpAddr) -> bool {
    match address.to_canonical() {
        IpAddr::V4(address) => is_public_v4(address),
        IpAddr::V6(address) => is_public_v6(address),
    }
}

fn is_public_v4(address: Ipv4Addr) -> bool {
    let special = matches!(
        address.octets(),
        [0 | 224.., ..]
            | [100, 64..=127, ..]
            | [192, 0, 0, _]
            | [192, 88, 99, _]
            | [198, 18 | 19, ..]
    );
    !(special
        || address.is_private()
        || address.is_loopback()
        || address.is_link_local()
        || address.is_documentation())
}

fn is_public_v6(address: Ipv6Addr) -> bool {
    match address.segments() {
        // NAT64 reaches the IPv4 address in its last 32 bits.
        [0x64, 0xff9b, 0, 0, 0, 0, high, low] => {
            is_public_v4((u32::from(high) << 16 | u32::from(low)).into())
        }
        [0x2001, 0..=0x1ff | 0xdb8, ..] | [0x2002, ..] | [0x3fff, 0..=0xfff, ..] => false,
        [first, ..] => first & 0xe000 == 0x2000,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn admits(development: bool, url: &str) -> bool {
        Rules { resolve: BTreeMap::new(), development }.admit(&url.parse().unwrap()).is_ok()
    }

    #[test]
    fn only_public_addresses_are_admitted() {
        let refused = "0.0.0.0 10.1.2.3 100.64.0.1 127.0.0.1 2130706433 0x7f.1 169.254.0.9 172.16.0.1 \
            192.168.0.1 192.0.2.1 198.18.0.1 224.0.0.1 255.255.255.255 [::] [::1] [::ffff:10.0.0.1] \
            [64:ff9b::a00:1] [2002:a00:1::] [2001:db8::1] [fc00::1] [fe80::1] [ff02::1]";
        for host in refused.split_whitespace() {
            assert!(!admits(false, &format!("https://{host}/")), "{host}");
        }
        for host in ["11.0.0.1", "172.32.0.1", "[2600::1]", "[64:ff9b::b00:1]", "ps.example"] {
            assert!(admits(false, &format!("https://{host}/")), "{host}");
        }
    }

    #[test]
    fn development_admits_http_and_loopback_and_nothing_more() {
        assert!(!admits(false, "http://ps.example/"));
        assert!(admits(true, "http://127.0.0.1:3000/"));
        assert!(!admits(true, "http://10.0.0.1/"));
        assert!(!admits(true, "ftp://ps.example/"));
    }
}
