import type { Job } from "./messages";

const quoted = (word: string): string => (/^[\w./,=+-]+$/.test(word) ? word : `'${word.replaceAll("'", "'\\''")}'`);

export const isRaw = (job: Job): boolean => job.options?.format === "ARTIFACT_FORMAT_RAW";

/** The start of the names of a job's files. */
export const stemOf = (job: Job): string => job.model_name.replace(/\.\w+$/, "").replace(/\W+/g, "_") || "model";

export const artifactName = (job: Job): string => `${stemOf(job)}_npu.${isRaw(job) ? "npz" : "tflite"}`;

/** The command line that gives the same artifact. */
export function commandFor(job: Job): string {
  const options = job.options ?? {};
  const model = job.model_name || "model.tflite";
  const output = options.format === "ARTIFACT_FORMAT_STANDALONE" ? `${stemOf(job)}.c` : artifactName(job);
  const words = ["carina", "compile", model.startsWith("-") ? `./${model}` : model, "-o", output];
  const add = (flag: string, ...values: (string | number | false | undefined)[]): void => {
    for (const value of values) if (value) words.push(flag, String(value));
  };
  add("--board", options.board);
  add("--accelerator-config", options.accelerator);
  add("--config", ...(options.config_files ?? []).map((file) => file.name !== options.board && file.name));
  add("--system-config", options.system_config);
  add("--memory-mode", options.memory_mode);
  add("--arena-cache-size", options.arena_cache_size?.toString());
  add("--sram-size", options.sram_size?.toString());
  add("--optimise", options.optimise === "OPTIMISE_SIZE" && "Size");
  add("--input-layout", options.input_layout === "LAYOUT_NCHW" && "nchw");
  add("--output-layout", options.output_layout === "LAYOUT_NCHW" && "nchw");
  add("--cpu-operator", ...(options.cpu_operator_types ?? []));
  add("--disable-pass", ...(options.disabled_passes ?? []));
  add("--cop-format", options.payload_format === "PAYLOAD_FORMAT_COP2" && "COP2");
  add("--cpu-tensor-alignment", options.tensor_alignment);
  add("--max-block-dependency", options.max_block_dependency?.toString());
  if (options.force_symmetric_weights) words.push("--force-symmetric-int-weights");
  if (options.budget_is_advisory) words.push("--advisory-budget");
  if (options.allow_inexact) words.push("--allow-inexact");
  if (options.separate_io_regions) words.push("--separate-io-regions");
  return words.map(quoted).join(" ");
}
