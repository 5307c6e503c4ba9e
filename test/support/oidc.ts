import { generateKeyPairSync } from "node:crypto";
import { once } from "node:events";
import { createServer } from "node:http";
import Provider from "oidc-provider";

export const CLIENT = { clientId: "console", clientSecret: "a secret for tests" };

/** A real OpenID provider on loopback. Its login page takes an account's name and no password. */
export async function startOidc(accounts: Record<string, object>) {
  const server = createServer();
  await once(server.listen(0, "127.0.0.1"), "listening");
  // Another site than the console's 127.0.0.1, as a company's provider is.
  const issuer = `http://localhost:${server.address().port}`;
  const { privateKey } = generateKeyPairSync("rsa", { modulusLength: 2048 });

  function register(consoleUrl: string) {
    const provider = new Provider(issuer, {
      clients: [
        {
          client_id: CLIENT.clientId,
          client_secret: CLIENT.clientSecret,
          redirect_uris: [`${consoleUrl}/sign-in/callback`],
        },
      ],
      jwks: { keys: [privateKey.export({ format: "jwk" })] },
      cookies: { keys: ["cookies for tests"] },
      pkce: { required: () => true },
      ttl: { AccessToken: 60, Grant: 60, IdToken: 60, Interaction: 60, Session: 60 },
      claims: {
        profile: ["name", "staff_id", "access", "org"],
        email: ["email", "email_verified"],
      },
      // The built-in pages load a font from the internet.
      features: { devInteractions: { enabled: false } },
      findAccount: (_, sub) => ({ accountId: sub, claims: () => ({ sub, ...accounts[sub] }) }),
    });
    const answer = provider.callback();
    server.on("request", async (request, response) => {
      const { pathname, searchParams } = new URL(request.url, issuer);
      if (!pathname.startsWith("/interaction/")) return answer(request, response);
      const accountId = searchParams.get("account");
      if (!accountId) {
        const form =
          '<form><input name="account" aria-label="Account"><button>Log in</button></form>';
        return response.writeHead(200, { "content-type": "text/html" }).end(form);
      }
      const grant = new provider.Grant({ accountId, clientId: CLIENT.clientId });
      grant.addOIDCScope("openid profile email");
      const result = { login: { accountId }, consent: { grantId: await grant.save() } };
      await provider.interactionFinished(request, response, result);
    });
  }

  return {
    issuer,
    register,
    close: () => new Promise((resolve) => server.close(resolve).closeAllConnections()),
  };
}
