import type { JSX } from "preact";
import { useMemo } from "preact/hooks";
import type { Model } from "../api";
import { Front } from "../charts/Front";
import { MemoryMap } from "../charts/MemoryMap";
import { BOUNDS, Timeline } from "../charts/Timeline";
import { isRaw } from "../command";
import { Busy, Card, Empty, Failure, Heading, Loaded, Stat } from "../components/basics";
import { Downloads } from "../components/Downloads";
import { Passes } from "../components/Passes";
import { numberColumn, Table, type Column } from "../components/Table";
import { isPartlyTimed, latencyOf, sramOf } from "../figures";
import { bytes, chip, count, percent, seconds, sentence } from "../format";
import { useCompilation, useGet } from "../hooks";
import type { Job, Layer, OperatorNote, Report } from "../messages";
import { adjust, link, modelQuery, type Query } from "../route";

type LayerRow = Layer & { index: number };

const LAYER_COLUMNS: Column<LayerRow>[] = [
  numberColumn("#", (row) => row.index, String),
  { title: "Operator", value: (row) => row.source_type },
  { title: "Run as", value: (row) => row.operation + (row.stripes > 1 ? `, ${row.stripes} stripes` : "") },
  { title: "Output", value: (row) => row.output_shape.join("×") },
  numberColumn("Cycles", (row) => row.cycles, count),
  numberColumn("MAC use", (row) => row.mac_utilisation, percent),
  {
    title: "Bound by",
    value: (row) => row.bound,
    show: ({ bound }) => <span class={`key ${BOUNDS[bound]?.[1]}`}>{BOUNDS[bound]?.[0]}</span>,
  },
  numberColumn("SRAM", (row) => row.live_sram_bytes, bytes),
  numberColumn("Weights", (row) => row.weight_bytes, bytes),
  { title: "Name", value: (row) => row.name, show: ({ name }) => <span title={name}>{name}</span> },
];

const modelOfJob = (job: Job): Model => ({ name: job.model_name, digest: job.model_digest, isTosa: isRaw(job) });

const select = (layer: number): void => adjust({ layer: String(layer) });

function Headline({ job, report }: { job: Job; report: Report }): JSX.Element {
  const onNpu = report.source_operators - report.cpu_operators.length;
  const share = onNpu / Math.max(report.source_operators, 1);
  const isDedicated = report.target.placement === "PLACEMENT_DEDICATED_SRAM";
  // A budget bounds the planned tensors, which are all that dedicated SRAM holds.
  const size = isDedicated ? report.target.sram_budget_bytes : report.target.sram_size_bytes;
  const role = isDedicated
    ? `and ${bytes(report.runtime_arena_bytes ?? report.arena_bytes)} of DRAM`
    : `${bytes(report.sram_bytes)} of it planned tensors`;
  const cpuSeconds = job.time?.cpu_seconds ?? 0;
  const shares =
    cpuSeconds > 0
      ? `NPU ${seconds(report.latency_seconds)}, CPU ${isPartlyTimed(job) ? "≥ " : ""}${seconds(cpuSeconds)}, estimated`
      : `${count(report.cycles)} cycles${isPartlyTimed(job) ? " on the NPU" : ""}, estimated`;
  return (
    <div class="stats">
      <Stat label="Latency" value={(isPartlyTimed(job) ? "≥ " : "") + seconds(latencyOf(job))} detail={shares} />
      <Stat
        label="SRAM"
        value={bytes(sramOf(job))}
        detail={size ? `of ${bytes(size)}, ${role}` : role}
        share={size ? sramOf(job) / size : undefined}
      />
      <Stat
        label="Flash"
        value={bytes(job.artifact_bytes)}
        detail={`${bytes(report.flash_bytes)} of it weights and commands`}
      />
      <Stat
        label="On the NPU"
        value={percent(Math.floor(100 * share) / 100)}
        detail={`${onNpu} of ${report.source_operators} operators`}
        share={share}
      />
    </div>
  );
}

const Notes = ({ title, notes }: { title: string; notes: OperatorNote[] }): JSX.Element | null =>
  notes.length === 0 ? null : (
    <Card title={title}>
      <ul class="notes">
        {notes.map(({ index, type, name, reason, remedy, cpu_seconds }) => (
          <li>
            <strong>
              {index} · {type}
              {cpu_seconds !== undefined && ` · about ${seconds(cpu_seconds)}`}
            </strong>{" "}
            <span class="muted">{name}</span>
            <p>
              {sentence(reason)}. {remedy && <em>{sentence(remedy)}.</em>}
            </p>
          </li>
        ))}
      </ul>
    </Card>
  );

