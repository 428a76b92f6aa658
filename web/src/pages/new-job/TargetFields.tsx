import { Snowflake, Table2 } from "lucide-react";
import type { ReactNode } from "react";
import { useConnections } from "../../api/queries.ts";
import { CheckField, SelectField, TextField } from "../../ui/fields.tsx";
import { Choices } from "./Choices.tsx";
import { ConnectionFields, useFirstConnection } from "./ConnectionFields.tsx";
import { replicates, type Draft, type DraftProps } from "./draft.ts";

const catalogTypes = ["GLUE_CATALOG", "ICEBERG_REST", "OBSERVED_LAKE"];

interface TargetFieldsProps extends DraftProps {
  hasTable: boolean;
  canDeclare: boolean;
}

export function TargetFields({ draft, change, hasTable, canDeclare }: TargetFieldsProps): ReactNode {
  const firstConnection = useFirstConnection();
  const catalogs = useConnections().data?.filter(({ type }) => catalogTypes.includes(type)) ?? [];
  const isLake = draft.target === "LAKE";
  const isObserved = (catalog: string): boolean =>
    catalogs.some(({ name, type }) => name === catalog && type === "OBSERVED_LAKE");
  return (
    <div className="card-body fields">
      <Choices<Draft["target"]>
        label="Kind of target"
        value={draft.target}
        options={[
          ["LAKE", "Lake table", Table2],
          ["SNOWFLAKE", "Snowflake", Snowflake],
        ]}
        onChange={(target) => change({ target, targetConnection: firstConnection(target) })}
      />
      {!isLake && (
        <ConnectionFields
          kind="SNOWFLAKE"
          connection={draft.targetConnection}
          onChange={(targetConnection) => change({ targetConnection })}
        />
      )}
      {isLake && catalogs.length > 0 && (
        <SelectField
          label="Catalog"
          isWide
          value={draft.catalog}
          options={[["lake", "lake, the home's own"], ...catalogs.map(({ name }) => [name, name] as const)]}
          onChange={(catalog) =>
            change(isObserved(catalog) ? { catalog, primaryKey: "", partitionsByDate: false } : { catalog })
          }
        />
      )}
      <TextField
        label={isLake ? "Database" : "Schema"}
        placeholder={replicates(draft) ? "As in the source" : "shop"}
        hint="It is created if it is missing."
        required={!replicates(draft)}
        value={draft.database}
        onChange={(database) => change({ database })}
      />
      {!replicates(draft) && (
        <TextField
          label="Table"
          placeholder="orders"
          hint={hasTable ? "It exists, and the job will write to it." : "Its columns are found in the data."}
          required
          value={draft.table}
          onChange={(table) => change({ table })}
        />
      )}
      {canDeclare && isObserved(draft.catalog) && (
        <p className="wide muted">
          It will be a Hudi table with no key and no partitions. For those, first create it in the worksheet with{" "}
          <code>CREATE HUDI TABLE</code>.
        </p>
      )}
      {canDeclare && !isObserved(draft.catalog) && (
        <>
          <TextField
            label="Primary key"
            hint="Optional. A record then replaces the row of its key."
            value={draft.primaryKey}
            onChange={(primaryKey) => change({ primaryKey })}
          />
          <CheckField
            label="Partition by day"
            hint="Queries on $event_date then read only the days that they need."
            value={draft.partitionsByDate}
            onChange={(partitionsByDate) => change({ partitionsByDate })}
          />
        </>
      )}
    </div>
  );
}
