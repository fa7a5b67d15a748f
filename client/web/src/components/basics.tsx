import type { ComponentChildren, JSX } from "preact";
import { sentence } from "../format";
import type { Loading } from "../hooks";

interface Parent {
  children?: ComponentChildren;
}

export const Heading = ({ title, detail, children }: Parent & { title: string; detail?: string }): JSX.Element => (
  <div class="heading">
    <div>
      <h1>{title}</h1>
      {detail && <p class="muted">{detail}</p>}
    </div>
    <div class="actions">{children}</div>
  </div>
);

export const Card = ({ title, hint, children }: Parent & { title: string; hint?: string }): JSX.Element => (
  <section class="card" aria-label={title}>
    <header>
      <h2>{title}</h2>
      {hint && <span class="muted">{hint}</span>}
    </header>
    {children}
  </section>
);

interface StatProps {
  label: string;
  value: string;
  detail: string;
  /** From 0 to 1, drawn as a bar. */
  share?: number;
  tone?: string;
}

export const Stat = ({ label, value, detail, share, tone }: StatProps): JSX.Element => (
  <div class="card stat" role="group" aria-label={label}>
    <span class="muted">{label}</span>
    <strong class={tone}>{value}</strong>
    <span class="muted">{detail}</span>
    {share !== undefined && <progress value={share} max={1} aria-label={`${label}, as a share`} />}
  </div>
);

export const Field = ({ label, children }: Parent & { label: string }): JSX.Element => (
  <label class="field">
    <span>{label}</span>
    {children}
  </label>
);

export const Failure = ({ message }: { message?: string }): JSX.Element | null =>
  message ? (
    <p class="failure" role="alert">
      {sentence(message)}
    </p>
  ) : null;

export const Empty = ({ children }: Parent): JSX.Element => <p class="empty">{children}</p>;

export const Busy = ({ children = "Loading" }: Parent): JSX.Element => (
  <p class="empty" role="status">
    <span class="spinner" /> {children}…
  </p>
);

/** Shows a value once it is there, and until then that it is loading, or why it failed. */
export function Loaded<T>({ from, children }: { from: Loading<T>; children: (value: T) => JSX.Element }): JSX.Element {
  if (from.error) return <Failure message={from.error} />;
  return from.value === undefined ? <Busy /> : children(from.value);
}
