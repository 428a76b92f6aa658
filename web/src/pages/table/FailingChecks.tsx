import type { ReactNode } from "react";
import { useFailingChecks } from "../../api/queries.ts";
import { Callout } from "../../ui/feedback.tsx";

export function FailingChecks({ table }: { table: string }): ReactNode {
  return useFailingChecks()
    .data?.filter(({ table_name }) => table_name === table)
    .map(({ check_name, detail }) => (
      <Callout key={check_name} tone="bad" title={`The check ${check_name} fails`}>
        {detail}
      </Callout>
    ));
}
