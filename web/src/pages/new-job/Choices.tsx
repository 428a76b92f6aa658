import type { LucideIcon } from "lucide-react";
import { useId, type ReactNode } from "react";

interface ChoicesProps<T> {
  label: string;
  value: T;
  options: readonly (readonly [value: T, label: string, icon: LucideIcon])[];
  onChange: (value: T) => void;
}

/** Radio buttons that look like tiles. */
export function Choices<T extends string>({ label, value, options, onChange }: ChoicesProps<T>): ReactNode {
  const name = useId();
  return (
    <div className="choices wide" role="radiogroup" aria-label={label}>
      {options.map(([option, text, Icon]) => (
        <label key={option}>
          <input type="radio" name={name} checked={option === value} onChange={() => onChange(option)} />
          <Icon /> {text}
        </label>
      ))}
    </div>
  );
}
