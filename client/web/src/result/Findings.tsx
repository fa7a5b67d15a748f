import type { JSX } from "preact";
import { inKibibytes } from "../budget";
import { Card } from "../components/basics";
import { operatorOf } from "../figures";
import { bytes, percent, seconds, sentence } from "../format";
import type { InspectedTensor, Layer, OperatorNote, Report } from "../messages";

interface Props {
  report: Report;
  onShow: (layer: number) => void;
}

const indexOfMost = (layers: Layer[], figure: (layer: Layer) => number): number =>
  layers.reduce((best, layer, index) => (figure(layer) > figure(layers[best]!) ? index : best), 0);

/** The slowest layer and the peak of SRAM, and then the compiler's advice. */
export function Findings({ report, onShow }: Props): JSX.Element | null {
  const { layers, cycles } = report;
  const slowest = indexOfMost(layers, (layer) => layer.cycles);
  const peak = indexOfMost(layers, (layer) => layer.live_sram_bytes);
  // A converter joins the names of all the operators that it has fused.
  const named = (index: number): string => `${operatorOf(layers[index]!)}, “${layers[index]!.name.split(";")[0]}”`;
  const findings = [...report.advice];
  if ((layers[peak]?.live_sram_bytes ?? 0) > 0) {
    const message = `SRAM peaks at ${bytes(layers[peak]!.live_sram_bytes)} of tensors during operator ${named(peak)}.`;
    findings.unshift({ message, layer: peak, cycles_at_stake: 0, bytes_at_stake: 0 });
  }
  if (cycles > 0 && layers.length > 0) {
    const message = `The slowest layer is of operator ${named(slowest)}, with ${percent(layers[slowest]!.cycles / cycles)} of the NPU's time.`;
    findings.unshift({ message, layer: slowest, cycles_at_stake: 0, bytes_at_stake: 0 });
  }
  return findings.length === 0 ? null : (
    <Card title="Findings">
      <ul class="notes">
        {findings.map(({ message, layer }) => (
          <li>
            {sentence(inKibibytes(message))}{" "}
            {layer >= 0 && (
              <button class="link" onClick={() => onShow(layer)}>
                Show
              </button>
            )}
          </li>
        ))}
      </ul>
    </Card>
  );
}

/** Operators with the same reason and remedy stand together, under their numbers in the source model. */
export function Notes({ title, notes }: { title: string; notes: OperatorNote[] }): JSX.Element | null {
  const groups = new Map<string, OperatorNote[]>();
  for (const note of notes) {
    const key = `${note.reason} ${note.remedy}`;
    if (!groups.has(key)) groups.set(key, []);
    groups.get(key)!.push(note);
  }
  const text = ({ subgraph, index, type, cpu_seconds }: OperatorNote): string =>
    `${subgraph > 0 ? `${subgraph}/` : ""}${index} · ${type}${cpu_seconds === undefined ? "" : ` (about ${seconds(cpu_seconds)})`}`;
  return notes.length === 0 ? null : (
    <Card title={title} hint="Numbered as in the source model">
      <ul class="notes">
        {[...groups.values()].map((group) => {
          const { name, reason, remedy } = group[0]!;
          return (
            <li>
              <strong>{group.map(text).join(", ")}</strong> {group.length === 1 && <span class="muted">{name}</span>}
              <p>
                {sentence(reason)}. {remedy && <em>{sentence(remedy)}.</em>}
              </p>
            </li>
          );
        })}
      </ul>
    </Card>
  );
}

/** What the application gives and takes. */
export function Edges({ report: { inputs, outputs } }: { report: Report }): JSX.Element | null {
  const item =
    (kind: string) =>
    ({ name, type, shape, scale, zero_point }: InspectedTensor) => (
      <li>
        <strong>{kind}</strong> {name}: {type} {shape.join("×")}
        {scale > 0 && (
          <span class="muted">
            , with scale {Number(scale.toPrecision(7))} and zero point {zero_point}
          </span>
        )}
      </li>
    );
  return inputs.length + outputs.length === 0 ? null : (
    <Card title="Inputs and outputs">
      <ul class="notes">{[...inputs.map(item("Input")), ...outputs.map(item("Output"))]}</ul>
    </Card>
  );
}
