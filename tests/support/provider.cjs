// An OpenID Connect provider on loopback, over TLS. It reads its folder's people.json on every request.
const { generateKeyPairSync } = require("node:crypto");
const { readFileSync } = require("node:fs");
const { createServer } = require("node:https");
const { text } = require("node:stream/consumers");

const [folder, port, callback] = process.argv.slice(2);
const read = (name) => readFileSync(`${folder}/${name}`, "utf8");
// Its own pages load a font from the web.
const LOGIN = `<!doctype html><link rel="icon" href="data:,"><title>Provider</title>
  <form method="post"><label>Subject <input name="subject"></label><button>Enter</button></form>`;

function client(client_id, grant_types) {
  return { client_id, client_secret: "the-client's s3cret+", redirect_uris: [callback], grant_types };
}

import(require.resolve("oidc-provider")).then(({ default: Provider }) => {
  const { privateKey } = generateKeyPairSync("rsa", { modulusLength: 2048 });
  const provider = new Provider(`https://localhost:${port}`, {
    clients: [
      client("fairweather", ["authorization_code", "refresh_token"]),
      client("no-refresh", ["authorization_code"]),
    ],
    jwks: { keys: [privateKey.export({ format: "jwk" })] },
    cookies: { keys: ["test"] },
    claims: { profile: ["preferred_username"], groups: ["groups"] },
    conformIdTokenClaims: false,
    features: { devInteractions: { enabled: false }, rpInitiatedLogout: { enabled: false } },
    pkce: { required: () => true },
    issueRefreshToken: (context, client) => client.grantTypeAllowed("refresh_token"),
    rotateRefreshToken: true,
    renderError: (context, error) => { context.body = error; },
    findAccount(context, sub) {
      const person = JSON.parse(read("people.json"))[sub];
      const claims = (use) => ({
        sub,
        preferred_username: person.name,
        ...(use === person.groups_in && person.groups.length && { groups: person.groups }),
      });
      return person && { accountId: sub, claims };
    },
    async loadExistingGrant({ oidc }) {
      const grant = new provider.Grant({ clientId: oidc.client.clientId, accountId: oidc.session.accountId });
      grant.addOIDCScope("openid profile groups");
      await grant.save();
      return grant;
    },
  });
  const answer = provider.callback();
  createServer({ key: read("server.pem"), cert: read("server.pem") }, async (request, response) => {
    if (!request.url.startsWith("/interaction/")) return answer(request, response);
    if (request.method === "GET") return response.setHeader("Content-Type", "text/html").end(LOGIN);
    const accountId = new URLSearchParams(await text(request)).get("subject");
    const result = accountId ? { login: { accountId } } : { error: "access_denied" };
    await provider.interactionFinished(request, response, result);
  }).listen(port, "127.0.0.1", () => console.log("listening"));
});
