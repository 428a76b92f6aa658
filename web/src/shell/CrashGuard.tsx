import { Component, type ReactNode } from "react";
import { Callout } from "../ui/feedback.tsx";
import { Page } from "../ui/layout.tsx";

interface State {
  error?: Error;
}

/** Keeps a fault in one page from blanking the whole console. */
export class CrashGuard extends Component<{ children: ReactNode }, State> {
  override state: State = {};

  static getDerivedStateFromError(error: Error): State {
    return { error };
  }

  override render(): ReactNode {
    if (!this.state.error) return this.props.children;
    return (
      <Page title="This page could not be shown">
        <Callout tone="bad" title={this.state.error.message}>
          This is a fault of the console, and your jobs are not affected. Reload the page, or go to another.
        </Callout>
      </Page>
    );
  }
}
