import { UploadModelResponse } from "./messages";

/** A model that the server has. */
export interface Model {
  name: string;
  digest: string;
  isTosa: boolean;
}

/** The generated reader of a message. */
export interface Reader<T> {
  fromJSON: (json: unknown) => T;
}

/** The server is away or busy, so the same request may succeed later. */
export class PassingError extends Error {}

const TOKEN_KEY = "carina-token";

/** Fired on the window when the server wants a token, or another one. */
export const SIGN_IN_EVENT = "carina-sign-in";

export const token = {
  get: (): string | null => sessionStorage.getItem(TOKEN_KEY),
  set: (value: string): void => sessionStorage.setItem(TOKEN_KEY, value),
  clear: (): void => sessionStorage.removeItem(TOKEN_KEY),
};

function unreachable(): never {
  throw new PassingError("The server cannot be reached.");
}

function parse(text: string): unknown {
  const json = JSON.parse(text) as { error?: { status: string; message: string } };
  if (json.error) throw new (json.error.status === "UNAVAILABLE" ? PassingError : Error)(json.error.message);
  return json;
}

async function request(path: string, init: RequestInit = {}): Promise<Response> {
  const secret = token.get();
  const headers: HeadersInit = secret ? { Authorization: `Bearer ${secret}` } : {};
  const response = await fetch(`api/v1/${path}`, { ...init, headers }).catch(unreachable);
  if (response.status === 401) window.dispatchEvent(new Event(SIGN_IN_EVENT));
  if (response.ok) return response;
  const isOurs = response.headers.get("Content-Type") === "application/json";
  const message = isOurs
    ? ((await response.json()) as { error: { message: string } }).error.message
    : `The server answered with status ${response.status}.`;
  throw new ([429, 502, 503, 504].includes(response.status) ? PassingError : Error)(message);
}

export async function get<T>(reader: Reader<T>, path: string, signal?: AbortSignal): Promise<T> {
  return reader.fromJSON(parse(await (await request(path, { signal })).text().catch(unreachable)));
}

export async function getBlob(path: string): Promise<Blob> {
  return (await request(path)).blob().catch(unreachable);
}

/** The messages of a streaming call, as they arrive. Aborting cancels the job. */
export async function* stream<T>(
  reader: Reader<T>,
  path: string,
  body: object,
  signal: AbortSignal,
): AsyncGenerator<T> {
  const response = await request(path, { method: "POST", body: JSON.stringify(body), signal });
  const pieces = response.body!.pipeThrough(new TextDecoderStream()).getReader();
  const next = (): Promise<ReadableStreamReadResult<string>> => pieces.read().catch(unreachable);
  let unfinished = "";
  for (let piece = await next(); !piece.done; piece = await next()) {
    const [rest = "", ...lines] = piece.value.split("\n");
    unfinished += rest;
    for (const line of lines) {
      yield reader.fromJSON(parse(unfinished));
      unfinished = line;
    }
  }
}

export async function upload(file: File): Promise<Model> {
  // A folder cannot be read, nor a file that has changed since it was chosen.
  const identifier = await file
    .slice(4, 8)
    .text()
    .catch(() => Promise.reject(new Error(`${file.name} cannot be read. Choose it again.`)));
  const response = await request("models", { method: "POST", body: file });
  const { digest } = UploadModelResponse.fromJSON(await response.json());
  return { name: file.name, digest, isTosa: identifier === "TOSA" };
}

export const modelField = ({ name, digest }: Model): object => ({ name, digest });
