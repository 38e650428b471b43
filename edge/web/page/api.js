// Requests to the device. Addresses are relative, so that the page works under any path prefix.

export class Unreachable extends Error {
  message = "The device does not answer. Check that it is on, and try again.";
}

const PATIENCE = 600_000; // milliseconds; deleting someone from a large history on a slow card takes minutes
const REFUSALS = {
  413: "that is larger than the device or its proxy accepts",
  500: "that failed on the device; its log says why",
};

export async function request(
  address,
  { signal, patience = PATIENCE, read = (answer) => answer.json(), ...more } = {},
) {
  const limit = new AbortController();
  const timer = setTimeout(() => limit.abort(), patience);
  signal?.throwIfAborted();
  signal?.addEventListener("abort", () => limit.abort(), { signal: limit.signal });
  let refusal;
  try {
    const response = await fetch(address, { ...more, signal: limit.signal });
    if (response.ok) return await read(response);
    if (response.status === 401) location.reload();
    refusal = REFUSALS[response.status] ?? (await response.json()).error;
  } catch {
    signal?.throwIfAborted();
  } finally {
    clearTimeout(timer);
    limit.abort();
  }
  throw refusal ? new Error(refusal) : new Unreachable();
}

export function query(fields = {}) {
  const given = new URLSearchParams(Object.entries(fields).filter(([, value]) => value)).toString();
  return given && `?${given}`;
}

export const get = (path, fields, options) => request(`api/${path}${query(fields)}`, options);

export const post = (path, body, options) =>
  request(`api/${path}`, { method: "POST", body: body instanceof Blob ? body : JSON.stringify(body), ...options });

export const pause = (milliseconds) => new Promise((done) => setTimeout(done, milliseconds));
