// A person server that shares no code with Steward. It signs with @hellocoop/httpsig, and
// checks each answer with http-message-signatures.
//
//   person-server.js keys       write its keys into the current directory
//   person-server.js play URL   call the server at URL, and print what each key was answered
import assert from "node:assert/strict";
import { createHash, createPublicKey, generateKeyPairSync, randomUUID } from "node:crypto";
import { readFileSync, writeFileSync } from "node:fs";

import { fetch as signedFetch } from "@hellocoop/httpsig";
import { createVerifier, httpbis } from "http-message-signatures";

const ISSUER = "https://node.example";
const PRIVATE_KEYS = "node.keys.json";

function writeKeys() {
  const pairs = Object.entries({
    Ed25519: generateKeyPairSync("ed25519"),
    ES256: generateKeyPairSync("ec", { namedCurve: "P-256" }),
  });
  const jwks = (half) =>
    JSON.stringify({ keys: pairs.map(([alg, pair]) => ({ ...pair[half].export({ format: "jwk" }), alg, kid: alg })) });
  writeFileSync(PRIVATE_KEYS, jwks("privateKey"));
  writeFileSync("node.jwks.json", jwks("publicKey"));
}

async function verify(response, text, request, jwks) {
  const headers = Object.fromEntries(response.headers);
  assert.equal(headers["content-digest"], `sha-256=:${createHash("sha256").update(text).digest("base64")}:`);
  const config = {
    requiredFields: ["@status", "content-type", "content-digest", "signature-key", "@authority", "@path"],
    requiredParams: ["created", "keyid"],
    keyLookup: async ({ keyid }) => {
      const key = createPublicKey({ key: jwks.keys.find(({ kid }) => kid === keyid), format: "jwk" });
      return { id: keyid, verify: createVerifier(key, "ed25519") };
    },
  };
  const answer = { status: response.status, headers };
  assert.equal(await httpbis.verifyMessage(config, answer, request), true);
  assert.equal(await httpbis.verifyMessage(config, answer, { ...request, url: `${request.url}x` }), false);
}

async function play(base, signingKey) {
  const metadata = await (await fetch(`${base}/.well-known/aauth-supervisor.json`)).json();
  // As a proxy would: requests are signed for the issuer, and sent to the listener.
  const local = (url) => url.replace(metadata.issuer, base);
  const jwks = await (await fetch(local(metadata.jwks_uri))).json();
  const answers = [];

  async function call(method, url, members) {
    const body = members && JSON.stringify(members);
    const { headers } = await signedFetch(url, {
      method,
      body,
      headers: body ? { "content-type": "application/json" } : {},
      signingKey,
      signatureKey: { type: "jwks_uri", id: ISSUER, kid: signingKey.kid, dwk: "aauth-person.json" },
      label: signingKey.alg === "ES256" ? "ps" : "sig",
      dryRun: true,
    });
    const response = await fetch(local(url), { method, headers, body });
    const text = await response.text();
    assert.notEqual(response.status, 401, text);
    await verify(response, text, { method, url, headers: Object.fromEntries(headers) }, jwks);
    const { decision, status, error } = JSON.parse(text);
    answers.push(`${response.status} ${decision ?? status ?? error}`);
    return response.headers.get("location");
  }

  const envelope = { iat: Math.floor(Date.now() / 1000), sub: randomUUID() };
  const permission = (action, more) =>
    call("POST", metadata.decision_endpoint, {
      ...envelope,
      sdi: randomUUID(),
      agent: "aauth:assistant@agent.example",
      act: "permission",
      action,
      description: "Kyōto 🚄",
      ...more,
    });
  await call("POST", metadata.connect_endpoint, { ...envelope, id: randomUUID(), action: "connect" });
  await permission("Search");
  const questioned = await permission("Book");
  await call("GET", questioned);
  await call("POST", questioned, { action: "clarification_response", clarification_response: "Yes." });
  const cancelled = await permission("Book");
  await call("DELETE", cancelled);
  await call("GET", cancelled);
  await permission("Search", { sub: "nobody" });
  return answers;
}

const [command, base] = process.argv.slice(2);
if (command === "keys") {
  writeKeys();
} else {
  const { keys } = JSON.parse(readFileSync(PRIVATE_KEYS, "utf8"));
  const played = await Promise.all(keys.map(async (key) => [key.alg, await play(base, key)]));
  console.log(JSON.stringify(Object.fromEntries(played)));
}
