// Labelled inputs of forms.
import { useId, type ReactNode } from "react";

interface FieldProps<T> {
  label: string;
  hint?: ReactNode;
  /** Takes the whole row of a `.fields` grid. */
  isWide?: boolean;
  value: T;
  onChange: (value: T) => void;
}

function Frame(props: {
  id: string;
  label: string;
  hint: ReactNode;
  isWide?: boolean;
  children: ReactNode;
}): ReactNode {
  return (
    <div className={props.isWide ? "field wide" : "field"}>
      <label htmlFor={props.id}>{props.label}</label>
      {props.children}
      <small id={`${props.id}-hint`}>{props.hint}</small>
    </div>
  );
}

interface TextFieldProps extends FieldProps<string> {
  placeholder?: string;
  required?: boolean;
  pattern?: string;
  /** Says what the pattern asks for. */
  title?: string;
  /** A control that stands before the input. */
  prefix?: ReactNode;
}

export function TextField({ label, hint, isWide, prefix, onChange, ...input }: TextFieldProps): ReactNode {
  const id = useId();
  return (
    <Frame id={id} label={label} hint={hint} isWide={isWide}>
      <div className="field-inputs">
        {prefix}
        <input
          id={id}
          aria-describedby={`${id}-hint`}
          autoComplete="off"
          spellCheck={false}
          onChange={(event) => onChange(event.target.value)}
          {...input}
        />
      </div>
    </Frame>
  );
}

interface SelectProps<T> {
  value: T;
  options: readonly (readonly [value: T, label: string])[];
  onChange: (value: T) => void;
  id?: string;
  "aria-label"?: string;
  "aria-describedby"?: string;
}

export function Select<T extends string>({ options, onChange, ...select }: SelectProps<T>): ReactNode {
  return (
    <select onChange={(event) => onChange(event.target.value as T)} {...select}>
      {options.map(([value, label]) => (
        <option key={value} value={value}>
          {label}
        </option>
      ))}
    </select>
  );
}

export function SelectField<T extends string>(props: FieldProps<T> & Pick<SelectProps<T>, "options">): ReactNode {
  const { label, hint, isWide, ...select } = props;
  const id = useId();
  return (
    <Frame id={id} label={label} hint={hint} isWide={isWide}>
      <Select id={id} aria-describedby={`${id}-hint`} {...select} />
    </Frame>
  );
}

export function CheckField({ label, hint, value, onChange }: FieldProps<boolean>): ReactNode {
  const id = useId();
  return (
    <div className="field wide check">
      <input
        id={id}
        type="checkbox"
        aria-describedby={`${id}-hint`}
        checked={value}
        onChange={(event) => onChange(event.target.checked)}
      />
      <label htmlFor={id}>{label}</label>
      <small id={`${id}-hint`}>{hint}</small>
    </div>
  );
}
