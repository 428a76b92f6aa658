import { Activity, Inbox, LogOut, Monitor, Moon, Plus, SquareTerminal, Sun, Table2, Workflow } from "lucide-react";
import { useState, type ReactNode } from "react";
import { useServer } from "../api/context.ts";
import { useJobs, useOpenRejects } from "../api/queries.ts";
import { formatShortCount } from "../format.ts";
import { needsAttention } from "../health.ts";
import logo from "../logo.svg";
import { links } from "../routes.ts";
import { chooseTheme, storedTheme, type Theme } from "../theme.ts";
import { IconButton, Segmented } from "../ui/controls.tsx";

function ThemeSwitch(): ReactNode {
  const [theme, setTheme] = useState(storedTheme);
  return (
    <Segmented<Theme>
      label="Theme"
      value={theme}
      onChange={(chosen) => {
        chooseTheme(chosen);
        setTheme(chosen);
      }}
      options={[
        { value: "system", label: "As the system", icon: Monitor },
        { value: "light", label: "Light", icon: Sun },
        { value: "dark", label: "Dark", icon: Moon },
      ]}
    />
  );
}

export function Sidebar({ section, onSignOut }: { section: string; onSignOut: () => void }): ReactNode {
  const { token, version } = useServer();
  const troubled = useJobs().data?.jobs.filter(needsAttention).length;
  const rejected = useOpenRejects().data?.reduce((sum, { records }) => sum + records, 0);
  const items = [
    { link: links.pipeline, label: "Pipeline", icon: Workflow },
    { link: links.jobs, label: "Jobs", icon: Activity, count: troubled, tone: "bad", hint: "need attention" },
    { link: links.rejects(), label: "Rejects", icon: Inbox, count: rejected, tone: "warn", hint: "open" },
    { link: links.tables, label: "Tables", icon: Table2 },
    { link: links.worksheet, label: "Worksheet", icon: SquareTerminal },
    ...(token.is_read_only ? [] : [{ link: links.newJob, label: "New job", icon: Plus }]),
  ];
  return (
    <header className="sidebar">
      <div className="brand">
        <img src={logo} alt="" width={26} height={26} />
        Freshet <small>{version}</small>
      </div>
      <nav aria-label="Main">
        {items.map(({ link, label, icon: Icon, count, tone, hint }) => (
          <a key={link} href={link} aria-current={link === `#/${section}` ? "page" : undefined}>
            <Icon />
            {label}
            {count ? (
              <span className={`count ${tone}`}>
                {formatShortCount(count)}
                <span className="unseen"> {hint}</span>
              </span>
            ) : null}
          </a>
        ))}
      </nav>
      <div className="sidebar-foot">
        <ThemeSwitch />
        <div className="account">
          <div>
            <strong className="clipped">{token.name}</strong>
            <span className="muted">{token.is_read_only ? "Read-only" : "Administrator"}</span>
          </div>
          <IconButton icon={LogOut} label="Sign out" onClick={onSignOut} />
        </div>
      </div>
    </header>
  );
}
