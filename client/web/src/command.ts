import type { Job, Options } from "./messages";

const quoted = (word: string): string =>
  /^[\p{L}\p{N}_./,=+-]+$/u.test(word) ? word : `'${word.replaceAll("'", "'\\''")}'`;

export const isRaw = (job: Job): boolean => job.options?.format === "ARTIFACT_FORMAT_RAW";
export const isStandalone = (job: Job): boolean => job.options?.format === "ARTIFACT_FORMAT_STANDALONE";

/** The start of the names of a job's files, as the server has it: a C file includes its header by this name. */
export const stemOf = (job: Job): string =>
  job.model_name
    .replace(/^.*\//, "")
    .replace(/(?<=.)\.[^.]*$/, "")
    .replace(/_?(?:[^\w\u{a0}-\u{10ffff}]|[\u2028-\u202e\u2066-\u2069\ufffe\uffff])+/gu, "_") || "model";

export const artifactName = (job: Job): string =>
  stemOf(job) + (isStandalone(job) ? ".c" : isRaw(job) ? "_npu.npz" : "_npu.tflite");

/** As in "nchw" for LAYOUT_NCHW. Nothing for the default. */
const wordOf = (value = "UNSPECIFIED"): string | false =>
  !value.endsWith("UNSPECIFIED") && value.slice(value.lastIndexOf("_") + 1).toLowerCase();

/** Each option as the command line has it, with its value. */
export function flagsFor(options: Options = {}): string[] {
  const flags: string[] = [];
  const add = (flag: string, ...values: (string | number | boolean | undefined)[]): void => {
    for (const value of values) if (value) flags.push(value === true ? flag : `${flag} ${quoted(String(value))}`);
  };
  add("--board", options.board);
  add("--accelerator-config", options.accelerator);
  add("--config", ...(options.config_files ?? []).map((file) => file.name !== options.board && file.name));
  add("--system-config", options.system_config);
  add("--memory-mode", options.memory_mode);
  add("--arena-cache-size", options.arena_cache_size?.toString());
  add("--sram-size", options.sram_size?.toString());
  add("--optimise", options.optimise === "OPTIMISE_SIZE" && "Size");
  add("--input-type", wordOf(options.input_type));
  add("--output-type", wordOf(options.output_type));
  add("--outputs", options.outputs?.join(","));
  add("--input-layout", wordOf(options.input_layout));
  add("--output-layout", wordOf(options.output_layout));
  add("--cpu-operator", ...(options.cpu_operator_types ?? []));
  add("--disable-pass", ...(options.disabled_passes ?? []));
  add("--cop-format", options.payload_format === "PAYLOAD_FORMAT_COP2" && "COP2");
  add("--cpu-tensor-alignment", options.tensor_alignment);
  add("--max-block-dependency", options.max_block_dependency?.toString());
  add("--force-symmetric-int-weights", options.force_symmetric_weights);
  add("--advisory-budget", options.budget_is_advisory);
  add("--allow-inexact", options.allow_inexact);
  add("--separate-io-regions", options.separate_io_regions);
  return flags;
}

/** The command line that gives the same artifact. */
export function commandFor(job: Job): string {
  const model = job.model_name || "model.tflite";
  const path = quoted(model.startsWith("-") ? `./${model}` : model);
  return ["carina compile", path, "-o", quoted(artifactName(job)), ...flagsFor(job.options)].join(" ");
}
