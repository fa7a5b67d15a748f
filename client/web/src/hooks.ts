import { useEffect, useRef, useState } from "preact/hooks";
import { get, modelField, PassingError, stream, type Model, type Reader } from "./api";
import { messageOf } from "./format";
import { CompileResponse, type Progress } from "./messages";
import { go } from "./route";
import { keepFiles, optionsFor, type Settings } from "./settings";

export interface Loading<T> {
  value?: T;
  error?: string;
}

const RETRY_MS = 2000;

export const pause = (milliseconds: number): Promise<void> => new Promise((resume) => setTimeout(resume, milliseconds));

/**
 * Runs `load` whenever `key` changes, and aborts the run before. It may publish several values. While the server is
 * away, it shows that and tries again.
 */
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
    async function run(): Promise<void> {
      try {
        await load((value) => update({ value }), control.signal);
      } catch (error) {
        const passes = error instanceof PassingError;
        update({ error: messageOf(error) + (passes ? " Trying again…" : "") });
        if (passes) await pause(RETRY_MS);
        if (passes && !control.signal.aborted) await run();
      }
    }
    update({});
    void run();
    return () => control.abort();
  }, [key]);
  return state.key === key ? state : {};
}

export const useGet = <T>(reader: Reader<T>, path: string): Loading<T> =>
  useLoader<T>(path, async (publish, signal) => publish(await get(reader, path, signal)));

export interface Compilation {
  /** Set while a job is open. */
  stage?: string;
  passes: Progress["passes"];
  error?: string;
}

export type Start = (model: Model, settings: Settings, pageOf?: (id: string) => string) => void;

/**
 * The state of a compilation, and a function that starts one. A finished job opens its page. An error lasts until
 * `about` changes, which says what was compiled.
 */
export function useCompilation(about = ""): [Compilation, Start] {
  const [state, setState] = useState<Compilation>({ passes: [] });
  const control = useRef<AbortController>();
  useEffect(() => () => control.current?.abort(), []);
  useEffect(() => setState((now) => ({ ...now, error: undefined })), [about]);

  async function follow(request: object, signal: AbortSignal): Promise<string> {
    setState({ stage: "Sending", passes: [] });
    let id = "";
    for await (const { queue, progress, job } of stream(CompileResponse, "compile", request, signal)) {
      const waiting = queue && !queue.running && queue.jobs_ahead > 0;
      const stage = waiting ? `Waiting behind ${queue.jobs_ahead} jobs` : "Compiling";
      setState(({ passes }) => ({ stage, passes: [...passes, ...(progress?.passes ?? [])] }));
      id = job?.id ?? id;
    }
    return id;
  }

  const start: Start = (model, { options, labels }, pageOf = (id) => `jobs/${id}`) => {
    control.current?.abort();
    const { signal } = (control.current = new AbortController());
    follow({ model: modelField(model), options: optionsFor(model, options), labels }, signal)
      .then((id) => {
        keepFiles(id, options.config_files);
        go(pageOf(id));
      })
      .catch((error) => signal.aborted || setState({ passes: [], error: messageOf(error) }));
  };
  return [state, start];
}
