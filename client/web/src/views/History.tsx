import type { JSX } from "preact";
import { useState } from "preact/hooks";
import { axis, byteTicks, Chart, colour } from "../charts/Chart";
import { Card, Empty, Field, Heading, Loaded } from "../components/basics";
import { Table, type Column } from "../components/Table";
import { commonSramOf, sramOf } from "../figures";
import { bytes, chip, moment, seconds } from "../format";
import { useGet } from "../hooks";
import type { Job } from "../messages";
import { adjust, go, link, type Query } from "../route";

interface Figure {
  title: string;
  value: (job: Job) => number;
  format: (value: number) => string;
}

const figuresWith = (sram: Figure["value"]): Figure[] => [
  { title: "Latency", value: (job: Job) => job.latency_seconds, format: seconds },
  { title: "SRAM", value: sram, format: bytes },
  { title: "Flash", value: (job: Job) => job.artifact_bytes, format: bytes },
];

const labelsOf = (job: Job): string =>
  Object.entries(job.labels)
    .map((label) => label.join("="))
    .sort()
    .join(" ");

/** The newest job of each commit, for the model and target of the newest one, from old to new. */
function trendOf(jobs: Job[]): Job[] {
  const labelled = jobs.filter((job) => job.code === 0 && job.labels.commit);
  const series = (job?: Job): string => JSON.stringify([job?.model_name, job?.target]);
  const alike = labelled.filter((job) => series(job) === series(labelled[0])).reverse();
  return [...new Map(alike.map((job) => [job.labels.commit, job])).values()];
}

function Trends({ jobs }: { jobs: Job[] }): JSX.Element {
  const commits = jobs.map((job) => job.labels.commit?.slice(0, 8) ?? "");
  return (
    <Card title="Trends over commits" hint={`${jobs[0]?.model_name} on ${chip(jobs[0]?.target?.accelerator)}`}>
      <div class="trends">
        {figuresWith(commonSramOf(jobs)).map(({ title, value, format }) => (
          <div>
            <h3>{title}</h3>
            <Chart
              label={`${title} over commits`}
              height={170}
              draw={() => ({
                xAxis: axis(String, { type: "category", data: commits }),
                yAxis: axis(
                  format,
                  format === bytes ? byteTicks(2 * Math.max(...jobs.map(value))) : { splitNumber: 3 },
                ),
                series: {
                  type: "line",
                  data: jobs.map(value),
                  symbol: "circle",
                  symbolSize: 8,
                  color: colour("accent"),
                },
              })}
              describe={(item) => [commits[item] ?? "", format(value(jobs[item]!))]}
              onPick={(item) => go(`jobs/${jobs[item]?.id}`)}
            />
          </div>
        ))}
      </div>
    </Card>
  );
}

function columnsFor(picked: string[], toggle: (id: string) => void): Column<Job>[] {
  return [
    {
      title: "Pick",
      value: (job) => Number(picked.includes(job.id)),
      show: (job) => (
        <input
          type="checkbox"
          aria-label={`Compare job ${job.id}`}
          disabled={job.code !== 0}
          checked={picked.includes(job.id)}
          onChange={() => toggle(job.id)}
        />
      ),
    },
    { title: "When", value: (job) => job.id, show: (job) => moment(job.create_time) },
    {
      title: "Model",
      value: (job) => job.model_name,
      show: (job) => <a href={link(`jobs/${job.id}`)}>{job.model_name || "Unnamed"}</a>,
    },
    { title: "NPU", value: (job) => chip(job.target?.accelerator) },
    ...figuresWith(sramOf).map(({ title, value, format }) => ({
      title,
      value,
      numeric: true,
      show: (job: Job) => (job.code === 0 ? format(value(job)) : "–"),
    })),
    {
      title: "Result",
      value: (job) => job.code,
      show: ({ code, message, cache_hit }) => (
        <span class={code === 0 ? "key teal" : "key red"} title={message}>
          {code !== 0 ? "Failed" : cache_hit ? "Cached" : "Compiled"}
        </span>
      ),
    },
    { title: "Labels", value: labelsOf },
  ];
}

export function History({ query }: { query: Query }): JSX.Element {
  const filter = new URLSearchParams({ page_size: "200", model: query.model ?? "", page_token: query.page ?? "" });
  for (const label of query.label?.split(/\s+/).filter(Boolean) ?? []) filter.append("label", label);
  const page = useGet<{ jobs: Job[]; next_page_token: string }>(`jobs?${filter.toString()}`);
  const [picked, setPicked] = useState<string[]>([]);
  const toggle = (id: string): void =>
    setPicked(picked.includes(id) ? picked.filter((other) => other !== id) : [...picked.slice(-1), id]);
  const search = (label: string, key: string, example: string): JSX.Element => (
    <Field label={label}>
      <input
        type="search"
        placeholder={example}
        defaultValue={query[key]}
        onChange={(event) => adjust({ [key]: event.currentTarget.value.trim(), page: undefined })}
      />
    </Field>
  );
  return (
    <>
      <Heading title="History" detail="Jobs with a commit label also show as trends.">
        {search("Model", "model", "kws.tflite")}
        {search("Labels", "label", "project=doorbell")}
      </Heading>
      <Loaded from={page}>
        {({ jobs, next_page_token }) =>
          jobs.length === 0 ? (
            <Empty>
              {(query.model ?? query.label)
                ? "No job matches."
                : "No jobs yet. Compile a model, here or with carina --server."}
            </Empty>
          ) : (
            <>
              {trendOf(jobs).length > 1 && <Trends jobs={trendOf(jobs)} />}
              <Card title="Jobs" hint="Pick two to compare them">
                <Table label="Jobs" columns={columnsFor(picked, toggle)} rows={jobs} />
                <div class="actions">
                  <button
                    class="primary"
                    disabled={picked.length !== 2}
                    onClick={() => go(`compare/${[...picked].sort().join("/")}`)}
                  >
                    Compare
                  </button>
                  {next_page_token && (
                    <a class="button" href={link("history", { ...query, page: next_page_token })}>
                      Older jobs
                    </a>
                  )}
                </div>
              </Card>
            </>
          )
        }
      </Loaded>
    </>
  );
}
