import type { JSX } from "preact";
import { get } from "../api";
import { Heading, Loaded, Stat } from "../components/basics";
import { bytes, count, percent } from "../format";
import { pause, useLoader } from "../hooks";
import { GetStatusResponse } from "../messages";

const REFRESH_MS = 2000;

function Load({ status }: { status: GetStatusResponse }): JSX.Element {
  const { workers, running_jobs, cache_hits, cache_bytes, max_cache_bytes } = status;
  const jobs = cache_hits + status.cache_misses;
  const hitRate = cache_hits / Math.max(jobs, 1);
  return (
    <>
      <div class="stats">
        <Stat
          label="Queue"
          value={count(status.queued_jobs)}
          detail={`waiting; a tenant may queue ${status.max_queued_jobs}`}
        />
        <Stat label="Workers" value={`${running_jobs} of ${workers}`} detail="busy" share={running_jobs / workers} />
        <Stat
          label="Cache hit rate"
          value={jobs > 0 ? percent(hitRate) : "–"}
          detail={`of your ${count(jobs)} jobs since the start`}
          share={hitRate}
        />
        <Stat
          label="Cache"
          value={bytes(cache_bytes)}
          detail={`of ${bytes(max_cache_bytes)} on disk`}
          share={cache_bytes / Math.max(max_cache_bytes, 1)}
        />
      </div>
      <p class="muted">
        Carina {status.version}, up for {count(Math.floor(status.uptime_seconds / 60))} min. You are the tenant “
        {status.tenant}”, and may send models of up to {bytes(status.max_model_bytes)}. More is in the{" "}
        <a href="metrics">metrics</a>.
      </p>
    </>
  );
}

export function Server(): JSX.Element {
  const status = useLoader<GetStatusResponse>("status", async (publish, signal) => {
    while (!signal.aborted) {
      publish(await get(GetStatusResponse, "status", signal));
      await pause(REFRESH_MS);
    }
  });
  return (
    <>
      <Heading title="Server" detail="The replica that answered, refreshed every two seconds." />
      <Loaded from={status}>{(value) => <Load status={value} />}</Loaded>
    </>
  );
}
