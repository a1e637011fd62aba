// Uses Mem0's npm client on the server at the given address, and prints what it saw.
import { MemoryClient } from "mem0ai";

const [host, apiKey] = process.argv.slice(2);
const client = new MemoryClient({ apiKey, host });
const said = (...texts) => texts.map((content) => ({ role: "user", content }));
const listed = async () => (await client.getAll({ filters: { userId: "ilse" } })).results.map((m) => m.memory);
const failure = (call) => call.then(() => "no error", (error) => error.name);
const seen = {};

await client.add(said("I am allergic to peanuts."), { userId: "ilse", agentId: "chef", metadata: { mealType: "dinner" } });
const filters = { AND: [{ user_id: "ilse" }, { metadata: { mealType: "dinner" } }] };
seen.found = (await client.search("Can I eat this peanut sauce?", { filters, topK: 5 })).results;

const { id } = seen.found[0];
await client.update(id, { text: "Is allergic to cashews.", expirationDate: "2099-12-31" });
seen.updated = await client.get(id);
seen.history = (await client.history(id)).map((event) => event.event);

seen.refusals = [
  await failure(client.deleteAll()),
  await failure(client.deleteAll({ filters: { user_id: "ilse" } })),
  await failure(client.delete("nothing")),
];

const [bees, van] = (await client.add(said("Keeps bees", "Owns a van"), { userId: "ilse", infer: false })).results;
await client.batchUpdate([{ memoryId: bees.id, text: "Keeps hens" }]);
await client.batchDelete([van.id]);
seen.afterBatches = await listed();
seen.entities = (await client.users()).results.map((entity) => `${entity.type} ${entity.name}`);

await client.deleteAll({ userId: "ilse", agentId: "chef" });
seen.afterDeleteAll = await listed();
await client.deleteUsers();
seen.entitiesLeft = (await client.users({ page: 1, pageSize: 10 })).count;

console.log(JSON.stringify(seen));
