import { type ReactNode, useEffect } from "react";
import type { UserView } from "../src/model/wire/views.ts";
import { outage } from "./api/live.ts";
import { session } from "./api/session.ts";
import { signOut, signOutProblem } from "./api/sign-out.ts";
import { Empty, Time } from "./components/basics.tsx";
import { ErrorBoundary } from "./components/error-boundary.tsx";
import { useObservable } from "./state/observable.ts";
import { Link, useAddress, visits } from "./state/router.tsx";
import { switchTheme, theme } from "./state/theme.ts";
import { EventsView } from "./views/events.tsx";
import { FleetsView } from "./views/fleets.tsx";
import { JobPage } from "./views/job/job.tsx";
import { JobsView } from "./views/jobs.tsx";
import { NodesView } from "./views/nodes.tsx";
import { OverviewView } from "./views/overview.tsx";
import { ReservationsView } from "./views/reservations.tsx";
import { SignIn, useLink } from "./views/sign-in.tsx";
import { SubmitView } from "./views/submit.tsx";
import { TimelineView } from "./views/timeline/timeline.tsx";

const VIEWS: [path: string, title: string, View: () => ReactNode][] = [
  ["/", "Timeline", TimelineView],
  ["/overview", "Overview", OverviewView],
  ["/jobs", "Jobs", JobsView],
  ["/nodes", "Nodes", NodesView],
  ["/fleets", "Fleets", FleetsView],
  ["/reservations", "Reservations", ReservationsView],
  ["/events", "Events", EventsView],
  ["/submit", "Submit", SubmitView],
];

export function App(): ReactNode {
  const current = useObservable(session);
  const unended = useObservable(signOutProblem);
  const link = useLink();
  if (link.busy) return null;
  return (
    <>
      {current ? <Shell key={current.user.name} user={current.user} /> : <SignIn problem={link.error ?? unended} />}
      {link.question}
    </>
  );
}

function focusSearch(event: KeyboardEvent): void {
  if (event.key !== "/" || (event.target as Element).closest("input, textarea")) return;
  event.preventDefault();
  document.querySelector<HTMLElement>("input[type=search]")?.focus();
}

function Shell({ user }: { user: UserView }): ReactNode {
  const { path } = useAddress();
  const visit = useObservable(visits);
  const lost = useObservable(outage);
  const dark = useObservable(theme) === "dark";
  useEffect(() => {
    addEventListener("keydown", focusSearch);
    return () => removeEventListener("keydown", focusSearch);
  }, []);
  return (
    <>
      <header className="top">
        <b className="brand">Berth</b>
        <nav>
          {VIEWS.map(([to, title]) => (
            <Link
              className="tab"
              key={to}
              to={to}
              aria-current={path === to || path.startsWith(`${to}/`) ? "page" : undefined}
            >
              {title}
            </Link>
          ))}
        </nav>
        <span className="who">{user.name}</span>
        <button type="button" className="plain" onClick={switchTheme}>
          {dark ? "Light" : "Dark"}
        </button>
        <button type="button" className="plain" onClick={signOut}>
          Sign out
        </button>
      </header>
      {lost && (
        <p className="outage" role="alert">
          Lost the server at <Time at={lost.since} />: {lost.cause}. What you see may be out of date. Trying again…
        </p>
      )}
      <main>
        <ErrorBoundary key={path}>{viewAt(path, visit)}</ErrorBoundary>
      </main>
    </>
  );
}

function viewAt(path: string, visit: number): ReactNode {
  const job = /^\/jobs\/(\d{1,15})$/.exec(path)?.[1];
  if (job) return <JobPage key={job} id={Number(job)} />;
  const View = VIEWS.find(([to]) => to === path)?.[2];
  return View ? <View key={visit} /> : <Empty>There is no such page.</Empty>;
}
