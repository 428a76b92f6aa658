import { Compass } from "lucide-react";
import { useEffect, useRef, type ReactNode } from "react";
import { ServerContext } from "../api/context.ts";
import { pace, useJobs, useResource } from "../api/queries.ts";
import type { Server } from "../api/types.ts";
import { JobPage } from "../pages/job/JobPage.tsx";
import { JobsPage } from "../pages/job/JobsPage.tsx";
import { NewJobPage } from "../pages/new-job/NewJobPage.tsx";
import { PipelinePage } from "../pages/pipeline/PipelinePage.tsx";
import { RejectsPage } from "../pages/rejects/RejectsPage.tsx";
import { TablePage } from "../pages/table/TablePage.tsx";
import { TablesPage } from "../pages/table/TablesPage.tsx";
import { WorksheetPage } from "../pages/worksheet/WorksheetPage.tsx";
import { links, useRoute, type Route } from "../routes.ts";
import { Callout, Empty, Loaded } from "../ui/feedback.tsx";
import { Page } from "../ui/layout.tsx";
import { Toasts } from "../ui/Toasts.tsx";
import { CrashGuard } from "./CrashGuard.tsx";
import { Sidebar } from "./Sidebar.tsx";

function pageFor({ section, name, parameters }: Route): ReactNode {
  const run = parameters.get("run") ?? undefined;
  switch (section) {
    case "":
      return <PipelinePage />;
    case "jobs":
      return name === undefined ? <JobsPage /> : <JobPage name={name} openRun={run} />;
    case "rejects":
      return <RejectsPage job={parameters.get("job") ?? undefined} run={run} />;
    case "tables":
      return name === undefined ? <TablesPage /> : <TablePage name={name} />;
    case "worksheet":
      return <WorksheetPage />;
    case "new-job":
      return <NewJobPage />;
    default:
      return (
        <Page title="Not found">
          <Empty icon={Compass} title="There is no such page">
            <a href={links.pipeline}>Go to the pipeline</a>
          </Empty>
        </Page>
      );
  }
}

function OutageBanner(): ReactNode {
  const { error, data } = useJobs();
  if (!error || !data) return null;
  return (
    <Callout tone="warn" title={error.message} className="banner">
      What you see may be out of date. The console keeps trying.
    </Callout>
  );
}

export function App({ onSignOut }: { onSignOut: () => void }): ReactNode {
  const server = useResource<Server>("server", {}, { refetchInterval: pace.slow });
  const route = useRoute();
  const pageKey = `${route.section}/${route.name ?? ""}`;
  const main = useRef<HTMLElement>(null);

  // As after a page load, the keyboard starts at the new content, unless the page has placed the focus itself.
  useEffect(() => {
    if (!main.current?.contains(document.activeElement)) main.current?.focus();
    main.current?.scrollTo(0, 0);
  }, [pageKey]);

  return (
    <Loaded query={server}>
      {(details) => (
        <ServerContext value={details}>
          <div className="shell">
            <button className="button primary skip-link" onClick={() => main.current?.focus()}>
              Skip to content
            </button>
            <Sidebar section={route.section} onSignOut={onSignOut} />
            <main ref={main} tabIndex={-1}>
              <OutageBanner />
              <CrashGuard key={pageKey}>{pageFor(route)}</CrashGuard>
            </main>
            <Toasts />
          </div>
        </ServerContext>
      )}
    </Loaded>
  );
}
