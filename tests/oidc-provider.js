// A real OpenID provider on loopback, with its development login form. It prints its issuer.
import { once } from "node:events";
import { createServer } from "node:http";
import Provider from "oidc-provider";

const [redirectUri, clientSecret] = process.argv.slice(2);
const server = createServer().listen(0, "127.0.0.1");
await once(server, "listening");
const issuer = `http://127.0.0.1:${server.address().port}`;

const provider = new Provider(issuer, {
  clients: [
    { client_id: "confidential", client_secret: clientSecret, redirect_uris: [redirectUri] },
    { client_id: "public", token_endpoint_auth_method: "none", redirect_uris: [redirectUri] },
  ],
  pkce: { required: () => true },
  claims: { profile: ["name"], email: ["email"] },
  conformIdTokenClaims: false,
  findAccount: (_, sub) => ({ accountId: sub, claims: () => ({ sub, name: `The ${sub}` }) }),
});
server.on("request", provider.callback());
console.log(issuer);
