import { useMutation, useQueryClient } from "@tanstack/react-query";
import { useState, type ReactNode } from "react";
import { useClient } from "../../api/context.ts";
import { SqlText } from "../../editor/SqlText.tsx";
import { quoteName } from "../../sql/quoting.ts";
import { Dialog } from "../../ui/Dialog.tsx";
import { Callout, Spinner } from "../../ui/feedback.tsx";
import { CheckField, TextField } from "../../ui/fields.tsx";
import { messagesOf } from "../../ui/values.tsx";

export function ReplayDialog({ job, onClose }: { job: string; onClose: () => void }): ReactNode {
  const client = useClient();
  const queries = useQueryClient();
  const [options, setOptions] = useState("");
  const [cascades, setCascades] = useState(true);
  const [rebuilds, setRebuilds] = useState(false);
  const statement = [
    `REPLAY REJECTS OF JOB ${quoteName(job)}`,
    options.trim() && `SET ${options.trim()}`,
    rebuilds && "REBUILD",
    cascades && "CASCADE",
  ]
    .filter(Boolean)
    // The options may end in a comment.
    .join(options.includes("--") ? "\n" : " ");
  const replay = useMutation({
    mutationFn: () => client.execute(statement),
    onSettled: () => void queries.invalidateQueries(),
  });

  return (
    <Dialog title={`Replay the rejects of ${job}`} onClose={onClose}>
      <form
        className="stack"
        onSubmit={(event) => {
          event.preventDefault();
          if (replay.isSuccess) onClose();
          else if (!replay.isPending) replay.mutate();
        }}
      >
        {replay.isSuccess ? (
          <Callout tone="accent" title="The replay is done">
            {messagesOf(replay.data)}
          </Callout>
        ) : (
          <>
            <p>
              All of the job's rejects are tried again under its current definition, in one commit. Those that fail
              again stay rejects, and no row is loaded twice.
            </p>
            <TextField
              label="Options for this replay only"
              placeholder="ON_CAST_ERROR = NULL"
              hint="Optional. Any of the job's options, other than those that choose its input."
              value={options}
              onChange={setOptions}
            />
            <CheckField
              label="Carry the repair downstream"
              hint="Else the tables that are made from this one are marked as stale."
              value={cascades}
              onChange={setCascades}
            />
            <CheckField
              label="Rebuild from all of the job's runs"
              hint="Needed only if later runs have changed the same keys. It reads every source again."
              value={rebuilds}
              onChange={setRebuilds}
            />
            <SqlText sql={statement} />
            {replay.error && <Callout tone="bad">{replay.error.message}</Callout>}
          </>
        )}
        <div className="row dialog-actions">
          {!replay.isSuccess && !replay.isPending && (
            <button type="button" className="button" onClick={onClose}>
              Cancel
            </button>
          )}
          <button className="button primary" aria-disabled={replay.isPending}>
            {replay.isPending && <Spinner />} {replay.isSuccess ? "Done" : "Replay"}
          </button>
        </div>
      </form>
    </Dialog>
  );
}
