// Calls to the server. A failure is an Error whose message can be shown as it is.

import { say, translated } from "./words.js";

export function address(path, query = {}) {
  return `/api/${path}?${new URLSearchParams(Object.entries(query).filter(([, value]) => value != null))}`;
}

export function failure(status, answer) {
  const message = answer?.detail ? translated(answer.detail) : say("error.server", { status });
  return Object.assign(new Error(message), { status, needs: answer?.needs });
}

export async function request(method, url, body, signal) {
  const headers = { "Content-Type": "application/json" };
  const response = await fetch(url, { method, headers, signal, body: JSON.stringify(body) }).catch((error) => {
    throw signal?.aborted ? error : new Error(say("error.offline"));
  });
  if (!response.ok) throw failure(response.status, await response.json().catch(() => null));
  return response;
}

export const get = async (path, query) => (await request("GET", address(path, query))).json();
export const post = async (path, body) => (await request("POST", address(path), body)).json();
export const put = async (path, body) => (await request("PUT", address(path), body)).json();
export const remove = (path, query) => request("DELETE", address(path, query));
