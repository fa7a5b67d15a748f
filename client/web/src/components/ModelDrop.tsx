import type { JSX } from "preact";
import { useEffect, useRef, useState } from "preact/hooks";
import { getBlob, upload, type Model } from "../api";
import { messageOf } from "../format";
import { adjust, modelQuery } from "../route";
import { Failure } from "./basics";
import { FileButton } from "./inputs";

const example = async (): Promise<File> => new File([await getBlob("example")], "example.tflite");

/** Uploads a model, and puts it into the view's URL. */
export function ModelDrop({ model }: { model?: Model }): JSX.Element {
  const [state, setState] = useState<{ over?: boolean; busy?: boolean; error?: string }>({});
  // Only the last file counts, and none once the view is gone.
  const uploads = useRef(0);
  useEffect(() => () => void ++uploads.current, []);

  async function send(file: File | Promise<File>): Promise<void> {
    const turn = ++uploads.current;
    // Until the new file is there, the old one must not be compiled in its place.
    adjust({ name: undefined, digest: undefined });
    setState({ busy: true });
    try {
      const uploaded = await upload(await file);
      if (turn !== uploads.current) return;
      adjust(modelQuery(uploaded));
      setState({});
    } catch (error) {
      if (turn === uploads.current) setState({ error: messageOf(error) });
    }
  }

  const words = state.busy ? "Uploading…" : (model?.name ?? "Drop a .tflite, .onnx or .tosa file here");
  return (
    <div
      class={`drop ${state.over ? "over" : ""} ${model || state.busy ? "filled" : ""}`}
      onDragOver={(event) => {
        event.preventDefault();
        setState({ busy: state.busy, over: true });
      }}
      onDragLeave={() => setState({ busy: state.busy })}
      onDrop={(event) => {
        event.preventDefault();
        const [file, another] = event.dataTransfer?.files ?? [];
        if (file && !another) void send(file);
        else setState({ error: "Drop one model file." });
      }}
    >
      <strong role="status">{words}</strong>
      <div class="actions">
        <FileButton onFile={(file) => void send(file)}>{model ? "Choose another file" : "Choose a file"}</FileButton>
        <button type="button" onClick={() => void send(example())}>
          Try the example
        </button>
      </div>
      <Failure message={state.error} />
    </div>
  );
}
