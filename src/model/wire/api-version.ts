/** Raise it when the client comes to rely on something that the last release's servers lack. */
export const API_VERSION = 2;

/** On every reply under /v1. A server that sends none has version 1. */
export const API_VERSION_HEADER = "berth-api-version";

/** A caller that sends this as `Prefer` gets `102 Processing` each second for which its request waits for its turn. */
export const PROCESSING_PREFERENCE = "processing";
