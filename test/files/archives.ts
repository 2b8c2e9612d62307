import { Header, type HeaderData } from "tar";

/** A tar archive of any entries at all. A file holds `x`. */
export function archive(...entries: HeaderData[]): Buffer {
  const blocks = entries.flatMap((entry) => {
    const size = entry.type === "File" ? 1 : 0;
    const header = new Header({ mode: 0o755, mtime: new Date(0), size, ...entry });
    header.encode();
    return [header.block!, Buffer.alloc(size * 512, "x")];
  });
  return Buffer.concat([...blocks, Buffer.alloc(1024)]);
}

export const top: HeaderData = { path: "content/", type: "Directory" };
export const file = (path: string): HeaderData => ({ path, type: "File" });
export const link = (path: string, linkpath: string): HeaderData => ({ path, linkpath, type: "SymbolicLink" });
