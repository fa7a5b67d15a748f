import type { JSX } from "preact";
import { Stat } from "../components/basics";
import { flashText, isPartlyTimed, latencyOf, latencyText, sramOf, sramText } from "../figures";
import { bytes, count, percent, seconds } from "../format";
import type { Job, Report } from "../messages";

function sharesOf(job: Job): string {
  const npu = job.cycles > 0 ? `NPU ${seconds(job.latency_seconds)}` : "Nothing runs on the NPU";
  if (job.cpu_operator_count === 0) return `${count(job.cycles)} cycles, estimated`;
  const cpu = latencyOf(job) - job.latency_seconds;
  if (cpu > 0) return `${npu}; CPU ${isPartlyTimed(job) ? "at least " : ""}${seconds(cpu)}, estimated`;
  return `${npu}; the CPU's time ${job.target?.cpu ? "has no estimate" : "needs a board"}`;
}

/** What the whole device needs for one inference. */
export function Headline({ job, report }: { job: Job; report: Report }): JSX.Element {
  const onNpu = Math.max(report.source_operators - report.cpu_operators.length, 0);
  const share = onNpu / Math.max(report.source_operators, 1);
  const { placement, sram_budget_bytes, sram_size_bytes, flash_size_bytes } = job.target ?? {};
  const isDedicated = placement === "PLACEMENT_DEDICATED_SRAM";
  // A budget bounds the planned tensors, which are all that dedicated SRAM holds.
  const sramSize = isDedicated ? sram_budget_bytes : sram_size_bytes;
  const role = isDedicated
    ? `and ${bytes(report.runtime_arena_bytes ?? report.arena_bytes)} of DRAM`
    : `${bytes(report.sram_bytes)} of it planned tensors`;
  const outOf = (size: number | undefined, rest: string): string =>
    [size && `of ${bytes(size)}`, rest].filter(Boolean).join(", ");
  return (
    <div class="stats">
      <Stat label="Latency" value={latencyText(job)} detail={sharesOf(job)} />
      <Stat
        label="SRAM"
        value={sramText(job)}
        detail={outOf(sramSize, role)}
        share={sramSize && sramOf(job) / sramSize}
      />
      <Stat
        label="Flash"
        value={flashText(job)}
        detail={outOf(
          flash_size_bytes,
          job.cycles > 0 ? `${bytes(report.flash_bytes)} of it for the NPU` : "the whole file",
        )}
        share={flash_size_bytes && job.artifact_bytes / flash_size_bytes}
      />
      {report.layers.length > 0 && (
        <Stat
          label="On the NPU"
          value={percent(Math.floor(100 * share) / 100)}
          detail={`${onNpu} of ${report.source_operators} operators`}
          share={share}
        />
      )}
    </div>
  );
}
