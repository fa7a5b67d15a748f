// The compiler tells a missed budget in bytes, for scripts. The dashboard's fields are in KiB.

import type { Options } from "./messages";

const NEED = /needs at least (\d+) bytes of SRAM( in all)?/;

const kibibytes = (count: string): string => `${Number((Number(count) / 1024).toFixed(1)).toLocaleString("en")} KiB`;

/** What is needed is rounded up, so that typing it in works. */
export const inKibibytes = (message: string): string =>
  /bytes of (SRAM|flash)/.test(message)
    ? message
        .replace(/(?<=needs at least |budget of |budget of about )\d+/, (count) =>
          String(1024 * Math.ceil(Number(count) / 1024)),
        )
        .replace(/(\d+) bytes|(?<=budget is |there are )(\d+)/g, (_, sized?: string, bare?: string) =>
          kibibytes(sized ?? bare ?? ""),
        )
    : message;

/** The options with which the model would fit, unless it is the board that is too small. */
export function remedyFor(message: string, options: Options): { options: Options; words: string } | undefined {
  const [, count, inAll] = NEED.exec(message) ?? [];
  if (count === undefined || (inAll && options.sram_size === undefined)) return undefined;
  const size = 1024 * Math.ceil(Number(count) / 1024);
  return { options: { ...options, [inAll ? "sram_size" : "arena_cache_size"]: size }, words: kibibytes(String(size)) };
}
