import type { JSX } from "preact";
import { inKibibytes, remedyFor } from "../budget";
import { sentence } from "../format";
import type { Options } from "../messages";

interface Props {
  message?: string;
  options: Options;
  onRetry?: (options: Options) => void;
}

/** Why a compilation failed. If a larger budget would do, a button compiles with that. */
export function Miss({ message, options, onRetry }: Props): JSX.Element | null {
  if (!message) return null;
  const remedy = onRetry && remedyFor(message, options);
  return (
    <div class="failure">
      <p role="alert">{sentence(inKibibytes(message))}</p>
      {remedy && <button onClick={() => onRetry(remedy.options)}>Compile with {remedy.words}</button>}
    </div>
  );
}
