import { useMutation } from "@tanstack/react-query";
import { Pencil } from "lucide-react";
import type { ReactNode } from "react";
import { useClient } from "../../api/context.ts";
import { toast } from "../../ui/Toasts.tsx";
import { openInWorksheet } from "../worksheet/sheets.ts";

/** Opens the job's definition in the worksheet, as a statement that replaces it. */
export function EditJobButton({ job }: { job: string }): ReactNode {
  const client = useClient();
  const edit = useMutation({
    mutationFn: () => client.get<{ definition: string }>(`jobs/${encodeURIComponent(job)}`),
    onSuccess: ({ definition }) => {
      const caution = definition.includes("'***'")
        ? "-- Secrets are hidden. Put env('NAME') in place of each '***'.\n"
        : "";
      openInWorksheet(job, `${caution}${definition.replace(/^CREATE /, "CREATE OR REPLACE ")};\n`);
    },
    onError: (error) => toast("bad", error.message),
  });
  return (
    <button className="button" onClick={() => edit.mutate()}>
      <Pencil /> Edit job
    </button>
  );
}
