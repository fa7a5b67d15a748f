import type { Options } from "./messages";

/** A model that the server has. */
export interface Model {
  name: string;
  digest: string;
  isTosa: boolean;
}

const TOKEN_KEY = "carina-token";

/** Fired on the window when the server wants a token, or another one. */
export const SIGN_IN_EVENT = "carina-sign-in";

export const token = {
  get: (): string | null => sessionStorage.getItem(TOKEN_KEY),
  set: (value: string): void => sessionStorage.setItem(TOKEN_KEY, value),
  clear: (): void => sessionStorage.removeItem(TOKEN_KEY),
};

// Protobuf's JSON writes 64-bit integers as strings. Their names give them away.
const INTEGER_FIELD = /bytes$|cycle|offset$|^cache_(hits|misses)$|^(arena_cache|sram)_size$/;

function withNumbers(value: unknown, field = ""): unknown {
  if (typeof value === "string") return INTEGER_FIELD.test(field) ? Number(value) : value;
  if (Array.isArray(value)) return value.map((item) => withNumbers(item));
  if (typeof value !== "object" || value === null || field === "labels") return value;
  return Object.fromEntries(Object.entries(value).map(([key, item]) => [key, withNumbers(item, key)]));
}

function parse<T>(json: string): T {
  const message = withNumbers(JSON.parse(json)) as T & { error?: { message: string } };
  if (message.error) throw new Error(message.error.message);
  return message;
}

async function request(path: string, init: RequestInit = {}): Promise<Response> {
  const secret = token.get();
  const headers: HeadersInit = secret ? { Authorization: `Bearer ${secret}` } : {};
  const response = await fetch(`api/v1/${path}`, { ...init, headers }).catch(() => {
    throw new Error("The server cannot be reached.");
  });
  if (response.status === 401) window.dispatchEvent(new Event(SIGN_IN_EVENT));
  if (response.ok) return response;
  if (response.headers.get("Content-Type") === "application/json") parse(await response.text());
  throw new Error(`The server answered with status ${response.status}.`);
}

export async function get<T>(path: string, signal?: AbortSignal): Promise<T> {
  return parse<T>(await (await request(path, { signal })).text());
}

export async function getBlob(path: string): Promise<Blob> {
  return (await request(path)).blob();
}

/** The messages of a streaming call, as they arrive. Aborting cancels the job. */
export async function* stream<T>(path: string, body: object, signal: AbortSignal): AsyncGenerator<T> {
  const response = await request(path, { method: "POST", body: JSON.stringify(body), signal });
  const reader = response.body!.pipeThrough(new TextDecoderStream()).getReader();
  let unfinished = "";
  for (let piece = await reader.read(); !piece.done; piece = await reader.read()) {
    const lines = (unfinished + piece.value).split("\n");
    unfinished = lines.pop() ?? "";
    for (const line of lines) yield parse<T>(line);
  }
}

export async function upload(file: File): Promise<Model> {
  const response = await request("models", { method: "POST", body: file });
  const { digest } = parse<{ digest: string }>(await response.text());
  return { name: file.name, digest, isTosa: (await file.slice(4, 8).text()) === "TOSA" };
}

export const modelField = ({ name, digest }: Model): object => ({ name, digest });

/** TOSA is compiled for ExecuTorch, which loads the raw format. */
export const formatFor = (model: Model): Options => (model.isTosa ? { format: "ARTIFACT_FORMAT_RAW" } : {});
