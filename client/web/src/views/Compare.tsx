import type { JSX } from "preact";
import { get } from "../api";
import { Card, Heading, Loaded, Stat } from "../components/basics";
import { numberColumn, Table, type Column } from "../components/Table";
import { commonSramOf } from "../figures";
import { bytes, change, chip, count, isSlight, moment, seconds } from "../format";
import { useLoader } from "../hooks";
import type { Job, LayerChange } from "../messages";
import { link } from "../route";

const toneOf = (before: number, after: number): string =>
  isSlight(before, after) ? "" : after > before ? "worse" : "better";

const COLUMNS: Column<LayerChange>[] = [
  { title: "Operator", value: (row) => row.source_type },
  numberColumn("Cycles before", (row) => row.cycles_before, count),
  numberColumn("Cycles after", (row) => row.cycles_after, count),
  {
    title: "Change",
    numeric: true,
    value: (row) => row.cycles_after - row.cycles_before,
    show: ({ before, after, cycles_before, cycles_after }) => (
      <span class={toneOf(cycles_before, cycles_after)}>
        {before < 0 ? "added" : after < 0 ? "removed" : change(cycles_before, cycles_after)}
      </span>
    ),
  },
  { title: "Name", value: (row) => row.name },
];

const Side = ({ title, job }: { title: string; job: Job }): JSX.Element => (
  <Card title={title} hint={moment(job.create_time)}>
    <a href={link(`jobs/${job.id}`)}>{job.model_name || "Unnamed"}</a> on {chip(job.target?.accelerator)},{" "}
    {job.target?.memory_mode} {job.labels.commit && <code>{job.labels.commit}</code>}
  </Card>
);

export function Compare({ beforeId, afterId }: { beforeId: string; afterId: string }): JSX.Element {
  const loading = useLoader<[{ job: Job }, { job: Job }, { layers: LayerChange[] }]>(
    `${beforeId} ${afterId}`,
    async (publish, signal) =>
      publish(
        await Promise.all([
          get<{ job: Job }>(`jobs/${beforeId}`, signal),
          get<{ job: Job }>(`jobs/${afterId}`, signal),
          get<{ layers: LayerChange[] }>(`jobs/${afterId}/comparison?before=${beforeId}`, signal),
        ]),
      ),
  );
  return (
    <>
      <Heading title="Compare">
        <a class="button" href={link(`compare/${afterId}/${beforeId}`)}>
          Swap sides
        </a>
      </Heading>
      <Loaded from={loading}>
        {([{ job: before }, { job: after }, { layers }]) => {
          const stat = (label: string, value: (job: Job) => number, format: (value: number) => string): JSX.Element => (
            <Stat
              label={label}
              value={change(value(before), value(after))}
              detail={`${format(value(before))} → ${format(value(after))}`}
              tone={toneOf(value(before), value(after))}
            />
          );
          return (
            <>
              <div class="pair">
                <Side title="Before" job={before} />
                <Side title="After" job={after} />
              </div>
              <div class="stats">
                {stat("Latency", (job) => job.latency_seconds, seconds)}
                {stat("SRAM", commonSramOf([before, after]), bytes)}
                {stat("Flash", (job) => job.artifact_bytes, bytes)}
                {stat("CPU operators", (job) => job.cpu_operator_count, String)}
              </div>
              <Card title="Layers" hint="Matched by name and structure, the greatest change first">
                <Table label="Layers" columns={COLUMNS} rows={layers} />
              </Card>
            </>
          );
        }}
      </Loaded>
    </>
  );
}
