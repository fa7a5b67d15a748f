// What compiles a job's model, or another file, with the job's settings.

import type { JSX } from "preact";
import { useState } from "preact/hooks";
import { upload, type Model } from "../api";
import { Front } from "../charts/Front";
import { isRaw } from "../command";
import { Busy, Card, Failure } from "../components/basics";
import { FileButton } from "../components/inputs";
import { Miss } from "../components/Miss";
import { messageOf } from "../format";
import { useCompilation } from "../hooks";
import type { Job, Options, Report } from "../messages";
import { jobQuery, lacksText, settingsOf, splitOptions } from "../settings";

export const modelOfJob = (job: Job): Model => ({ name: job.model_name, digest: job.model_digest, isTosa: isRaw(job) });

/** Its `start` is missing if this tab lacks the text of the job's configuration files. */
function useAgain(job: Job) {
  const [compilation, start] = useCompilation();
  const { options, labels } = settingsOf(jobQuery(job));
  const isRepeatable = !options.config_files?.some(lacksText);
  return {
    options,
    status: (
      <>
        {compilation.stage && <Busy>{compilation.stage}</Busy>}
        <Miss message={compilation.error} options={options} />
      </>
    ),
    start: isRepeatable
      ? (changed: Options, model = modelOfJob(job), pageOf?: (id: string) => string) =>
          start(model, { options: changed, labels }, pageOf)
      : undefined,
  };
}

export function Failed({ job }: { job: Job }): JSX.Element {
  const { options, status, start } = useAgain(job);
  return (
    <>
      <Miss message={job.message} options={options} onRetry={start} />
      {status}
    </>
  );
}

export function Budgets({ job, report }: { job: Job; report: Report }): JSX.Element {
  const { options, status, start } = useAgain(job);
  const onBudget =
    start && ((arena_cache_size: number) => start({ ...options, arena_cache_size, optimise: undefined }));
  return (
    <Card title="The NPU's latency against SRAM" hint={start && "Click a point to compile there"}>
      <Front report={report} onBudget={onBudget} />
      {status}
    </Card>
  );
}

export function AgainstVela({ job }: { job: Job }): JSX.Element {
  const { options, status, start } = useAgain(job);
  const [error, setError] = useState<string>();
  // The file is timed in the same system, whether or not it keeps to the same budget.
  const [device] = splitOptions(options);
  const timing: Options = {
    ...device,
    format: "ARTIFACT_FORMAT_TFLITE",
    budget_is_advisory: true,
    time_compiled_file: true,
  };
  function compare(file: File): void {
    setError(undefined);
    upload(file)
      .then((model) => start?.(timing, model, (id) => `compare/${id}/${job.id}`))
      .catch((cause) => setError(messageOf(cause)));
  }
  return (
    <Card title="Compare with Vela" hint="One cycle model times both">
      <p>Give the .tflite file that Vela, or an earlier Carina, made of this model for the same NPU and memory mode.</p>
      <div class="actions">
        {start ? (
          <FileButton onFile={compare}>Choose a compiled file</FileButton>
        ) : (
          "This needs the job's .ini file: use Change target."
        )}
      </div>
      <Failure message={error} />
      {status}
    </Card>
  );
}
