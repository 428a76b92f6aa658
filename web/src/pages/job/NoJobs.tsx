import { Plus, Workflow } from "lucide-react";
import type { ReactNode } from "react";
import { useCanChange } from "../../api/context.ts";
import { links } from "../../routes.ts";
import { Empty } from "../../ui/feedback.tsx";

export function NewJobButton({ label = "New job" }: { label?: string }): ReactNode {
  if (!useCanChange()) return null;
  return (
    <a className="button primary" href={links.newJob}>
      <Plus /> {label}
    </a>
  );
}

export function NoJobs(): ReactNode {
  const canChange = useCanChange();
  const actions = (
    <>
      <NewJobButton label="Create your first job" />
      <a className="button" href={links.worksheet}>
        Write SQL
      </a>
    </>
  );
  return (
    <div className="card card-body">
      <Empty icon={Workflow} title="No jobs yet" actions={canChange && actions}>
        A job keeps loading files, a stream or a database into a table, each record exactly once.{" "}
        {canChange
          ? "Pick a source and a target, look at the data, and Freshet writes the SQL."
          : "Creating one takes an administrator's token."}
      </Empty>
    </div>
  );
}
