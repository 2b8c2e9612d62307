import type { ReactNode } from "react";
import { send } from "../api/request.ts";
import { Action } from "../components/dialog.tsx";

export function RotateJoinToken(): ReactNode {
  const rotate = (): Promise<unknown> => send("POST", "/tokens/join/rotate");
  return (
    <Action label="Rotate join token" title="Rotate the join token?" verb="Rotate" danger act={rotate}>
      <p>No machine will be able to join with the present one. Nodes that have joined are not affected.</p>
      <p>The new one is not shown here. You will find it in join.token, in each server's data directory.</p>
    </Action>
  );
}
