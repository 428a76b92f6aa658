import { useMutation, useQueryClient } from "@tanstack/react-query";
import { Eye, Lock, Play, SquareTerminal } from "lucide-react";
import { useEffect, useRef, useSyncExternalStore, type ReactNode, type SubmitEvent } from "react";
import { useCanChange, useClient } from "../../api/context.ts";
import { useTables } from "../../api/queries.ts";
import { SqlText } from "../../editor/SqlText.tsx";
import { links, navigate } from "../../routes.ts";
import { quotePath } from "../../sql/quoting.ts";
import { createStore } from "../../store.ts";
import { Callout, Empty, Spinner, Waiting } from "../../ui/feedback.tsx";
import { Card, Page } from "../../ui/layout.tsx";
import { toast } from "../../ui/Toasts.tsx";
import { messagesOf } from "../../ui/values.tsx";
import { openInWorksheet } from "../worksheet/sheets.ts";
import { createJob, requireFreeNames } from "./creation.ts";
import { blankDraft, jobNameOf, readsDatabase, replicates, type Draft } from "./draft.ts";
import { exclusionProblem } from "./exclusions.ts";
import { scriptFor, targetPath } from "./job-sql.ts";
import { JobFields } from "./JobFields.tsx";
import { PreviewPanel, previewSummary } from "./PreviewPanel.tsx";
import { SourceFields } from "./SourceFields.tsx";
import { TargetFields } from "./TargetFields.tsx";
import "./new-job.css";

/** It outlasts a visit to another page. */
const currentDraft = createStore(blankDraft);

function change(changes: Partial<Draft>): void {
  currentDraft.set({ ...currentDraft.get(), ...changes });
}

interface Attempt {
  draft: Draft;
  sql: string;
}

function JobForm(): ReactNode {
  const client = useClient();
  const queries = useQueryClient();
  const draft = useSyncExternalStore(currentDraft.subscribe, currentDraft.get);
  const form = useRef<HTMLFormElement>(null);
  const previewFrame = useRef<HTMLDivElement>(null);

  const tables = useTables().data?.tables ?? [];
  const target = quotePath(targetPath(draft));
  const hasTable = tables.some(({ catalog, schema, name }) => quotePath([catalog, schema, name]) === target);
  const canDeclare = draft.target === "LAKE" && !hasTable && !readsDatabase(draft);
  const script = scriptFor(draft, { hasTable });

  const preview = useMutation({
    mutationFn: async ({ draft, sql }: Attempt) => {
      await requireFreeNames(client, draft);
      const found = await client.preview(sql);
      const problem = await exclusionProblem(client, draft);
      return problem ? { ...found, errors: [...found.errors, problem] } : found;
    },
  });
  useEffect(() => {
    if (preview.status !== "idle") previewFrame.current?.scrollIntoView({ block: "nearest" });
  }, [preview.status]);

  const create = useMutation({
    mutationFn: ({ draft, sql }: Attempt) => createJob(client, draft, sql),
    onSettled: () => void queries.invalidateQueries(),
    onSuccess: (results, { draft }) => {
      toast("good", messagesOf(results));
      navigate(links.job(jobNameOf(draft)));
      currentDraft.set(blankDraft);
    },
  });

  // Enter in a field previews, which is harmless. Only its button creates the job.
  function onSubmit(event: SubmitEvent): void {
    event.preventDefault();
    if (!replicates(draft) && !preview.isPending) preview.mutate({ draft, sql: script });
  }

  function renderPreview(): ReactNode {
    if (preview.isPending) return <Waiting>Reading the source…</Waiting>;
    if (preview.data)
      return <PreviewPanel preview={preview.data} canDeclare={canDeclare} draft={draft} change={change} />;
    if (preview.error) {
      return (
        <Callout tone="bad" title="The source could not be previewed" className="inset">
          {preview.error.message}
        </Callout>
      );
    }
    return (
      <Empty icon={Eye} title="See the data before you load it">
        A preview reads the first records, and shows their columns and what would be rejected. It writes nothing.
      </Empty>
    );
  }

  const isOutdated = preview.data && preview.variables.sql !== script;
  const previewNote = isOutdated ? "The form has changed since." : preview.data && previewSummary(preview.data);
  return (
    <form ref={form} className="new-job" onSubmit={onSubmit}>
      <div className="stack">
        <Card title="1. Source">
          <SourceFields draft={draft} change={change} />
        </Card>
        <Card title="2. Target">
          <TargetFields draft={draft} change={change} hasTable={hasTable} canDeclare={canDeclare} />
        </Card>
        <Card title="3. Job">
          <JobFields draft={draft} change={change} />
        </Card>
        {!replicates(draft) && (
          <div ref={previewFrame} className="preview-frame">
            <Card title="4. Preview" note={previewNote}>
              {renderPreview()}
            </Card>
          </div>
        )}
      </div>
      <Card
        title="SQL"
        actions={
          <button
            type="button"
            className="button quiet"
            onClick={() => openInWorksheet(jobNameOf(draft), `${script}\n`)}
          >
            <SquareTerminal /> Edit in the worksheet
          </button>
        }
      >
        <div className="card-body stack">
          <SqlText sql={script} />
          {create.error && create.variables.draft === draft && (
            <Callout tone="bad" title="The job was not created">
              {create.error.message}
            </Callout>
          )}
          {replicates(draft) && <p className="muted">To preview one of the tables, choose to read one table.</p>}
          <div className="row dialog-actions">
            <button className="button" disabled={replicates(draft)} aria-disabled={preview.isPending}>
              {preview.isPending ? <Spinner /> : <Eye />} Preview data
            </button>
            <button
              type="button"
              className="button primary"
              aria-disabled={create.isPending}
              onClick={() =>
                !create.isPending && form.current?.reportValidity() && create.mutate({ draft, sql: script })
              }
            >
              {create.isPending ? <Spinner /> : <Play />} Create job
            </button>
          </div>
        </div>
      </Card>
    </form>
  );
}

export function NewJobPage(): ReactNode {
  return (
    <Page title="New job" summary="Pick a source and a target. The SQL is written as you go.">
      {useCanChange() ? (
        <JobForm />
      ) : (
        <div className="card card-body">
          <Empty icon={Lock} title="Your token is read-only">
            Sign in with an administrator's token to create jobs.
          </Empty>
        </div>
      )}
    </Page>
  );
}
