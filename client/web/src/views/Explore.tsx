import type { JSX } from "preact";
import { formatFor, get, modelField, stream, type Model } from "../api";
import { axis, byteTicks, Chart, colour } from "../charts/Chart";
import { Busy, Card, Empty, Failure, Field, Heading } from "../components/basics";
import { ModelDrop } from "../components/ModelDrop";
import { numberColumn, Table, type Column } from "../components/Table";
import { missOf, sramOf, type Limits } from "../figures";
import { bytes, chip, seconds } from "../format";
import { useLoader, type Loading } from "../hooks";
import type { Job, Targets } from "../messages";
import { adjust, go, link, modelOf, type Query } from "../route";

const macsOf = (job: Job): number => Number(job.target?.accelerator.split("-")[2]);

const fits = (job: Job, limits: Limits): boolean => missOf(job, limits) === "";

/** Each job is also told the SRAM limit, so that the compiler trades speed to meet it. */
function useEstimates(model: Model | undefined, sram?: number): Loading<{ jobs: Job[]; done: boolean }> {
  return useLoader(`${model?.digest} ${sram}`, async (publish, signal) => {
    if (!model) return;
    const { accelerators } = await get<Targets>("targets", signal);
    const targets = accelerators.map(({ accelerator }) => ({
      accelerator,
      sram_size: sram,
      ...formatFor(model),
    }));
    const jobs: Job[] = [];
    for await (const { job } of stream<{ job: Job }>("estimate", { model: modelField(model), targets }, signal)) {
      jobs.push(job);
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
        name: chip(job.target?.accelerator),
        value: [job.latency_seconds, sramOf(job)],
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
    return [chip(job.target?.accelerator), `${seconds(job.latency_seconds)} in ${bytes(sramOf(job))}`];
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
  const figure = (title: string, value: (job: Job) => number, format: (value: number) => string): Column<Job> => ({
    ...numberColumn(title, value, format),
    show: (job) => (job.code === 0 ? format(value(job)) : "–"),
  });
  return [
    {
      title: "NPU",
      value: macsOf,
      show: (job) => <a href={link(`jobs/${job.id}`)}>{chip(job.target?.accelerator)}</a>,
    },
    {
      title: "Verdict",
      value: (job) => Number(fits(job, limits)),
      show: (job) =>
        fits(job, limits) ? (
          <span class="key teal">Fits</span>
        ) : (
          <span class="key grey" title={job.message}>
            {missOf(job, limits)}
          </span>
        ),
    },
    figure("Latency", (job) => job.latency_seconds, seconds),
    figure("SRAM", sramOf, bytes),
    figure("Flash", (job) => job.artifact_bytes, bytes),
    figure("CPU operators", (job) => job.cpu_operator_count, String),
    numberColumn(
      "Clock",
      (job) => (job.target?.core_clock_hz ?? 0) / 1e6,
      (clock) => `${clock} MHz`,
    ),
    { title: "Memory mode", value: (job) => job.target?.memory_mode ?? "" },
  ];
}

function Estimates({ jobs, done, limits }: { jobs: Job[]; done: boolean; limits: Limits }): JSX.Element {
  const modelIsAtFault = jobs.every(({ code, message }) => code === 3 && message === jobs[0]?.message);
  if (done && modelIsAtFault) return <Failure message={jobs[0]?.message} />;
  const [smallest] = jobs.filter((job) => fits(job, limits)).sort((a, b) => macsOf(a) - macsOf(b));
  const timed = jobs.filter((job) => job.latency_seconds > 0);
  const answer = smallest ? `Smallest that fits: ${chip(smallest.target?.accelerator)}` : "No NPU meets these limits";
  return (
    <Card title={done ? answer : "Compiling"} hint="Each NPU in Arm's default system for it">
      {timed.length > 0 && <Scatter jobs={timed} limits={limits} />}
      <Table label="Accelerators" columns={columnsFor(limits)} rows={jobs} />
    </Card>
  );
}

export function Explore({ query }: { query: Query }): JSX.Element {
  const model = modelOf(query);
  const limits = {
    latency: Number(query.ms) / 1000 || undefined,
    sram: Math.round(Number(query.kib) * 1024) || undefined,
  };
  const { value, error } = useEstimates(model, limits.sram);
  const limit = (label: string, key: string): JSX.Element => (
    <Field label={label}>
      <input
        type="number"
        min={0}
        step="any"
        placeholder="None"
        defaultValue={query[key]}
        onChange={(event) => adjust({ [key]: event.currentTarget.value })}
      />
    </Field>
  );
  return (
    <>
      <Heading title="Explore" detail="One model on every NPU.">
        {limit("Latency limit, ms", "ms")}
        {limit("SRAM limit, KiB", "kib")}
      </Heading>
      <ModelDrop model={model} />
      <Failure message={error} />
      {!model && <Empty>Choose a model to find the smallest NPU that runs it.</Empty>}
      {value && <Estimates {...value} limits={limits} />}
      {model && !error && !value?.done && <Busy>Compiling</Busy>}
    </>
  );
}
