import { useEffect, useRef, useState } from "preact/hooks";
import { get, modelField, stream, type Model } from "./api";
import { messageOf } from "./format";
import type { CompileEvent, Options, Progress } from "./messages";
import { go } from "./route";

export interface Loading<T> {
  value?: T;
  error?: string;
}

/** Runs `load` whenever `key` changes, and aborts the run before. It may publish several values. */
export function useLoader<T>(
  key: string,
  load: (publish: (value: T) => void, signal: AbortSignal) => Promise<void>,
): Loading<T> {
  const [state, setState] = useState<Loading<T> & { key: string }>({ key });
  useEffect(() => {
    const control = new AbortController();
    const update = (next: Loading<T>): void => {
      if (!control.signal.aborted) setState({ ...next, key });
    };
    load((value) => update({ value }), control.signal).catch((error) => update({ error: messageOf(error) }));
    return () => control.abort();
  }, [key]);
  return state.key === key ? state : {};
}

export const useGet = <T>(path: string): Loading<T> =>
  useLoader<T>(path, async (publish, signal) => publish(await get<T>(path, signal)));

export interface Compilation {
  /** Set while a job is open. */
  stage?: string;
  passes: Progress["passes"];
  error?: string;
}

/** The state of a compilation, and a function that starts one. A finished job opens its page. */
export function useCompilation(): [Compilation, (model: Model, options: Options, labels?: object) => void] {
  const [state, setState] = useState<Compilation>({ passes: [] });
  const control = useRef<AbortController>();
  useEffect(() => () => control.current?.abort(), []);

  async function follow(request: object, signal: AbortSignal): Promise<void> {
    setState({ stage: "Sending", passes: [] });
    let id = "";
    for await (const { queue, progress, job } of stream<CompileEvent>("compile", request, signal)) {
      const waiting = queue && !queue.running && queue.jobs_ahead > 0;
      const stage = waiting ? `Waiting behind ${queue.jobs_ahead} jobs` : "Compiling";
      setState(({ passes }) => ({ stage, passes: [...passes, ...(progress?.passes ?? [])] }));
      id = job?.id ?? id;
    }
    go(`jobs/${id}`);
  }

  function start(model: Model, options: Options, labels?: object): void {
    control.current?.abort();
    const { signal } = (control.current = new AbortController());
    follow({ model: modelField(model), options, labels }, signal).catch((error) => {
      if (!signal.aborted) setState({ passes: [], error: messageOf(error) });
    });
  }
  return [state, start];
}
