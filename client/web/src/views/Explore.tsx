import type { JSX } from "preact";
import { useState } from "preact/hooks";
import { get, modelField, stream, type Model } from "../api";
import { inKibibytes } from "../budget";
import { axis, byteTicks, Chart, colour } from "../charts/Chart";
import { flagsFor } from "../command";
import { Busy, Card, Empty, Failure, Heading } from "../components/basics";
import { ChoiceField, TextField } from "../components/inputs";
import { ModelDrop } from "../components/ModelDrop";
import { numberColumn, Table, type Column } from "../components/Table";
import {
  deviceOf,
  flashText,
  hasFigures,
  latencyOf,
  latencyText,
  missOf,
  sramOf,
  sramText,
  type Limits,
} from "../figures";
import { bytes, seconds, sentence } from "../format";
import { useLoader, type Loading } from "../hooks";
import { EstimateResponse, ListTargetsResponse, type Job, type Options } from "../messages";
import { adjust, go, link, modelOf, type Query } from "../route";
import { optionsFor, settingsOf, splitOptions } from "../settings";

const macsOf = (job: Job): number => Number(job.target?.accelerator.split("-")[2]);

const fits = (job: Job, limits: Limits): boolean => missOf(job, limits) === "";

const verdictOf = (job: Job, limits: Limits): string => sentence(inKibibytes(missOf(job, limits))) || "Fits";

/** Each job is also told the SRAM limit, so that the compiler trades speed to meet it. A board's own size still holds. */
function useEstimates(
  model: Model | undefined,
  options: Options,
  onBoards: boolean,
  sram?: number,
): Loading<{ jobs: Job[]; done: boolean }> {
  return useLoader(JSON.stringify([model, options, onBoards, sram]), async (publish, signal) => {
    if (!model) return;
    const { accelerators, boards } = await get(ListTargetsResponse, "targets", signal);
    const devices: Options[] = onBoards
      ? boards.map(({ name, target }) => ({
          board: name,
          sram_size: sram && Math.min(sram, target?.sram_size_bytes ?? sram),
        }))
      : accelerators.map(({ accelerator }) => ({ accelerator, sram_size: sram }));
    const targets = devices.map((device) => optionsFor(model, { ...options, ...device }));
    const jobs: Job[] = [];
    for await (const { job } of stream(EstimateResponse, "estimate", { model: modelField(model), targets }, signal)) {
      jobs.push(job!);
      publish({ jobs: [...jobs], done: jobs.length === targets.length });
    }
  });
}

function Scatter({ jobs, limits }: { jobs: Job[]; limits: Limits }): JSX.Element {
  const mostSram = Math.max(limits.sram ?? 0, ...jobs.map(sramOf));
  const draw = (): Record<string, unknown> => ({
    xAxis: axis(seconds, { type: "log" }),
    yAxis: axis((y) => (y <= mostSram ? bytes(y) : ""), { min: 0, max: 1.1 * mostSram, ...byteTicks(mostSram) }),
    series: {
      type: "scatter",
      symbolSize: 14,
      label: {
        show: true,
        position: "bottom",
        rotate: 90,
        align: "right",
        verticalAlign: "middle",
        formatter: "{b}",
        color: colour("text"),
      },
      labelLayout: { hideOverlap: true },
      data: jobs.map((job) => ({
        name: deviceOf(job),
        value: [latencyOf(job), sramOf(job)],
        itemStyle: { color: colour(fits(job, limits) ? "teal" : "grey"), opacity: 0.9 },
      })),
      markLine: {
        silent: true,
        symbol: "none",
        precision: -1,
        label: { show: false },
        lineStyle: { color: colour("red") },
        data: [limits.latency && { xAxis: limits.latency }, limits.sram && { yAxis: limits.sram }].filter(Boolean),
      },
    },
  });
  const describe = (item: number): string[] => {
    const job = jobs[item]!;
    return [deviceOf(job), `${latencyText(job)} in ${bytes(sramOf(job))}`];
  };
  return (
    <Chart
      label="SRAM against latency"
      height={300}
      draw={draw}
      describe={describe}
      onPick={(item) => go(`jobs/${jobs[item]?.id}`)}
    />
  );
}

