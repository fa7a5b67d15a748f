import type { JSX } from "preact";
import { token } from "../api";
import { Card, Failure, Field } from "../components/basics";

export function SignIn({ onDone }: { onDone: () => void }): JSX.Element {
  function submit(event: JSX.TargetedSubmitEvent<HTMLFormElement>): void {
    event.preventDefault();
    token.set((new FormData(event.currentTarget).get("token") as string).trim());
    onDone();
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
            />
          </Field>
          <button class="primary">Sign in</button>
        </form>
      </Card>
      <Failure message={token.get() === null ? undefined : "the server does not know this token"} />
    </div>
  );
}
