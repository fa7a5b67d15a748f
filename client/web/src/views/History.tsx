import type { JSX } from "preact";
import { useState } from "preact/hooks";
import { inKibibytes } from "../budget";
import { Card, Empty, Heading, Loaded } from "../components/basics";
import { TextField } from "../components/inputs";
import { Table, type Column } from "../components/Table";
import { deviceOf, flashText, hasFigures, latencyOf, latencyText, sramOf, sramText } from "../figures";
import { moment } from "../format";
import { useGet } from "../hooks";
import { ListJobsResponse, type Job } from "../messages";
import { adjust, go, link, type Query } from "../route";
import { Trends } from "./Trends";

const labelsOf = (job: Job): string =>
  Object.entries(job.labels)
    .map((label) => label.join("="))
    .sort()
    .join(" ");

function Jobs({ page, query }: { page: ListJobsResponse; query: Query }): JSX.Element {
  const [selected, setSelected] = useState<Job>();
  const [picked, setPicked] = useState<string[]>([]);
  // Outside its own list, a sweep's first job stands for all of it.
  const isSweep = (job: Job): boolean => job.sweep_size > 1 && !query.sweep;
  const linkOf = (job: Job): string => (isSweep(job) ? link("history", { sweep: job.sweep }) : link(`jobs/${job.id}`));
  const canPick = (job: Job): boolean => hasFigures(job) && !isSweep(job);
  function toggle(job: Job): void {
    if (canPick(job))
      setPicked(picked.includes(job.id) ? picked.filter((id) => id !== job.id) : [...picked.slice(-1), job.id]);
  }
  const figure = (title: string, value: (job: Job) => number, text: (job: Job) => string): Column<Job> => ({
    title,
    value,
    numeric: true,
    show: (job) => (isSweep(job) ? "–" : text(job)),
  });
  const columns: Column<Job>[] = [
    {
      title: "Pick",
      value: (job) => Number(picked.includes(job.id)),
      show: (job) =>
        canPick(job) && (
          <input
            type="checkbox"
            tabIndex={-1}
            aria-label={`Compare job ${job.id}`}
            checked={picked.includes(job.id)}
            onChange={() => toggle(job)}
          />
        ),
    },
    { title: "When", value: (job) => job.id, show: (job) => moment(job.create_time ?? "") },
    {
      title: "Model",
      value: (job) => job.model_name,
      show: (job) => (
        <a href={linkOf(job)} tabIndex={-1}>
          {job.model_name || "Unnamed"}
        </a>
      ),
    },
    { title: "Target", value: (job) => (isSweep(job) ? `Sweep of ${job.sweep_size}` : deviceOf(job)) },
    figure("Latency", latencyOf, latencyText),
    figure("SRAM", sramOf, sramText),
    figure("Flash", (job) => job.artifact_bytes, flashText),
    {
      title: "Result",
      value: (job) => job.code,
      show: (job) =>
        !isSweep(job) && (
          <span class={job.code === 0 ? "key teal" : "key red"}>
            {job.code !== 0 ? "Failed" : !hasFigures(job) ? "Compiled already" : job.cache_hit ? "Cached" : "Compiled"}
          </span>
        ),
    },
    { title: "Labels", value: labelsOf },
  ];
  const detail = (job: Job): string =>
    [job.model_name, labelsOf(job), !isSweep(job) && inKibibytes(job.message)].filter(Boolean).join(" · ");
  return (
    <Card
      title={query.sweep ? "Jobs of one sweep" : "Jobs"}
      hint="Pick two to compare. The arrow keys move, Space picks and Enter opens."
    >
      <Table
        label="Jobs"
        columns={columns}
        rows={page.jobs}
        selected={selected}
        onSelect={setSelected}
        keys={{ " ": toggle, Enter: (job) => location.assign(linkOf(job)) }}
        detail={detail}
      />
      <div class="actions">
        <button
          class="primary"
          disabled={picked.length !== 2}
          onClick={() => go(`compare/${[...picked].sort().join("/")}`)}
        >
          Compare
        </button>
        {page.next_page_token && (
          <a class="button" href={link("history", { ...query, page: page.next_page_token })}>
            Older jobs
          </a>
        )}
      </div>
    </Card>
  );
}

export function History({ query }: { query: Query }): JSX.Element {
  const { search = "", sweep = "", page: page_token = "" } = query;
  const filter = new URLSearchParams({ page_size: "200", search, sweep, fold_sweeps: String(!sweep), page_token });
  const page = useGet(ListJobsResponse, `jobs?${filter.toString()}`);
  const nothing = search || sweep ? "No job matches." : "No jobs yet. Compile a model, here or with carina --server.";
  return (
    <>
      <Heading title="History" detail="Jobs with a commit label also show as trends.">
        <TextField
          label="Model, target or label"
          type="search"
          placeholder="kws project=door"
          delay={300}
          value={search}
          onValue={(text) => adjust({ search: text, page: undefined })}
        />
      </Heading>
      {!sweep && <Trends search={search} chosen={query.trend} />}
      <Loaded from={page}>
        {(list) => (list.jobs.length === 0 ? <Empty>{nothing}</Empty> : <Jobs page={list} query={query} />)}
      </Loaded>
    </>
  );
}
