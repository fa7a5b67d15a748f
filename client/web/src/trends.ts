// Sorts jobs with a `commit` label into lines, each of one model on one device.
//
// A model's digest changes from commit to commit, and its file name need not be its own. So jobs are first grouped by
// what should stay the same. Where a commit has several different jobs in one group, each continues the line that it
// resembles most.

import { flagsFor } from "./command";
import { deviceOf, hasFigures, hidesWork, latencyOf } from "./figures";
import type { Job } from "./messages";

export interface Trend {
  /** One for each commit, from old to new. */
  jobs: Job[];
  title: string;
}

export interface Step {
  before: Job;
  after: Job;
}

/** A smaller change of latency is not worth a look. */
const LEAST_SLOWDOWN = 1.02;

export const commitOf = (job: Job): string => job.labels.commit?.slice(0, 8) ?? "";

const settingsOf = (job: Job): string => flagsFor(job.options).join(" ");

/** The options that the second job has and the first lacks, or else those that it has lost. */
export function changedSettings({ before, after }: Step): string {
  const [old, now] = [flagsFor(before.options), flagsFor(after.options)];
  const added = now.filter((flag) => !old.includes(flag));
  const lost = old.filter((flag) => !now.includes(flag)).map((flag) => `without ${flag}`);
  return (added.length > 0 ? added : lost).join(" ");
}

export const isSlowdown = ({ before, after }: Step): boolean =>
  latencyOf(after) > LEAST_SLOWDOWN * latencyOf(before) || hidesWork(before, after);

export const stepsOf = ({ jobs }: Trend): Step[] => jobs.slice(1).map((after, i) => ({ before: jobs[i]!, after }));

function groupBy(jobs: Job[], keyOf: (job: Job) => unknown): Job[][] {
  const groups = new Map<string, Job[]>();
  for (const job of jobs) {
    const key = JSON.stringify(keyOf(job));
    if (!groups.has(key)) groups.set(key, []);
    groups.get(key)!.push(job);
  }
  return [...groups.values()];
}

/** The same file counts most, then the same settings, then a similar size. */
const distance = (a: Job, b: Job): number =>
  (a.model_digest === b.model_digest ? 0 : 4) +
  (settingsOf(a) === settingsOf(b) ? 0 : 2) +
  Math.abs(a.artifact_bytes - b.artifact_bytes) / Math.max(a.artifact_bytes, b.artifact_bytes, 1);

function linesOf(group: Job[]): Job[][] {
  const lines: Job[][] = [];
  for (const ofCommit of groupBy(group, (job) => job.labels.commit)) {
    const jobs = new Set(groupBy(ofCommit, (job) => [job.model_digest, settingsOf(job)]).map((same) => same.at(-1)!));
    const free = new Set(lines);
    const pairs = [...jobs].flatMap((job) => lines.map((line) => ({ job, line, far: distance(line.at(-1)!, job) })));
    for (const { job, line } of pairs.sort((a, b) => a.far - b.far)) {
      if (free.has(line) && jobs.delete(job) && free.delete(line)) line.push(job);
    }
    lines.push(...[...jobs].map((job) => [job]));
  }
  return lines;
}

/** The lines of at least two commits, of jobs that come newest first. */
export function trendsOf(jobs: Job[]): Trend[] {
  const labelled = jobs.filter((job) => hasFigures(job) && job.labels.commit).reverse();
  const sameness = (job: Job): unknown[] => {
    const { accelerator, system_config, memory_mode } = job.target ?? {};
    return [
      job.model_name,
      job.labels.project,
      job.model_edges,
      deviceOf(job),
      accelerator,
      system_config,
      memory_mode,
    ];
  };
  const lines = groupBy(labelled, sameness)
    .flatMap(linesOf)
    .filter((line) => line.length > 1);
  // Each title says no more than it must to be its own.
  const parts: ((job: Job) => string | undefined)[] = [
    (job) => job.labels.project,
    (job) => job.model_edges,
    (job) => `${job.target?.system_config}, ${job.target?.memory_mode}`,
    settingsOf,
    (job) => job.model_digest.slice(0, 8),
  ];
  const nameOf = (job: Job): string => `${job.model_name || "Unnamed"} on ${deviceOf(job)}`;
  return lines
    .map((line) => {
      const last = line.at(-1)!;
      let namesakes = lines.map((other) => other.at(-1)!).filter((job) => job !== last && nameOf(job) === nameOf(last));
      const words = [nameOf(last)];
      for (const part of parts) {
        if (namesakes.some((job) => part(job) !== part(last))) words.push(part(last) ?? "");
        namesakes = namesakes.filter((job) => part(job) === part(last));
      }
      return { jobs: line, title: words.filter(Boolean).join(" · ") };
    })
    .sort((a, b) => a.title.localeCompare(b.title));
}
