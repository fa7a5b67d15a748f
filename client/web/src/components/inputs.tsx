import type { ComponentChildren, JSX } from "preact";
import { useEffect, useLayoutEffect, useRef, useState } from "preact/hooks";
import { Field } from "./basics";

interface TextProps {
  label: string;
  value?: string;
  /** Gets what has been typed, at once or after a pause of `delay` milliseconds. */
  onValue: (text: string) => void;
  delay?: number;
  placeholder?: string;
  type?: "text" | "search" | "number";
}

/**
 * A field for a value that is kept elsewhere, such as in the URL. It never shows a text that has not been passed on,
 * except while the user is typing.
 */
export function TextField({ label, value = "", onValue, delay, placeholder, type = "text" }: TextProps): JSX.Element {
  const [draft, setDraft] = useState<string>();
  const timer = useRef<ReturnType<typeof setTimeout>>();
  // The value that typing has caused may be tidier than what was typed, as 1 is for "1.". Any other replaces that.
  const isOwnChange = useRef(false);
  useLayoutEffect(() => {
    if (!isOwnChange.current) setDraft(undefined);
    isOwnChange.current = false;
  }, [value]);
  useEffect(() => () => clearTimeout(timer.current), []);

  function pass(text: string): void {
    clearTimeout(timer.current);
    timer.current = undefined;
    isOwnChange.current = text !== value;
    onValue(text);
  }

  return (
    <Field label={label}>
      <input
        type={type}
        {...(type === "number" && { min: 0, step: "any" })}
        placeholder={placeholder}
        value={draft ?? value}
        onInput={({ currentTarget: { value: text } }) => {
          setDraft(text);
          clearTimeout(timer.current);
          if (delay) timer.current = setTimeout(() => pass(text), delay);
          else pass(text);
        }}
        onBlur={({ currentTarget }) => {
          if (timer.current) pass(currentTarget.value);
          isOwnChange.current = false;
          setDraft(undefined);
        }}
      />
    </Field>
  );
}

interface ChoiceProps<T extends string> {
  label: string;
  value?: T;
  /** Each value with its words. The empty value stands for the default. */
  choices: [T | "", string][];
  onValue: (value?: T) => void;
}

export function ChoiceField<T extends string>({ label, value, choices, onValue }: ChoiceProps<T>): JSX.Element {
  const isListed = choices.some(([choice]) => choice === (value ?? ""));
  return (
    <Field label={label}>
      <select value={value ?? ""} onChange={(event) => onValue((event.currentTarget.value as T) || undefined)}>
        {[...choices, ...(isListed ? [] : [[value, value]])].map(([choice, words]) => (
          <option value={choice}>{words}</option>
        ))}
      </select>
    </Field>
  );
}

interface SwitchProps {
  children: ComponentChildren;
  value?: boolean;
  onValue: (value: boolean) => void;
}

export const Switch = ({ children, value = false, onValue }: SwitchProps): JSX.Element => (
  <label class="switch">
    <input type="checkbox" checked={value} onChange={(event) => onValue(event.currentTarget.checked)} /> {children}
  </label>
);

/** A button that opens the system's file chooser. */
export const FileButton = ({ children, onFile }: { children: string; onFile: (file: File) => void }): JSX.Element => (
  <label class="button">
    {children}
    <input
      class="unseen"
      type="file"
      onChange={({ currentTarget }) => {
        const file = currentTarget.files?.[0];
        if (file) onFile(file);
        // Or the browser would not report the same file when it is chosen again, changed or not.
        currentTarget.value = "";
      }}
    />
  </label>
);
