// What a model is compiled with. It lives in the URL, but for the text of configuration files, which is too long for
// that and which the server's history does not keep either. That stays in this tab, under a key that the URL has.

import type { Model } from "./api";
import { CompileOptions, type ConfigFile, type Job, type Options } from "./messages";
import type { Query } from "./route";

export interface Settings {
  options: Options;
  labels: Record<string, string>;
}

const DEFAULTS = CompileOptions.fromJSON({});

/** Arm's standard sections are built into the compiler. */
export const lacksText = ({ name, text }: ConfigFile): boolean => !text && name !== "Arm/vela.ini";

export function keepFiles(key: string, files: ConfigFile[] = []): string | undefined {
  if (files.length === 0) return undefined;
  sessionStorage.setItem(`carina-files-${key}`, JSON.stringify(files));
  return key;
}

const keptFiles = (key = ""): ConfigFile[] =>
  JSON.parse(sessionStorage.getItem(`carina-files-${key}`) ?? "[]") as ConfigFile[];

export async function readConfigFile(file: File): Promise<ConfigFile> {
  const bytes = new Uint8Array(await file.arrayBuffer());
  const encoding = { 255: "utf-16le", 254: "utf-16be" }[bytes[0] ?? 0];
  return { name: file.name, text: new TextDecoder(encoding).decode(bytes) || "\n" };
}

/** The names of one kind of section, such as "Memory_Mode". The compiler reads the rest. */
export const sectionsOf = (files: ConfigFile[], kind: string): string[] =>
  files.flatMap(({ text }) =>
    [...text.matchAll(new RegExp(`^\\s*\\[\\s*${kind}\\.(.+?)\\s*\\]`, "gim"))].map(([, name = ""]) => name),
  );

function withoutDefaults(options: Options): Options {
  const isSet = ([field, value]: [string, unknown]): boolean =>
    JSON.stringify(value) !== JSON.stringify(DEFAULTS[field as keyof Options]) && value !== undefined;
  return Object.fromEntries(Object.entries(options).filter(isSet));
}

function parsed(json = "{}"): object {
  try {
    return Object(JSON.parse(json)) as object;
  } catch {
    return {}; // The address has been cut or mistyped, and the form then shows the defaults.
  }
}

export function settingsOf(query: Query): Settings {
  const options = withoutDefaults(CompileOptions.fromJSON(parsed(query.options)));
  const kept = keptFiles(query.files);
  const config_files = options.config_files?.map((file) => kept.find(({ name }) => name === file.name) ?? file);
  return { options: { ...options, config_files }, labels: parsed(query.labels) as Settings["labels"] };
}

export function settingsQuery({ options, labels }: Settings): Query {
  const json = (value: object): string | undefined =>
    Object.keys(value).length > 0 ? JSON.stringify(value) : undefined;
  const config_files = options.config_files?.map(({ name }) => ({ name, text: "" }));
  return { options: json(withoutDefaults({ ...options, config_files })), labels: json(labels) };
}

/** A job's commit is not passed on: what is tried here is no result of that commit. */
export function jobQuery(job: Job): Query {
  const labels = Object.fromEntries(Object.entries(job.labels).filter(([key]) => key !== "commit"));
  return { ...settingsQuery({ options: job.options ?? {}, labels }), files: job.id };
}

/** TOSA is compiled for ExecuTorch, which loads the raw format, unless the options say otherwise. */
export const optionsFor = (model: Model, options: Options): Options =>
  model.isTosa && !options.format ? { ...options, format: "ARTIFACT_FORMAT_RAW" } : options;

/** The options that say what the device is, and those that say how to treat the model. */
export function splitOptions(options: Options): [Options, Options] {
  const { board, accelerator, config_files, system_config, memory_mode, arena_cache_size, sram_size, ...rest } =
    options;
  return [{ board, accelerator, config_files, system_config, memory_mode, arena_cache_size, sram_size }, rest];
}
