// The server's RPCs, over the Connect protocol with JSON. The server writes out every field that has no presence.

const KEPT = "facequorum.token";

export class Refusal extends Error {
  /** `code` is one of those in docs/reference/api.md. */
  constructor(code, message) {
    super(message);
    this.code = code;
  }
}

export const session = {
  /** The server's status as of signing in, which says who we are. */
  status: null,
  onEnded: () => {},
  get token() {
    return localStorage.getItem(KEPT) ?? "";
  },
  set token(token) {
    token ? localStorage.setItem(KEPT, token) : localStorage.removeItem(KEPT);
  },
  get isAdmin() {
    return this.status?.role === "ROLE_ADMIN";
  },
};

/** `rpc` is like "Gallery/Forget". Fails only with a Refusal. */
export async function call(rpc, request = {}, { token = session.token, seconds = 60 } = {}) {
  let response, body;
  try {
    response = await fetch(`facequorum.v1.${rpc.replace("/", "Service/")}`, {
      method: "POST",
      headers: { authorization: `Bearer ${token}`, "content-type": "application/json" },
      body: JSON.stringify(request),
      signal: AbortSignal.timeout(seconds * 1000),
    });
    body = await response.json();
  } catch {
    throw new Refusal("UNAVAILABLE", "The server is not answering. Check that it is running, and your connection.");
  }
  if (response.ok) return body;
  const code = response.headers.get("trailer-facequorum-code") ?? "INTERNAL";
  if (code === "UNAUTHENTICATED" && session.status && token === session.token) session.onEnded();
  throw new Refusal(code, body.message);
}

/** A Blob as protobuf's JSON wants bytes. */
export function base64(blob) {
  return new Promise((resolve, reject) => {
    const reader = new FileReader();
    reader.onload = () => resolve(reader.result.split(";base64,")[1] ?? "");
    reader.onerror = () => reject(new Refusal("UNREADABLE_PICTURE", "The file cannot be read."));
    reader.readAsDataURL(blob);
  });
}

export const imageUrl = (bytes, kind = "jpeg") => `data:image/${kind};base64,${bytes}`;