function Advice({ report }: { report: Report }): JSX.Element {
  return (
    <Card title="Advice" hint="The most at stake first">
      {report.advice.length === 0 && <Empty>Nothing stands out.</Empty>}
      <ul class="notes">
        {report.advice.map(({ message, layer }) => (
          <li>
            {sentence(message)}{" "}
            {layer >= 0 && (
              <button class="link" onClick={() => select(layer)}>
                Show layer {layer}
              </button>
            )}
          </li>
        ))}
      </ul>
    </Card>
  );
}

function Budgets({ job, report }: { job: Job; report: Report }): JSX.Element {
  const [compilation, start] = useCompilation();
  // The history keeps the names of configuration files, but not their text.
  const repeatable = (job.options?.config_files ?? []).every(({ name }) => name === "Arm/vela.ini");
  // The points are estimates, so a budget that is just out of reach gives the smallest schedule instead of an error.
  const recompile = (budget: number): void =>
    start(modelOfJob(job), {
      ...job.options,
      arena_cache_size: budget,
      budget_is_advisory: true,
      optimise: "OPTIMISE_PERFORMANCE",
    });
  return (
    <Card title="Latency against SRAM" hint={repeatable ? "Estimates; click a point to compile there" : undefined}>
      <Front report={report} onBudget={repeatable ? recompile : undefined} />
      {compilation.stage && <Busy>{compilation.stage}</Busy>}
      <Failure message={compilation.error} />
    </Card>
  );
}

function Profile({ job, report, selected }: { job: Job; report: Report; selected?: number }): JSX.Element {
  const rows = useMemo(() => report.layers.map((layer, index) => ({ ...layer, index })), [report]);
  const linked = { report, selected, onSelect: select };
  const timed = report.cycles > 0;
  return (
    <>
      <Headline job={job} report={report} />
      {report.missing_kernels.length > 0 && (
        <Failure message={`TFLite Micro has no kernel for ${report.missing_kernels.join("; ")}`} />
      )}
      {timed && (
        <Card title="Timeline" hint="Coloured by what bounds each layer. Ctrl and the wheel zoom.">
          <Timeline {...linked} />
        </Card>
      )}
      {[true, false].map(
        (inSram) =>
          timed &&
          report.buffers.some((buffer) => buffer.in_sram === inSram) && (
            <Card title={inSram ? "SRAM map" : "DRAM map"} hint="Address against time">
              <MemoryMap {...linked} inSram={inSram} />
            </Card>
          ),
      )}
      <Card title="Layers" hint={`${count(rows.length)} in the order in which they run`}>
        <Table
          label="Layers"
          columns={LAYER_COLUMNS}
          rows={rows}
          selected={rows[selected ?? -1]}
          onSelect={(row) => select(row.index)}
        />
      </Card>
      <div class="pair">
        {timed && report.front.length > 0 && <Budgets job={job} report={report} />}
        <Advice report={report} />
      </div>
      <Notes title="Operators on the CPU" notes={report.cpu_operators} />
      <Notes title="Inexact operators" notes={report.inexact_operators} />
      <Downloads job={job} />
      <Card
        title="Passes"
        hint={job.cache_hit ? "From the cache; the times are those of the first compilation" : undefined}
      >
        <Passes {...report} />
      </Card>
      <p class="muted">{report.note}</p>
    </>
  );
}

function describeTarget({ target }: Job): string | undefined {
  if (!target?.accelerator) return undefined;
  return `Ethos-${chip(target.accelerator)} at ${target.core_clock_hz / 1e6} MHz · ${target.system_config} · ${target.memory_mode}`;
}

export function Result({ id, query }: { id: string; query: Query }): JSX.Element {
  return (
    <Loaded from={useGet<{ job: Job; report?: Report }>(`jobs/${id}`)}>
      {({ job, report }) => (
        <>
          <Heading title={job.model_name || "Unnamed model"} detail={describeTarget(job)}>
            <a class="button" href={link("", modelQuery(modelOfJob(job)))}>
              Change target
            </a>
            <a class="button" href={link("explore", modelQuery(modelOfJob(job)))}>
              Explore all NPUs
            </a>
          </Heading>
          <Failure message={job.message} />
          {report && <Profile job={job} report={report} selected={query.layer ? Number(query.layer) : undefined} />}
          {!report && job.code === 0 && (
            <Empty>This result has left the cache. Compile the model again to see it.</Empty>
          )}
        </>
      )}
    </Loaded>
  );
}
