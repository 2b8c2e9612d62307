import type { Blocks } from "./spec.ts";

/** What is null is left to ssh and its configuration. The readers of files let no value pass for an option of ssh's. */
export interface SshLogin {
  /** A name, an alias of ssh's configuration, or an address. IPv6 has no brackets. */
  hostname: string;
  port: number | null;
  user: string | null;
  /** As written: it may be relative or start with `~/`, and may hold spaces. */
  identityFile: string | null;
}

export interface SshHost extends SshLogin {
  /** The node's name: the hostname, with the port where that is needed to tell hosts apart. */
  node: string;
  proxyJump: SshLogin | null;
  /** The address by which other nodes reach it. */
  internalIp: string | null;
  blocks: Blocks;
  /** Its agent is set up through sudo, and runs as root. */
  sudo: boolean;
}

/** A fleet of existing hosts, as the applying machine knows it. */
export interface SshFleet {
  kind: "ssh";
  hosts: SshHost[];
  /** Variables for the hosts' agents. */
  env: Record<string, string>;
  /** Of each host's node. */
  labels?: Record<string, string>;
  /** A CIDR range, in which each host's address for other nodes lies. */
  network: string | null;
}
