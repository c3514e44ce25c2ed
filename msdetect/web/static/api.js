// Calls to the server. A failure is an Error whose message can be shown as it is.

import { language, say } from "./words.js";

export function address(path, query = {}) {
  const pairs = Object.entries(query).flatMap(([name, value]) => [value ?? []].flat().map((item) => [name, item]));
  return `/api/${path}?${new URLSearchParams(pairs)}`;
}

/** With this header, the server words its messages for the page. */
export const languageHeader = () => ["X-Page-Language", language];

export function failure(status, answer) {
  return Object.assign(new Error(answer?.detail ?? say("error.server", { status })), { status });
}

export async function request(method, url, body) {
  const headers = [["Content-Type", "application/json"], languageHeader()];
  const response = await fetch(url, { method, headers, body: JSON.stringify(body) }).catch(() => {
    throw new Error(say("error.offline"));
  });
  if (!response.ok) throw failure(response.status, await response.json().catch(() => null));
  return response.status === 204 ? null : response.json();
}

export const get = (path, query) => request("GET", address(path, query));
export const post = (path, body) => request("POST", address(path), body);
export const remove = (path, query) => request("DELETE", address(path, query));
