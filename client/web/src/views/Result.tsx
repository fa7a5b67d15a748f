import type { JSX } from "preact";
import { useRef } from "preact/hooks";
import { MemoryMap } from "../charts/MemoryMap";
import { Timeline } from "../charts/Timeline";
import { Card, Empty, Failure, Heading, Loaded } from "../components/basics";
import { Downloads } from "../components/Downloads";
import { Passes } from "../components/Passes";
import { chip, count } from "../format";
import { Network } from "../graph/Network";
import { useGet } from "../hooks";
import { GetJobResponse, type Job, type Report } from "../messages";
import { AgainstVela, Budgets, Failed, modelOfJob } from "../result/again";
import { Edges, Findings, Notes } from "../result/Findings";
import { Headline } from "../result/Headline";
import { Layers } from "../result/Layers";
import { adjust, link, modelQuery, type Query } from "../route";
import { jobQuery } from "../settings";

const select = (layer: number): void => adjust({ layer: String(layer) });

function Profile({ job, report, selected }: { job: Job; report: Report; selected?: number }): JSX.Element {
  const linked = { report, selected, onSelect: select };
  const timed = report.cycles > 0;
  const layers = useRef<HTMLDivElement>(null);
  function show(layer: number): void {
    select(layer);
    layers.current?.scrollIntoView();
    layers.current?.querySelector<HTMLElement>(".table")?.focus({ preventScroll: true });
  }
  return (
    <>
      <Findings report={report} onShow={show} />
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
      <div class="stack" ref={layers}>
        <Card title="Layers" hint={`${count(report.layers.length)} in the order in which they run`}>
          <Layers {...linked} />
        </Card>
        <Card title="Graph" hint="Red outlines are on the CPU">
          <Network {...linked} />
        </Card>
      </div>
      <Notes title="Operators on the CPU" notes={report.cpu_operators} />
      <Notes title="Inexact operators" notes={report.inexact_operators} />
      <div class="pair">
        {timed && report.front.length > 0 && <Budgets job={job} report={report} />}
        <div class="stack">
          <Edges report={report} />
          <AgainstVela job={job} />
        </div>
      </div>
      <Downloads job={job} />
      <Card
        title="Passes"
        hint={job.cache_hit ? "From the cache; the times are those of the first compilation" : undefined}
      >
        <Passes {...report} />
      </Card>
    </>
  );
}

function Outcome({ job, report, query }: { job: Job; report?: Report; query: Query }): JSX.Element {
  if (job.code !== 0) return <Failed job={job} />;
  if (!report) return <Empty>This result has left the cache. Compile the model again to see it.</Empty>;
  if (report.passed_through) {
    return (
      <Empty>
        This file is compiled already, so it has no figures here. Compile the model that it came from, and then give
        this file under “Compare with Vela”.
      </Empty>
    );
  }
  return (
    <>
      <Headline job={job} report={report} />
      {report.missing_kernels.length > 0 && (
        <Failure message={`TFLite Micro has no kernel for ${report.missing_kernels.join("; ")}`} />
      )}
      {report.layers.length === 0 && job.options?.time_compiled_file ? (
        <Empty>These figures come from the bytes of a compiled file, which names no layers.</Empty>
      ) : (
        <Profile job={job} report={report} selected={query.layer ? Number(query.layer) : undefined} />
      )}
      <p class="muted">{report.note}</p>
    </>
  );
}

function describeTarget({ target, options }: Job): string | undefined {
  if (!target?.accelerator) return undefined;
  const npu = `Ethos-${chip(target.accelerator)} at ${target.core_clock_hz / 1e6} MHz`;
  const cpu = target.cpu && `${target.cpu} at ${target.cpu_clock_hz / 1e6} MHz`;
  return [options?.board, npu, cpu, target.system_config, target.memory_mode].filter(Boolean).join(" · ");
}

export function Result({ id, query }: { id: string; query: Query }): JSX.Element {
  return (
    <Loaded from={useGet(GetJobResponse, `jobs/${id}`)}>
      {({ job, report }) => {
        const again = { ...modelQuery(modelOfJob(job!)), ...jobQuery(job!) };
        return (
          <>
            <Heading title={job!.model_name || "Unnamed model"} detail={describeTarget(job!)}>
              <a class="button" href={link("", again)}>
                Change target
              </a>
              <a class="button" href={link("explore", again)}>
                Explore all NPUs
              </a>
            </Heading>
            <Outcome job={job!} report={report} query={query} />
          </>
        );
      }}
    </Loaded>
  );
}
