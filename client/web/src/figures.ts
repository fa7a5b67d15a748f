import { bytes, chip, seconds } from "./format";
import type { Job, Layer } from "./messages";

/** A stored job may lack its total, and then shows the planned tensors. */
export const sramOf = (job: Job): number => job.total_sram_bytes ?? job.sram_bytes;

/** The SRAM figure that all these jobs have, so that like is compared with like. */
export const commonSramOf = (jobs: Job[]): ((job: Job) => number) =>
  jobs.every((job) => job.total_sram_bytes !== undefined) ? sramOf : (job) => job.sram_bytes;

/** The NPU's and the CPU's time together. A stored job may have the NPU's alone. */
export const latencyOf = (job: Job): number => job.time?.total_seconds ?? job.latency_seconds;

/** Whether that leaves out some operators, so that it is only a lower bound. */
export const isPartlyTimed = (job: Job): boolean => (job.time?.untimed_operators ?? job.cpu_operator_count) > 0;

/** Whether it has figures at all. A model that was compiled already is passed through without any. */
export const hasFigures = (job: Job): boolean =>
  job.code === 0 && (job.cycles > 0 || job.cpu_operator_count > 0 || job.sram_bytes > 0);

export function latencyText(job: Job): string {
  if (!hasFigures(job)) return "–";
  if (!isPartlyTimed(job)) return seconds(latencyOf(job));
  return latencyOf(job) > 0 ? `≥ ${seconds(latencyOf(job))}` : "Not known";
}

export const sramText = (job: Job): string => (hasFigures(job) ? bytes(sramOf(job)) : "–");
export const flashText = (job: Job): string => (job.code === 0 ? bytes(job.artifact_bytes) : "–");

/** Whether `after` may only seem faster, since it gives the CPU more work than its time counts. */
export const hidesWork = (before: Job, after: Job): boolean =>
  isPartlyTimed(after) && (after.cpu_operator_count > before.cpu_operator_count || !isPartlyTimed(before));

/** The board, or else the NPU. */
export const deviceOf = (job: Job): string => job.options?.board || chip(job.target?.accelerator);

/** A layer's operator with the number that it has in the source model, as in "12 · CONV_2D". */
export function operatorOf({ subgraph, source_operators: [number = -1], source_type }: Layer): string {
  return number < 0 ? source_type || "Copy" : `${subgraph > 0 ? `${subgraph}/` : ""}${number} · ${source_type}`;
}

export interface Limits {
  latency?: number;
  sram?: number;
}

/** Why a job does not meet the limits, by the rules of `carina sweep`. Empty if it does. */
export function missOf(job: Job, { latency, sram }: Limits): string {
  if (job.code !== 0) return job.message;
  if (!hasFigures(job)) return "It is compiled already, so it has no figures";
  if (job.cycles === 0 && job.cpu_operator_count > 0) return "Nothing runs on the NPU";
  if (latency !== undefined) {
    if (latencyOf(job) > latency) return "Too slow";
    if (isPartlyTimed(job)) return "The CPU's time is not known";
    if (job.has_loop) return "A loop's time is not known";
  }
  if (sram !== undefined) {
    if (sramOf(job) > sram) return "Too large";
    const arenaIsInSram = job.target?.placement !== "PLACEMENT_DEDICATED_SRAM";
    if (arenaIsInSram && job.missing_kernels.length > 0) return `No kernel for ${job.missing_kernels[0]}`;
  }
  return "";
}
