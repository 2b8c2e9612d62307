import { hash } from "node:crypto";
import { readFile } from "node:fs/promises";
import type { IncomingMessage, OutgoingHttpHeaders, ServerResponse } from "node:http";
import { HttpRefusal } from "../http/errors.ts";

export const PAGE_PATH = "/ui/";

interface Page {
  /** One buffer serves all responses, however slowly they are read. */
  html: Buffer;
  headers: OutgoingHttpHeaders;
}

let page: Promise<Page> | undefined;

const digest = (text: string): string => `sha256-${hash("sha256", text, "base64")}`;

/**
 * The page is one document, whose script and style are allowed by their hashes. `'self'` would not do: it covers
 * whatever anyone's service serves.
 */
async function loadPage(): Promise<Page> {
  const read = (name: string): Promise<string> => readFile(new URL(`./web/${name}`, import.meta.url), "utf8");
  const [script, style, icon] = await Promise.all([read("page.js"), read("page.css"), read("icon.svg")]);
  const html = `<!doctype html>
<html lang="en"><head><meta charset="utf-8"><meta name="viewport" content="width=device-width, initial-scale=1">
<title>Berth</title><link rel="icon" href="data:image/svg+xml,${encodeURIComponent(icon)}"><style>${style}</style></head>
<body><div id="root"></div><noscript>This page needs JavaScript.</noscript><script type="module">${script}</script></body></html>`;
  const policy = [
    "default-src 'none'",
    `script-src '${digest(script)}'`,
    `style-src '${digest(style)}'`,
    "connect-src 'self'",
    "img-src data:",
    "base-uri 'none'",
    "form-action 'none'",
    "frame-ancestors 'none'",
    "require-trusted-types-for 'script'",
    "trusted-types 'none'",
  ];
  const headers = {
    "content-type": "text/html; charset=utf-8",
    "content-security-policy": policy.join("; "),
    "cross-origin-opener-policy": "same-origin",
    "cross-origin-resource-policy": "same-origin",
    "referrer-policy": "no-referrer",
    "x-content-type-options": "nosniff",
    "cache-control": "no-cache",
    etag: `"${digest(html)}"`,
  };
  return { html: Buffer.from(html), headers };
}

export function isPagePath(path: string): boolean {
  return path === "/" || `${path}/`.startsWith(PAGE_PATH);
}

/** Any server does this by itself, so that the page can load and say so when there is no leader. */
export async function servePage(path: string, request: IncomingMessage, response: ServerResponse): Promise<void> {
  if (request.method !== "GET" && request.method !== "HEAD")
    throw new HttpRefusal("not_found", `${path} is the web page, which takes only GET; the API is under /v1`);
  if (!path.startsWith(PAGE_PATH)) return void response.writeHead(302, { location: PAGE_PATH }).end();
  page ??= loadPage().catch((error: unknown) => {
    page = undefined;
    throw error;
  });
  const { html, headers } = await page;
  if (request.headers["if-none-match"] === headers.etag) response.writeHead(304, headers).end();
  else response.writeHead(200, headers).end(html);
}
