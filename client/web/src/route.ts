// Every view and its settings live in the URL's fragment, as in "#/history?search=kws".

import { useEffect, useState } from "preact/hooks";
import type { Model } from "./api";

export type Query = Record<string, string | undefined>;

export interface Route {
  path: string[];
  query: Query;
}

function current(): Route {
  const [path = "", query] = location.hash.slice(2).split("?");
  return { path: path.split("/"), query: Object.fromEntries(new URLSearchParams(query)) };
}

export function link(path: string, query: Query = {}): string {
  const set = Object.entries(query).filter((entry): entry is [string, string] => Boolean(entry[1]));
  return `#/${path}${set.length > 0 ? "?" : ""}${new URLSearchParams(set).toString()}`;
}

export function go(path: string, query: Query = {}): void {
  location.hash = link(path, query);
}

/** Changes some settings of the present view, without a step in the browser's history. */
export function adjust(changes: Query): void {
  const { path, query } = current();
  history.replaceState(null, "", link(path.join("/"), { ...query, ...changes }));
  // At once, so that the next key or click already finds the view changed.
  window.dispatchEvent(new Event("hashchange"));
}

export function useRoute(): Route {
  const [route, setRoute] = useState(current);
  useEffect(() => {
    const update = (): void => setRoute(current());
    window.addEventListener("hashchange", update);
    update();
    return () => window.removeEventListener("hashchange", update);
  }, []);
  return route;
}

export const modelQuery = (model: Model): Query => ({
  name: model.name,
  digest: model.digest,
  tosa: model.isTosa ? "1" : undefined,
});

export const modelOf = (query: Query): Model | undefined =>
  query.digest ? { name: query.name ?? "", digest: query.digest, isTosa: query.tosa === "1" } : undefined;
