import type { JSX } from "preact";
import { useState } from "preact/hooks";
import { chip, messageOf } from "../format";
import type { ConfigFile, ListTargetsResponse, Options } from "../messages";
import { lacksText, readConfigFile, sectionsOf, type Settings } from "../settings";
import { Failure, Field } from "./basics";
import { ChoiceField, FileButton, Switch, TextField } from "./inputs";

interface Props {
  targets: ListTargetsResponse;
  options: Options;
  change: (options: Options) => void;
}

const MAX_FILE_BYTES = 1 << 20;

const listOf = (text: string): string[] =>
  text
    .split(",")
    .map((word) => word.trim())
    .filter(Boolean);

function SizeField({
  label,
  field,
  options,
  change,
}: Props & { label: string; field: "arena_cache_size" | "sram_size" }) {
  const size = options[field];
  return (
    <TextField
      label={label}
      type="number"
      placeholder="The target's own"
      value={size === undefined ? "" : String(size / 1024)}
      onValue={(text) => change({ [field]: text ? Math.round(1024 * Number(text)) : undefined })}
    />
  );
}

function TargetChoice({ targets, options, change }: Props): JSX.Element {
  const ownBoards = (options.config_files ?? []).filter((file) => sectionsOf([file], "Board").length > 0);
  const choose = (name: string): void => {
    const isNpu = targets.accelerators.some(({ accelerator }) => accelerator === name);
    change({ accelerator: isNpu ? name : undefined, board: isNpu ? undefined : name });
  };
  return (
    <Field label="Accelerator or board">
      <select
        value={options.board ?? options.accelerator}
        title={targets.boards.find(({ name }) => name === options.board)?.description}
        onChange={(event) => choose(event.currentTarget.value)}
      >
        <optgroup label="Accelerators">
          {targets.accelerators.map(({ accelerator }) => (
            <option value={accelerator}>Ethos-{chip(accelerator)}</option>
          ))}
        </optgroup>
        <optgroup label="Boards">
          {[...ownBoards.map(({ name }) => ({ name, description: name })), ...targets.boards].map((board) => (
            <option value={board.name}>{board.description}</option>
          ))}
        </optgroup>
      </select>
    </Field>
  );
}

function ConfigFiles({ options, change }: Props): JSX.Element {
  const [error, setError] = useState<string>();
  const files = options.config_files ?? [];
  async function add(chosen: File): Promise<void> {
    if (chosen.size > MAX_FILE_BYTES) throw new Error(`${chosen.name} is larger than a configuration file may be.`);
    const file = await readConfigFile(chosen);
    // One that stands in for a file of an earlier job takes its place, whatever folder that was in.
    const place = files.findIndex(({ name }) => name.split(/[\\/]/).at(-1) === file.name);
    const named = { ...file, name: files[place]?.name ?? file.name };
    const asBoard = sectionsOf([file], "Board").length > 0 && { board: named.name, accelerator: undefined };
    change({
      config_files: place < 0 ? [...files, named] : files.map((old, i) => (i === place ? named : old)),
      ...asBoard,
    });
    setError(undefined);
  }
  function remove(file: ConfigFile): void {
    const unless = (kind: string, name = ""): string | undefined =>
      sectionsOf([file], kind).includes(name) ? undefined : name || undefined;
    change({
      config_files: files.filter((other) => other !== file),
      board: options.board === file.name ? undefined : options.board,
      system_config: unless("System_Config", options.system_config),
      memory_mode: unless("Memory_Mode", options.memory_mode),
    });
  }
  const missing = files.find(lacksText);
  return (
    <>
      <div class="actions">
        <FileButton onFile={(file) => void add(file).catch((cause) => setError(messageOf(cause)))}>
          Add a vendor's .ini or a board file
        </FileButton>
        {files.map((file) => (
          <button type="button" aria-label={`Remove ${file.name}`} onClick={() => remove(file)}>
            {file.name} ×
          </button>
        ))}
      </div>
      <Failure
        message={error ?? (missing && `The server keeps only the name of ${missing.name}. Add the file again.`)}
      />
    </>
  );
}

function EdgeFields({ options, change }: Props): JSX.Element {
  const type = (label: string, field: "input_type" | "output_type"): JSX.Element => (
    <ChoiceField
      label={label}
      value={options[field]}
      choices={[
        ["", "As in the model"],
        ["EDGE_TYPE_QUANTISED", "The integers behind a float"],
        ["EDGE_TYPE_INT8", "int8"],
        ["EDGE_TYPE_UINT8", "uint8"],
        ["EDGE_TYPE_INT16", "int16"],
        ["EDGE_TYPE_FLOAT32", "float32"],
      ]}
      onValue={(value) => change({ [field]: value })}
    />
  );
  const layout = (label: string, field: "input_layout" | "output_layout"): JSX.Element => (
    <ChoiceField
      label={label}
      value={options[field]}
      choices={[
        ["", "As in the model"],
        ["LAYOUT_NHWC", "NHWC"],
        ["LAYOUT_NCHW", "NCHW"],
      ]}
      onValue={(value) => change({ [field]: value })}
    />
  );
  return (
    <>
      {type("Input type", "input_type")}
      {type("Output type", "output_type")}
      {layout("Input layout", "input_layout")}
      {layout("Output layout", "output_layout")}
      <TextField
        label="End at these tensors"
        placeholder="boxes, scores"
        value={options.outputs?.join(", ")}
        onValue={(text) => change({ outputs: listOf(text) })}
      />
    </>
  );
}

