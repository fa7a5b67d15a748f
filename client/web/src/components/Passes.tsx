import type { JSX } from "preact";
import { seconds, sentence } from "../format";
import type { Progress } from "../messages";

/** Each pass with its time, what it changed and what it had to say. */
export function Passes({ passes, diagnostics = [] }: Pick<Progress, "passes"> & Partial<Progress>): JSX.Element {
  const slowest = Math.max(...passes.map((pass) => pass.milliseconds));
  const remarks = (belongs: (pass: string) => boolean): JSX.Element[] =>
    diagnostics
      .filter(({ pass }) => belongs(pass))
      .map(({ severity, message }) => (
        <p class={severity === "SEVERITY_WARNING" ? "remark warning" : "remark"}>{sentence(message)}</p>
      ));
  return (
    <ol class="passes">
      {passes.map(({ name, milliseconds, changes }, index) => (
        <li>
          <code>{name}</code>
          <progress value={milliseconds} max={slowest} aria-hidden />
          <span class="numeric">{seconds(milliseconds / 1000)}</span>
          <span class="muted">{changes}</span>
          {passes.findIndex((pass) => pass.name === name) === index && remarks((pass) => pass === name)}
        </li>
      ))}
      <li>{remarks((pass) => !passes.some(({ name }) => name === pass))}</li>
    </ol>
  );
}
