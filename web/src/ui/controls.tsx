import { Check, ChevronLeft, ChevronRight, Copy, Search, type LucideIcon } from "lucide-react";
import { useId, useState, type ReactNode } from "react";
import { formatCount } from "../format.ts";
import { toast } from "./Toasts.tsx";

interface IconButtonProps {
  icon: LucideIcon;
  label: string;
  disabled?: boolean;
  onClick: () => void;
}

export function IconButton({ icon: Icon, label, ...button }: IconButtonProps): ReactNode {
  return (
    <button type="button" className="button quiet" aria-label={label} title={label} {...button}>
      <Icon />
    </button>
  );
}

export function CopyButton({ text, label }: { text: string; label: string }): ReactNode {
  const [copied, setCopied] = useState<string>();
  // Browsers offer the clipboard only over HTTPS and on loopback.
  if (!isSecureContext) return null;
  const copy = (): void => {
    navigator.clipboard.writeText(text).then(
      () => setCopied(text),
      () => toast("bad", "The browser did not allow copying."),
    );
  };
  return <IconButton icon={copied === text ? Check : Copy} label={label} onClick={copy} />;
}

interface SegmentedProps<T> {
  label: string;
  value: T;
  /** An option with an icon shows only that. */
  options: readonly { value: T; label: string; icon?: LucideIcon }[];
  onChange: (value: T) => void;
}

export function Segmented<T extends string>({ label, value, options, onChange }: SegmentedProps<T>): ReactNode {
  const name = useId();
  return (
    <div className="segmented" role="radiogroup" aria-label={label}>
      {options.map(({ icon: Icon, ...option }) => (
        <label key={option.value} title={Icon && option.label}>
          <input
            type="radio"
            name={name}
            aria-label={option.label}
            checked={option.value === value}
            onChange={() => onChange(option.value)}
          />
          {Icon ? <Icon /> : option.label}
        </label>
      ))}
    </div>
  );
}

export function SearchBox(props: { label: string; value: string; onChange: (value: string) => void }): ReactNode {
  return (
    <div className="search-box">
      <Search />
      <input
        type="search"
        aria-label={props.label}
        placeholder={props.label}
        value={props.value}
        onChange={(event) => props.onChange(event.target.value)}
      />
    </div>
  );
}

export function matchesSearch(search: string, ...texts: string[]): boolean {
  return texts.some((text) => text.toLowerCase().includes(search.trim().toLowerCase()));
}

interface PagerProps {
  offset: number;
  pageSize: number;
  shown: number;
  hasMore: boolean;
  onChange: (offset: number) => void;
}

export function Pager({ offset, pageSize, shown, hasMore, onChange }: PagerProps): ReactNode {
  if (offset === 0 && !hasMore) return null;
  return (
    <div className="card-foot pager" data-repeats>
      {shown > 0 && `${formatCount(offset + 1)} to ${formatCount(offset + shown)}`}
      <IconButton
        icon={ChevronLeft}
        label="Previous page"
        disabled={offset === 0}
        onClick={() => onChange(Math.max(0, offset - pageSize))}
      />
      <IconButton
        icon={ChevronRight}
        label="Next page"
        disabled={!hasMore}
        onClick={() => onChange(offset + pageSize)}
      />
    </div>
  );
}
