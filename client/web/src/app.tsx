import { render, type JSX } from "preact";
import { useEffect, useLayoutEffect, useState } from "preact/hooks";
import { get, SIGN_IN_EVENT, token } from "./api";
import { Empty } from "./components/basics";
import { GetStatusResponse } from "./messages";
import { link, useRoute, type Route } from "./route";
import { Compare } from "./views/Compare";
import { Compile } from "./views/Compile";
import { Explore } from "./views/Explore";
import { History } from "./views/History";
import { Result } from "./views/Result";
import { Server } from "./views/Server";
import { SignIn } from "./views/SignIn";

const TABS = { "": "Compile", explore: "Explore", history: "History", server: "Server" };

function View({ path, query }: Route): JSX.Element {
  const [name, id = "", otherId = ""] = path.map(encodeURIComponent);
  switch (name) {
    case "":
      return <Compile query={query} />;
    case "jobs":
      return <Result id={id} query={query} />;
    case "explore":
      return <Explore query={query} />;
    case "history":
      return <History query={query} />;
    case "compare":
      return <Compare beforeId={id} afterId={otherId} />;
    case "server":
      return <Server />;
    default:
      return <Empty>There is no such page.</Empty>;
  }
}

function signOut(): void {
  token.clear();
  location.reload();
}

function App(): JSX.Element {
  const route = useRoute();
  const page = route.path.join("/");
  const [locked, setLocked] = useState(false);
  useLayoutEffect(() => window.addEventListener(SIGN_IN_EVENT, () => setLocked(true)), []);
  // Asks for a token before the user has begun anything. Any other fault is for the view to show.
  useEffect(() => void get(GetStatusResponse, "status").catch(() => {}), []);
  useEffect(() => void window.scrollTo(0, 0), [page]);
  return (
    <>
      <nav>
        <a class="brand" href={link("")}>
          <img src="icon.svg" alt="" /> <span>Carina</span>
        </a>
        {Object.entries(TABS).map(([path, title]) => (
          <a href={link(path)} aria-current={page === path ? "page" : undefined}>
            {title}
          </a>
        ))}
        {token.get() !== null && !locked && (
          <button class="link" onClick={signOut}>
            Sign out
          </button>
        )}
      </nav>
      <main>{locked ? <SignIn onDone={() => setLocked(false)} /> : <View key={page} {...route} />}</main>
    </>
  );
}

// A file that misses the place for it would replace the page.
for (const type of ["dragover", "drop"]) window.addEventListener(type, (event) => event.preventDefault());

render(<App />, document.body);
