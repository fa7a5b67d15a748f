import type { JSX } from "preact";
import { useState } from "preact/hooks";
import { getBlob, upload, type Model } from "../api";
import { messageOf } from "../format";
import { adjust, modelQuery } from "../route";
import { Failure } from "./basics";

const example = async (): Promise<File> => new File([await getBlob("example")], "example.tflite");

/** Uploads a model, and puts it into the view's URL. */
export function ModelDrop({ model }: { model?: Model }): JSX.Element {
  const [state, setState] = useState<{ over?: boolean; busy?: boolean; error?: string }>({});

  async function send(file?: File | Promise<File>): Promise<void> {
    setState({ busy: file !== undefined });
    if (!file) return;
    try {
      adjust(modelQuery(await upload(await file)));
      setState({});
    } catch (error) {
      setState({ error: messageOf(error) });
    }
  }

  return (
    <div
      class={`drop ${state.over ? "over" : ""} ${model ? "filled" : ""}`}
      onDragOver={(event) => {
        event.preventDefault();
        setState({ over: true });
      }}
      onDragLeave={() => setState({})}
      onDrop={(event) => {
        event.preventDefault();
        void send(event.dataTransfer?.files[0]);
      }}
    >
      <strong role="status">{state.busy ? "Uploading…" : (model?.name ?? "Drop a .tflite or .tosa file here")}</strong>
      <div class="actions">
        <label class="button">
          {model ? "Choose another file" : "Choose a file"}
          <input class="unseen" type="file" onChange={(event) => void send(event.currentTarget.files?.[0])} />
        </label>
        <button type="button" onClick={() => void send(example())}>
          Try the example
        </button>
      </div>
      <Failure message={state.error} />
    </div>
  );
}
