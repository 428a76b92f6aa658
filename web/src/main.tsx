import { createRoot } from "react-dom/client";
import type { ConsoleModule } from "./session.ts";
import "./styles/base.css";

export const mount: ConsoleModule["mount"] = (container) => {
  createRoot(container).render(<h1>Freshet</h1>);
};
