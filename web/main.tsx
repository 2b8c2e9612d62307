import "./styles/base.css";
import "./styles/parts.css";
import "./styles/views.css";
import { createRoot } from "react-dom/client";
import { App } from "./app.tsx";

createRoot(document.getElementById("root") as HTMLElement).render(<App />);