function RareFields({ targets, options, change }: Props): JSX.Element {
  const whole = (label: string, field: "tensor_alignment" | "max_block_dependency", usual: string): JSX.Element => (
    <TextField
      label={label}
      type="number"
      placeholder={usual}
      value={options[field]?.toString()}
      onValue={(text) => change({ [field]: text ? Math.round(Number(text)) : undefined })}
    />
  );
  return (
    <>
      <ChoiceField
        label="Write"
        value={options.format}
        choices={[
          ["", "What suits the model"],
          ["ARTIFACT_FORMAT_TFLITE", ".tflite, for TFLite Micro"],
          ["ARTIFACT_FORMAT_STANDALONE", "C, with no interpreter"],
          ["ARTIFACT_FORMAT_RAW", ".npz, for ExecuTorch"],
        ]}
        onValue={(format) => change({ format })}
      />
      <ChoiceField
        label="Driver payload"
        value={options.payload_format}
        choices={[
          ["", "COP1"],
          ["PAYLOAD_FORMAT_COP2", "COP2"],
        ]}
        onValue={(payload_format) => change({ payload_format })}
      />
      <TextField
        label="Keep on the CPU"
        placeholder="SOFTMAX, MEAN"
        value={options.cpu_operator_types?.join(", ")}
        onValue={(text) => change({ cpu_operator_types: listOf(text) })}
      />
      <TextField
        label="Leave out passes"
        placeholder={targets.optional_passes.slice(0, 2).join(", ")}
        value={options.disabled_passes?.join(", ")}
        onValue={(text) => change({ disabled_passes: listOf(text) })}
      />
      {whole("Tensor alignment, bytes", "tensor_alignment", "16")}
      {whole("Most block dependency", "max_block_dependency", "The NPU's own")}
    </>
  );
}

const SWITCHES = {
  budget_is_advisory: "If nothing fits, take the smallest schedule",
  allow_inexact: "Allow results that are off by 1",
  separate_io_regions: "Separate regions for inputs and outputs",
  force_symmetric_weights: "Take the weights' zero points as 0",
} as const;

/** Every option of `carina compile` that decides the result. */
export function SettingsForm(given: {
  targets: ListTargetsResponse;
  settings: Settings;
  onChange: (settings: Settings) => void;
}): JSX.Element {
  const { targets, settings, onChange } = given;
  const { options, labels } = settings;
  const change = (changes: Options): void => onChange({ options: { ...options, ...changes }, labels });
  const props = { targets, options, change };
  const section = (
    label: string,
    field: "system_config" | "memory_mode",
    kind: string,
    builtIn: string[],
  ): JSX.Element => {
    const names = new Set([...sectionsOf(options.config_files ?? [], kind), ...builtIn]);
    return (
      <ChoiceField
        label={label}
        value={options[field]}
        choices={[["", "The target's own"], ...[...names].map((name): [string, string] => [name, name])]}
        onValue={(name) => change({ [field]: name })}
      />
    );
  };
  const usual = [
    "board",
    "accelerator",
    "config_files",
    "system_config",
    "memory_mode",
    "optimise",
    "arena_cache_size",
  ];
  const [isOpen] = useState(Object.keys({ ...options, ...labels }).some((field) => !usual.includes(field)));
  return (
    <>
      <div class="fields">
        <TargetChoice {...props} />
        {section("System config", "system_config", "System_Config", targets.system_configs)}
        {section("Memory mode", "memory_mode", "Memory_Mode", targets.memory_modes)}
        <ChoiceField
          label="Optimise for"
          value={options.optimise === "OPTIMISE_SIZE" ? options.optimise : undefined}
          choices={[
            ["", "Speed"],
            ["OPTIMISE_SIZE", "Least SRAM"],
          ]}
          onValue={(optimise) => change({ optimise })}
        />
        <SizeField label="SRAM budget, KiB" field="arena_cache_size" {...props} />
      </div>
      <ConfigFiles {...props} />
      <details open={isOpen}>
        <summary>More options</summary>
        <div class="fields">
          <SizeField label="All the SRAM, KiB" field="sram_size" {...props} />
          <EdgeFields {...props} />
          <RareFields {...props} />
          <TextField
            label="Labels"
            placeholder="project=doorbell, commit=4f2a"
            value={Object.entries(labels)
              .map((label) => label.join("="))
              .join(", ")}
            onValue={(text) => {
              const pairs = listOf(text).map((label) => label.split("="));
              onChange({
                options,
                labels: Object.fromEntries(pairs.map(([key = "", ...rest]) => [key, rest.join("=")])),
              });
            }}
          />
        </div>
        <div class="fields">
          {Object.entries(SWITCHES).map(([field, words]) => (
            <Switch value={options[field as keyof typeof SWITCHES]} onValue={(value) => change({ [field]: value })}>
              {words}
            </Switch>
          ))}
        </div>
      </details>
    </>
  );
}
