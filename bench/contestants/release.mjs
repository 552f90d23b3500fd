// A whole app, which runs on whichever release of holdhook is installed beside it.
import { createServer } from "node:http";
import { holdhook } from "holdhook";
import { postgres } from "holdhook/postgres";
// By the index, which 0.1.0 has too. holdhook.mjs imports what only later releases have.
import { stripe } from "holdhook/providers";
import { sqlite } from "holdhook/sqlite";
import { SECRET } from "./event.mjs";

const target = process.argv[2];
const isPostgres = target.startsWith("postgres:");
const run = (event, ctx) =>
  ctx.commit((tx) =>
    isPostgres
      ? tx.query("insert into ledger values ($1)", [event.id])
      : tx.prepare("insert into ledger values (?)").run(event.id),
  );
const store = isPostgres ? postgres(target) : sqlite(target);
const hooks = holdhook({ store, sources: { stripe: stripe({ secret: SECRET }) }, logger: false });
hooks.handle("work", { source: "stripe", types: ["invoice.*"], once: (event) => event.subject }, run);
await hooks.start();
const server = createServer(hooks.node("stripe")).listen(0, "127.0.0.1", () => process.send(server.address().port));
process.on("disconnect", () => server.close(() => hooks.stop().then(() => process.exit())));
