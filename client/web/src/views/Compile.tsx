import type { JSX } from "preact";
import { Busy, Card, Heading, Loaded } from "../components/basics";
import { Miss } from "../components/Miss";
import { ModelDrop } from "../components/ModelDrop";
import { Passes } from "../components/Passes";
import { SettingsForm } from "../components/SettingsForm";
import { useCompilation, useGet } from "../hooks";
import { ListTargetsResponse } from "../messages";
import { adjust, modelOf, type Query } from "../route";
import { keepFiles, lacksText, settingsOf, settingsQuery, type Settings } from "../settings";

const DEFAULT_NPU = "ethos-u55-128";

export function Compile({ query }: { query: Query }): JSX.Element {
  const targets = useGet(ListTargetsResponse, "targets");
  const [compilation, start] = useCompilation(JSON.stringify(query));
  const model = modelOf(query);
  const settings = settingsOf(query);
  const { options } = settings;
  if (!options.board) options.accelerator ??= DEFAULT_NPU;

  function change(next: Settings): void {
    const files = next.options.config_files;
    const key = files === options.config_files ? query.files : keepFiles(String(Date.now()), files);
    adjust({ ...settingsQuery(next), files: key });
  }

  const isReady = model !== undefined && !options.config_files?.some(lacksText);
  function submit(next: Settings): void {
    change(next);
    if (isReady) start(model, next);
  }

  return (
    <>
      <Heading title="Compile a model" detail="See its latency, memory and CPU operators on an Ethos-U NPU." />
      <ModelDrop model={model} />
      <Card title="Target">
        <form
          onSubmit={(event) => {
            event.preventDefault();
            submit(settings);
          }}
        >
          <Loaded from={targets}>
            {(list) => <SettingsForm targets={list} settings={settings} onChange={change} />}
          </Loaded>
          <button class="primary" disabled={!isReady || compilation.stage !== undefined}>
            Compile
          </button>
        </form>
      </Card>
      <Miss message={compilation.error} options={options} onRetry={(more) => submit({ ...settings, options: more })} />
      {compilation.stage && (
        <Card title="Progress">
          <Passes passes={compilation.passes} />
          <Busy>{compilation.stage}</Busy>
        </Card>
      )}
    </>
  );
}
