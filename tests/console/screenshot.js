// Makes docs/console.png from `steward demo --keep`. Run it as `tests/console/run screenshot`.
import { launch, newTab } from "./browser.js";
import { steward } from "./site.js";

const demo = await steward(["demo", "--keep"], /#invitation=/);
const [browser, link] = [await launch(), demo.line.trim()];
const tab = await newTab(browser, new URL(link).origin, { viewport: { width: 1400, height: 1000 } });
await tab.signIn(link);
await tab.open("/decisions");
await tab.follow(/^Ask BookFlight/);
await tab.see("The agent replied");
await tab.page.mouse.move(0, 0);
await tab.page.screenshot({ path: new URL("../../docs/console.png", import.meta.url).pathname });
await tab.close();
await browser.close();
await demo.stop();
