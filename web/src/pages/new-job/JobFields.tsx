import { Plus, X } from "lucide-react";
import type { ReactNode } from "react";
import { IconButton } from "../../ui/controls.tsx";
import { SelectField, TextField } from "../../ui/fields.tsx";
import { jobNameOf, replicates, type DraftProps, type ExpectationDraft } from "./draft.ts";

function ExpectationFields({ draft: { expectations }, change }: DraftProps): ReactNode {
  function renderExpectation(expectation: ExpectationDraft, index: number): ReactNode {
    const edit = (changes: Partial<ExpectationDraft>): void =>
      change({ expectations: expectations.with(index, { ...expectation, ...changes }) });
    return (
      <fieldset key={index} className="wide expectation">
        <legend>Expectation {index + 1}</legend>
        <TextField label="Name" required value={expectation.name} onChange={(name) => edit({ name })} />
        <TextField
          label="Condition"
          placeholder="total > 0"
          required
          value={expectation.condition}
          onChange={(condition) => edit({ condition })}
        />
        <SelectField
          label="If it is false"
          value={expectation.action}
          options={[
            ["REJECT", "Reject the record"],
            ["DROP", "Drop the record"],
            ["WARN", "Load and count it"],
            ["FAIL", "Stop the run"],
          ]}
          onChange={(action) => edit({ action })}
        />
        <IconButton
          icon={X}
          label={`Remove expectation ${index + 1}`}
          onClick={() => change({ expectations: expectations.toSpliced(index, 1) })}
        />
      </fieldset>
    );
  }
  const added: ExpectationDraft = { name: `rule_${expectations.length + 1}`, condition: "", action: "REJECT" };
  return (
    <>
      {expectations.map(renderExpectation)}
      <div className="wide row">
        <button type="button" className="button" onClick={() => change({ expectations: [...expectations, added] })}>
          <Plus /> Add an expectation
        </button>
        <span className="muted">A condition that each record should meet.</span>
      </div>
    </>
  );
}

export function JobFields({ draft, change }: DraftProps): ReactNode {
  return (
    <div className="card-body fields">
      <TextField
        label="Job name"
        placeholder={jobNameOf(draft)}
        value={draft.name}
        onChange={(name) => change({ name })}
      />
      <SelectField
        label="Commit"
        hint="More often is fresher, and writes more files."
        value={draft.commitInterval}
        options={[
          ["", "At the default pace"],
          ["1 SECOND", "Every second"],
          ["15 SECONDS", "Every 15 seconds"],
          ["1 MINUTE", "Every minute"],
          ["15 MINUTES", "Every 15 minutes"],
          ["1 HOUR", "Every hour"],
          ["1 DAY", "Every day"],
        ]}
        onChange={(commitInterval) => change({ commitInterval })}
      />
      {!replicates(draft) && <ExpectationFields draft={draft} change={change} />}
    </div>
  );
}
