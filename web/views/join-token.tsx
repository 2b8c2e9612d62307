import { type ReactNode, useState } from "react";
import type { ClusterToken } from "../../src/model/api.ts";
import { send } from "../api/request.ts";
import { Action, Dialog } from "../parts/dialog.tsx";

export function RotateJoinToken(): ReactNode {
  const [token, setToken] = useState<string>();
  const rotate = async (): Promise<void> => setToken((await send<ClusterToken>("POST", "/tokens/join/rotate")).token);
  return (
    <>
      <Action label="Rotate join token" title="Rotate the join token?" verb="Rotate" danger act={rotate}>
        <p>No machine will be able to join with the present one. Nodes that have joined are not affected.</p>
      </Action>
      {token && (
        <Dialog title="The new join token" verb="Done" act={async () => {}} close={() => setToken(undefined)}>
          <p>It is also in join.token, in each server's data directory.</p>
          <input readOnly aria-label="Join token" value={token} onFocus={(event) => event.currentTarget.select()} />
        </Dialog>
      )}
    </>
  );
}