function columnsFor(limits: Limits): Column<Job>[] {
  return [
    {
      title: "Target",
      value: macsOf,
      show: (job) => (
        <a href={link(`jobs/${job.id}`)} tabIndex={-1}>
          {deviceOf(job)}
        </a>
      ),
    },
    {
      title: "Verdict",
      value: (job) => verdictOf(job, limits),
      show: (job) => <span class={fits(job, limits) ? "key teal" : "key grey"}>{verdictOf(job, limits)}</span>,
    },
    { title: "Latency", numeric: true, value: latencyOf, show: latencyText },
    { title: "SRAM", numeric: true, value: sramOf, show: sramText },
    { title: "Flash", numeric: true, value: (job) => job.artifact_bytes, show: flashText },
    { title: "CPU operators", numeric: true, value: (job) => (hasFigures(job) ? job.cpu_operator_count : "–") },
    numberColumn(
      "Clock",
      (job) => (job.target?.core_clock_hz ?? 0) / 1e6,
      (clock) => `${clock} MHz`,
    ),
    { title: "Memory mode", value: (job) => job.target?.memory_mode ?? "" },
  ];
}

function Estimates({
  jobs,
  done,
  limits,
  hint,
}: {
  jobs: Job[];
  done: boolean;
  limits: Limits;
  hint: string;
}): JSX.Element {
  const [selected, setSelected] = useState<Job>();
  const modelIsAtFault = jobs.every(({ code, message }) => code === 3 && message === jobs[0]?.message);
  if (done && modelIsAtFault) return <Failure message={jobs[0]?.message} />;
  const [smallest] = jobs.filter((job) => fits(job, limits)).sort((a, b) => macsOf(a) - macsOf(b));
  const timed = jobs.filter((job) => job.cycles > 0);
  const answer = smallest ? `Smallest that fits: ${deviceOf(smallest)}` : "Nothing fits";
  return (
    <Card title={done ? answer : "Compiling"} hint={hint}>
      {timed.length > 0 && <Scatter jobs={timed} limits={limits} />}
      <Table
        label="Targets"
        columns={columnsFor(limits)}
        rows={jobs}
        selected={selected}
        onSelect={setSelected}
        keys={{ Enter: (job) => go(`jobs/${job.id}`) }}
        detail={(job) => `${deviceOf(job)}: ${verdictOf(job, limits)}`}
      />
    </Card>
  );
}

export function Explore({ query }: { query: Query }): JSX.Element {
  const isUsable = [query.ms, query.kib].every((limit) => limit === undefined || Number(limit) > 0);
  const model = modelOf(query);
  const limits = {
    latency: query.ms ? Number(query.ms) / 1000 : undefined,
    sram: query.kib ? Math.ceil(Number(query.kib) * 1024) : undefined,
  };
  const [, options] = splitOptions(settingsOf(query).options);
  const onBoards = query.on === "boards";
  const { value, error } = useEstimates(isUsable ? model : undefined, options, onBoards, limits.sram);
  const hint = [
    onBoards ? "Each board as its preset has it" : "Each NPU in Arm's default system for it",
    ...flagsFor(options),
  ].join(" ");
  const limit = (label: string, key: string): JSX.Element => (
    <TextField
      label={label}
      type="number"
      placeholder="None"
      delay={600}
      value={query[key]}
      onValue={(text) => adjust({ [key]: text })}
    />
  );
  return (
    <>
      <Heading title="Explore" detail="One model on every NPU or board.">
        <ChoiceField
          label="Try"
          value={query.on}
          choices={[
            ["", "Every NPU"],
            ["boards", "Every board"],
          ]}
          onValue={(on) => adjust({ on })}
        />
        {limit("Latency limit, ms", "ms")}
        {limit("SRAM limit, KiB", "kib")}
      </Heading>
      <ModelDrop model={model} />
      <Failure message={isUsable ? error : "A limit must be a number above 0."} />
      {!model && <Empty>Choose a model to find the smallest NPU that runs it.</Empty>}
      {value && <Estimates {...value} limits={limits} hint={hint} />}
      {model && isUsable && !error && !value?.done && <Busy>Compiling</Busy>}
    </>
  );
}
