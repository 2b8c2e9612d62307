import type { ClientRequest, IncomingMessage } from "node:http";

const LONGEST_ERROR_BYTES = 4096;

/** Ends a request, and waits for its response to begin. */
export function responseTo(request: ClientRequest, body?: string | Buffer): Promise<IncomingMessage> {
  return new Promise((resolve, reject) => {
    request.on("response", resolve).on("error", reject).end(body);
  });
}

/** Reads a response to its end, and returns the server's own words if it has any. */
export async function errorMessage(response: IncomingMessage): Promise<string> {
  const status = `HTTP ${response.statusCode}`;
  try {
    let body = "";
    for await (const chunk of response) if (body.length < LONGEST_ERROR_BYTES) body += chunk;
    return String(JSON.parse(body).error.message ?? status);
  } catch {
    return status;
  }
}
