import type { JSX } from "preact";
import { get } from "../api";
import { axis, byteTicks, Chart, colour } from "../charts/Chart";
import { Card, Failure } from "../components/basics";
import { ChoiceField } from "../components/inputs";
import { commonSramOf, hidesWork, latencyOf } from "../figures";
import { bytes, change, count, seconds } from "../format";
import { useLoader } from "../hooks";
import { ListJobsResponse, type Job } from "../messages";
import { adjust, go, link } from "../route";
import { changedSettings, commitOf, isSlowdown, stepsOf, trendsOf, type Step, type Trend } from "../trends";

const MAX_JOBS = 3000;
const MAX_SLOWDOWNS = 8;
const MAX_DRAWN = 6;

const comparisonOf = ({ before, after }: Step): string => `compare/${before.id}/${after.id}`;

function Line({ trend }: { trend: Trend }): JSX.Element {
  const { jobs } = trend;
  const steps = [undefined, ...stepsOf(trend)];
  const figures = [
    { title: "Latency", value: latencyOf, format: seconds },
    { title: "SRAM", value: commonSramOf(jobs), format: bytes },
    { title: "Flash", value: (job: Job) => job.artifact_bytes, format: bytes },
  ];
  const mark = (item: number): object => {
    const step = steps[item];
    const [isSlower, isChanged] = step ? [isSlowdown(step), changedSettings(step) !== ""] : [false, false];
    const color = colour(isSlower ? "red" : isChanged ? "amber" : "accent");
    const usual = jobs.length > 30 ? 4 : 8;
    return {
      symbol: isChanged ? "diamond" : "circle",
      symbolSize: isSlower || isChanged ? 13 : usual,
      itemStyle: { color },
    };
  };
  return (
    <section aria-label={trend.title}>
      <h3>
        {trend.title}, over {jobs.length} commits
      </h3>
      <div class="trends">
        {figures.map(({ title, value, format }) => (
          <Chart
            label={`${title} over commits`}
            height={170}
            draw={() => ({
              xAxis: axis(String, { type: "category", data: jobs.map(commitOf) }),
              yAxis: axis(format, {
                name: title,
                nameGap: 8,
                nameTextStyle: { color: colour("muted") },
                ...(format === bytes ? byteTicks(2 * Math.max(...jobs.map(value))) : { splitNumber: 3 }),
              }),
              dataZoom: { type: "inside", zoomOnMouseWheel: "ctrl", preventDefaultMouseMove: false },
              series: {
                type: "line",
                step: "end",
                showAllSymbol: true,
                data: jobs.map((job, item) => ({ value: value(job), ...mark(item) })),
                color: colour("accent"),
              },
            })}
            describe={(item) => [
              commitOf(jobs[item]!),
              format(value(jobs[item]!)),
              steps[item] ? changedSettings(steps[item]) : "",
            ]}
            onPick={(item) => go(steps[item] ? comparisonOf(steps[item]) : `jobs/${jobs[item]?.id}`)}
          />
        ))}
      </div>
    </section>
  );
}

/** The commits that made a model slower or changed its settings, the newest first. */
function Slowdowns({ trends }: { trends: Trend[] }): JSX.Element {
  const steps = trends
    .flatMap((trend) => stepsOf(trend).map((step) => ({ ...step, title: trend.title })))
    .filter((step) => isSlowdown(step) || changedSettings(step))
    .sort((a, b) => b.after.id.localeCompare(a.after.id));
  const effectOf = ({ before, after }: Step): string =>
    hidesWork(before, after) ? "more work on the CPU" : `${change(latencyOf(before), latencyOf(after))} in latency`;
  return (
    <ul class="notes" aria-label="Slowdowns">
      {steps.length === 0 && <li>No commit has made a model slower.</li>}
      {steps.slice(0, MAX_SLOWDOWNS).map((step) => (
        <li>
          <a class={`key ${isSlowdown(step) ? "red" : "amber"}`} href={link(comparisonOf(step))}>
            {commitOf(step.after)}: {effectOf(step)} for {step.title}
          </a>{" "}
          <code class="muted">{changedSettings(step)}</code>
        </li>
      ))}
      {steps.length > MAX_SLOWDOWNS && (
        <li class="muted">{steps.length - MAX_SLOWDOWNS} earlier ones are marked in the charts.</li>
      )}
    </ul>
  );
}

/** Of the jobs that match a search and have a commit label. `chosen` is the title of the one line to draw. */
export function Trends({ search = "", chosen }: { search?: string; chosen?: string }): JSX.Element | null {
  const { value, error } = useLoader<{ trends: Trend[]; isCut: boolean }>(search, async (publish, signal) => {
    const jobs: Job[] = [];
    let page_token = "";
    do {
      const filter = new URLSearchParams({ page_size: "500", search: `${search} commit=`, page_token });
      const page = await get(ListJobsResponse, `jobs?${filter.toString()}`, signal);
      jobs.push(...page.jobs);
      page_token = page.next_page_token;
    } while (page_token && jobs.length < MAX_JOBS);
    publish({ trends: trendsOf(jobs), isCut: page_token !== "" });
  });
  if (!value?.trends.length) return error ? <Failure message={`No trends: ${error}`} /> : null;
  const { trends, isCut } = value;
  const one = trends.filter(({ title }) => title === chosen);
  const shown = one.length > 0 ? one : trends;
  const hint = `${isCut ? `Of the newest ${count(MAX_JOBS)} jobs. ` : ""}Red is slower, and a diamond has other settings. Click one to compare.`;
  return (
    <Card title="Trends over commits" hint={hint}>
      <Slowdowns trends={shown} />
      {trends.length > 1 && (
        <ChoiceField
          label="Model and target"
          value={one[0]?.title}
          choices={[
            ["", trends.length > MAX_DRAWN ? `The first ${MAX_DRAWN} of ${trends.length}` : "All"],
            ...trends.map(({ title }): [string, string] => [title, title]),
          ]}
          onValue={(trend) => adjust({ trend })}
        />
      )}
      {shown.slice(0, MAX_DRAWN).map((trend) => (
        <Line key={trend.title} trend={trend} />
      ))}
    </Card>
  );
}
