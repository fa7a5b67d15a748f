const threeDigits = (value: number): string => value.toFixed(value < 9.995 ? 2 : value < 99.95 ? 1 : 0);

export function bytes(count: number): string {
  const power = Math.min(3, Math.floor(Math.log2(Math.max(count, 1)) / 10));
  return power === 0 ? `${Math.round(count)} B` : `${threeDigits(count / 1024 ** power)} ${"KMG"[power - 1]}iB`;
}

export function seconds(time: number): string {
  if (time === 0) return "0";
  if (time < 1e-3) return `${threeDigits(time * 1e6)} µs`;
  return time < 1 ? `${threeDigits(time * 1e3)} ms` : `${threeDigits(time)} s`;
}

export const count = (value: number): string => value.toLocaleString("en");

export const percent = (share: number): string => `${Math.round(100 * share)}%`;

/** Too small a change to show with one decimal. */
export const isSlight = (before: number, after: number): boolean => Math.abs(after - before) <= 0.0005 * before;

export function change(before: number, after: number): string {
  if (before === after) return "no change";
  if (isSlight(before, after)) return "under 0.1%";
  return before === 0 ? "new" : `${after > before ? "+" : "−"}${Math.abs(100 * (after / before - 1)).toFixed(1)}%`;
}

export const moment = (time: string): string =>
  new Date(time).toLocaleString(undefined, { dateStyle: "medium", timeStyle: "short" });

export const chip = (accelerator = ""): string => accelerator.replace("ethos-u", "U");

/** The compiler writes clauses; a page shows sentences. */
export const sentence = (text: string): string => text.charAt(0).toUpperCase() + text.slice(1);

export const messageOf = (error: unknown): string => (error instanceof Error ? error.message : String(error));
