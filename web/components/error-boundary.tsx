import { Component, type ReactNode } from "react";

/** Keeps a fault in one view from blanking the whole page. React offers this only to classes. */
export class ErrorBoundary extends Component<{ children: ReactNode }, { fault?: string }> {
  override state: { fault?: string } = {};

  static getDerivedStateFromError(error: unknown): { fault: string } {
    return { fault: String(error) };
  }

  override componentDidCatch(error: unknown): void {
    reportError(error);
  }

  override render(): ReactNode {
    const { fault } = this.state;
    if (fault === undefined) return this.props.children;
    return (
      <p className="outage" role="alert">
        This view cannot be shown: {fault}. Reload the page to try again.
      </p>
    );
  }
}
