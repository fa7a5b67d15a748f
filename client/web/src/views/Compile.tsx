import type { JSX } from "preact";
import { formatFor } from "../api";
import { Busy, Card, Failure, Field, Heading, Loaded } from "../components/basics";
import { ModelDrop } from "../components/ModelDrop";
import { Passes } from "../components/Passes";
import { chip } from "../format";
import { useCompilation, useGet } from "../hooks";
import type { Options, Targets } from "../messages";
import { adjust, modelOf, type Query } from "../route";

const DEFAULT_TARGET = "ethos-u55-128";

function optionsOf({ target = DEFAULT_TARGET, system, mode, optimise, budget }: Query): Options {
  return {
    [target.startsWith("ethos-") ? "accelerator" : "board"]: target,
    system_config: system,
    memory_mode: mode,
    optimise,
    arena_cache_size: budget ? Math.round(1024 * Number(budget)) : undefined,
  };
}

function TargetFields({ targets, query }: { targets: Targets; query: Query }): JSX.Element {
  const bind = (key: string, usual = "") => ({
    value: query[key] ?? usual,
    onChange: (event: { currentTarget: { value: string } }) => adjust({ [key]: event.currentTarget.value }),
  });
  const names = (key: string, choices: string[]): JSX.Element => (
    <select {...bind(key)}>
      <option value="">The target's own</option>
      {choices.map((name) => (
        <option>{name}</option>
      ))}
    </select>
  );
  return (
    <div class="fields">
      <Field label="Accelerator or board">
        <select {...bind("target", DEFAULT_TARGET)}>
          <optgroup label="Accelerators">
            {targets.accelerators.map(({ accelerator }) => (
              <option value={accelerator}>Ethos-{chip(accelerator)}</option>
            ))}
          </optgroup>
          <optgroup label="Boards">
            {targets.boards.map(({ name, description }) => (
              <option value={name}>{description}</option>
            ))}
          </optgroup>
        </select>
      </Field>
      <Field label="System config">{names("system", targets.system_configs)}</Field>
      <Field label="Memory mode">{names("mode", targets.memory_modes)}</Field>
      <Field label="Optimise for">
        <select {...bind("optimise")}>
          <option value="">Speed</option>
          <option value="OPTIMISE_SIZE">Least SRAM</option>
        </select>
      </Field>
      <Field label="SRAM budget, KiB">
        <input
          type="number"
          min={1}
          step="any"
          placeholder="The target's own"
          name="budget"
          defaultValue={query.budget}
        />
      </Field>
    </div>
  );
}

export function Compile({ query }: { query: Query }): JSX.Element {
  const targets = useGet<Targets>("targets");
  const [compilation, start] = useCompilation();
  const model = modelOf(query);

  function submit(event: JSX.TargetedSubmitEvent<HTMLFormElement>): void {
    event.preventDefault();
    const settings = { ...query, budget: new FormData(event.currentTarget).get("budget") as string };
    adjust(settings);
    if (model) start(model, { ...optionsOf(settings), ...formatFor(model) });
  }

  return (
    <>
      <Heading title="Compile a model" detail="See its latency, memory and CPU operators on an Ethos-U NPU." />
      <ModelDrop model={model} />
      <Card title="Target">
        <form onSubmit={submit}>
          <Loaded from={targets}>{(list) => <TargetFields targets={list} query={query} />}</Loaded>
          <button class="primary" disabled={!model || compilation.stage !== undefined}>
            Compile
          </button>
        </form>
      </Card>
      <Failure message={compilation.error} />
      {compilation.stage && (
        <Card title="Progress">
          <Passes passes={compilation.passes} />
          <Busy>{compilation.stage}</Busy>
        </Card>
      )}
    </>
  );
}
