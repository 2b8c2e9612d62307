import { type ReactNode, useEffect, useState } from "react";
import type { Session } from "../../src/model/wire/web-api.ts";
import { send } from "../api/request.ts";
import { session, setSession } from "../api/session.ts";
import { ErrorMessage, Heading } from "../components/basics.tsx";
import { Dialog } from "../components/dialog.tsx";
import { useAction } from "../components/hooks.ts";

const LINK = /^#(link\.[\w-]+)$/;

async function startSession(token: string): Promise<Session> {
  if (!/^[!-~]+$/.test(token)) throw new Error("the token has characters that no token has");
  return send("POST", "/sessions", {}, token);
}

/** Signs in by the link in the address, if there is one. */
export function useLink(): { busy: boolean; error?: string; question: ReactNode } {
  const [state, setState] = useState<{ busy: boolean; error?: string; offer?: Session }>({
    busy: LINK.test(location.hash),
  });
  useEffect(() => {
    const spend = async (): Promise<void> => {
      const code = LINK.exec(location.hash)?.[1];
      if (!code) return;
      history.replaceState(null, "", location.pathname + location.search);
      try {
        const offer = await startSession(code);
        // Any site can send a browser to a link of someone else's, to have what is pasted next land in that account.
        const another = (session.get() ?? offer).user.name !== offer.user.name;
        if (!another) setSession(offer);
        setState({ busy: false, offer: another ? offer : undefined });
      } catch (error) {
        setState({ busy: false, error: (error as Error).message });
      }
    };
    void spend();
    addEventListener("hashchange", spend);
    return () => removeEventListener("hashchange", spend);
  }, []);
  const { offer } = state;
  const question = offer && (
    <Dialog
      title={`Sign in as ${offer.user.name}?`}
      verb="Switch"
      act={async () => setSession(offer)}
      close={() => setState({ busy: false })}
    >
      <p>The link that you followed is for another user. Go back unless you made it yourself.</p>
    </Dialog>
  );
  return { ...state, question };
}

export function SignIn({ problem }: { problem?: string }): ReactNode {
  const { busy, error, perform } = useAction();
  const [token, setToken] = useState("");
  return (
    <main className="sign-in">
      <b className="brand">Berth</b>
      <form
        className="panel"
        onSubmit={(event) => {
          event.preventDefault();
          void perform(async () => setSession(await startSession(token.trim())));
        }}
      >
        <Heading title="Sign in" />
        <p>
          Type <code>berth ui</code> in a terminal for a link that signs you in, or paste your token.
        </p>
        <label>
          Token
          <input
            type="password"
            autoComplete="off"
            required
            value={token}
            onChange={({ target }) => setToken(target.value)}
          />
        </label>
        <ErrorMessage text={error ?? problem} />
        <button type="submit" className="primary" aria-busy={busy}>
          Sign in
        </button>
      </form>
    </main>
  );
}
