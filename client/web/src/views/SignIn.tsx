import type { JSX } from "preact";
import { useState } from "preact/hooks";
import { get, token } from "../api";
import { Card, Failure, Field } from "../components/basics";
import { messageOf } from "../format";
import { GetStatusResponse } from "../messages";

export function SignIn({ onDone }: { onDone: () => void }): JSX.Element {
  const [error, setError] = useState(token.get() === null ? undefined : "the server no longer takes your token");
  function submit(event: JSX.TargetedSubmitEvent<HTMLFormElement>): void {
    event.preventDefault();
    token.set((new FormData(event.currentTarget).get("token") as string).trim());
    get(GetStatusResponse, "status").then(onDone, (cause) => setError(messageOf(cause)));
  }
  return (
    <div class="narrow">
      <Card title="Sign in" hint="The token stays in this tab">
        <form onSubmit={submit}>
          <Field label="Token">
            <input
              name="token"
              type="password"
              pattern="\s*[!-~]+\s*"
              autocomplete="current-password"
              required
              autofocus
              onInput={() => setError(undefined)}
            />
          </Field>
          <button class="primary">Sign in</button>
        </form>
      </Card>
      <Failure message={error} />
    </div>
  );
}
