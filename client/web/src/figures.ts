import type { Job } from "./messages";

/** A stored job may lack its total, and then shows the planned tensors. */
export const sramOf = (job: Job): number => job.total_sram_bytes ?? job.sram_bytes;

/** The SRAM figure that all these jobs have, so that like is compared with like. */
export const commonSramOf = (jobs: Job[]): ((job: Job) => number) =>
  jobs.every((job) => job.total_sram_bytes !== undefined) ? sramOf : (job) => job.sram_bytes;

/** The NPU's and the CPU's time together. A stored job may have the NPU's alone. */
export const latencyOf = (job: Job): number => job.time?.total_seconds ?? job.latency_seconds;

/** Whether that leaves out some operators, so that it is only a lower bound. */
export const isPartlyTimed = (job: Job): boolean => (job.time?.untimed_operators ?? job.cpu_operator_count) > 0;

export interface Limits {
  latency?: number;
  sram?: number;
}

/** Why a job does not meet the limits, by the rules of `carina sweep`. Empty if it does. */
export function missOf(job: Job, { latency, sram }: Limits): string {
  if (job.code !== 0) return job.message;
  if (job.latency_seconds === 0 && job.cpu_operator_count > 0) return "Nothing runs on the NPU";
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
