import type { JSX } from "preact";
import { useState } from "preact/hooks";
import { getBlob } from "../api";
import { artifactName, commandFor, isRaw, isStandalone, stemOf } from "../command";
import { messageOf } from "../format";
import type { Job } from "../messages";
import { Card, Failure } from "./basics";

async function reportFile(path: string): Promise<Blob> {
  const { report } = JSON.parse(await (await getBlob(path)).text()) as { report: unknown };
  return new Blob([JSON.stringify(report, null, 1)]);
}

export function Downloads({ job }: { job: Job }): JSX.Element {
  const [error, setError] = useState<string>();
  const [copied, setCopied] = useState(false);
  const path = `jobs/${job.id}`;
  const attempt = (action: () => Promise<void>) => () =>
    void action().then(
      () => setError(undefined),
      (cause) => setError(messageOf(cause)),
    );

  // A plain link could not carry the token.
  const save = (name: string, load: () => Promise<Blob>) =>
    attempt(async () => {
      const href = URL.createObjectURL(await load());
      Object.assign(document.createElement("a"), { href, download: name }).click();
      URL.revokeObjectURL(href);
    });

  const copy = attempt(async () => {
    await navigator.clipboard.writeText(commandFor(job));
    setCopied(true);
  });

  return (
    <Card title="Take it to firmware">
      <div class="actions">
        <button
          class="primary"
          onClick={save(artifactName(job), () => getBlob(`${path}/${isStandalone(job) ? "source" : "artifact"}`))}
        >
          Download model
        </button>
        {!isRaw(job) && <button onClick={save(`${stemOf(job)}.h`, () => getBlob(`${path}/header`))}>C header</button>}
        <button onClick={save(`${stemOf(job)}.json`, () => reportFile(path))}>Report</button>
        {window.isSecureContext && <button onClick={copy}>{copied ? "Copied" : "Copy command"}</button>}
      </div>
      <pre>{commandFor(job)}</pre>
      <Failure message={error} />
    </Card>
  );
}
