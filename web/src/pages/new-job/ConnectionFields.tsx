import type { ReactNode } from "react";
import { useConnections } from "../../api/queries.ts";
import { CheckField, Select, SelectField, TextField } from "../../ui/fields.tsx";
import { connectionFields, referencePatterns, type ConnectionField, type ConnectionKind } from "./connections.ts";
import { blankConnection, type ConnectionDraft } from "./draft.ts";
import { connectionNameOf } from "./job-sql.ts";

interface ConnectionProps {
  connection: ConnectionDraft;
  onChange: (connection: ConnectionDraft) => void;
}

function OptionField({ field, connection, onChange }: ConnectionProps & { field: ConnectionField }): ReactNode {
  const { option, label, hint } = field;
  const value = connection.values[option] ?? "";
  const set = (text: string): void => onChange({ ...connection, values: { ...connection.values, [option]: text } });
  if (field.type === "flag") {
    return <CheckField label={label} value={value !== ""} onChange={(isOn) => set(isOn ? "on" : "")} />;
  }
  if (field.type !== "secret") {
    const { placeholder, isRequired, isWide } = field;
    return <TextField {...{ label, hint, placeholder, isWide, value }} required={isRequired} onChange={set} />;
  }
  const store = connection.secretStores[option] ?? "env";
  const storePicker = (
    <Select
      aria-label={`Where the ${label.toLowerCase()} is kept`}
      value={store}
      options={[
        ["env", "Environment variable"],
        ["secret", "AWS Secrets Manager"],
      ]}
      onChange={(chosen) => onChange({ ...connection, secretStores: { ...connection.secretStores, [option]: chosen } })}
    />
  );
  const rule =
    store === "env"
      ? "The name of a variable of the server, in capitals, digits and _. Never the value itself."
      : "The secret's name or ARN. Never the value itself.";
  return (
    <TextField
      label={`${label}: ${store === "env" ? "name of its variable" : "id of its secret"}`}
      hint={`${rule} ${hint ?? ""}`}
      title={rule}
      pattern={referencePatterns[store]}
      isWide
      prefix={storePicker}
      placeholder={store === "env" ? `MY_${option}` : `my/${option.toLowerCase()}`}
      value={value}
      onChange={set}
    />
  );
}

/** A draft that starts at the home's first connection of a kind, if it has one. */
export function useFirstConnection(): (kind: string) => ConnectionDraft {
  const connections = useConnections().data;
  return (kind) => ({ ...blankConnection, existing: connections?.find(({ type }) => type === kind)?.name ?? "" });
}

export function ConnectionFields({
  kind,
  connection,
  onChange,
}: ConnectionProps & { kind: ConnectionKind }): ReactNode {
  const known = useConnections().data?.filter(({ type }) => type === kind) ?? [];
  return (
    <>
      {known.length > 0 && (
        <SelectField
          label="Connection"
          isWide
          value={connection.existing}
          options={[...known.map(({ name }) => [name, name] as const), ["", "Create a new connection…"]]}
          onChange={(existing) => onChange({ ...connection, existing })}
        />
      )}
      {connection.existing === "" && (
        <fieldset className="fields wide">
          <legend>New connection</legend>
          <TextField
            label="Connection name"
            placeholder={connectionNameOf(kind, blankConnection)}
            value={connection.name}
            onChange={(name) => onChange({ ...connection, name })}
          />
          {connectionFields[kind].map((field) => (
            <OptionField key={field.option} field={field} connection={connection} onChange={onChange} />
          ))}
        </fieldset>
      )}
    </>
  );
}
