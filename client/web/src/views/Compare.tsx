import type { JSX } from "preact";
import { useState } from "preact/hooks";
import { flagsFor } from "../command";
import { Card, Empty, Heading, Loaded, Stat } from "../components/basics";
import { Table, type Column } from "../components/Table";
import { commonSramOf, hasFigures, hidesWork, isPartlyTimed, latencyOf, latencyText } from "../figures";
import { bytes, change, chip, count, isSlight, moment } from "../format";
import { useGet } from "../hooks";
import { Comparison, GetJobResponse, type Job, type LayerChange } from "../messages";
import { link } from "../route";

const toneOf = (before: number, after: number): string =>
  isSlight(before, after) ? "" : after > before ? "worse" : "better";

function Side({ title, job }: { title: string; job: Job }): JSX.Element {
  const { accelerator, system_config, memory_mode, sram_budget_bytes } = job.target ?? {};
  const budget = sram_budget_bytes === undefined ? "no budget" : `a budget of ${bytes(sram_budget_bytes)}`;
  return (
    <Card title={title} hint={moment(job.create_time ?? "")}>
      <p>
        <a href={link(`jobs/${job.id}`)}>{job.model_name || "Unnamed"}</a>{" "}
        {job.labels.commit && <code>{job.labels.commit}</code>}
      </p>
      <p>{[job.options?.board, chip(accelerator), system_config, memory_mode, budget].filter(Boolean).join(" · ")}</p>
      {!job.options?.time_compiled_file && <code class="muted">{flagsFor(job.options).join(" ")}</code>}
    </Card>
  );
}

function Figures({ before, after }: { before: Job; after: Job }): JSX.Element {
  const stat = (label: string, value: (job: Job) => number, format: (value: number) => string): JSX.Element => (
    <Stat
      label={label}
      value={change(value(before), value(after))}
      detail={`${format(value(before))} → ${format(value(after))}`}
      tone={toneOf(value(before), value(after))}
    />
  );
  // A lower bound proves a change only in one direction, unless both sides leave out the same work.
  const [old, now] = [latencyOf(before), latencyOf(after)];
  const isKnown = !(now <= old ? hidesWork(before, after) : hidesWork(after, before));
  const note = isPartlyTimed(before) || isPartlyTimed(after) ? ", without some work of the CPU" : "";
  return (
    <div class="stats">
      <Stat
        label="Latency"
        value={isKnown ? change(old, now) : "Not known"}
        detail={`${latencyText(before)} → ${latencyText(after)}${note}`}
        tone={isKnown ? toneOf(old, now) : ""}
      />
      {stat("SRAM", commonSramOf([before, after]), bytes)}
      {stat("Flash", (job) => job.artifact_bytes, bytes)}
      {stat("CPU operators", (job) => job.cpu_operator_count, String)}
    </div>
  );
}

function LayerChanges({ before, after }: Record<"before" | "after", GetJobResponse>): JSX.Element {
  const comparison = useGet(Comparison, `jobs/${after.job?.id}/comparison?before=${before.job?.id}`);
  const [selected, setSelected] = useState<LayerChange>();
  // An operator may be several layers on the NPU, and is one on the CPU.
  const onCpu = ({ report }: GetJobResponse): Set<string> => new Set(report?.cpu_operators.map(({ name }) => name));
  const [wasOnCpu, isOnCpu] = [onCpu(before), onCpu(after)];
  function verdictOf({ name, cycles_before, cycles_after, ...row }: LayerChange): [string, string] {
    if (isOnCpu.has(name) !== wasOnCpu.has(name)) {
      if (isOnCpu.has(name)) return [row.before < 0 ? "added on the CPU" : "moved to the CPU", "worse"];
      return row.after < 0 ? ["removed", ""] : ["moved to the NPU", "better"];
    }
    if (row.before < 0 || row.after < 0) return [row.before < 0 ? "added" : "removed", ""];
    return [change(cycles_before, cycles_after), toneOf(cycles_before, cycles_after)];
  }
  const cycles = (title: string, value: (row: LayerChange) => number, names: Set<string>): Column<LayerChange> => ({
    title,
    value,
    numeric: true,
    show: (row) => (names.has(row.name) ? "CPU" : count(value(row))),
  });
  const columns: Column<LayerChange>[] = [
    { title: "Operator", value: (row) => row.source_type },
    cycles("Cycles before", (row) => row.cycles_before, wasOnCpu),
    cycles("Cycles after", (row) => row.cycles_after, isOnCpu),
    {
      title: "Change",
      numeric: true,
      value: (row) => row.cycles_after - row.cycles_before,
      show: (row) => <span class={verdictOf(row)[1]}>{verdictOf(row)[0]}</span>,
    },
    { title: "Name", value: (row) => row.name },
  ];
  return (
    <Card title="Layers" hint="Matched by name and structure, the greatest change first">
      <Loaded from={comparison}>
        {({ layers }) =>
          layers.length === 0 ? (
            <Empty>A compiled file names no layers, so only the totals can be compared.</Empty>
          ) : (
            <Table
              label="Layers"
              columns={columns}
              rows={layers}
              selected={selected}
              onSelect={setSelected}
              detail={(row) => row.name}
            />
          )
        }
      </Loaded>
    </Card>
  );
}

export function Compare({ beforeId, afterId }: { beforeId: string; afterId: string }): JSX.Element {
  const [first, second] = [useGet(GetJobResponse, `jobs/${beforeId}`), useGet(GetJobResponse, `jobs/${afterId}`)];
  const value = first.value && second.value && { before: first.value, after: second.value };
  return (
    <>
      <Heading title="Compare">
        <a class="button" href={link(`compare/${afterId}/${beforeId}`)}>
          Swap sides
        </a>
      </Heading>
      <Loaded from={{ value, error: first.error ?? second.error }}>
        {({ before, after }) => (
          <>
            <div class="pair">
              <Side title="Before" job={before.job!} />
              <Side title="After" job={after.job!} />
            </div>
            {hasFigures(before.job!) && hasFigures(after.job!) ? (
              <>
                <Figures before={before.job!} after={after.job!} />
                <LayerChanges before={before} after={after} />
              </>
            ) : (
              <Empty>One of these jobs has no figures: it has failed, or its file was compiled already.</Empty>
            )}
          </>
        )}
      </Loaded>
    </>
  );
}
